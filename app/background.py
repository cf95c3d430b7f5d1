"""The slow work behind the page. Each result is shown as soon as it is there."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..featurize.corpus import Corpus
from ..featurize.engine.featurizer import Wanted
from ..featurize.image_text import wants_ocr
from ..pages.answer_cards import answered_cards
from ..pages.cards import GROUP_KINDS
from ..study.groups import find_groups
from ..study.memes import Memes
from ..study.search import SearchIndex
from ..support.console import progress, say
from ..support.errors import MemeError, first_few
from .answer_filter import Answers
from .snapshot import Grouping, Snapshot

if TYPE_CHECKING:
    from ..inference.model import Model

_FIRST_SLICE = 32
_SLICE_SECONDS = 5
_WORK_PER_REFRESH = 10
"""Showing new vectors means reading all of them, so ten times as long is spent on encoding in between."""


@dataclass(frozen=True)
class Progress:
    stage: str = ""
    done: int = 0
    total: int = 0


class BackgroundWork:
    """One thread works here. Others only read `snapshot` and `status`."""

    def __init__(self, corpus: Corpus, model: Model | None, aliases: Mapping[str, str]) -> None:
        self.corpus = corpus
        self.model = model
        self._aliases = aliases
        self.snapshot = Snapshot.of(corpus.data)
        self.progress = Progress("Starting")
        self._edition = 0
        self._failures: list[str] = []

    def status(self) -> dict[str, Any]:
        return {**vars(self.progress), "edition": self._edition, "failures": self._failures}

    def _show(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._edition += 1

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """What fails here is reported on the page and in the terminal, and the rest of the page goes on working."""
        self.progress = Progress(name)
        try:
            yield
        except (MemeError, OSError) as error:
            self.report(f"{name} failed. {error}")
        self.progress = Progress()

    def report(self, failure: str) -> None:
        if failure not in self._failures:
            say(failure)
            self._failures = [*self._failures, failure]

    def _slices(self, items: np.ndarray) -> Iterator[list[int]]:
        """Parts of `items` that each take a few seconds on this machine."""
        if not len(items):
            return
        # The engine would announce each slice as a job of its own.
        engine = self.corpus.featurizer.engine
        engine.quiet = True
        done, size = 0, _FIRST_SLICE
        with progress(self.progress.stage, len(items), "meme") as bar:
            while part := items[done : done + size].tolist():
                self.progress = replace(self.progress, done=done, total=len(items))
                started = time.perf_counter()
                yield part
                done += len(part)
                bar.update(len(part))
                fitting = size * _SLICE_SECONDS / (time.perf_counter() - started)
                size = int(np.clip(fitting, _FIRST_SLICE, 4 * size))
        engine.quiet = False

    def encode(self) -> None:
        with self.stage("Encoding memes for the search"):
            self._encode()
        if wants_ocr(self.corpus.data):
            with self.stage("Reading the text in the images"):
                self.corpus = self._read_texts()
            with self.stage("Encoding that text for the search"):
                self._encode()
        if masked := self.corpus.masked_images:
            self.report(f"The page goes on without these missing or unreadable images: {first_few(masked, 3)}.")

    def _encode(self) -> None:
        memes = Memes.of(self.corpus)
        unencoded = _unencoded(self._show_vectors(memes))
        # Chosen for the whole corpus: a slice alone might be covered by vectors of another precision.
        featurizer = self.corpus.featurizer
        wanted = [Wanted(featurizer.choose(spec, memes.corpus)) for spec in memes.encoders.values()]
        next_refresh = 0.0
        for items in self._slices(unencoded):
            featurizer.fill(memes.part(items), wanted, allow_missing=True)
            started = time.perf_counter()
            if started >= next_refresh or items[-1] == unencoded[-1]:
                self._show_vectors(memes)
                next_refresh = started + _WORK_PER_REFRESH * (time.perf_counter() - started)

    def _show_vectors(self, memes: Memes) -> SearchIndex:
        index = SearchIndex(memes, memes.vectors(encode=False))
        if index.searchable.any():
            # Turning a page or changing a filter need not search again.
            self._show(replace(self.snapshot, search=lru_cache(maxsize=4)(index.scores)))
        return index

    def _read_texts(self) -> Corpus:
        data = self.corpus.data
        read = list(data.items)
        for rows in self._slices(np.arange(len(read))):
            part = self.corpus.with_data(replace(data, items=[data.items[row] for row in rows]))
            read[rows[0] : rows[-1] + 1] = part.with_ocr(allow_missing=True).data.items
        corpus = self.corpus.with_data(replace(data, items=read))
        self._show(self.snapshot.with_texts_of(corpus.data))
        return corpus

    def load_search(self) -> None:
        """So that the first search is as quick as the others."""
        with self.stage("Loading the encoders for a search by words"):
            if self.snapshot.search:
                self.snapshot.search("meme")

    def ask_model(self) -> None:
        if self.model is None:
            return
        data = self.corpus.data
        has_no_text = data.is_bare and not data.has_sidecar_text and not wants_ocr(data)
        if has_no_text and data.task.context in self.model.run.manifest.data.fields:
            # The model would do this itself, but with no progress to show.
            with self.stage("Reading the text in the images for the model"):
                self._read_texts()
        with self.stage("Asking the model"):
            prediction = self.model.predict(self.corpus, allow_missing=True)
            cards, legend = answered_cards(prediction.data, prediction.answers(), self.model.labels, self._aliases)
            self._show(replace(self.snapshot, answers=Answers(cards, legend)))

    def group(self) -> None:
        with self.stage("Finding reposts, templates and themes"):
            groups = find_groups(Memes.of(self.corpus), allow_missing=True).for_pages()
            by_kind = {kind: [group for group in groups if group.kind == kind] for kind in GROUP_KINDS}
            groupings = {kind: Grouping(own, len(self.snapshot)) for kind, own in by_kind.items()}
            self._show(replace(self.snapshot, groupings=groupings))


def _unencoded(index: SearchIndex) -> np.ndarray:
    """The items whose picture or caption has no vector yet."""
    memes = index.memes
    has_picture = np.array([key is not None for key in memes.corpus.image_keys["image"]])
    has_caption = np.array([bool(caption.strip()) for caption in memes.captions])
    lacks = np.zeros(len(memes), bool)
    for has_input, vectors in ((has_picture, index.pictures), (has_caption, index.captions)):
        lacks |= has_input & ~vectors.present if vectors else has_input
    return np.flatnonzero(lacks)
