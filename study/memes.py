"""The pictures and captions of a corpus, and their vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..cache import Cache
from ..featurize.catalog import EncoderSpec
from ..featurize.corpus import Corpus
from ..featurize.defaults import default_encoder
from ..featurize.fingerprint import PinnedEncoder
from ..featurize.mixing import entries_of
from ..featurize.resolved import per_corpus
from ..support.console import say
from ..tables.table import ImageRef
from ..tasks import TASKS
from ..tasks.memes import as_memes, caption_field


@dataclass(frozen=True, eq=False)
class FieldVectors:
    """One encoder's vectors of the pictures or of the captions, as the cache stores them."""

    encoder: PinnedEncoder
    matrix: np.ndarray
    """(distinct inputs, width) float16."""
    lengths: np.ndarray
    """(distinct inputs,) float32, never 0."""
    index: np.ndarray
    """(items,): each item's row of `matrix`, or -1."""

    @property
    def present(self) -> np.ndarray:
        return self.index >= 0

    def directions(self, items: np.ndarray) -> np.ndarray:
        """(items, width) float32 unit vectors, for items that have one."""
        rows = self.index[items]
        return self.matrix[rows].astype(np.float32) / self.lengths[rows, None]


@dataclass(frozen=True, eq=False)
class Memes:
    source: Corpus
    corpus: Corpus
    """The same items, each with one example and the fields `image` and `text`."""

    @classmethod
    def of(cls, source: Corpus) -> Memes:
        _name_unused_fields(source)
        return cls(source, source.with_data(as_memes(source.data)))

    def __len__(self) -> int:
        return len(self.corpus)

    @cached_property
    def images(self) -> list[ImageRef | None]:
        return [item.images["image"] for item in self.corpus.data.items]

    @cached_property
    def captions(self) -> list[str]:
        return [item.texts["text"] for item in self.corpus.data.items]

    @cached_property
    def groups(self) -> np.ndarray:
        """(memes,), from 0: equal for related memes, as a picture and a caption relate them in a user's own table."""
        return self.corpus.with_data(replace(self.corpus.data, task=TASKS["classify"])).groups

    @cached_property
    def encoders(self) -> dict[str, EncoderSpec]:
        """For the fields that hold anything, the encoders that training would choose, so that neither repeats work."""
        names = {"image": "clip-image"} if any(self.images) else {}
        names |= {"text": "text"} if any(map(str.strip, self.captions)) else {}
        return {field: default_encoder(name, self.source) for field, name in names.items()}

    def encode(self, items: Sequence[int] | None = None, allow_missing: bool = False) -> dict[str, PinnedEncoder]:
        """Encodes what the cache lacks, of all items or of some. Gives each field's encoder."""
        corpus = self.corpus if items is None else self.part(items)
        pinned = corpus.encode(list(self.encoders.values()), allow_missing=allow_missing)
        return dict(zip(self.encoders, pinned, strict=True))

    def part(self, items: Sequence[int]) -> Corpus:
        data = self.corpus.data
        return self.corpus.with_data(replace(data, items=[data.items[item] for item in items]))

    def vectors(self, encode: bool = True, allow_missing: bool = False) -> dict[str, FieldVectors]:
        """By field, `image` and `text`, for those that have any. Without `encode`, only what is cached so far."""
        if encode:
            pinned = self.encode(allow_missing=allow_missing)
        else:
            pinned = {field: self.corpus.featurizer.choose(spec, self.corpus) for field, spec in self.encoders.items()}
        return self.read_all(pinned)

    def read_all(self, encoders: dict[str, PinnedEncoder]) -> dict[str, FieldVectors]:
        found = {field: self.read(encoder, field) for field, encoder in encoders.items()}
        return {field: vectors for field, vectors in found.items() if len(vectors.matrix)}

    def read(self, encoder: PinnedEncoder, field: str) -> FieldVectors:
        block = self.corpus.block(encoder, field)
        # A cache of its own, since another thread may be adding to the corpus's.
        store = entries_of(Cache(self.corpus.cache.folder), encoder, f"{block.slot.modality}-{block.output}")
        held = store.contains(block.keys)
        matrix = np.empty((held.sum(), store.width), np.float16)
        lengths = np.empty(len(matrix), np.float32)
        start = 0
        for keys, entries in store.stream(block.keys[held]):
            part = slice(start, start + len(keys))
            matrix[part] = entries
            lengths[part] = np.linalg.norm(matrix[part].astype(np.float32), axis=1)
            start = part.stop
        # The last place serves the items that have no key, whose index is -1.
        row_of_key = np.append(np.where(held, np.cumsum(held) - 1, -1), -1)
        return FieldVectors(encoder, matrix, np.maximum(lengths, 1e-9), row_of_key[block.index])


@per_corpus
def _name_unused_fields(corpus: Corpus) -> None:
    data = corpus.data
    first = data.items[0]
    unused = [*list(first.images)[1:], *(field for field in first.texts if field != caption_field(data))]
    if unused:
        say(f"A meme is a row's first image and its {caption_field(data)}. Not compared: {', '.join(unused)}.")
