"""How well the study's model labels the corpus, judged on the memes that were drawn by chance."""

from typing import NamedTuple

import numpy as np

from .draws import Coding
from .ridge import RidgeFit
from .weights import chance_weights

_FEWEST_GROUPS = 10
_RESAMPLES = 400
_WIDENING = 1.25
"""The held-out answers share their training labels, so they vary more than a bootstrap of fixed answers shows."""


class SampleScore(NamedTuple):
    metric: str
    value: float
    low: float
    high: float
    rows: int
    """How many labels it rests on."""


def held_out_score(fit: RidgeFit, coding: Coding) -> SampleScore | None:
    """Macro-F1, or micro-F1 for several labels, with a 95% interval from resampled groups. None for too few of them.

    Suggested memes are the hard ones, so they would understate it. Unlike in `training.scores`, rows have weights.
    """
    weight_of = chance_weights(coding)
    places = [place for place, row in enumerate(fit.rows.tolist()) if row in weight_of]
    rows, truth = fit.rows[places], fit.truth[places]
    groups, group_of = np.unique(fit.groups[rows], return_inverse=True)
    if len(groups) < _FEWEST_GROUPS or not np.ptp(truth, axis=0).any():
        return None
    answers = fit.answers(rows)
    hits, mentions = answers * truth, answers + truth
    if fit.multi_label:
        hits, mentions = hits.sum(1, keepdims=True), mentions.sum(1, keepdims=True)
    met = mentions.any(0)
    hits, mentions = hits[:, met], mentions[:, met]

    weights = np.array([weight_of[row] for row in rows.tolist()])
    weights /= weights.mean()
    rng = np.random.default_rng(0)
    resampled = weights * rng.exponential(size=(_RESAMPLES, len(groups)))[:, group_of]
    # Half an unseen hit and half an unseen miss, or a short run without errors would claim certainty.
    unseen_hits, unseen_misses = rng.gamma(0.5, size=(2, _RESAMPLES, hits.shape[1]))
    scores = 2 * (resampled @ hits + unseen_hits) / (resampled @ mentions + 2 * unseen_hits + unseen_misses)
    low, middle, high = np.quantile(scores.mean(1), [0.025, 0.5, 0.975])
    low, high = (middle + _WIDENING * (np.array([low, high]) - middle)).clip(0, 1)
    value = float(np.mean(2 * (weights @ hits) / (weights @ mentions)))
    metric = "micro-f1" if fit.multi_label else "macro-f1"
    return SampleScore(metric, value, min(float(low), value), max(float(high), value), len(rows))
