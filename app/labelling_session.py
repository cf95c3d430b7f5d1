"""Labelling by several coders and tabs at once, while the model refits behind them."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from ..study.labels.labelling import Labelling, SavedAnswer
from ..study.statistics.draws import Draw
from ..support.console import say
from ..support.errors import MemeError
from ..tables.label_store.cells import name_key
from ..tables.label_store.files import note_on_other_tables
from ..tasks import DataOptions
from .background import BackgroundWork
from .learner import Learner

_HELD_SECONDS = 15 * 60
"""A tab that is silent for this long was probably closed, and another may have its meme."""
_FEW_ROWS = 500
"""A table this short is written before the next meme shows, since nobody can feel the wait."""
_SECONDS_BETWEEN_WRITES = 1.0


_FILES_CHANGED = (
    "The image files were moved or changed while this page was open. Start `meme open` again; every label follows its "
    "meme."
)


class Setup(BaseModel):
    classes: list[str] = []
    multi_label: bool = False


class TabRequest(BaseModel):
    tab: str
    coder: str = Field("", max_length=100)
    """The browser sends its coder with every request, so no other browser can change whose an answer is."""


class SettingUp(TabRequest):
    setup: Setup
    renamed: dict[str, str] = {}
    """For each class that goes, the one that takes its labels."""
    before: Setup | None = None
    """What the tab was shown."""


class Showing(TabRequest):
    key: str | None = None
    """A meme that the user chose in the grid."""


class Answering(TabRequest):
    key: str
    labels: list[str] | None
    """None skips the meme."""
    before: list[str] | None
    """The labels that the answer replaces, as the tab was shown them."""


class _UndoEntry(NamedTuple):
    draw: Draw
    labels: list[str] | None
    """What the meme had from this coder after it."""
    answer: SavedAnswer | None


@dataclass
class _Tab:
    coder: str = ""
    waiting: list[Draw] = field(default_factory=list)
    """The last is on screen. The others were put aside by an undo or a choice, and come back in turn."""
    done: list[_UndoEntry] = field(default_factory=list)
    seen: float = 0.0


class LabellingSession:
    def __init__(self, background: BackgroundWork, path: Path, options: DataOptions | None) -> None:
        self.path = path
        self._background = background
        self._options = options
        self._labelling = self._open()
        for note in self._labelling.notes:
            say(note)
        if not path.exists() and (note := note_on_other_tables(background.corpus.data.path)):
            background.report(note)
        self._tabs: defaultdict[str, _Tab] = defaultdict(_Tab)
        self._lock = threading.Lock()
        self.learner = Learner(background)
        self._keep_in_step()
        self._writer = TableWriter(self._keep_in_step)

    def _open(self) -> Labelling:
        corpus = self._opened_on = self._background.corpus
        if self._background.model and not any(example.votes for item in corpus.data.items for example in item.examples):
            # The data was read with the model's classes, but the user may be asking another question.
            schema = replace(corpus.data.schema, labels=(), spellings=(), multi_label=False)
            corpus = corpus.with_data(replace(corpus.data, schema=schema))
        return Labelling(corpus, self.path, self._options)

    def start_learning(self) -> None:
        """Once the memes are encoded. Until then, all are drawn at random."""
        with self._lock:
            if self._opened_on is not self._background.corpus:  # Their text was read meanwhile.
                with self._background.stage("Adding the text in the images to the labels"):
                    self._labelling = self._open()
        self.learner.start(self._labelling)

    def close(self) -> None:
        self._writer.stop()
        self.learner.stop()

    def _keep_in_step(self, at_once: bool = False) -> None:
        """A table that cannot be read or written stops nobody, since the history has every answer."""
        labelling = self._labelling
        try:
            if labelling.keep_in_step(at_once):
                self.learner.refit_soon()
        except (MemeError, OSError) as error:
            self._background.report(str(error))
        for note in labelling.take_notes():
            self._background.report(note)

    def labels_of(self, row: int) -> list[str] | None:
        return self._labelling.labels_of(row)

    def status(self) -> dict[str, Any]:
        classes, setup = list(self._labelling.counts()), self._setup().model_dump()
        return {"classes": classes, "setup": setup, "scores": self.learner.scores}

    def _tab_of(self, asked: TabRequest) -> _Tab:
        tab, coder = self._tabs[asked.tab], " ".join(asked.coder.split())
        if name_key(coder) != name_key(tab.coder):
            tab.done.clear()  # Nobody undoes another's answers.
        tab.coder = coder if name_key(coder) else ""
        return tab

    def _setup(self) -> Setup:
        return Setup(classes=self._labelling.classes, multi_label=self._labelling.multi_label)

    def set_up(self, asked: SettingUp) -> dict[str, Any]:
        with self._lock:
            tab = self._tab_of(asked)
            _check_coder(tab)
            if self._labelling.has_codebook and self._setup() not in (asked.before, asked.setup) and asked.before:
                return self._state(tab, "Somebody else has just set these classes, so yours were not saved.")
            self._labelling.set_classes(asked.setup.classes, asked.setup.multi_label, asked.renamed)
            return self._after_change(tab, "")

    def show(self, asked: Showing) -> dict[str, Any]:
        with self._lock:
            tab = self._tab_of(asked)
            if asked.key:
                row = self._background.snapshot.row(asked.key)
                drawn = [draw for draw in tab.waiting if draw.row == row]
                others = [draw for draw in tab.waiting if draw.row != row]
                tab.waiting = others + (drawn or [self._labelling.pick(row)])
            return self._state(tab)

    def answer(self, asked: Answering) -> dict[str, Any]:
        """Returns only once the label is on disk."""
        with self._lock:
            tab, row, labelling = self._tab_of(asked), self._background.snapshot.row(asked.key), self._labelling
            _check_coder(tab)
            if labelling.was_saved():
                self._keep_in_step()  # Or an edit that was saved before this answer would count as later.
            if not tab.waiting or tab.waiting[-1].row != row or not self._still_has(row, tab, asked.before):
                return self._state(tab, f"Not saved, as {asked.key} was dealt with elsewhere meanwhile.")
            # To pass over a meme that has a label leaves that label.
            is_left = asked.labels is None and asked.before is not None
            answer = None if is_left else labelling.answer(tab.waiting[-1], asked.labels, tab.coder)
            tab.done.append(_UndoEntry(tab.waiting.pop(), labelling.replaced_by(row, tab.coder), answer))
            saved = "Skipped" if asked.labels is None else f"Saved “{'; '.join(asked.labels) or 'none apply'}” for"
            return self._after_change(tab, f"{saved} {asked.key}.")

    def undo(self, asked: TabRequest) -> dict[str, Any]:
        with self._lock:
            tab = self._tab_of(asked)
            if not tab.done:
                return self._state(tab, "There is nothing to undo in this tab.")
            step = tab.done[-1]
            is_unchanged = self._still_has(step.draw.row, tab, step.labels)
            if is_unchanged and step.answer:
                self._labelling.undo(step.answer)
            tab.done.pop()
            tab.waiting.append(step.draw)
            if not is_unchanged:
                return self._state(tab, "Not undone, as this label was changed elsewhere meanwhile.")
            state = self._after_change(tab, "Undone. Label this meme again.")
            return state | {"chosen": sorted(self._labelling.present_names(step.labels) or ())}

    def _still_has(self, row: int, tab: _Tab, labels: list[str] | None) -> bool:
        names = self._labelling.present_names
        return names(self._labelling.replaced_by(row, tab.coder)) == names(labels)

    def _after_change(self, tab: _Tab, message: str) -> dict[str, Any]:
        self.learner.refit_soon()
        if self._labelling.rows_in_table() <= _FEW_ROWS:
            self._keep_in_step()
        return self._state(tab, message)

    def _state(self, tab: _Tab, message: str = "") -> dict[str, Any]:
        """What the tab is to show now."""
        tab.seen = time.monotonic()
        is_set_up = self._labelling.has_codebook and bool(tab.coder)
        if is_set_up and not tab.waiting:
            live_tabs = [other for other in self._tabs.values() if other.seen > tab.seen - _HELD_SECONDS]
            if draw := self._labelling.next(exclude={draw.row for other in live_tabs for draw in other.waiting}):
                tab.waiting.append(draw)
        state = {
            "setup": self._setup().model_dump(),
            "hasCodebook": self._labelling.has_codebook,
            "isSetUp": is_set_up,
            "coder": tab.coder,
            "path": str(self.path),
            "counts": list(self._labelling.counts().items()),
            "ownLabels": self._labelling.own_labels(),
            "canUndo": bool(tab.done),
            "message": message,
        }
        return state | self._on_screen(tab.waiting[-1], tab.coder) if tab.waiting else state

    def _on_screen(self, draw: Draw, coder: str) -> dict[str, Any]:
        """Nothing that could sway the coder: no column of the table, and no answer of a --model."""
        snapshot = self._background.snapshot
        if not self._labelling.is_unchanged(draw.row):
            return {"obstacle": _FILES_CHANGED}
        card, labels = snapshot.card_json(draw.row), self._labelling.replaced_by(draw.row, coder)
        return {
            "card": {part: card[part] for part in ("key", "id", "pictures")},
            "texts": [text for text in snapshot.data.items[draw.row].texts.values() if text],
            "drawn": draw.drawn,
            "guess": draw.guess and list(draw.guess.items()),
            "before": labels,
            "chosen": labels or [],
        }


def _check_coder(tab: _Tab) -> None:
    if not tab.coder:
        raise MemeError("Give your name, so that your labels can be told from other coders'.")


class TableWriter:
    """Keeps the labels table in step with its history, on a thread of its own."""

    def __init__(self, keep_in_step: Callable[[bool], None]) -> None:
        """`keep_in_step` is told whether this is its last chance."""
        self._keep_in_step = keep_in_step
        self._is_stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """The table is up to date when this returns, if it can be written."""
        self._is_stopping.set()
        self._thread.join()
        self._keep_in_step(True)

    def _run(self) -> None:
        while not self._is_stopping.wait(_SECONDS_BETWEEN_WRITES):
            self._keep_in_step(False)
