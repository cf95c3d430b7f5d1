"""Fitting the decision rule: calibrating probabilities, and choosing answers that suit the metric."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..artifacts.examples import Examples
from ..support.probability import to_logits, to_probabilities
from ..tasks.decision import Decision
from ..tasks.folds import FOLDS, assign_folds, sample
from ..tasks.metrics import COUNT_METRICS, Counts
from ..tasks.targets import Targets
from .logistic import cross_entropy

_SOFTNESS = 0.3
"""Counting near misses in part makes the metric smooth, so the rule does not chase single examples."""
_FREE_BIAS_CLASSES = 12
_FREE_BIAS_EXAMPLES = 100
_MOST_ROWS = 50_000
_SCALE_BOUNDS = (0.05, 20)


def calibrate(raw: np.ndarray, targets: Targets) -> Decision:
    """Fits the calibration to (examples, classes) probabilities by likelihood, and leaves every answer as it was."""
    from scipy.optimize import minimize

    rows = sample(np.arange(len(raw)), _MOST_ROWS)
    logits, shares = to_logits(raw[rows], targets.multi_label), targets.shares[rows]
    start = np.r_[1.0, np.zeros(targets.classes)]

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        losses, errors = cross_entropy(values[0] * logits + values[1:], shares, targets.multi_label)
        drift = values - start  # A weak pull towards no change keeps a class without examples finite.
        gradient = np.r_[(errors * logits).sum(), errors.sum(0)] + drift
        return losses.sum() + drift @ drift / 2, gradient

    bounds = [_SCALE_BOUNDS, *[(None, None)] * targets.classes]
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    return Decision(float(best[0]), tuple(best[1:].tolist()), tuple((-best[1:]).tolist()), targets.multi_label)


def tune(raw: np.ndarray, targets: Targets, metric: str) -> Decision:
    """Calibrates, then finds the bias for each class under which the metric is highest."""
    from scipy.optimize import minimize

    calibration = calibrate(raw, targets)
    rows = sample(np.flatnonzero(targets.decided), _MOST_ROWS)
    logits, truth = calibration.logits(raw[rows]), targets.truth[rows]
    # A ranking metric is the same under any rule, so the answers serve the usual one.
    of_counts = COUNT_METRICS.get(metric) or COUNT_METRICS["micro-f1" if targets.multi_label else "macro-f1"]

    def loss(bias: np.ndarray) -> float:
        counts = Counts.of(truth, to_probabilities((logits + bias) / _SOFTNESS, targets.multi_label))
        return -100 * float(of_counts(counts, counts))

    present = truth.sum(0)
    rarity = np.where(present > 0, np.log(np.maximum(present.max(), 1) / np.maximum(present, 1)), 0)
    if targets.multi_label:
        lifts = product(np.linspace(-0.5, 2.5, 13), np.linspace(0, 1, 5))
        bias = min((offset + share * rarity for offset, share in lifts), key=loss)
    else:
        bias = min((share * rarity for share in np.linspace(0, 1, 11)), key=loss)
    if targets.classes <= _FREE_BIAS_CLASSES and present.min() >= _FREE_BIAS_EXAMPLES:
        bounds = [(value - 1.5, value + 1.5) for value in bias]
        bias = minimize(loss, bias, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5}).x
    return replace(calibration, bias=tuple(bias.tolist()))


def cross_tuned(examples: Examples, raw: np.ndarray, decision: Decision, metric: str, folds: int = FOLDS) -> np.ndarray:
    """The answers of `decision`. With several labels, each fold gets the thresholds that the other folds give."""
    answers = examples.answers(decision, raw)
    if not examples.multi_label:
        return answers
    fold_of, usable = assign_folds(examples.group, folds), ~np.isnan(raw[:, 0]) & ~examples.repeat
    for fold in np.unique(fold_of):
        own = fold_of == fold
        if (others := usable & ~own).any():
            rule = tune(raw[others], examples.targets.take(others), metric)
            answers[own] = examples.take(own).answers(rule, raw[own])
    return answers
