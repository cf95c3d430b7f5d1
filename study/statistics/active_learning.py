"""The memes whose labels would teach the model most."""

import numpy as np

from .ridge import PENALTY, RidgeFit

_CANDIDATES = 600
_TARGETS = 3000
_COLUMNS = 128
_CANDIDATE_REACH = 1.0
_TARGET_REACH = 0.4
"""How far from a class's boundary a meme still matters, in standard deviations of the margins."""


def most_instructive(
    space: np.ndarray, fit: RidgeFit, eligible: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator
) -> list[int]:
    """`count` of the `eligible` (memes,) booleans, the best first, or all of them if there are fewer.

    Each is the meme that would most reduce the model's uncertainty about the memes near a boundary, given those
    chosen before it. So a batch is varied and holds no oddities, and with no labels it spans the corpus.
    `groups` is (memes,). Memes that are related to an ineligible or chosen one come only when nothing else is left.
    """
    near_boundary = _closeness(fit, _CANDIDATE_REACH)
    design = _Design(space[:, -_COLUMNS:], fit, rng)
    eligible = eligible.copy()
    chosen: list[int] = []
    count = min(count, int(eligible.sum()))
    while len(chosen) < count:
        fresh = eligible & ~np.isin(groups, groups[~eligible])
        allowed = np.flatnonzero(fresh if fresh.any() else eligible)
        candidates = allowed[weighted_order(near_boundary[allowed].sum(1), _CANDIDATES, rng)]
        candidates = candidates[np.unique(groups[candidates], return_index=True)[1]]
        # Only the best few of a shortlist are worth taking.
        wanted = min(count - len(chosen), 1 + len(candidates) // 12)
        batch = design.choose(candidates, near_boundary[candidates][:, _turns(fit, wanted, rng)])
        eligible[batch] = False
        chosen += batch
    return chosen


def weighted_order(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Places drawn one after another without replacement, each with a chance in proportion to its weight."""
    arrivals = rng.exponential(size=len(weights)) / weights
    first = np.argpartition(arrivals, count)[:count] if count < len(weights) else np.arange(len(weights))
    return first[np.argsort(arrivals[first])]


def _closeness(fit: RidgeFit, reach: float) -> np.ndarray:
    """(memes, classes or 1): each column sums to 1. It is flat for a class that the labels do not yet tell apart."""
    if not fit.truth.size:
        return np.full((len(fit.scores), 1), 1 / len(fit.scores))
    distances = np.abs(fit.margins) / (fit.margins.std(0) + 1e-9)
    distances[:, np.ptp(fit.truth, axis=0) == 0] = 0
    # A rare class's boundary may lie beyond every meme. Then those that are likeliest to have it count as near.
    distances -= np.quantile(distances, 0.01, axis=0)
    closeness = np.exp(-0.5 * np.square(distances.clip(0) / reach)) + 1e-6
    return closeness / closeness.sum(0)


def _turns(fit: RidgeFit, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count,): the class that each pick serves. Those with few examples get more turns."""
    if not fit.truth.size:
        return np.zeros(count, np.int64)
    need = 1 / np.sqrt(1 + fit.truth.sum(0))
    return rng.choice(len(need), count, p=need / need.sum())


class _Design:
    """The covariance of a Bayesian linear model's weights, which depends on the memes but not on their labels."""

    def __init__(self, space: np.ndarray, fit: RidgeFit, rng: np.random.Generator) -> None:
        self.space = space
        seen = self._inputs(fit.rows)
        self.covariance = np.linalg.inv(seen.T @ seen + PENALTY * np.eye(seen.shape[1], dtype=np.float32))
        importance = _closeness(fit, _TARGET_REACH).sum(1)
        rows, repeats = np.unique(rng.choice(len(space), _TARGETS, p=_normalised(importance)), return_counts=True)
        targets = self._inputs(rows) * np.sqrt(repeats, dtype=np.float32)[:, None]
        self.target_moments = targets.T @ targets

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        return np.column_stack([self.space[rows], np.ones(len(rows), np.float32)])

    def choose(self, candidates: np.ndarray, merits: np.ndarray) -> list[int]:
        """One candidate for each column of `merits` (candidates, picks), by which its gain is multiplied."""
        inputs = self._inputs(candidates)
        pulls = inputs @ self.covariance
        effects = pulls @ self.target_moments
        places: list[int] = []
        for merit in merits.T:
            variances = 1 + np.einsum("ij,ij->i", pulls, inputs)
            gains = merit * np.einsum("ij,ij->i", pulls, effects) / variances
            gains[places] = -np.inf
            best = int(gains.argmax())
            places.append(best)
            # The Sherman-Morrison update for one more observation.
            overlap = pulls @ inputs[best] / variances[best]
            self.covariance -= np.outer(pulls[best], pulls[best]) / variances[best]
            pulls -= np.outer(overlap, pulls[best])
            effects -= np.outer(overlap, effects[best])
        return candidates[places].tolist()


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights.astype(np.float64) / weights.sum(dtype=np.float64)
