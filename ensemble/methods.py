"""Ways to combine runs. `stack` is their probabilities: (runs, examples, classes), with NaN where a run has none."""

from abc import ABC, abstractmethod
from itertools import islice
from typing import ClassVar

import numpy as np

from ..artifacts.arrays import State
from ..support.probability import log_of, to_logits, to_probabilities
from ..tasks.targets import Targets
from ..training.boosting import boost, pack_trees, predict_trees
from ..training.decision import calibrate
from ..training.logistic import class_balance, cross_entropy

_STACKER_ROUNDS = 80
_GREEDY_STEPS = 12
_GREEDY_GAIN = 0.002
"""A newcomer must cut the loss by this share, which a near copy of a chosen member cannot."""


class Method(ABC):
    description: ClassVar[str]
    """What the runs are combined by, for the methods paragraph."""
    allows_gaps: ClassVar[bool] = False
    """Whether it learns from examples on which only some runs have held-out probabilities."""
    memorises: ClassVar[bool] = False
    """Whether it looks surer on the rows that it was fitted on."""

    def fit(self, stack: np.ndarray, targets: Targets, configs: np.ndarray) -> State:
        """`configs` numbers each run's configuration. A state's `kept` lists the runs that `apply` is to be given."""
        return {}

    @abstractmethod
    def apply(self, state: State, stack: np.ndarray, multi_label: bool) -> np.ndarray:
        """(examples, classes) probabilities."""


class Mean(Method):
    description = "the mean of their probabilities"

    def apply(self, state: State, stack: np.ndarray, multi_label: bool) -> np.ndarray:
        return stack.mean(0)


class Median(Method):
    description = "the median of their probabilities"

    def apply(self, state: State, stack: np.ndarray, multi_label: bool) -> np.ndarray:
        middle = np.median(stack, 0) + 1e-12
        return middle if multi_label else middle / middle.sum(1, keepdims=True)


class Trees(Method):
    description = "boosted trees [@chen2016xgboost] over their probabilities"
    memorises = True

    def fit(self, stack: np.ndarray, targets: Targets, configs: np.ndarray) -> State:
        *_, booster = islice(
            boost(np.hstack(list(stack)), targets, seed=0, depth=3, learning_rate=0.08), _STACKER_ROUNDS
        )
        return {"trees": pack_trees(booster)}

    def apply(self, state: State, stack: np.ndarray, multi_label: bool) -> np.ndarray:
        return predict_trees(state["trees"], np.hstack(list(stack)), multi_label)


class Geometric(Method):
    """The mean of calibrated logits. Each configuration has one vote, which its seeds share."""

    description = "the mean of their calibrated logits"
    allows_gaps = True

    def fit(self, stack: np.ndarray, targets: Targets, configs: np.ndarray) -> State:
        known = ~np.isnan(stack[..., 0])
        calibrations = [calibrate(raw[rows], targets.take(rows)) for raw, rows in zip(stack, known, strict=True)]
        return {
            "scale": np.array([calibration.scale for calibration in calibrations]),
            "shift": np.array([calibration.shift for calibration in calibrations]),
            "weight": 1 / np.bincount(configs)[configs],
        }

    def apply(self, state: State, stack: np.ndarray, multi_label: bool) -> np.ndarray:
        weights = state["weight"][:, None, None] * ~np.isnan(stack)
        logits = np.nansum(weights * _calibrated_logits(state, stack, multi_label), 0) / weights.sum(0)
        return to_probabilities(logits, multi_label)


class Greedy(Geometric):
    """Adds, with replacement, the configuration that most lowers the class-balanced loss."""

    description = "a weighted mean of their calibrated logits, with weights from greedy forward selection"
    allows_gaps = False

    def fit(self, stack: np.ndarray, targets: Targets, configs: np.ndarray) -> State:
        state = super().fit(stack, targets, configs)
        logits = _calibrated_logits(state, stack, targets.multi_label)
        if not targets.multi_label:
            logits -= log_of(targets.shares.mean(0) + 1e-3)  # As if the classes were equally common.
        votes = _greedy_votes({config: logits[configs == config].mean(0) for config in np.unique(configs)}, targets)
        own_votes = np.array([votes[config] for config in configs])
        state["weight"] *= own_votes
        kept = np.flatnonzero(own_votes)
        return {name: values[kept] for name, values in state.items()} | {"kept": kept}


def _calibrated_logits(state: State, stack: np.ndarray, multi_label: bool) -> np.ndarray:
    return state["scale"][:, None, None] * to_logits(stack, multi_label) + state["shift"][:, None]


def _greedy_votes(candidates: dict[int, np.ndarray], targets: Targets) -> dict[int, int]:
    """How often each configuration is chosen, from its (examples, classes) logits."""
    weights = class_balance(targets, 1)
    votes = dict.fromkeys(candidates, 0)
    total, best_loss = np.zeros(targets.shares.shape), np.inf
    for count in range(1, _GREEDY_STEPS + 1):
        losses = {
            config: float(weights @ cross_entropy((total + logits) / count, targets.shares, targets.multi_label)[0])
            for config, logits in candidates.items()
        }
        handicapped = {config: loss * (1 if votes[config] else 1 + _GREEDY_GAIN) for config, loss in losses.items()}
        chosen = min(handicapped, key=handicapped.__getitem__)
        if handicapped[chosen] >= best_loss:
            break
        best_loss = losses[chosen]
        total += candidates[chosen]
        votes[chosen] += 1
    return votes


METHODS: dict[str, Method] = {
    "mean": Mean(),
    "median": Median(),
    "xgboost": Trees(),
    "geometric": Geometric(),
    "greedy": Greedy(),
}
