"""Labelling a corpus on the page: the next meme, the labels on disk, their classes, and the model behind them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock, RLock

import numpy as np

from ...featurize.corpus import Corpus
from ...support.errors import MemeError, first_few
from ...support.files import StrPath
from ...tables.codebook import codebook_path, find_codebook
from ...tables.label_store.adding import Change, add_answer, add_draws, undo_answer
from ...tables.label_store.cells import Cells, filled_cells, label_cell, name_key
from ...tables.label_store.history import Frame
from ...tasks import DataOptions
from ..memes import Memes
from ..statistics.draws import PICKED, SUGGESTED, Draw
from ..statistics.ridge import RidgeFit
from ..statistics.sampling import draw_from_strata, uncertainty_weights
from ..statistics.score import SampleScore, held_out_score
from .classes import classes_of_format_1, set_classes
from .coding import OWN, gather, unsigned
from .draw_cells import drawn_cells
from .label_tables import LabelTables
from .rounds import fit_coding, label_counts, rows_for_testing, space_of, suggestions

_QUEUE = 10


@dataclass(frozen=True, eq=False)
class _FittedModel:
    fit: RidgeFit
    classes: list[str]
    queue: list[int]
    """The next suggestions, the best first."""
    draw_weights: np.ndarray | None
    score: SampleScore | None


@dataclass(frozen=True, eq=False)
class SavedAnswer:
    """What it takes to undo one."""

    changes: list[Change]
    row: int
    coder: str
    replaced: dict[str, tuple[int, ...]]
    """By coder: the votes that it took off."""
    was_drawn: bool
    was_waiting: bool
    reading: int
    """How often the tables had been read. The fields above hold only until they are read again."""


class Labelling:
    """Rows are the corpus's items. Any thread may call any method.

    Every other meme is drawn by chance. Until the first `refit`, which encodes what the cache lacks, all are.
    An answer is in the history when its method returns, and `keep_in_step` puts it in the table.
    """

    def __init__(
        self, corpus: Corpus, path: StrPath, options: DataOptions | None = None, seed: int | None = None
    ) -> None:
        self.memes = Memes.of(corpus)
        self.path = Path(path).expanduser()
        self._proposed = classes_of_format_1(self.path)
        """Serves until the table has a codebook of its own."""
        self._tables = LabelTables(self.memes, options or DataOptions(), [self.path], is_strict=False)
        self._store = self._tables.store(self.path)
        self._rng = np.random.default_rng(seed)
        self._lock, self._fitting = RLock(), Lock()
        self._readings = 0
        self._model: _FittedModel | None = None
        self._space: tuple[np.ndarray, np.ndarray] | None = None
        self._store.check_extendable()
        self._tables.read()
        self._store.check_extendable()
        self._gather()

    def _gather(self) -> None:
        with self._lock:
            state = self._store.changes_by_others, find_codebook(self.path)
            self._found = gather(self._tables, self._proposed)
            self._counts = Counter(label_counts(self._found.coding))
            self._gathered_from = state
            self._readings += 1

    @property
    def has_codebook(self) -> bool:
        return self._gathered_from[1] is not None

    @property
    def classes(self) -> list[str]:
        """Those that a coder can give."""
        found = self._found
        return list(found.codebook.classes if found.codebook and self.has_codebook else found.coding.classes)

    @property
    def multi_label(self) -> bool:
        return self._found.coding.multi_label

    @property
    def notes(self) -> list[str]:
        """What of the labels so far is not used, and why."""
        return list(self._found.notes)

    def counts(self) -> dict[str, int]:
        """The `classes`, and then any labels that the codebook lacks."""
        with self._lock:
            return {name: self._counts[name] for name in self._found.coding.classes}

    def own_labels(self) -> int:
        """How many memes have a label in the data's own table."""
        return self._found.own_labels

    def is_unchanged(self, row: int) -> bool:
        """False if the meme's file was moved or replaced, so that a coder would see another meme or none."""
        return self._tables.keys.is_unchanged(row)

    def rows_in_table(self) -> int:
        return len(self._store.rows.current)

    def was_saved(self) -> bool:
        """Whether the table has a save that `keep_in_step` has yet to take in."""
        return self._store.was_saved()

    def take_notes(self) -> list[str]:
        """What became of a table that somebody else saved."""
        return self._store.take_notes()

    def keep_in_step(self, at_once: bool = False) -> bool:
        """Writes the table, and takes in what others have changed, if anything. Gives whether they have."""
        try:
            is_due = self._store.is_behind() or self._store.was_saved()
            if at_once or (is_due and not self._store.is_being_saved()):
                self._store.write()
        finally:
            has_changed = self._gathered_from != (self._store.changes_by_others, find_codebook(self.path))
            if has_changed:
                self._gather()
        return has_changed

    def set_classes(self, names: Sequence[str], several: bool, renamed: Mapping[str, str] | None = None) -> None:
        """Writes the codebook. `renamed` says which class takes the labels of each one that goes."""
        self._store.read()
        with self._lock:
            self._gather()
            ids = [item.id for item in self.memes.source.data.items]
            set_classes(self._store, self._found, self._tables.options, ids, names, several, renamed or {})
            self._gather()

    def next(self, exclude: Collection[int] = ()) -> Draw | None:
        """None when nothing is left. `exclude` is what other tabs show. A new draw waits until it is answered."""
        with self._lock:
            found = self._found
            row = next((row for row in found.waiting if row not in exclude), None)
            if row is not None:
                return self._with_guess(found.coding.draws[row])
            if (draw := self._draw(exclude)) is None:
                return None
            cells, frames = self._cells_of(draw)
            with self._store.adding(frames) as rows:
                add_draws(rows, [cells], by_page=True)
            found.coding.record(draw)
            found.waiting[draw.row] = None
            return self._with_guess(draw)

    def _draw(self, exclude: Collection[int]) -> Draw | None:
        coding, model = self._found.coding, self._model
        is_turn_of_chance = len(coding.draws) % 2 == 0
        if model and not is_turn_of_chance:
            for row in model.queue:
                if row not in exclude and not self._known_copies(row):
                    return coding.not_at_random([row], SUGGESTED)[0]
        draws = draw_from_strata(coding, 1, self._rng, model.draw_weights if model else None, exclude)
        return draws[0] if draws else None

    def _cells_of(self, draw: Draw) -> tuple[Cells, Mapping[str, Frame]]:
        (sample,), frames = self._tables.frames.record(self._found.coding, [draw])
        key = self._tables.keys.keys[draw.row]
        return filled_cells(drawn_cells(self.memes, draw, self.path.parent, key, sample)), frames

    def _known_copies(self, row: int) -> list[int]:
        """Of the meme and its identical copies, those that are labelled or drawn. The best to go by comes first."""
        coding, keys = self._found.coding, self._tables.keys
        known = [copy for copy in keys.rows[keys.keys[row]] if copy in coding.votes or copy in coding.draws]
        return sorted(known, key=lambda copy: (copy not in coding.votes, copy != row))

    def pick(self, row: int) -> Draw:
        """For a meme that the user chose. To correct a label does not change how its meme was first chosen."""
        with self._lock:
            coding = self._found.coding
            if not (known := self._known_copies(row)):
                return self._with_guess(coding.not_at_random([row], PICKED)[0])
            return self._with_guess(replace(coding.draws.get(known[0], Draw(row, "")), row=row))

    def answer(self, draw: Draw, names: Sequence[str] | None, coder: str) -> SavedAnswer:
        """`names` is None for a skip."""
        with self._lock:
            found, coding, known = self._found, self._found.coding, self._known_copies(draw.row)
            row = known[0] if known else draw.row
            classes = None if names is None else self._classes_named(names)
            label = "" if classes is None else label_cell(classes, self.multi_label)
            coders = [name_key(coder)] if classes is None else self._replaceable(coder)
            replaced = {key: ballot for key, ballot in coding.votes.get(row, {}).items() if key in coders}
            draw = Draw(row, "") if known else draw
            cells, frames = self._cells_of(draw)
            with self._store.adding(frames) as rows:
                changes = add_answer(rows, cells, coder, label, corrects_unsigned=unsigned(self.path) in replaced)
            answer = SavedAnswer(
                changes, row, coder, replaced, row in coding.draws, row in found.waiting, self._readings
            )

            coding.record(draw)
            found.waiting.pop(row, None)
            given = {} if classes is None else {name_key(coder): tuple(map(found.class_of, classes))}
            self._replace_votes(row, replaced, given)
            if len(known) > 1:
                self._gather()
            return answer

    def _replaceable(self, coder: str) -> list[str]:
        """Whose labels an answer of this coder replaces: their own, and those that name no coder."""
        return [name_key(coder), unsigned(self.path), OWN]

    def _replace_votes(self, row: int, coders: Collection[str], votes: Mapping[str, tuple[int, ...]]) -> None:
        """In memory, as reading the tables again would. That takes a second for 30,000 labels."""
        coding = self._found.coding
        self._counts.subtract(self.labels_of(row) or ())
        for coder in coders:
            coding.withdraw(row, coder)
        for coder, classes in votes.items():
            coding.vote(row, classes, coder)
        self._counts.update(self.labels_of(row) or ())

    def _classes_named(self, names: Sequence[str]) -> list[str]:
        """A browser may still show a class under its former name."""
        codebook = self._found.codebook
        if codebook is None or not self.has_codebook:
            raise MemeError(f"There is no {codebook_path(self.path).name}. Name the classes first.")
        classes = [codebook.class_of(name) or "" for name in names]
        if "" in classes:
            raise MemeError(f"{names[classes.index('')]!r} is not one of the classes: {first_few(self.classes, 12)}.")
        if not self.multi_label and len(names) != 1:
            raise MemeError(f"Each meme takes one label, not {len(names)}.")
        return list(dict.fromkeys(classes))

    def undo(self, answer: SavedAnswer) -> None:
        """A meme that was drawn waits again, and a label that was corrected is back."""
        with self._lock:
            with self._store.adding() as rows:
                undo_answer(rows, answer.changes)
            found = self._found
            if answer.reading != self._readings:
                self._gather()
                return
            self._replace_votes(answer.row, [name_key(answer.coder)], answer.replaced)
            if answer.row not in found.coding.votes and answer.was_waiting:
                found.waiting[answer.row] = None
            if answer.row not in found.coding.votes and not answer.was_drawn:
                found.coding.draws.pop(answer.row, None)

    def labels_of(self, row: int) -> list[str] | None:
        """Those that any coder gave."""
        with self._lock:
            coding, ballots = self._found.coding, self._ballots(row)
            return [coding.classes[label] for label in sorted(set().union(*ballots.values()))] if ballots else None

    def replaced_by(self, row: int, coder: str) -> list[str] | None:
        """The labels that an answer of this coder would replace."""
        with self._lock:
            ballots = self._ballots(row)
            key = next((key for key in self._replaceable(coder) if key in ballots), None)
            return None if key is None else [self._found.coding.classes[label] for label in ballots[key]]

    def present_names(self, names: Sequence[str] | None) -> set[str] | None:
        """The classes that earlier labels have become."""
        codebook = self._found.codebook
        return None if names is None else {(codebook and codebook.class_of(name)) or name for name in names}

    def _ballots(self, row: int) -> dict[str, tuple[int, ...]]:
        votes = self._found.coding.votes
        return votes.get(row) or next((votes[copy] for copy in self._known_copies(row) if copy in votes), {})

    def score(self) -> SampleScore | None:
        """As of the last `refit`."""
        return self._model.score if self._model else None

    def refit(self) -> None:
        with self._fitting:
            if self._space is None:
                self._space = space_of(self.memes, allow_missing=True), self.memes.groups
            space, groups = self._space
            with self._lock:
                coding = self._found.coding.copy()
                rng = self._rng.spawn(1)[0]
            fit = fit_coding(space, coding, groups, rows_for_testing(self.memes))
            queue = [draw.row for draw in suggestions(space, fit, coding, groups, _QUEUE, rng)]
            self._model = _FittedModel(
                fit, coding.classes, queue, uncertainty_weights(fit), held_out_score(fit, coding)
            )

    def _with_guess(self, draw: Draw) -> Draw:
        model = self._model
        if draw.by_chance or model is None or set(model.classes) != set(self._found.coding.classes):
            return draw
        if not np.any(model.fit.truth != model.fit.truth[:1]):
            return draw
        return replace(draw, guess=dict(zip(model.classes, model.fit.probabilities[draw.row].tolist(), strict=True)))
