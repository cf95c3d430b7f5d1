"""Groups of related examples, which folds and resamples keep whole. No label goes into them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..support.console import say
from ..support.files import content_key
from ..tasks.folds import link, number
from .reposts import repost_groups
from .resolved import ResolvedData, key_numbers, per_corpus

_PLACEHOLDER_SHARE = 0.1
_PLACEHOLDER_ITEMS = 10
"""A text or image that more unlike items share than both of these is a placeholder, such as "no caption"."""


class Linked(NamedTuple):
    number: np.ndarray
    """(examples,): from 0, equal within a group."""
    key: np.ndarray
    """(examples,) int64: a hash of what the group holds, which other rows of the table do not change."""


@per_corpus
def link_examples(corpus: ResolvedData) -> Linked:
    """Links the examples of one item, repeats, the user's own groups, and those that share a text or a meme."""
    data = corpus.data
    if not len(data):
        return Linked(np.zeros(0, np.int64), np.zeros(0, np.int64))
    given = [data.items[item].group or None for item in data.item_of.tolist()]
    certain = [data.item_of, number(corpus.gists.tolist()), number(given)]
    copies = link(certain)
    shared = [*data.task.kin(data), *(corpus.image_keys.values() if data.task.images_link else ())]
    numbered = [number(column) for column in shared]
    if data.task.images_link:
        numbered.append(repost_groups(corpus)[data.item_of])
    spreads = [_spread(values, copies) for values in numbered]
    most = max(_PLACEHOLDER_ITEMS, int(_PLACEHOLDER_SHARE * (copies.max() + 1)))
    while True:
        kept = [np.where(spread <= most, values, -1) for values, spread in zip(numbered, spreads, strict=True)]
        groups = link([copies, *kept])
        # Values that each join a few rows can still chain most of the data, which leaves no folds.
        if most <= 1 or np.bincount(groups).max() <= max(len(groups) / 2, np.bincount(copies).max()):
            break
        most //= 2
    if unlinked := int(np.any([spread > most for spread in spreads], axis=0).sum()):
        say(f"{unlinked:,} examples share a text or image that too many have. It does not keep them in one fold.")
    # The number of a group of reposts changes as the table grows, so it goes into no key.
    links = [_where_kept(column, values) for column, values in zip(shared, kept[: len(shared)], strict=True)]
    return Linked(groups, _group_keys(groups, [given, *links], corpus.gists))


def _spread(values: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """(examples,): how many sets of copies hold each example's value. 0 without a value."""
    held = values >= 0
    distinct_pairs = np.unique(values[held] * len(values) + copies[held])
    counts = np.bincount(distinct_pairs // len(values), minlength=len(values))
    return np.where(held, counts[values], 0)


def _where_kept(column: Sequence[Hashable | None], kept: np.ndarray) -> list[Hashable | None]:
    return [value if is_kept else None for value, is_kept in zip(column, (kept >= 0).tolist(), strict=True)]


def _group_keys(groups: np.ndarray, links: Sequence[Sequence[Hashable | None]], gists: np.ndarray) -> np.ndarray:
    """The lowest hash in the first column in which a group has a value, so that a repeat changes no key."""
    keys = np.zeros(groups.max() + 1, np.int64)
    pending = np.ones(len(keys), bool)

    def settle(rows: np.ndarray, hashes: np.ndarray) -> None:
        keys[groups[rows]] = np.iinfo(np.int64).max
        np.minimum.at(keys, groups[rows], hashes)
        pending[groups[rows]] = False

    for column in links:
        rows = [row for row in np.flatnonzero(pending[groups]).tolist() if column[row] is not None]
        settle(np.array(rows, np.int64), key_numbers([content_key(str(column[row])) for row in rows]))
    rest = np.flatnonzero(pending[groups])
    settle(rest, gists[rest])
    return keys[groups]
