"""What a run keeps of its training and validation examples, so that ensembles and reports need no data."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..tasks.decision import Decision, credit_mentions
from ..tasks.relations import Hashes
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
    related: np.ndarray
    """Whether it is outside training, and related to a training example. The first score leaves these out."""
    known_name: np.ndarray
    """Whether it is outside training, and its query is a name that training has."""
    known_template: np.ndarray
    """Whether an unrelated training example shows its picture."""
    content: np.ndarray
    """The hash of all that a model can read of it."""
    text: np.ndarray
    """The hash of its words, or 0."""
    image: np.ndarray
    """The hash of its images, or 0."""
    query: np.ndarray
    """The hash of its query, where that is a name, or 0."""
    plain_hash: np.ndarray
    """The hash of its plain words and its images, which every run has."""
    hashes: Hashes | None = None
    """None for an older run."""

    def __len__(self) -> int:
        return len(self.split)

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.shares, self.multi_label)

    @property
    def scorable(self) -> np.ndarray:
        return self.targets.decided & ~self.repeat

    @property
    def in_first_score(self) -> np.ndarray:
        return self.scorable & ~self.related

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}

    def take(self, rows: np.ndarray) -> Examples:
        taken = {name: values[rows] for name, values in self.arrays().items()}
        return replace(self, **taken, hashes=self.hashes and self.hashes.take(rows))

    def answers(self, decision: Decision, raw: np.ndarray) -> np.ndarray:
        """(examples, classes) booleans, ready to be scored against the labels."""
        answers = decision.answers(raw, self.mention_set, self.fixed)
        return credit_mentions(answers, self.targets.truth, self.mention_set)


class RowUse(StrEnum):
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
    use: np.ndarray
    raw: np.ndarray
    """What ensembles and stacked heads read: uncalibrated, and levelled across folds. NaN where `FITTED`."""
    probabilities: np.ndarray
    answers: np.ndarray
    raw_on_new_templates: np.ndarray | None = None
    """From fits that saw none of the example's template, or NaN. Only where too few templates are new as it is."""

    @property
    def known(self) -> np.ndarray:
        """(examples,) booleans: whether there is an answer."""
        return self.use != RowUse.FITTED

    def take(self, rows: np.ndarray) -> HeldOut:
        arrays = (self.use, self.raw, self.probabilities, self.answers)
        on_new = None if self.raw_on_new_templates is None else self.raw_on_new_templates[rows]
        return HeldOut(self.examples.take(rows), *(values[rows] for values in arrays), raw_on_new_templates=on_new)

    def scored(self, split: str | None = None) -> HeldOut:
        """The rows that the first score counts, of one split or of all."""
        in_split = split is None or self.examples.split == split
        return self.take(np.flatnonzero(self.known & self.examples.in_first_score & in_split))


def row_uses(raw: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(raw[:, 0]), RowUse.FITTED.value, RowUse.HELD_OUT.value).astype(object)


def shared_with_training(hashes: np.ndarray, in_training: np.ndarray) -> np.ndarray:
    """Whether each example outside training has the hash of one inside. 0 is no hash."""
    return ~in_training & (hashes != 0) & np.isin(hashes, hashes[in_training])
