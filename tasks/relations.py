"""The one rule for which examples are related. It reads only hashes, so a stored run can apply it to new rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .folds import link
from .near_copies import near_copy_groups

_PLACEHOLDER_SHARE = 0.1
_PLACEHOLDER_ITEMS = 10
"""A text or image that more unlike items share than both of these is a placeholder. For a short text, the second is
enough."""
_LONG_TEXT_LEEWAY = 2
"""A long text that many share is more likely a viral meme, so it takes this many times as many."""


@dataclass(frozen=True, eq=False)
class Hashes:
    """What can relate an example to another. Each array has a row for each example, and 0 is no value."""

    whole: np.ndarray
    """Of its texts' cores and its images together."""
    user_group: np.ndarray
    caption: np.ndarray
    """Of the core of its caption or claim."""
    is_short: np.ndarray
    signature: np.ndarray
    """(examples, SIGNATURE_WIDTH), of that core."""
    others: np.ndarray
    """(examples, columns): whatever else relates examples in this task, such as an image's bytes."""

    def take(self, rows: np.ndarray) -> Hashes:
        return Hashes(**{name: values[rows] for name, values in vars(self).items()})

    def followed_by(self, other: Hashes) -> Hashes:
        return Hashes(**{name: np.concatenate([values, vars(other)[name]]) for name, values in vars(self).items()})


class Pictures(NamedTuple):
    """(rows,) each. Groups are numbered from 0, the largest first, and -1 is none."""

    repost: np.ndarray
    template: np.ndarray

    @classmethod
    def unlike(cls, rows: int) -> Pictures:
        return cls(*np.full((2, rows), -1))

    def take(self, rows: np.ndarray) -> Pictures:
        return Pictures(self.repost[rows], self.template[rows])


@dataclass(frozen=True, eq=False)
class Relations:
    """The arrays are (examples,)."""

    group: np.ndarray
    """From 0, and equal for related examples. Folds and resamples keep a group whole."""
    template_group: np.ndarray
    """From 0: the groups, joined wherever they show the same picture, whatever its words."""
    picture: np.ndarray
    """Equal for a template, its reposts and its very bytes, or -1."""
    linking: list[np.ndarray]
    """The user's groups, the captions and the `others` as in `Hashes`, with 0 for a placeholder."""
    placeholders: int
    """How many examples have a value that too many share for it to relate them."""

    def to_training(self, in_training: np.ndarray) -> np.ndarray:
        """Whether each example outside training is related to one inside."""
        return ~in_training & np.isin(self.group, self.group[in_training])

    def has_known_template(self, in_training: np.ndarray) -> np.ndarray:
        """Whether a training example of another group shows each example's picture."""
        shown = in_training & (self.picture >= 0)
        size = self.picture.max(initial=0) + 2  # The last place serves -1.
        lowest, highest = np.full(size, len(self.group)), np.full(size, -1)
        np.minimum.at(lowest, self.picture[shown], self.group[shown])
        np.maximum.at(highest, self.picture[shown], self.group[shown])
        return (lowest[self.picture] < self.group) | (highest[self.picture] > self.group)


def relate(items: np.ndarray, hashes: Hashes, pictures: Pictures) -> Relations:
    """Links the examples of one item, copies, the user's groups, and those that share a text, a repost or the like."""
    copies = link([items, _numbered(hashes.whole), _numbered(hashes.user_group)])
    exact = [hashes.caption, *hashes.others.T]
    shared = [*map(_numbered, exact), near_copy_groups(hashes.signature), pictures.repost]
    spreads = [_spread(values, copies) for values in shared]
    spreads[0][hashes.is_short & (spreads[0] > _PLACEHOLDER_ITEMS)] = np.iinfo(np.int64).max
    spreads[0][hashes.signature.any(1)] //= _LONG_TEXT_LEEWAY
    most = max(_PLACEHOLDER_ITEMS, int(_PLACEHOLDER_SHARE * (copies.max(initial=0) + 1)))
    most_in_a_group = max(len(copies) / 2, np.bincount(copies).max(initial=0))
    while True:
        kept = [np.where(spread <= most, values, -1) for values, spread in zip(shared, spreads, strict=True)]
        group = link([copies, *kept])
        # Values that each join a few rows can still chain most of the data, which leaves no folds.
        if most <= 1 or np.bincount(group).max(initial=0) <= most_in_a_group:
            break
        most //= 2
    picture = np.where(np.maximum(*pictures) >= 0, link(pictures), -1)
    linking = [hashes.user_group, *(values * (numbers >= 0) for values, numbers in zip(exact, kept, strict=False))]
    placeholders = int(np.any([spread > most for spread in spreads], axis=0).sum())
    return Relations(group, link([group, picture]), picture, linking, placeholders)


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """For `link`: from 0, and -1 for the hash 0."""
    return np.where(hashes != 0, np.unique(hashes, return_inverse=True)[1], -1)


def _spread(values: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """(examples,): how many sets of copies hold each example's value. 0 without a value."""
    held = values >= 0
    distinct_pairs = np.unique(values[held] * len(values) + copies[held])
    counts = np.bincount(distinct_pairs // max(len(values), 1), minlength=values.max(initial=0) + 1)
    return np.where(held, counts[values], 0)
