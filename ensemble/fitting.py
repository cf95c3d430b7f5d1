"""Fitting an ensemble on its runs' held-out probabilities, and answering each row without that row's label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from ..artifacts.arrays import State
from ..artifacts.examples import Examples, HeldOut, RowUse, row_uses
from ..support.errors import MemeError, check_choice
from ..support.settings import Settings
from ..tasks.decision import Decision
from ..tasks.folds import assign_folds
from ..tasks.metrics import measure
from ..training.decision import tune
from ..training.fold_offsets import without_fold_offsets
from .methods import METHODS


class EnsembleSettings(Settings):
    method: Annotated[str, AfterValidator(lambda name: check_choice("method", name, METHODS))] = "mean"
    cutoff: Annotated[float, Field(ge=0, le=1)] = 0.8
    """Runs under this share of the best score are dropped."""
    tune: bool = True
    """Whether to calibrate the result and fit a decision rule to the metric."""


@dataclass
class Combination:
    kept: np.ndarray
    """Which of the candidate runs it reads."""
    state: State
    decision: Decision


class Combiner:
    def __init__(
        self,
        examples: Examples,
        candidates: Sequence[HeldOut],
        configs: np.ndarray,
        settings: EnsembleSettings,
        metric: str,
    ) -> None:
        """`candidates` are in the order of `examples`. `configs` numbers each one's configuration."""
        self.examples, self.candidates, self.configs = examples, candidates, configs
        self.settings, self.metric = settings, metric
        self.method = METHODS[settings.method]
        self.stack = np.stack([candidate.raw for candidate in candidates])
        self.known = np.stack([candidate.known for candidate in candidates])
        self.rows = self._usable(np.arange(len(candidates)), np.flatnonzero(~examples.repeat))
        """Those that it may learn from."""

    def fit(self, rows: np.ndarray) -> Combination:
        kept = self._past_cutoff(rows)
        rows = self._usable(kept, rows)
        targets = self.examples.targets.take(rows)
        state = self.method.fit(self.stack[kept][:, rows], targets, self.configs[kept])
        kept = kept[state.pop("kept", slice(None))]
        # Several labels have no sound answers without thresholds, so an untuned ensemble of them is of no use.
        if not self.settings.tune and not targets.multi_label:
            return Combination(kept, state, Decision.plain(targets.classes, False))
        raw = self._by_halves(kept, rows) if self.method.memorises else self._apply(kept, state, rows)
        return Combination(kept, state, tune(raw, targets, self.metric))

    def cross_fit(self, final: Combination) -> HeldOut:
        """Each fold is answered by an ensemble that was fitted on the others. They are the runs' own folds."""
        examples = self.examples
        raw, probabilities = np.full((2, *examples.shares.shape), np.nan)
        answers = np.zeros(examples.shares.shape, bool)
        folds = assign_folds(examples.group)
        shared = self.rows[self.known[:, self.rows].all(0)]
        if len(np.unique(folds[shared])) < 2:
            raise MemeError("The held-out examples are one group of related ones, too few to ensemble on. Add more.")
        # Where only some members have a probability, the result would not be the ensemble's.
        answerable = self.known[final.kept].all(0)
        for fold in np.unique(folds[answerable]):
            combination = self.fit(self.rows[folds[self.rows] != fold])
            own = self._usable(combination.kept, np.flatnonzero(answerable & (folds == fold)))
            if len(own):
                raw[own] = self._apply(combination.kept, combination.state, own)
                probabilities[own] = combination.decision.probabilities(raw[own])
                answers[own] = examples.take(own).answers(combination.decision, raw[own])
        use = row_uses(raw)
        chosen_on = np.any([self.candidates[run].use == RowUse.CHOSEN for run in final.kept], axis=0)
        use[chosen_on & (use == RowUse.HELD_OUT)] = RowUse.CHOSEN.value
        in_folds = np.where(np.isnan(raw[:, 0]), -1, folds)
        for_stacking = without_fold_offsets(raw, in_folds, examples.group, examples.multi_label)
        return HeldOut(examples, use, for_stacking, probabilities, answers, self._on_new_templates(final))

    def _on_new_templates(self, final: Combination) -> np.ndarray | None:
        members = [self.candidates[run].raw_on_new_templates for run in final.kept]
        present = [raw for raw in members if raw is not None]
        if len(present) < len(members):
            return None
        stack, combined = np.stack(present), np.full(self.examples.shares.shape, np.nan)
        rows = np.flatnonzero(~np.isnan(stack).any((0, 2)))
        combined[rows] = self.method.apply(final.state, stack[:, rows], self.examples.multi_label)
        return combined

    def _past_cutoff(self, rows: np.ndarray) -> np.ndarray:
        rows = rows[self.known[:, rows].all(0) & self.examples.scorable[rows]]
        if not self.settings.cutoff or not len(rows):
            return np.arange(len(self.candidates))
        truth = self.examples.targets.truth[rows]
        scores = np.array([measure(self.metric, truth, run.answers[rows], run.raw[rows]) for run in self.candidates])
        return np.flatnonzero(scores >= self.settings.cutoff * scores.max())

    def _usable(self, kept: np.ndarray, rows: np.ndarray) -> np.ndarray:
        known = self.known[kept][:, rows]
        return rows[known.any(0) if self.method.allows_gaps else known.all(0)]

    def _apply(self, kept: np.ndarray, state: State, rows: np.ndarray) -> np.ndarray:
        return self.method.apply(state, self.stack[kept][:, rows], self.examples.multi_label)

    def _by_halves(self, kept: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, classes), each half combined by a method that was fitted on the other."""
        raw = np.empty((len(rows), self.stack.shape[2]))
        halves = assign_folds(self.examples.group[rows], 2)
        for half in np.unique(halves):
            own = halves == half
            other = rows if own.all() else rows[~own]
            state = self.method.fit(self.stack[kept][:, other], self.examples.targets.take(other), self.configs[kept])
            raw[own] = self._apply(kept, state, rows[own])
        return raw
