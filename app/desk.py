"""Labelling from several tabs at once, while the model refits behind them."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ..study.labelling import Labelling
from ..study.sampling.draws import Draw
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import write_atomically
from ..tasks import DataOptions
from ..tasks.schema import label_key
from .learner import Learner
from .workshop import Workshop

_HELD_SECONDS = 15 * 60
"""A tab that is silent for this long was probably closed, and another may have its meme."""


class Setup(BaseModel):
    classes: list[str] = []
    multi_label: bool = False
    coder: str = ""


class TabRequest(BaseModel):
    tab: str


class SettingUp(TabRequest):
    setup: Setup


class Showing(TabRequest):
    key: str | None = None
    """A meme that the user chose in the grid."""


class Answering(TabRequest):
    key: str
    labels: list[str] | None
    """None skips the meme."""
    before: list[str] | None
    """The coder's labels for it when the tab was shown it."""


@dataclass
class _Tab:
    waiting: list[Draw] = field(default_factory=list)
    """The last is on screen. The others were put aside by an undo or a choice, and come back in turn."""
    done: list[tuple[Draw, list[str] | None]] = field(default_factory=list)
    """Each with its labels before, which an undo restores."""
    seen: float = 0.0


class Desk:
    def __init__(self, workshop: Workshop, path: Path, options: DataOptions | None) -> None:
        self.path = path
        self._workshop = workshop
        self._options = options
        # The table alone would forget a class that has no label yet, and which key each class has.
        self._setup_path = path.with_name(f".{path.name}.json")
        self._labelling = self._open(self._last_setup())
        for note in self._labelling.notes:
            say(note)
        self._is_set_up = False
        self._tabs: defaultdict[str, _Tab] = defaultdict(_Tab)
        self._lock = threading.Lock()
        self.learner = Learner(workshop)

    def _last_setup(self) -> Setup:
        if not (self.path.exists() and self._setup_path.exists()):
            return Setup()
        try:
            return Setup.model_validate_json(self._setup_path.read_bytes())
        except ValidationError as error:
            raise MemeError(f"{self._setup_path} is damaged. Delete it, and name the classes again.") from error

    def _open(self, setup: Setup) -> Labelling:
        corpus = self._opened_on = self._workshop.corpus
        if self._workshop.model and not any(example.votes for item in corpus.data.items for example in item.examples):
            # The data was read with the model's classes, but the user may be asking another question.
            schema = replace(corpus.data.schema, labels=(), spellings=(), multi_label=False)
            corpus = corpus.with_data(replace(corpus.data, schema=schema))
        return Labelling(corpus, self.path, setup.classes, setup.multi_label, setup.coder, self._options)

    def _setup(self) -> Setup:
        labelling = self._labelling
        return Setup(classes=labelling.classes, multi_label=labelling.multi_label, coder=labelling.coder)

    def start_learning(self) -> None:
        """Once the memes are encoded. Until then, all are drawn at random."""
        with self._lock:
            if self._opened_on is not self._workshop.corpus:  # Their text was read meanwhile.
                self._labelling = self._open(self._setup())
        self.learner.start(self._labelling)

    def labels_of(self, row: int) -> list[str] | None:
        return self._labelling.labels_of(row)

    def status(self) -> dict[str, Any]:
        return {"classes": self._labelling.classes, "scores": self.learner.scores}

    def set_up(self, asked: SettingUp) -> dict[str, Any]:
        setup = asked.setup
        if len(set(map(label_key, setup.classes))) < (1 if setup.multi_label else 2):
            raise MemeError("Name at least two different classes, one on each line.")
        if not setup.coder.strip():
            raise MemeError("Give your name, so that your labels can be told from other coders'.")
        with self._lock:
            self._labelling.set_up(setup.classes, setup.multi_label, setup.coder)
            write_atomically(self._setup_path, self._setup().model_dump_json())
            self._is_set_up = True
            self.learner.refit_soon()
            kept = [name for name in self._labelling.classes if name not in setup.classes]
            message = f"Classes that the labels so far have are kept: {first_few(kept)}." if kept else ""
            return self._state(self._tabs[asked.tab], message)

    def show(self, asked: Showing) -> dict[str, Any]:
        with self._lock:
            tab = self._tabs[asked.tab]
            if asked.key:
                row = self._workshop.shelf.row(asked.key)
                drawn = [draw for draw in tab.waiting if draw.row == row]
                others = [draw for draw in tab.waiting if draw.row != row]
                tab.waiting = others + (drawn or [self._labelling.pick(row)])
            return self._state(tab)

    def answer(self, asked: Answering) -> dict[str, Any]:
        """Returns only once the label is on disk."""
        with self._lock:
            tab, row = self._tabs[asked.tab], self._workshop.shelf.row(asked.key)
            before = self._labelling.own_labels(row)
            if not tab.waiting or tab.waiting[-1].row != row or before != asked.before:
                return self._state(tab, f"Not saved, as another tab has dealt with {asked.key} meanwhile.")
            if asked.labels is not None:
                self._labelling.label(tab.waiting[-1], asked.labels)
            elif before is None:
                self._labelling.skip(tab.waiting[-1])
            tab.done.append((tab.waiting.pop(), before))
            self.learner.refit_soon()
            saved = "Skipped" if asked.labels is None else f"Saved “{'; '.join(asked.labels) or 'none apply'}” for"
            return self._state(tab, f"{saved} {asked.key}.")

    def undo(self, asked: TabRequest) -> dict[str, Any]:
        with self._lock:
            tab = self._tabs[asked.tab]
            if not tab.done:
                return self._state(tab, "There is nothing to undo in this tab.")
            draw, before = tab.done[-1]
            undone = self._labelling.own_labels(draw.row)
            if before is None:
                self._labelling.undo(draw.row)
            else:
                self._labelling.label(draw, before)
            tab.done.pop()
            tab.waiting.append(draw)
            self.learner.refit_soon()
            return self._state(tab, "Undone. Label this meme again.") | {"chosen": undone or []}

    def _state(self, tab: _Tab, message: str = "") -> dict[str, Any]:
        """What the tab is to show now."""
        tab.seen = time.monotonic()
        if self._is_set_up and not tab.waiting:
            live_tabs = [other for other in self._tabs.values() if other.seen > tab.seen - _HELD_SECONDS]
            if draw := self._labelling.next(exclude={draw.row for other in live_tabs for draw in other.waiting}):
                tab.waiting.append(draw)
        state = {
            "setup": self._setup().model_dump(),
            "isSetUp": self._is_set_up,
            "path": str(self.path),
            "counts": list(self._labelling.counts().values()),
            "canUndo": bool(tab.done),
            "message": message,
        }
        return state | self._on_screen(tab.waiting[-1]) if tab.waiting else state

    def _on_screen(self, draw: Draw) -> dict[str, Any]:
        """Nothing that could sway the coder: no column of the table, and no answer of a --model."""
        shelf = self._workshop.shelf
        card, labels = shelf.card_json(draw.row), self._labelling.own_labels(draw.row)
        return {
            "card": {part: card[part] for part in ("key", "id", "pictures")},
            "texts": [text for text in shelf.data.items[draw.row].texts.values() if text],
            "drawn": draw.drawn,
            "guess": draw.guess and list(draw.guess.items()),
            "before": labels,
            "chosen": labels or [],
        }
