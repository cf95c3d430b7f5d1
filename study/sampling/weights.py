"""How many memes of the corpus each label stands for.

Each draw by chance gives an unbiased estimate of a total: the sum over the memes that were out of the pool, plus the
drawn meme's value over its probability (Des Raj's estimator). That holds however the earlier memes were chosen. The
draws' estimates are averaged so that a simple random sample gets equal weights.
"""

from dataclasses import dataclass

import numpy as np

from ...support.errors import MemeError
from .draws import RANDOM, Coding, Draw


@dataclass(frozen=True, eq=False)
class Sample:
    """The labelled memes of a corpus."""

    size: int
    rows: np.ndarray
    truth: np.ndarray
    """(rows, classes)."""
    multi_label: bool
    by_chance: np.ndarray
    """(rows,) booleans."""
    weights: np.ndarray
    """(rows,). A meme that was not drawn by chance stands for itself at most."""
    unaccounted: int = 0
    """The most memes that were out of some draw's pool, and are missing from the labels."""


def weigh(coding: Coding) -> Sample:
    """A draw that got no label counts as never made."""
    rows, truth = coding.labelled()
    draws = sorted((draw for draw in coding.draws.values() if draw.by_chance), key=_order)
    answered = [draw for draw in draws if draw.row in coding.votes]
    drawn_places = np.searchsorted(rows, [draw.row for draw in answered])
    by_chance = np.isin(np.arange(len(rows)), drawn_places)
    weights = np.ones(len(rows))
    if not answered:
        return Sample(coding.size, rows, truth, coding.multi_label, by_chance, weights)
    if any(draw.drawn != RANDOM and draw.pool is None for draw in answered):
        weights[drawn_places] = _inverse_inclusion(answered)
        # They may have been in the sample's reach, so to count them too would count them twice.
        weights[~by_chance] = 0
        return Sample(coding.size, rows, truth, coding.multi_label, by_chance, weights)

    others = _Others(coding, rows[~by_chance].tolist())
    ordered_out, unordered_out, unaccounted = others.out_of_pool(draws)
    pools = coding.size - np.arange(len(answered)) - ordered_out - unordered_out
    parts = 1 / (pools * np.maximum(pools - 1, 0.5))
    parts /= parts.sum()
    tilts = np.array([tilt_of(draw) for draw in answered])
    later_parts = 1 - np.cumsum(parts)
    weights[drawn_places] = parts * pools / tilts + later_parts
    weights[np.searchsorted(rows, others.ordered)] = _parts_while_out(parts, ordered_out, len(others.ordered))
    # Which of them came first is unknown, so they share alike.
    weights[np.searchsorted(rows, others.unordered)] = parts @ unordered_out / max(len(others.unordered), 1)
    return Sample(coding.size, rows, truth, coding.multi_label, by_chance, weights, unaccounted)


def tilt_of(draw: Draw) -> float:
    """The draw's probability over that of an even draw, or up to a common factor if it has no pool."""
    return 1.0 if draw.drawn == RANDOM else (draw.probability or 1) * (draw.pool or 1)


def _order(draw: Draw) -> int:
    """A random sample that meme did not draw is taken to have come first."""
    return -1 if draw.taken_before is None else draw.taken_before


class _Others:
    """The labelled memes that chance did not draw."""

    def __init__(self, coding: Coding, rows: list[int]) -> None:
        self.coding = coding
        times = {row: coding.draws[row].taken_before for row in rows if row in coding.draws}
        timed = sorted((time, row) for row, time in times.items() if time is not None)
        self.times = [time for time, _ in timed]
        self.ordered = [row for _, row in timed]
        self.unordered = [row for row in rows if times.get(row) is None]

    def out_of_pool(self, draws: list[Draw]) -> tuple[np.ndarray, np.ndarray, int]:
        """For each answered draw, how many ordered and unordered memes were labelled before it; and `unaccounted`."""
        taken = np.array([_order(draw) for draw in draws])
        wanted = (taken - np.arange(len(draws))).clip(0)
        ordered = np.minimum(wanted, np.searchsorted(self.times, taken))
        unordered = np.minimum(wanted - ordered, len(self.unordered))
        since_removed = np.array([max((draw.corpus_size or 0) - self.coding.size, 0) for draw in draws])
        missing = wanted - ordered - unordered - since_removed
        answered = np.array([draw.row in self.coding.votes for draw in draws])
        return ordered[answered], unordered[answered], int(missing[answered].max(initial=0))


def _parts_while_out(parts: np.ndarray, out: np.ndarray, count: int) -> np.ndarray:
    """(count,): for each meme in order, the sum of the `parts` of the draws whose first `out` memes include it."""
    by_count = np.bincount(out, parts, minlength=count + 1)
    return (1 - np.cumsum(by_count)[:count]).clip(0)


def _inverse_inclusion(draws: list[Draw]) -> list[float]:
    if any(draw.pool is not None or draw.probability is None for draw in draws):
        raise MemeError(
            "Some rows have a probability but no pool, as in a sample of your own design, and others were drawn in "
            "another way. The two kinds cannot be weighed together: write `picked` under `drawn` for one of them."
        )
    return [1 / (draw.probability or 1) for draw in draws]
