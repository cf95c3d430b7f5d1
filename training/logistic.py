"""Logistic regression over dense and sparse matrices, for single labels, vote shares or several labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..support.probability import to_probabilities
from ..tasks.targets import Targets
from .lbfgs import minimise

Matrices = Sequence[Any]
"""Dense and sparse float32 matrices with the same rows, side by side."""


def balanced_weights(y: np.ndarray, power: float = 1) -> np.ndarray:
    """(examples,) weights with mean 1 that, at power 1, give every class the same total."""
    weights = np.bincount(y)[y] ** -float(power)
    return weights / weights.mean()


def class_balance(targets: Targets, power: float) -> np.ndarray:
    """As `balanced_weights`. With several labels an example belongs to no one class, and all weigh the same."""
    return np.ones(len(targets)) if targets.multi_label else balanced_weights(targets.y, power)


def logits_of(inputs: Matrices, weights: np.ndarray) -> np.ndarray:
    """(examples, classes). `weights` is (columns + 1, classes), and its last row is the intercept."""
    logits, start = weights[-1], 0
    for matrix in inputs:
        logits = logits + matrix @ weights[start : start + matrix.shape[1]]
        start += matrix.shape[1]
    return logits


def cross_entropy(logits: np.ndarray, shares: np.ndarray, multi_label: bool) -> tuple[np.ndarray, np.ndarray]:
    """The loss of each example, (examples,), and its gradient by the logits, (examples, classes)."""
    if multi_label:
        losses = (np.logaddexp(0, logits) - shares * logits).sum(1)
        return losses, to_probabilities(logits, True) - shares
    # Classes by row, since NumPy reduces a short last axis slowly.
    shifted = np.array(logits.T, order="C")
    shifted -= shifted.max(0)
    exponentials = np.exp(shifted)
    totals = exponentials.sum(0)
    return np.log(totals) - (shares.T * shifted).sum(0), (exponentials / totals).T - shares


def fit_logistic(
    inputs: Matrices,
    shares: np.ndarray,
    penalty: float,
    multi_label: bool = False,
    example_weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
    tolerance: float = 2e-5,
) -> np.ndarray:
    """Minimises the weighted sum of the losses plus penalty * |w|^2 / 2, and gives the weights for `logits_of`.

    `shares` is (examples, classes). `start` is an earlier result to go on from.
    """
    count, classes = shares.shape
    shape = (sum(matrix.shape[1] for matrix in inputs) + 1, classes)
    importance = (np.ones(count) if example_weights is None else example_weights).astype(np.float32) / count
    decay = np.float32(penalty / count)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        losses, errors = cross_entropy(logits_of(inputs, weights), shares, multi_label)
        errors *= importance[:, None]
        gradient = np.vstack([*((errors.T @ matrix).T for matrix in inputs), errors.sum(0)])
        gradient[:-1] += decay * weights[:-1]
        loss = np.dot(importance.astype(np.float64), losses) + decay * np.square(weights[:-1]).sum() / 2
        return float(loss), gradient.ravel().astype(np.float32, copy=False)

    first = np.zeros(shape) if start is None else start
    return minimise(loss_and_gradient, first.ravel().astype(np.float32), tolerance).reshape(shape)
