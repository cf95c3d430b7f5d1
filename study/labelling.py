"""A labelling session in memory, for the page: the next meme, the labels on disk and the model behind them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

import numpy as np

from ..featurize.corpus import Corpus
from ..support.errors import MemeError, first_few
from ..support.files import StrPath
from ..tasks import DataOptions
from ..tasks.schema import label_key
from .coding import Gathered, Gatherer, coder_key
from .labels import answer_cells, check_extendable, drawn_cells, put_rows
from .memes import Memes
from .rounds import copies_of, fit_coding, label_counts, rows_for_testing, space_of, suggestions
from .sampling.chance import draw_by_chance, steering
from .sampling.draws import PICKED, SUGGESTED, Draw
from .sampling.learner import Fit
from .sampling.score import Score, held_out_score

_QUEUE = 10


@dataclass(frozen=True, eq=False)
class _Model:
    fit: Fit
    classes: list[str]
    queue: list[int]
    """The next suggestions, the best first."""
    tilt: np.ndarray | None
    score: Score | None


class Labelling:
    """Rows are the corpus's items. Any thread may call any method, and only `refit` is slow.

    Every other meme is drawn by chance. Until the first `refit`, which encodes what the cache lacks, all are.
    """

    def __init__(
        self,
        corpus: Corpus,
        path: StrPath,
        classes: Sequence[str] = (),
        multi_label: bool = False,
        coder: str = "",
        options: DataOptions | None = None,
        seed: int | None = None,
    ) -> None:
        self.memes = Memes.of(corpus)
        self.path = Path(path).expanduser()
        self._options = options or DataOptions()
        self._gatherer = Gatherer(self.memes, self._options)
        self._chance = np.random.default_rng(seed)
        self._lock, self._fitting = Lock(), Lock()
        self._changes = 0
        self._model: _Model | None = None
        self._space: tuple[np.ndarray, np.ndarray] | None = None
        self.set_up(classes, multi_label, coder)

    def set_up(self, classes: Sequence[str], multi_label: bool, coder: str) -> None:
        """`classes` come before those that the labels so far name. The table is read again."""
        with self._lock:
            self._found = self._read([name.strip() for name in classes], multi_label)
            self.coder = coder.strip()
            self._changes += 1

    @property
    def classes(self) -> list[str]:
        return list(self._found.coding.classes)

    @property
    def multi_label(self) -> bool:
        return self._found.coding.multi_label

    @property
    def notes(self) -> list[str]:
        """What of the labels so far is not used, and why."""
        return list(self._found.notes)

    def next(self, exclude: Collection[int] = ()) -> Draw | None:
        """None when nothing is left. `exclude` is what other tabs show. A draw may be dropped unanswered."""
        with self._lock:
            coding, model = self._found.coding, self._model
            if waiting := [row for row in self._found.waiting if row not in exclude]:
                return self._with_guess(coding.draws[waiting[0]])
            pool, untouched = coding.pool(), coding.untouched()
            is_turn_of_chance = len(coding.draws) % 2 == 0
            if model and not is_turn_of_chance:
                for row in model.queue:
                    if untouched[row] and row not in exclude:
                        return self._with_guess(Draw(row, SUGGESTED, None, int(pool.sum()), coding.size))
            pool[list(exclude)] = False
            draws = draw_by_chance(pool, 1, self._chance, model.tilt if model else None)
            return draws[0] if draws else None

    def pick(self, row: int) -> Draw:
        """For a meme that the user chose. One that was drawn before keeps that draw."""
        with self._lock:
            coding = self._found.coding
            if row in coding.draws:
                return self._with_guess(coding.draws[row])
            if row in coding.votes:
                # To correct a label does not change how its meme was first chosen.
                return Draw(row, "")
            return self._with_guess(Draw(row, PICKED, None, int(coding.pool().sum()), coding.size))

    def label(self, draw: Draw, names: Sequence[str]) -> None:
        """It is on disk when this returns."""
        spellings = {label_key(name): name for name in self.classes}
        if unknown := [name for name in names if label_key(name) not in spellings]:
            raise MemeError(f"{unknown[0]!r} is not one of the classes: {first_few(self.classes, 12)}.")
        if not self.multi_label and len(names) != 1:
            raise MemeError(f"Each meme takes one label, not {len(names)}.")
        self._answer(draw, [spellings[label_key(name)] for name in names])

    def skip(self, draw: Draw) -> None:
        self._answer(draw, None)

    def undo(self, row: int) -> None:
        """Takes this coder's label off. The row stays, because the draw was made."""
        self._answer(self.pick(row), None)

    def labels_of(self, row: int) -> list[str] | None:
        """This coder's labels, or else another's."""
        with self._lock:
            coding = self._found.coding
            if not (votes := coding.votes.get(row)):
                return None
            ballot = votes.get(coder_key(self.coder, self.path), next(iter(votes.values())))
            return [coding.classes[label] for label in ballot]

    def own_labels(self, row: int) -> list[str] | None:
        """This coder's labels alone."""
        with self._lock:
            coding = self._found.coding
            ballot = coding.votes.get(row, {}).get(coder_key(self.coder, self.path))
            return None if ballot is None else [coding.classes[label] for label in ballot]

    def counts(self) -> dict[str, int]:
        with self._lock:
            return label_counts(self._found.coding)

    def score(self) -> Score | None:
        """As of the last `refit`."""
        return self._model.score if self._model else None

    def refit(self) -> None:
        """It also takes in what other processes have added to the table."""
        with self._fitting:
            if self._space is None:
                self._space = space_of(self.memes, allow_missing=True), copies_of(self.memes)
            space, copies = self._space
            changes = self._changes
            found = self._read(self.classes, self.multi_label)
            coding = found.coding.copy()
            with self._lock:
                if changes == self._changes:
                    self._found = found
                chance = self._chance.spawn(1)[0]
            fit = fit_coding(space, coding, rows_for_testing(self.memes))
            queue = [draw.row for draw in suggestions(space, fit, coding, copies, _QUEUE, chance)]
            self._model = _Model(fit, coding.classes, queue, steering(fit), held_out_score(fit, coding))

    def _read(self, classes: Sequence[str], multi_label: bool) -> Gathered:
        exists = check_extendable(self.path, self._options.encoding) is not None
        return self._gatherer.gather([self.path] if exists else [], classes, multi_label)

    def _answer(self, draw: Draw, names: list[str] | None) -> None:
        with self._lock:
            found, coder = self._found, coder_key(self.coder, self.path)
            draw = found.coding.standing(draw)
            cells = drawn_cells(self.memes, draw, self.path.parent) | answer_cells(names, self.multi_label, self.coder)
            put_rows(self.path, [cells], self._options.encoding)
            self._changes += 1
            found.coding.record(draw)
            found.waiting = [row for row in found.waiting if row != draw.row]
            if names is None:
                found.coding.withdraw(draw.row, coder)
            else:
                found.coding.vote(draw.row, map(found.class_of, names), coder)

    def _with_guess(self, draw: Draw) -> Draw:
        model = self._model
        if draw.by_chance or model is None or set(model.classes) != set(self.classes):
            return draw
        if not np.any(model.fit.truth != model.fit.truth[:1]):
            return draw
        return replace(draw, guess=dict(zip(model.classes, model.fit.probabilities[draw.row].tolist(), strict=True)))
