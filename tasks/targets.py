"""Labels as numbers, in one form for single labels, several labels and coders' votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .folds import number
from .items import Vote


@dataclass(frozen=True, eq=False)
class Targets:
    shares: np.ndarray
    """(examples, classes): the share of the votes that each class got. NaN for an example without a label."""
    multi_label: bool = False

    @classmethod
    def from_votes(
        cls, votes: Sequence[tuple[Vote, ...]], classes: int, multi_label: bool, view: Sequence[int] | None = None
    ) -> Targets:
        """`view` maps each class that a vote can name to a coarser one."""
        ballots = list(dict.fromkeys(votes))
        shares = np.zeros((len(ballots), classes), np.float32)
        for row, ballot in zip(shares, ballots, strict=True):
            for vote in ballot:
                row[[view[index] if view else index for index in vote.classes]] += 1
            row /= len(ballot) or np.nan
        return cls(shares[number(votes)], multi_label)

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def classes(self) -> int:
        return self.shares.shape[1]

    @cached_property
    def labelled(self) -> np.ndarray:
        """(examples,) booleans."""
        return np.isfinite(self.shares.sum(1)) & (self.classes > 0)

    @cached_property
    def truth(self) -> np.ndarray:
        """(examples, classes) booleans: the majority's labels. Of single labels that tie, the first."""
        if self.multi_label:
            return self.shares > 0.5
        return self.y[:, None] == np.arange(self.classes)

    @cached_property
    def y(self) -> np.ndarray:
        """(examples,): the majority's class, or -1 without a label.

        A multi-label example has its rarest label here, or `classes` if it has none, which suits sampling.
        """
        if not self.classes:
            return np.full(len(self), -1)
        if not self.multi_label:
            return np.where(self.labelled, self.shares.argmax(1), -1)
        frequency = np.where(self.truth, self.truth.sum(0), len(self) + 1)
        rarest = np.where(self.truth.any(1), frequency.argmin(1), self.classes)
        return np.where(self.labelled, rarest, -1)

    @cached_property
    def decided(self) -> np.ndarray:
        """(examples,) booleans: labelled, and not a tie between single labels. Only these can be scored."""
        if self.multi_label or not self.classes:
            return self.labelled
        return (self.shares == self.shares.max(1, keepdims=True)).sum(1) == 1

    def take(self, rows: np.ndarray) -> Targets:
        return Targets(self.shares[rows], self.multi_label)
