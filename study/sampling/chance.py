"""Drawing memes with known probabilities, so that their labels can speak for the corpus."""

import numpy as np

from .draws import RANDOM, WEIGHTED, Draw
from .learner import Fit
from .teaching import weighted_order

_EVEN_PART = 0.3
"""The part of every meme's chance that the model has no say in, so that a wrong model does little harm."""
_FEWEST_LABELS = 20


def draw_by_chance(pool: np.ndarray, count: int, chance: np.random.Generator, tilt: np.ndarray | None) -> list[Draw]:
    """Draws from the `pool` (memes,) booleans, evenly or in proportion to `tilt` (memes,)."""
    rows = np.flatnonzero(pool)
    weights = np.ones(len(rows)) if tilt is None else tilt[rows].astype(np.float64)
    remaining = weights.sum()
    draws = []
    for earlier, place in enumerate(weighted_order(weights, count, chance)):
        probability = min(float(weights[place] / remaining), 1.0)
        way = RANDOM if tilt is None else WEIGHTED
        draws.append(Draw(int(rows[place]), way, probability, len(rows) - earlier, len(pool)))
        remaining -= weights[place]
    return draws


def steering(fit: Fit) -> np.ndarray | None:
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
