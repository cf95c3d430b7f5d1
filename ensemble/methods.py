"""Ways to combine members' probabilities, given as an array of member x example x class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..artifacts.arrays import State
from .boosting import balanced_weights, fit_trees, pack_trees, predict_trees, unpack_trees
from .decision import Decision, log_of, softmax

_GREEDY_STEPS = 12
_GREEDY_GAIN = 0.002
"""A newcomer must cut the loss by this share, which a near copy of a chosen member cannot."""


@dataclass(frozen=True)
class Method:
    apply: Callable[[State, np.ndarray], np.ndarray]
    fit: Callable[[np.ndarray, np.ndarray, np.ndarray], State] = lambda members, y, configs: {}
    """A state's `kept`, if it has one, lists the members that `apply` is to be given."""
    allows_gaps: bool = False
    """Whether it learns from examples on which only some members have held-out probabilities."""


def _median(state: State, members: np.ndarray) -> np.ndarray:
    middle = np.median(members, 0) + 1e-12
    return middle / middle.sum(1, keepdims=True)


def _side_by_side(members: np.ndarray) -> np.ndarray:
    return np.concatenate(list(members), 1)


def _fit_xgboost(members: np.ndarray, y: np.ndarray, configs: np.ndarray) -> State:
    return {"trees": pack_trees(fit_trees(_side_by_side(members), y, members.shape[2], 0, 80, 3, 0.08))}


def _fit_geometric(members: np.ndarray, y: np.ndarray, configs: np.ndarray) -> State:
    """Each configuration has one vote, which its seeds share."""
    known = ~np.isnan(members[..., 0])
    fitted = [Decision.calibrating(member[rows], y[rows]) for member, rows in zip(members, known, strict=True)]
    return {
        "scale": np.array([decision.scale for decision in fitted]),
        "shift": np.array([decision.shift for decision in fitted]),
        "weight": 1 / np.bincount(configs)[configs],
    }


def _calibrated_logs(state: State, members: np.ndarray) -> np.ndarray:
    return state["scale"][:, None, None] * log_of(members) + state["shift"][:, None]


def _geometric(state: State, members: np.ndarray) -> np.ndarray:
    weights = state["weight"][:, None, None] * ~np.isnan(members)
    return softmax(np.nansum(weights * _calibrated_logs(state, members), 0) / weights.sum(0))


def _fit_greedy(members: np.ndarray, y: np.ndarray, configs: np.ndarray) -> State:
    """Adds, with replacement, the configuration that most lowers the class-balanced loss."""
    state = _fit_geometric(members, y, configs)
    logs = _calibrated_logs(state, members) - log_of(np.bincount(y, minlength=members.shape[2]) / len(y) + 1e-3)
    candidates = {config: logs[configs == config].mean(0) for config in np.unique(configs)}
    weights, votes, total, best = balanced_weights(y), np.zeros(configs.max() + 1), 0.0, np.inf

    def loss(config: int) -> float:
        chances = softmax((total + candidates[config]) / (votes.sum() + 1))[np.arange(len(y)), y]
        return float(-(weights * log_of(chances)).mean()) * (1 + _GREEDY_GAIN * (votes[config] == 0))

    for _ in range(_GREEDY_STEPS):
        chosen = min(candidates, key=loss)
        if (value := loss(chosen)) >= best:
            break
        best = value / (1 + _GREEDY_GAIN * (votes[chosen] == 0))
        total += candidates[chosen]
        votes[chosen] += 1
    state["weight"] *= votes[configs]
    kept = np.flatnonzero(votes[configs])
    return {name: values[kept] for name, values in state.items()} | {"kept": kept}


METHODS: dict[str, Method] = {
    "mean": Method(lambda state, members: members.mean(0)),
    "median": Method(_median),
    "xgboost": Method(
        lambda state, members: predict_trees(unpack_trees(state["trees"]), _side_by_side(members)), _fit_xgboost
    ),
    "geometric": Method(_geometric, _fit_geometric, allows_gaps=True),
    "greedy": Method(_geometric, _fit_greedy),
}
