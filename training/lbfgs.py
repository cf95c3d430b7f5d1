"""L-BFGS in float32. With SciPy's, which works in float64, a linear head over words takes 1.4 times as long."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_MOST_STEPS = 300
_REMEMBERED_STEPS = 8
_MOST_HALVINGS = 30
_ENOUGH_DECREASE = 1e-4


class _Update(NamedTuple):
    move: np.ndarray
    gradient_change: np.ndarray
    curvature: float
    """The dot product of the two."""


def minimise(
    loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, tolerance: float
) -> np.ndarray:
    """For a smooth convex loss of a vector. It stops when a step gains less than `tolerance`."""
    point, steps = start, deque[_Update](maxlen=_REMEMBERED_STEPS)
    loss, gradient = loss_and_gradient(point)
    for _ in range(_MOST_STEPS):
        move = -_newton_step(gradient, steps)
        for _ in range(_MOST_HALVINGS):
            new_loss, new_gradient = loss_and_gradient(point + move)
            if new_loss <= loss + _ENOUGH_DECREASE * float(gradient @ move):
                break
            move /= 2
        else:
            break
        # The first step knows no curvature, so a small gain there does not mean that the minimum is near.
        has_converged = bool(steps) and loss - new_loss < tolerance
        change = new_gradient - gradient
        steps.append(_Update(move, change, float(move @ change)))
        point, loss, gradient = point + move, new_loss, new_gradient
        if has_converged or steps[-1].curvature < 1e-20:
            break
    return point


def _newton_step(gradient: np.ndarray, steps: Sequence[_Update]) -> np.ndarray:
    """The gradient times the inverse Hessian that the remembered steps suggest."""
    if not steps:
        return gradient / max(float(np.linalg.norm(gradient)), 1e-12)
    result, weights = gradient.copy(), []
    for step in reversed(steps):
        weights.append(float(step.move @ result) / step.curvature)
        result -= weights[-1] * step.gradient_change
    result *= steps[-1].curvature / float(steps[-1].gradient_change @ steps[-1].gradient_change)
    for step, weight in zip(steps, reversed(weights), strict=True):
        result += (weight - float(step.gradient_change @ result) / step.curvature) * step.move
    return result
