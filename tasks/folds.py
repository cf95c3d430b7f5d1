"""Keeping related examples together when data is split."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np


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


def assign_folds(groups: np.ndarray, labels: np.ndarray, folds: int, seed: int = 0) -> np.ndarray:
    """A fold for each row: groups stay whole, and each class is spread as evenly as they allow."""
    groups = np.unique(groups, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels]
    stratum = np.full(groups.max() + 1, rarity.max())
    np.minimum.at(stratum, groups, rarity)
    sizes = np.bincount(groups, rarity == stratum[groups])
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, stratum))
    loads = [[0.0] * folds for _ in range(rarity.max() + 1)]
    totals = [0.0] * folds
    fold_of = np.empty(len(sizes), np.int64)
    for group, kind, size in zip(order.tolist(), stratum[order].tolist(), sizes[order].tolist(), strict=True):
        fold = fold_of[group] = min(zip(loads[kind], totals, range(folds), strict=True))[2]
        loads[kind][fold] += size
        totals[fold] += size
    return fold_of[groups]
