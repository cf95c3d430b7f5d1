"""Keeping related examples together when data is split. No label goes into a group or a fold."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

FOLDS = 5
_FEW_GROUPS_PER_FOLD = 4


def number(values: Iterable[Hashable | None]) -> np.ndarray:
    """Numbers the distinct values in order of first appearance. None is -1."""
    numbers: dict[Hashable, int] = {}
    return np.fromiter((-1 if value is None else numbers.setdefault(value, len(numbers)) for value in values), np.int64)


def link(numbered: Sequence[np.ndarray]) -> np.ndarray:
    """Groups rows that share a value in any column, directly or through other rows. Columns come from `number`."""
    groups = np.arange(len(numbered[0]))
    while True:
        before = groups.copy()
        for values in numbered:
            rows = np.flatnonzero(values >= 0)
            lowest = np.full(values.max(initial=0) + 1, len(groups))
            np.minimum.at(lowest, values[rows], groups[rows])
            groups[rows] = lowest[values[rows]]
        groups = groups[groups]
        if np.array_equal(groups, before):
            return np.unique(groups, return_inverse=True)[1]


def first_of_each(groups: np.ndarray) -> np.ndarray:
    """The place of each group's first row, in order. A row whose group is -1 stands alone."""
    return np.sort(np.unique(link([groups]), return_index=True)[1])


def assign_folds(group_keys: np.ndarray, folds: int = FOLDS) -> np.ndarray:
    """A fold for each row from its group's hash alone, so that a row keeps its fold as the table grows."""
    distinct, rank = np.unique(group_keys, return_inverse=True)
    if len(distinct) < _FEW_GROUPS_PER_FOLD * folds:
        return rank % folds  # So few are dealt in turn, or chance would leave a fold empty.
    return group_keys % folds


def sample(rows: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of `rows`, drawn at random, since a stride can fall in step with the labels."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]
