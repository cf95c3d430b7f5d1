"""Taking out of held-out probabilities what they tell of their own fold's labels.

A fit that leaves out a fold rich in one class has seen little of that class, and gives it less in that very fold. A
model stacked on these probabilities learns to invert this, and then scores above chance on random labels.
"""

import numpy as np

from ..support.probability import to_logits, to_probabilities


def without_fold_offsets(raw: np.ndarray, folds: np.ndarray, groups: np.ndarray, multi_label: bool) -> np.ndarray:
    """Moves each fold's mean logit towards that of all, by as much as the spread of its groups cannot explain.

    `raw` is (examples, classes). `folds` is (examples,), with -1 for rows to leave alone. No label is read.
    """
    rows = np.flatnonzero(folds >= 0)
    fold = np.unique(folds[rows], return_inverse=True)[1]
    _, first, group = np.unique(groups[rows], return_index=True, return_inverse=True)
    if len(first) <= fold.max(initial=0) + 1 or not fold.any():
        return raw
    logits = to_logits(raw[rows], multi_label)
    if not multi_label:
        logits -= logits.mean(1, keepdims=True)
    by_group, fold_of_group = _means(logits, group), fold[first]
    by_fold = _means(by_group, fold_of_group)
    within = ((by_group - by_fold[fold_of_group]) ** 2).sum(0) / (len(by_group) - len(by_fold))
    from_sampling = within / np.bincount(fold_of_group)[:, None]
    from_fits = np.maximum(by_fold.var(0, ddof=1) - from_sampling.mean(0), 0)
    offsets = (by_fold - by_fold.mean(0)) * from_fits / (from_fits + from_sampling + 1e-12)
    levelled = raw.copy()
    levelled[rows] = to_probabilities(logits - offsets[fold], multi_label)
    return levelled


def _means(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """(owners, classes) from (rows, classes)."""
    counts = np.bincount(owners)
    return np.stack([np.bincount(owners, column) / counts for column in values.T], 1)
