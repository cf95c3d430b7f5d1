"""Which images share landmarks, found by sorting, so that no image is set beside every other."""

from collections.abc import Sequence

import numpy as np

_ROTATIONS = range(0, 64, 8)
_NEIGHBOURS = 2
_MOST_DIFFERING_BITS = 10
_PARTNERS_PER_SORT = 4
_PARTNERS = 8
_FEWEST_VOTES = 2


def candidate_pairs(hashes: Sequence[np.ndarray]) -> np.ndarray:
    """(pairs, 2), from each image's landmark hashes. The pairs that share the most come first.

    Hashes that differ in few bits sort side by side, unless one of those bits is near the front.
    Each rotation puts other bits there.
    """
    count = len(hashes)
    owners = np.repeat(np.arange(count, dtype=np.int32), [len(own) for own in hashes])
    joined = np.concatenate(hashes)
    found, votes = [], []
    for bits in _ROTATIONS:
        rotated = (joined << np.uint64(bits)) | (joined >> np.uint64(64 - bits))
        pairs, shared = np.unique(_neighbouring_owners(rotated, owners, count), return_counts=True)
        kept = _among_best(pairs, shared, count, _PARTNERS_PER_SORT)
        found.append(pairs[kept])
        votes.append(shared[kept])
    pairs, places = np.unique(np.concatenate(found), return_inverse=True)
    totals = np.bincount(places, np.concatenate(votes))
    kept = _among_best(pairs, totals, count, _PARTNERS) & (totals >= _FEWEST_VOTES)
    strongest_first = pairs[kept][np.argsort(-totals[kept], kind="stable")]
    return np.column_stack(np.divmod(strongest_first, count))


def _neighbouring_owners(hashes: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """A pair of images, as `lower * count + higher`, for each two close hashes that sort side by side."""
    order = np.argsort(hashes, kind="stable")
    hashes, owners = hashes[order], owners[order]
    pairs = []
    for step in range(1, _NEIGHBOURS + 1):
        close = np.bitwise_count(hashes[:-step] ^ hashes[step:]) <= _MOST_DIFFERING_BITS
        close &= owners[:-step] != owners[step:]
        first, second = owners[:-step][close], owners[step:][close]
        pairs.append(np.minimum(first, second).astype(np.int64) * count + np.maximum(first, second))
    return np.concatenate(pairs)


def _among_best(pairs: np.ndarray, votes: np.ndarray, count: int, partners: int) -> np.ndarray:
    """Whether each pair is among the best `partners` of either of its images."""
    images = np.concatenate(np.divmod(pairs, count))
    order = np.lexsort((-np.tile(votes, 2), images))
    sorted_images = images[order]
    rank = np.empty(len(images), np.int64)
    rank[order] = np.arange(len(images)) - np.searchsorted(sorted_images, sorted_images)
    return rank.reshape(2, -1).min(axis=0) < partners
