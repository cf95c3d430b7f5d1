"""How many memes of the corpus each label stands for.

Each draw by chance gives an unbiased estimate of a total: the sum over the memes that were out of the pool, plus the
drawn meme's value over its probability (Des Raj's estimator). That holds however the earlier memes were chosen. The
draws' estimates are averaged so that a simple random sample gets equal weights. Each stratum is weighed by itself.
"""

from dataclasses import dataclass

import numpy as np

from ...support.errors import MemeError
from .draws import RANDOM, Coding, Draw


@dataclass(frozen=True, eq=False)
class Sample:
    """The labelled memes of a corpus, and their identical copies."""

    size: int
    rows: np.ndarray
    truth: np.ndarray
    """(rows, classes)."""
    multi_label: bool
    by_chance: np.ndarray
    """(rows,) booleans."""
    weights: np.ndarray
    """(rows,). A meme that was not drawn by chance stands for itself at most."""
    covered: np.ndarray
    """(memes,) booleans: in a stratum that has a labelled draw by chance, or is labelled whole."""
    is_stratified: bool
    """Whether some parts of the corpus were drawn from more thinly than others, whatever a model said."""
    unaccounted: int
    """The most memes that were out of some draw's pool, and are missing from the labels."""


def weigh(coding: Coding) -> Sample:
    """A draw that got no label counts as never made."""
    labelled, truth = coding.labelled()
    sources = coding.source_of(coding.votes)
    rows = np.flatnonzero(sources >= 0)
    by_chance = np.isin(rows, [row for row in coding.drawn_by_chance() if row in coding.votes])
    weights = np.ones(len(rows))
    covered = np.zeros(coding.size, bool)
    is_stratified = bool(coding.strata.any())
    unaccounted = 0
    for number in range(coding.strata.max(initial=0) + 1):
        members = coding.strata == number
        own = members[rows]
        drawn = own & by_chance
        covered[members] = drawn.any() or own.sum() == members.sum()
        if not drawn.any():
            continue
        by_row, missing = _Stratum(coding, members, sources).weigh()
        weights[own] = by_row[rows[own]]
        unaccounted += missing
        if is_stratified:
            # Its size is known, so the luck of a weighted draw need not change its part in the whole.
            weights[drawn] *= (members.sum() - weights[own & ~drawn].sum()) / weights[drawn].sum()
    truth = truth[np.searchsorted(labelled, sources[rows])]
    is_stratified |= any(draw.is_of_own_design for draw in coding.draws.values())
    return Sample(coding.size, rows, truth, coding.multi_label, by_chance, weights, covered, is_stratified, unaccounted)


def chance_weights(coding: Coding) -> dict[int, float]:
    """By row: about how many memes of its stratum each labelled draw by chance stands for."""
    rows = [row for row in coding.drawn_by_chance() if row in coding.votes]
    weights, strata = np.array([1 / _tilt_of(coding.draws[row]) for row in rows]), coding.strata[rows]
    weights *= np.bincount(coding.strata)[strata] / np.bincount(strata, weights)[strata]
    return dict(zip(rows, weights.tolist(), strict=True))


def _tilt_of(draw: Draw) -> float:
    """The draw's probability over that of an even draw, or up to a common factor if it has no pool."""
    return 1.0 if draw.drawn == RANDOM else (draw.probability or 1) * (draw.pool or 1)


def _order(draw: Draw) -> int:
    """A random sample that meme did not draw is taken to have come first."""
    return -1 if draw.taken_before is None else draw.taken_before


class _Stratum:
    """Its labelled memes that chance did not draw are of three kinds, by what is known of when they left the pool."""

    def __init__(self, coding: Coding, members: np.ndarray, sources: np.ndarray) -> None:
        """`members` is (memes,) booleans, and `sources` is (memes,): the row that each has its label from, or -1."""
        self.coding = coding
        self.size = int(members.sum())
        draws = {row: draw for row, draw in coding.draws.items() if members[row]}
        self.draws = sorted((draw for draw in draws.values() if draw.by_chance), key=_order)
        self.answered = [draw for draw in self.draws if draw.row in coding.votes]

        others = sorted(row for row in coding.votes if members[row] and not (row in draws and draws[row].by_chance))
        times = {row: time for row, draw in draws.items() if (time := draw.taken_before) is not None}
        self.ordered = sorted((times[row], row) for row in others if row in times)
        self.unordered = [row for row in others if row not in times]
        is_copy = members & (sources >= 0) & (sources != np.arange(coding.size))
        is_copy[[draw.row for draw in self.draws]] = False
        self.copies = sorted((times.get(int(sources[row]), -1), row) for row in np.flatnonzero(is_copy).tolist())
        taken = members & ~coding.pool()
        self.blank_copies = int((taken & (sources < 0)).sum()) - sum(sources[draw.row] < 0 for draw in self.draws)

    def weigh(self) -> tuple[np.ndarray, int]:
        """(memes,) weights, and how many memes were out of a pool and are missing from the labels."""
        weights = np.zeros(self.coding.size)
        drawn = [draw.row for draw in self.answered]
        if any(draw.is_of_own_design for draw in self.answered):
            # The others may have been in the sample's reach, so to count them too would count them twice.
            weights[drawn] = _inverse_inclusion(self.answered)
            return weights, 0

        ordered_out, unordered_out, copies_out, missing = self._out_of_pool()
        pools = self.size - np.arange(len(drawn)) - ordered_out - unordered_out
        # Copies are left out of this, or a draw's part would depend on what it drew.
        parts = 1 / (pools * np.maximum(pools - 1, 0.5))
        parts /= parts.sum()
        pools = pools - copies_out
        relative_probabilities = [
            draw.probability_now * pool if draw.probability_now else _tilt_of(draw)
            for draw, pool in zip(self.answered, pools, strict=True)
        ]
        later_parts = 1 - np.cumsum(parts)
        weights[drawn] = parts * pools / relative_probabilities + later_parts
        for timed, out in ((self.ordered, ordered_out), (self.copies, copies_out)):
            weights[[row for _, row in timed]] = _parts_while_out(parts, out, len(timed))
        # Which of them came first is unknown, so they share alike.
        weights[self.unordered] = parts @ unordered_out / max(len(self.unordered), 1)
        return weights, int(missing.max(initial=0))

    def _out_of_pool(self) -> np.ndarray:
        """(4, answered draws): how many ordered memes, unordered ones and copies were out before each, and the rest."""
        taken = np.array([_order(draw) for draw in self.draws])
        wanted = (taken - np.arange(len(self.draws))).clip(0)
        ordered = np.minimum(wanted, np.searchsorted([time for time, _ in self.ordered], taken))
        unordered = np.minimum(wanted - ordered, len(self.unordered))
        copies = np.minimum(wanted - ordered - unordered, np.searchsorted([time for time, _ in self.copies], taken))
        since_removed = np.array([max((draw.corpus_size or 0) - self.size, 0) for draw in self.draws])
        missing = wanted - ordered - unordered - copies - since_removed - self.blank_copies
        answered = np.array([draw.row in self.coding.votes for draw in self.draws])
        return np.array([ordered, unordered, copies, missing])[:, answered]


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
