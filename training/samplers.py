"""Samplers: the share of each class in each epoch, and the examples drawn to match it."""

from collections.abc import Callable

import numpy as np

Target = Callable[[np.ndarray, int, int], np.ndarray]
"""From the training frequencies, the epoch and the number of epochs to unnormalised class shares."""


def _mix(empirical: float, uniform: float) -> Target:
    """The published constants are for four classes, where a uniform share of 0.24 is 0.06 a class."""
    return lambda f, epoch, epochs: empirical * f + uniform / len(f)


def _cycle(*targets: Target) -> Target:
    return lambda f, epoch, epochs: targets[epoch % len(targets)](f, epoch, epochs)


def _interpolate(f: np.ndarray, epoch: int, epochs: int) -> np.ndarray:
    done = epoch / max(epochs - 1, 1)
    return (1 - done) * f + done / len(f)


def _super_macro(f: np.ndarray, epoch: int, epochs: int) -> np.ndarray:
    """The commonest class has weight 1. The others run from 1.5 to 2 for the rarest; equals share their mean."""
    weights = np.empty(len(f))
    weights[np.argsort(f, kind="stable")] = [*np.linspace(2, 1.5, len(f) - 1), 1]
    equal = f[:, None] == f
    return equal @ weights / equal.sum(1)


_MICRO, _MACRO = _mix(1, 0), _mix(0, 1)

SAMPLERS: dict[str, Target] = {
    "micro": _MICRO,
    "macro": _MACRO,
    "in-between": _mix(0.762, 0.24),
    "interpolate": _interpolate,
    "short-cycle": _cycle(_MACRO, _MICRO),
    "long-cycle": _cycle(_MACRO, _mix(0.1, 0.2), _MICRO, _mix(0.7, 0.2)),
    "super-macro": _super_macro,
}


def target_frequencies(sampler: str, counts: np.ndarray, epoch: int, epochs: int) -> np.ndarray:
    """A class without examples gets no share."""
    target = np.zeros(len(counts))
    target[counts > 0] = SAMPLERS[sampler](counts[counts > 0] / counts.sum(), epoch, epochs)
    return target / target.sum()


def draw_epoch(sampler: str, y: np.ndarray, size: int, epoch: int, epochs: int, seed: int) -> np.ndarray:
    """Shuffled positions in `y`. An example repeats only once its whole class has been drawn."""
    rng = np.random.default_rng([seed, epoch])
    ends = np.cumsum(target_frequencies(sampler, np.bincount(y), epoch, epochs)) * size
    quotas = np.diff(np.floor(ends + rng.uniform(1e-6, 1 - 1e-6)), prepend=0).astype(int)
    drawn = [np.resize(rng.permutation(np.flatnonzero(y == label)), quota) for label, quota in enumerate(quotas)]
    return rng.permutation(np.concatenate(drawn))
