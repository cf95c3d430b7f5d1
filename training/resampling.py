"""The bootstrap over whole groups, behind every interval and every comparison of runs."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from ..tasks.metrics import COUNT_METRICS, RANK_METRICS, Counts, levels_of, ranked_classes

RESAMPLES = 1000
_MOST_BLOCKS = 2000
"""More groups are joined at random into this many blocks, which vary just as much in sum."""
_MOST_LEVELS = 512


def resampled_scores(
    metric: str,
    truth: np.ndarray,
    answers: np.ndarray,
    probabilities: np.ndarray,
    groups: np.ndarray,
    out_of_bag: bool = False,
) -> np.ndarray:
    """(RESAMPLES,) from (examples, classes) matrices. The same groups give the same resamples, so scores pair up.

    `out_of_bag` scores the groups that each resample leaves out.
    """
    distinct, group = np.unique(groups, return_inverse=True)
    block = np.random.default_rng(0).permutation(len(distinct))[group] % _MOST_BLOCKS
    draws = _draws(min(len(distinct), _MOST_BLOCKS))
    if out_of_bag:
        draws = (draws == 0).astype(np.float32)
    if metric in COUNT_METRICS:
        in_block = sparse.csr_array((np.ones(len(block), np.float32), (block, np.arange(len(block)))))
        parts = [draws @ (in_block @ values.astype(np.float32)) for values in (truth & answers, answers, truth)]
        return COUNT_METRICS[metric](Counts(*parts), Counts.of(truth, answers)).astype(np.float64)
    by_class = []
    for label in ranked_classes(truth):
        levels = levels_of(probabilities[:, label])
        levels = levels * _MOST_LEVELS // max(levels.max() + 1, _MOST_LEVELS)
        sides = [side.astype(np.float32) for side in (truth[:, label], ~truth[:, label])]
        positives, negatives = (draws @ sparse.csc_array((side, (block, levels))) for side in sides)
        by_class.append(RANK_METRICS[metric](positives, negatives))
    return np.stack(by_class).astype(np.float64).mean(axis=0)


@lru_cache(maxsize=2)
def _draws(blocks: int) -> np.ndarray:
    """(RESAMPLES, blocks): how often each block is drawn."""
    drawn = np.random.default_rng(0).integers(blocks, size=(RESAMPLES, blocks))
    cells = drawn + blocks * np.arange(RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(np.float32)


def interval_of(resampled: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def paired_p(differences: np.ndarray) -> float:
    """Two-sided: how often the resampled differences between two models fall on the rarer side of zero."""
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    return float(min(1, 2 * (rarer + 1) / (len(differences) + 1)))
