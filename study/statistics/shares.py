"""Each class's share of a corpus, by prediction-powered inference.

The model's mean over all memes is corrected by its mean error on those drawn by chance. The model counts only as
far as it reduces the variance, so a useless one leaves the estimate of the labels alone.
"""

from typing import NamedTuple

import numpy as np

from .weights import Sample

_Z = 1.959964
_FEWEST_CASES = 6
"""Few cases misjudge a model's errors. It counts only where the rarer outcome was drawn more often than this."""
_UNSEEN_ERRORS = 4
"""A model that made no error in the sample may still make some, and the interval allows for about this many."""
_MOST_IN_A_TAIL = 0.035
"""With few cases Wilson's interval can miss too often on one side. This caps that, and keeps coverage over 93%."""


class Interval(NamedTuple):
    """Arrays of one shape. The estimate is NaN where no meme was drawn by chance, or some had no chance."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def take(self, index: int) -> Interval:
        return Interval(self.estimate[index], self.low[index], self.high[index])


def estimate_shares(sample: Sample, predictions: np.ndarray | None, groups: np.ndarray | None = None) -> Interval:
    """(groups, classes), with 95% intervals.

    `predictions` is (memes, classes), each made without the meme's own label, or None for the labels alone.
    `groups` is (memes,), numbered from 0. None makes one group of all.
    """
    groups = np.zeros(sample.size, np.int64) if groups is None else groups
    if predictions is None:
        predictions = np.zeros((sample.size, sample.truth.shape[1]), np.float32)
    parts = _parts(sample, predictions, groups)
    slopes = _slopes(parts)
    return Interval(*map(np.array, zip(*(part.interval(slopes) for part in parts), strict=True)))


def model_weights(sample: Sample, predictions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(classes,), from 0 to 1: how far `estimate_shares` goes by the model in the first group."""
    parts = _parts(sample, predictions, groups)
    return _slopes(parts) * np.sqrt(parts[0].trust)


def _parts(sample: Sample, predictions: np.ndarray, groups: np.ndarray) -> list[_Subgroup]:
    return [_Subgroup(sample, predictions, groups == group) for group in range(groups.max() + 1)]


def _slopes(parts: list[_Subgroup]) -> np.ndarray:
    """(classes,). One slope serves all the groups, since a small group cannot tell its own."""
    covariance = sum(part.moment(part.truth, part.predicted) for part in parts)
    variance = sum(part.moment(part.predicted, part.predicted) for part in parts)
    return np.clip(covariance / (variance + 1e-9), 0, 1)


def difference(first: Interval, second: Interval) -> Interval:
    """`first` less `second`, by Newcombe's method, which keeps the lopsidedness of the two intervals."""
    gap = first.estimate - second.estimate
    below = np.hypot(first.estimate - first.low, second.high - second.estimate)
    above = np.hypot(first.high - first.estimate, second.estimate - second.low)
    return Interval(gap, gap - below, gap + above)


class _Subgroup:
    """Its memes are the known ones, which stand for themselves, and the rest, for which the drawn ones stand."""

    def __init__(self, sample: Sample, predictions: np.ndarray, members: np.ndarray) -> None:
        """`members` is (memes,) booleans."""
        labelled = members[sample.rows]
        drawn, known = labelled & sample.by_chance, labelled & ~sample.by_chance
        self.multi_label = sample.multi_label
        self.is_stratified = sample.is_stratified
        self.is_covered = sample.covered[members].all()
        self.size = members.sum()
        self.least = sample.truth[labelled].sum(0) / self.size
        self.most = self.least + (self.size - labelled.sum()) / self.size

        known_weights = sample.weights[known]
        self.known_total = known_weights @ sample.truth[known]
        self.rest = self.size - known_weights.sum()
        predicted_total = predictions[members].sum(0, dtype=np.float64)
        self.predicted_rest = predicted_total - known_weights @ predictions[sample.rows[known]]

        self.truth = sample.truth[drawn]
        self.predicted = predictions[sample.rows[drawn]].astype(np.float64)
        self.portions = sample.weights[drawn] / (sample.weights[drawn].sum() or 1)
        weights = self.portions * self.rest
        # Less 1, because a meme is no guess about itself: the finite-population correction.
        self.exposures = (weights * (weights - 1)).clip(0)

    @property
    def trust(self) -> np.ndarray:
        """(classes,), from 0 to 1: how far the drawn memes can tell the model's errors."""
        cases = np.minimum(self.truth.sum(0), (1 - self.truth).sum(0))
        cases = np.maximum(cases, _FEWEST_CASES)
        return 1 - np.maximum((_FEWEST_CASES / cases) ** 2, _UNSEEN_ERRORS / cases)

    def moment(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(classes,): the covariance of the estimated totals of two (drawn, classes) values."""
        return self.exposures @ ((first - self.portions @ first) * (second - self.portions @ second))

    def interval(self, slopes: np.ndarray) -> Interval:
        if np.array_equal(self.least, self.most):
            return Interval(self.least, self.least, self.least)
        if not (len(self.truth) and self.is_covered):
            return Interval(np.full_like(self.least, np.nan), self.least, self.most)
        trust = self.trust
        slopes = slopes * np.sqrt(trust)
        errors = self.truth - slopes * self.predicted
        share = (slopes * self.predicted_rest / self.rest + self.portions @ errors).clip(0, 1)
        if not self.multi_label:
            share /= share.sum()
        of_rest = (share, *_wilson(share, self._effective_labels(errors, trust)))
        of_all = ((self.known_total + self.rest * value) / self.size for value in of_rest)
        return Interval(*(value.clip(self.least, self.most) for value in of_all))

    def _effective_labels(self, errors: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """(classes,): the size of a simple random sample from an endless corpus that would be as precise."""
        exposure = max(self.exposures.sum(), 1e-9)
        plain = self.portions @ self.truth
        variance = plain * (1 - plain)
        error_variance = self.moment(errors, errors) / exposure
        if self.is_stratified:
            # A thinly drawn stratum that shows no case seems to have no variance. This allows for one unseen case
            # in the thinnest, down to Kish's effective size.
            unseen = (self.exposures.max() - self.exposures.mean()) / exposure
            error_variance = np.maximum(error_variance, np.minimum(error_variance + unseen, variance))
        variance_ratio = error_variance / np.maximum(variance, 1e-9)
        believed_ratio = 1 + trust * (variance_ratio - 1)
        return self.rest**2 / exposure / believed_ratio


def _wilson(share: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _wilson_low(share, labels), 1 - _wilson_low(1 - share, labels)


def _wilson_low(share: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from scipy.special import betaincinv

    cases = share * labels
    low = (cases + _Z**2 / 2 - _Z * np.sqrt(cases * (1 - share) + _Z**2 / 4)) / (labels + _Z**2)
    exact_low = betaincinv(np.maximum(cases, 1e-9), labels - cases + 1, _MOST_IN_A_TAIL)
    return np.fmin(low, exact_low).clip(0, share)
