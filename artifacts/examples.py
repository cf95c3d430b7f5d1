"""What a run keeps of its training and validation examples, so that ensembles and reports need no data."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..tasks.decision import Decision, credit_mentions
from ..tasks.targets import Targets


@dataclass(frozen=True, eq=False)
class Examples:
    """Each array has a row for each example. Examples are named by 64-bit hashes alone."""

    multi_label: bool
    split: np.ndarray
    shares: np.ndarray
    """(examples, classes), as in `Targets`."""
    item: np.ndarray
    group: np.ndarray
    """The hash of the example's group."""
    mention_set: np.ndarray
    fixed: np.ndarray
    """The class that the example gets whatever a model says, or -1."""
    repeat: np.ndarray
    """Whether it is a validation example that repeats a training example. Scores leave these out."""
    content: np.ndarray
    """The hash of all that a model can read of it."""
    text: np.ndarray
    """The hash of its words, or 0."""
    image: np.ndarray
    """The hash of its images, or 0."""
    query: np.ndarray
    """The hash of its query, where that is a name, or 0."""
    format_1_hash: np.ndarray
    """The hash by which runs of format 1 know it."""

    def __len__(self) -> int:
        return len(self.split)

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.shares, self.multi_label)

    @property
    def scorable(self) -> np.ndarray:
        return self.targets.decided & ~self.repeat

    def arrays(self) -> dict[str, np.ndarray]:
        return {column.name: getattr(self, column.name) for column in fields(self) if column.name != "multi_label"}

    def take(self, rows: np.ndarray) -> Examples:
        return replace(self, **{name: values[rows] for name, values in self.arrays().items()})

    def answers(self, decision: Decision, raw: np.ndarray) -> np.ndarray:
        """(examples, classes) booleans, ready to be scored against the labels."""
        answers = decision.answers(raw, self.mention_set, self.fixed)
        return credit_mentions(answers, self.targets.truth, self.mention_set)


class Standing(StrEnum):
    """What the fit behind a stored probability knew of the row's label."""

    FITTED = "fitted"
    """Every fit learned from it, so it has no probability."""
    CHOSEN = "chosen"
    """It helped to choose the fit's epoch, round or penalty."""
    HELD_OUT = "held out"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Answers for the examples, each from a fit that did not learn from it. Matrices are (examples, classes)."""

    examples: Examples
    standing: np.ndarray
    raw: np.ndarray
    """What ensembles and stacked heads read: uncalibrated, and levelled across folds. NaN where `FITTED`."""
    probabilities: np.ndarray
    answers: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """(examples,) booleans: whether there is an answer."""
        return self.standing != Standing.FITTED

    def take(self, rows: np.ndarray) -> HeldOut:
        arrays = (self.standing, self.raw, self.probabilities, self.answers)
        return HeldOut(self.examples.take(rows), *(values[rows] for values in arrays))

    def scored(self, split: str | None = None) -> HeldOut:
        """The rows that a score may count, of one split or of all."""
        in_split = split is None or self.examples.split == split
        return self.take(np.flatnonzero(self.known & self.examples.scorable & in_split))


def standing_of(raw: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(raw[:, 0]), Standing.FITTED.value, Standing.HELD_OUT.value).astype(object)
