"""What can be scored without reading the input, which any useful model must beat."""

from dataclasses import dataclass

import numpy as np

from ..artifacts.examples import Examples
from ..tasks.metrics import COUNT_METRICS, Counts, measure
from ..tasks.targets import Targets
from .resampling import interval_of, resampled_scores


@dataclass(frozen=True)
class Guess:
    """The same answer for every example."""

    given: np.ndarray
    """The classes that it gives, the commonest first."""
    score: float


def best_guess(metric: str, training: Targets, truth: np.ndarray) -> Guess:
    """The commonest class, or as many of the commonest labels as score best in `training`. It is scored on `truth`."""
    present = training.truth[training.decided].sum(0)
    commonest_first = np.argsort(-present, kind="stable")
    rank = np.argsort(commonest_first)

    def training_score(count: int) -> float:
        given = rank < count
        counts = Counts(present * given, training.decided.sum() * given, present)
        return float(COUNT_METRICS.get(metric, COUNT_METRICS["micro-f1"])(counts, counts))

    count = max(range(1, training.classes + 1), key=training_score) if training.multi_label else 1
    answers = np.broadcast_to(rank < count, truth.shape)
    return Guess(commonest_first[:count], measure(metric, truth, answers, np.zeros(truth.shape)))


def shuffled_score(metric: str, truth: np.ndarray, answers: np.ndarray) -> float:
    """What these answers would score if dealt to the examples at random. Both are (examples, classes).

    Under macro-F1 that is more than any single answer gets, so a model that only beats `best_guess` may know nothing.
    """
    if metric not in COUNT_METRICS:
        return measure(metric, truth, answers, np.zeros(truth.shape))
    answered, present = answers.sum(0), truth.sum(0)
    counts = Counts(answered * present / len(truth), answered, present)
    return float(COUNT_METRICS[metric](counts, counts))


def beats_guessing(metric: str, examples: Examples, resampled: np.ndarray, guess: Guess, shuffled: float) -> bool:
    """Whether a model is clearly above both. `resampled` is its `resampled_scores` on these examples."""
    truth = examples.targets.truth
    answers = np.broadcast_to(np.isin(np.arange(truth.shape[1]), guess.given), truth.shape)
    # Paired, since a sample that is easy for the model is easy for the guess too.
    lead = resampled - resampled_scores(metric, truth, answers, np.zeros(truth.shape), examples.group)
    above_shuffled = shuffled <= guess.score or interval_of(resampled)[0] > shuffled
    return len(np.unique(examples.group)) > 1 and interval_of(lead)[0] > 0 and above_shuffled
