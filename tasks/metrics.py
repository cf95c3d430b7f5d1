"""Metrics for single and several labels.

`truth` and `answers` are (examples, classes) booleans, and `probabilities` has the same shape.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_BINS = 10


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.maximum(denominator, 1e-12)


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _ratio((values * weights).sum(-1), weights.sum(-1))


@dataclass(frozen=True)
class Counts:
    """Each is (..., classes). Leading axes hold many resamples at once."""

    hits: np.ndarray
    answered: np.ndarray
    present: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, answers: np.ndarray) -> Counts:
        """`answers` may be fractions."""
        return cls((truth * answers).sum(0), answers.sum(0), truth.sum(0))

    @property
    def precision(self) -> np.ndarray:
        return _ratio(self.hits, self.answered)

    @property
    def recall(self) -> np.ndarray:
        return _ratio(self.hits, self.present)

    @property
    def f1(self) -> np.ndarray:
        return _ratio(2 * self.hits, self.answered + self.present)


COUNT_METRICS: dict[str, Callable[[Counts, Counts], np.ndarray]] = {
    # As in scikit-learn, a class that is neither present nor answered does not count.
    "macro-f1": lambda counts, whole: _mean(counts.f1, whole.present + whole.answered > 0),
    "weighted-f1": lambda counts, whole: _mean(counts.f1, counts.present),
    "micro-f1": lambda counts, whole: _mean(counts.f1, counts.present + counts.answered),
    "accuracy": lambda counts, whole: _mean(counts.recall, counts.present),
    "balanced-accuracy": lambda counts, whole: _mean(counts.recall, whole.present > 0),
}
"""From a resample's counts and the whole sample's, which fix the classes that take part."""


def _auroc(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    ranked_above = np.cumsum(positives, -1) - positives / 2
    pairs = positives.sum(-1) * negatives.sum(-1)
    return np.where(pairs > 0, _ratio((negatives * ranked_above).sum(-1), pairs), 0.5)


def _average_precision(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    return _mean(_ratio(np.cumsum(positives, -1), np.cumsum(positives + negatives, -1)), positives)


RANK_METRICS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "auroc": _auroc,
    "average-precision": _average_precision,
}
"""For one class, from its positives and negatives at each probability, the highest first: (..., levels)."""

METRICS = (*COUNT_METRICS, *RANK_METRICS)
SINGLE_LABEL_METRICS = ("accuracy", "balanced-accuracy")


def ranked_classes(truth: np.ndarray) -> np.ndarray:
    """The classes that a ranking metric averages: those with examples on both sides, and of two, the rarer."""
    present = truth.sum(0)
    if truth.shape[1] == 2 and (truth.sum(1) == 1).all():
        return np.array([int(present[1] <= present[0])])
    ranked = np.flatnonzero((present > 0) & (present < len(truth)))
    return ranked if len(ranked) else np.array([0])


def levels_of(probabilities: np.ndarray) -> np.ndarray:
    """(examples,): the rank of each among the distinct probabilities of one class, from 0 for the highest."""
    return np.unique(-probabilities, return_inverse=True)[1]


def measure(metric: str, truth: np.ndarray, answers: np.ndarray, probabilities: np.ndarray) -> float:
    if metric in COUNT_METRICS:
        counts = Counts.of(truth, answers)
        return float(COUNT_METRICS[metric](counts, counts))
    by_class = []
    for label in ranked_classes(truth):
        levels = levels_of(probabilities[:, label])
        positives, negatives = np.bincount(levels, truth[:, label]), np.bincount(levels, ~truth[:, label])
        by_class.append(RANK_METRICS[metric](positives, negatives))
    return float(np.mean(by_class))


def confusion(truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(classes, classes) for single labels, with the true class by row."""
    classes = truth.shape[1]
    cells = truth.argmax(1) * classes + answers.argmax(1)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def calibration_error(truth: np.ndarray, answers: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between an answer's stated probability and how often such answers are right."""
    confidence, right = probabilities[answers], truth[answers]
    gaps = np.bincount(np.minimum(confidence * _BINS, _BINS - 1).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / max(len(right), 1))
