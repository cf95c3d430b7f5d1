"""`meme ensemble`: one model from many runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..artifacts.arrays import State
from ..artifacts.run import Manifest, Run, check_comparable, find_runs, is_run, save_run
from ..support.errors import MemeError, check_choice
from ..support.files import StrPath, check_vacant, digest
from ..tasks.folds import assign_folds, number
from ..tasks.metrics import METRICS, confusion
from ..tasks.scoring import Examples
from .decision import Decision, softmax
from .methods import METHODS
from .scores import held_out_scores

_FOLDS = 5


@dataclass
class _Fitted:
    kept: np.ndarray
    state: State
    decision: Decision


@dataclass
class _Problem:
    members: np.ndarray
    examples: Examples
    configs: np.ndarray
    method: str
    metric: str
    cutoff: float
    tune: bool

    def fit(self, rows: np.ndarray) -> _Fitted:
        y, classes = self.examples.y, self.members.shape[2]
        shared = rows[~np.isnan(self.members[:, rows, 0]).any(0)]
        scores = METRICS[self.metric](
            np.array([confusion(y[shared], m[shared].argmax(1), classes) for m in self.members])
        )
        kept = np.flatnonzero(scores >= self.cutoff * scores.max())
        rows = self.usable(kept, rows)
        state = METHODS[self.method].fit(self.members[kept][:, rows], y[rows], self.configs[kept])
        fitted = _Fitted(kept[state.pop("kept", slice(None))], state, Decision.plain(classes))
        if self.tune:
            fitted.decision = Decision.tuned(self._unflattered(fitted, rows), y[rows], self.metric)
        return fitted

    def _unflattered(self, fitted: _Fitted, rows: np.ndarray) -> np.ndarray:
        """Trees look surer on the rows that they were fitted on, so their rule learns from two halves."""
        raw, halves = self.apply(fitted, rows), assign_folds(self.examples.group[rows], self.examples.y[rows], 2)
        for half in (0, 1) if "trees" in fitted.state and halves.any() else ():
            other = rows[halves != half]
            state = METHODS[self.method].fit(self.members[fitted.kept][:, other], self.examples.y[other], self.configs)
            raw[halves == half] = self.apply(_Fitted(fitted.kept, state, fitted.decision), rows[halves == half])
        return raw

    def usable(self, kept: np.ndarray, rows: np.ndarray) -> np.ndarray:
        known = ~np.isnan(self.members[kept][:, rows, 0])
        return rows[known.any(0) if METHODS[self.method].allows_gaps else known.all(0)]

    def apply(self, fitted: _Fitted, rows: np.ndarray) -> np.ndarray:
        return METHODS[self.method].apply(fitted.state, self.members[fitted.kept][:, rows])

    def cross_fit(self, rows: np.ndarray) -> np.ndarray:
        """Calibrated probabilities and scores, each from an ensemble fitted without that example's group."""
        found = np.full((2, *self.members.shape[1:]), np.nan)
        strata = 2 * self.examples.y[rows] + (self.examples.split[rows] == "val")
        folds = assign_folds(self.examples.group[rows], strata, _FOLDS)
        if len(set(folds[self.examples.split[rows] == "val"])) < 2:
            raise MemeError(
                "The validation split is a single group of like examples, too few to ensemble on. Add more."
            )
        for fold in np.unique(folds):
            fitted = self.fit(rows[folds != fold])
            if len(held := self.usable(fitted.kept, rows[folds == fold])):
                raw = self.apply(fitted, held)
                found[:, held] = fitted.decision.probabilities(raw), fitted.decision.scores(raw)
        return found


def ensemble(
    runs: Sequence[StrPath],
    out: StrPath,
    *,
    method: str = "mean",
    cutoff: float = 0.8,
    tune: bool = True,
    overwrite: bool = False,
) -> Run:
    """Drops runs under `cutoff` times the best score and combines the rest.

    `tune` calibrates the result and fits a decision rule to the task's metric. The score is cross-fitted.
    """
    out = Path(out)
    check_choice("method", method, METHODS)
    if not 0 <= cutoff <= 1:
        raise MemeError(f"--cutoff is {cutoff}; it is a share of the best run's score, from 0 to 1.")
    check_vacant(out, overwrite)
    if out.exists() and not is_run(out) and (not out.is_dir() or any(out.iterdir())):
        raise MemeError(f"{out} is not a model, so --overwrite will not replace it. Choose another --out.")
    candidates = [run for run in find_runs(runs) if run.path.resolve() != out.resolve()]
    if not candidates:
        raise MemeError(f"{out} cannot be its own member. Choose another --out.")
    check_comparable(candidates)
    first = candidates[0].manifest
    examples = candidates[0].held_out()[0]
    members = np.stack([run.held_out_for(examples) for run in candidates])
    configs = number(run.manifest.config for run in candidates)
    problem = _Problem(members, examples, configs, method, first.schema.metric, cutoff, tune)
    rows = problem.usable(np.arange(len(members)), np.arange(len(examples)))
    calibrated, scores = problem.cross_fit(rows)
    fitted = problem.fit(rows)
    kept = [candidates[index] for index in fitted.kept]
    chose = dict.fromkeys(choice for run in kept for choice in run.manifest.scores["val"]["chose"])
    found = held_out_scores(first.schema, examples, scores, calibrated, list(chose))
    if np.isnan(members[fitted.kept][:, examples.split == "train"]).any():
        found.pop("oof", None)  # It would describe only some of the members.
    found["val"]["cross_fitted"] = True
    settings = {"method": method, "cutoff": cutoff, "tune": tune, "candidates": len(candidates)}
    config = digest([settings, [(run.manifest.config, run.manifest.seed) for run in kept]])
    name = f"ensemble {method}"
    manifest = Manifest(
        "ensemble", name, config, 0, first.schema, settings, [], first.data, found, fitted.decision.to_json()
    )
    # Stored so that the final rule gives the cross-fitted answers, which reports and later ensembles then see.
    stored = softmax((scores - fitted.decision.shift - fitted.decision.bias) / fitted.decision.scale)
    return save_run(out, manifest, fitted.state, examples, stored, kept)
