"""Drawing memes with known probabilities, so that their labels can speak for the corpus."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .active_learning import weighted_order
from .draws import RANDOM, WEIGHTED, Coding, Draw
from .ridge import RidgeFit

_EVEN_PART = 0.3
"""The part of every meme's chance that the model has no say in, so that a wrong model does little harm."""
_FEWEST_LABELS = 20


def draw_from_strata(
    coding: Coding, count: int, rng: np.random.Generator, draw_weights: np.ndarray | None, exclude: Collection[int] = ()
) -> list[Draw]:
    """Among the memes that no sample has reached, if there are any. Else from every stratum, by its size."""
    by_chance = coding.drawn_by_chance()
    pool = coding.source_of([*coding.votes, *by_chance, *exclude]) < 0
    sizes = np.bincount(coding.strata)
    drawn = np.bincount(coding.strata[by_chance], minlength=len(sizes))
    is_new = np.bincount(coding.strata[[row for row in by_chance if row in coding.votes]], minlength=len(sizes)) == 0
    draws: list[Draw] = []
    while len(draws) < count and pool.any():
        left = np.bincount(coding.strata[pool], minlength=len(sizes))
        for stratum, wanted in _allocate(count - len(draws), sizes, drawn, left * is_new if left @ is_new else left):
            members = pool & (coding.strata == stratum)
            found = draw_at_random(members, wanted, rng, draw_weights, coding.copies)
            pool &= coding.source_of([draw.row for draw in found]) < 0
            drawn[stratum] += len(found)
            draws += [replace(draw, corpus_size=int(sizes[stratum])) for draw in found]
    return draws


def _allocate(count: int, sizes: np.ndarray, drawn: np.ndarray, left: np.ndarray) -> list[tuple[int, int]]:
    """Each draw goes to the stratum of which the smallest part is drawn so far. The arrays are (strata,)."""
    most = np.minimum(left, count)
    strata = np.repeat(np.arange(len(sizes)), most)
    parts = (drawn[strata] + np.concatenate([np.arange(each) for each in most])) / sizes[strata]
    wanted = np.bincount(strata[np.argsort(parts, kind="stable")[:count]])
    return [(stratum, int(each)) for stratum, each in enumerate(wanted) if each]


def draw_at_random(
    pool: np.ndarray,
    count: int,
    rng: np.random.Generator,
    draw_weights: np.ndarray | None,
    copies: np.ndarray | None = None,
) -> list[Draw]:
    """Draws from the `pool` (memes,) booleans, evenly or in proportion to `draw_weights` (memes,).

    A drawn meme takes its identical `copies` out of the pool.
    """
    rows = np.flatnonzero(pool)
    weights = np.ones(len(rows)) if draw_weights is None else draw_weights[rows].astype(np.float64)
    firsts = rows if copies is None else copies[rows]
    numbers, masses = np.bincount(firsts), np.bincount(firsts, weights)
    left, remaining = len(rows), weights.sum()
    draws = []
    for place in weighted_order(weights, count + len(rows) - int(np.count_nonzero(numbers)), rng):
        first = firsts[place]
        if not numbers[first]:
            continue
        probability = min(float(weights[place] / remaining), 1.0)
        draws.append(Draw(int(rows[place]), RANDOM if draw_weights is None else WEIGHTED, probability, left, len(pool)))
        if len(draws) == count:
            break
        left, remaining = left - int(numbers[first]), remaining - masses[first]
        numbers[first] = 0
    return draws


def uncertainty_weights(fit: RidgeFit) -> np.ndarray | None:
    """(memes,): higher where the model is likelier to err, as Neyman's allocation has it. None if it knows nothing."""
    if len(fit.rows) < _FEWEST_LABELS:
        return None
    centre = fit.probabilities.mean(0)
    slopes = _proven_slopes(fit.probabilities[fit.rows], fit.truth)
    if not slopes.any():
        return None
    believed = centre + slopes * (fit.probabilities - centre)
    # Each class's error counts against its own spread, so that common classes do not starve a rare one.
    errors = np.sqrt((believed * (1 - believed) / (centre * (1 - centre))).sum(1))
    return _EVEN_PART + (1 - _EVEN_PART) * errors / errors.mean()


def _proven_slopes(held_out: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(classes,) from 0 to 1: how much of the scores the labels bear out. It is 0 within two standard errors."""
    held_out = held_out - held_out.mean(0)
    truth = truth - truth.mean(0)
    spread = np.square(held_out).sum(0) + 1e-12
    slopes = (held_out * truth).sum(0) / spread
    variances = np.square(held_out * (truth - slopes * held_out)).sum(0) / spread**2
    trust = 1 - 4 * variances / (slopes**2 + 1e-12)
    return (slopes * trust.clip(0)).clip(0, 1)
