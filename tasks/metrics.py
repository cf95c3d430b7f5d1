"""Scores from a confusion matrix (true class by row). Leading axes hold many matrices at once."""

from collections.abc import Callable

import numpy as np


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.maximum(denominator, 1e-12)


def _hits(matrix: np.ndarray) -> np.ndarray:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def precision(matrix: np.ndarray) -> np.ndarray:
    return _ratio(_hits(matrix), matrix.sum(-2))


def recall(matrix: np.ndarray) -> np.ndarray:
    return _ratio(_hits(matrix), matrix.sum(-1))


def f1(matrix: np.ndarray) -> np.ndarray:
    return _ratio(2 * _hits(matrix), matrix.sum(-1) + matrix.sum(-2))


def _weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _ratio((values * weights).sum(-1), weights.sum(-1))


# As in scikit-learn, a class that is neither present nor predicted does not count.
METRICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "macro-f1": lambda matrix: _weighted(f1(matrix), matrix.sum(-1) + matrix.sum(-2) > 0),
    "weighted-f1": lambda matrix: _weighted(f1(matrix), matrix.sum(-1)),
    "accuracy": lambda matrix: _weighted(recall(matrix), matrix.sum(-1)),
    "balanced-accuracy": lambda matrix: _weighted(recall(matrix), matrix.sum(-1) > 0),
}


def calibration_error(probabilities: np.ndarray, truth: np.ndarray, predicted: np.ndarray, bins: int = 10) -> float:
    """The mean gap between an answer's stated probability and how often such answers are right."""
    confidence = probabilities[np.arange(len(truth)), predicted]
    gaps = np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), confidence - (truth == predicted))
    return float(np.abs(gaps).sum() / len(truth))
