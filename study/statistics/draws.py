"""Which memes were taken for labelling, how, and what the coders said."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

RANDOM, WEIGHTED, SUGGESTED, PICKED = "random", "weighted", "suggested", "picked"
WAYS = (RANDOM, WEIGHTED, SUGGESTED, PICKED)


@dataclass(frozen=True, slots=True)
class Draw:
    """How one meme came to be labelled."""

    row: int
    drawn: str
    """One of `WAYS`, or empty if nobody knows."""
    probability: float | None = None
    """Its chance at that one draw. Without a `pool`, its chance of being in the sample at all."""
    pool: int | None = None
    """How many memes of its frame were then neither labelled nor drawn by chance. So it orders the draws."""
    corpus_size: int | None = None
    """The size of its frame: the corpus, or the stratum of it that the draw was among."""
    guess: Mapping[str, float] | None = None
    """The model's probabilities. A meme drawn by chance has none, since they would sway the coder."""
    probability_now: float | None = None
    """Where identical copies were deleted since: the chance that it had through all its copies, among today's memes."""

    @property
    def by_chance(self) -> bool:
        return self.drawn in (RANDOM, WEIGHTED)

    @property
    def is_of_own_design(self) -> bool:
        """Whether its `probability` is that of being in the sample at all."""
        return self.drawn == WEIGHTED and self.pool is None

    @property
    def taken_before(self) -> int | None:
        """How many memes were out of the pool."""
        return self.corpus_size - self.pool if self.pool and self.corpus_size else None


@dataclass
class Coding:
    """The labels of a corpus so far."""

    size: int
    classes: list[str]
    multi_label: bool = False
    votes: dict[int, dict[str, tuple[int, ...]]] = field(default_factory=dict)
    """By row and coder: places in `classes`."""
    draws: dict[int, Draw] = field(default_factory=dict)
    """By row, labelled or not. A labelled row of unknown origin has none."""
    copies: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """(memes,): the first row that is identical to each. Such copies share a label. By default there are none."""
    strata: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """(memes,), numbered from 0: equal for memes that the same samples could reach. By default there is one."""

    def __post_init__(self) -> None:
        if not len(self.copies):
            self.copies = np.arange(self.size)
        if not len(self.strata):
            self.strata = np.zeros(self.size, np.int64)

    def in_effect(self, draw: Draw) -> Draw:
        """`draw` or an earlier one of its meme: the first by chance, or else the first."""
        earlier = self.draws.get(draw.row)
        return draw if earlier is None or (draw.by_chance and not earlier.by_chance) else earlier

    def record(self, draw: Draw) -> None:
        if draw.drawn:
            self.draws[draw.row] = self.in_effect(draw)

    def copy(self) -> Coding:
        votes = {row: dict(ballots) for row, ballots in self.votes.items()}
        return replace(self, classes=list(self.classes), votes=votes, draws=dict(self.draws))

    def vote(self, row: int, classes: Iterable[int], coder: str = "") -> None:
        self.votes.setdefault(row, {})[coder] = tuple(sorted(set(classes)))

    def withdraw(self, row: int, coder: str = "") -> None:
        self.votes.get(row, {}).pop(coder, None)
        if not self.votes.get(row):
            self.votes.pop(row, None)

    def labelled(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows, rising, and (rows, classes) with 1 for the majority's labels. A tie is split evenly."""
        rows = sorted(self.votes)
        ballots = [self.votes[row].values() for row in rows]
        cells = [(place, label) for place, own in enumerate(ballots) for ballot in own for label in ballot]
        shares = np.zeros((len(rows), len(self.classes)))
        np.add.at(shares, tuple(np.array(cells, np.int64).reshape(-1, 2).T), 1)
        shares /= np.array([len(own) for own in ballots])[:, None]
        if self.multi_label:
            return np.array(rows, np.int64), (1 + np.sign(shares - 0.5)) / 2
        winners = shares == shares.max(1, keepdims=True, initial=0)
        return np.array(rows, np.int64), winners / winners.sum(1, keepdims=True)

    def source_of(self, rows: Collection[int]) -> np.ndarray:
        """(memes,): for `rows` themselves and their identical copies, one of `rows`. For the other memes, -1."""
        given = np.fromiter(rows, np.int64, len(rows))
        by_first_copy = np.full(self.size, -1)
        by_first_copy[self.copies[given]] = given
        sources = by_first_copy[self.copies]
        sources[given] = given
        return sources

    def drawn_by_chance(self) -> list[int]:
        return [row for row, draw in self.draws.items() if draw.drawn in (RANDOM, WEIGHTED)]

    def pool(self) -> np.ndarray:
        """(memes,) booleans: those that chance can still draw. A suggestion that was passed over is among them."""
        return self.source_of([*self.votes, *self.drawn_by_chance()]) < 0

    def untouched(self) -> np.ndarray:
        """(memes,) booleans: neither labelled nor ever drawn, and no copy of such a meme."""
        return self.source_of([*self.votes, *self.draws]) < 0

    def not_at_random(self, rows: Sequence[int], way: str) -> list[Draw]:
        """The draws of memes that a model suggests or a person picks, with how far their strata were by then."""
        sizes = np.bincount(self.strata)
        pools = np.bincount(self.strata[self.pool()], minlength=len(sizes))
        return [Draw(row, way, None, int(pools[self.strata[row]]), int(sizes[self.strata[row]])) for row in rows]
