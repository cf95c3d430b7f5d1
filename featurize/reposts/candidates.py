"""Which images share landmarks, found by sorting, so that no image is set beside every other."""

from collections.abc import Sequence

import numpy as np

_ROTATIONS = range(0, 64, 8)
_NEIGHBOURS = 2
_MOST_DIFFERING_BITS = 10
_PARTNERS_PER_SORT = 4
_PARTNERS = 8
_FEWEST_SORTS = 2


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
        pairs, weights = _tally(*_neighbouring_owners(rotated, owners, count))
        kept = _among_best(pairs, weights, count, _PARTNERS_PER_SORT)
        found.append(pairs[kept])
        votes.append(weights[kept])
    pairs, weights = _tally(np.concatenate(found), np.concatenate(votes))
    sorts = np.unique(np.concatenate(found), return_counts=True)[1]
    pairs, weights = pairs[sorts >= _FEWEST_SORTS], weights[sorts >= _FEWEST_SORTS]
    kept = _among_best(pairs, weights, count, _PARTNERS)
    strongest_first = pairs[kept][np.argsort(-weights[kept], kind="stable")]
    return np.column_stack(np.divmod(strongest_first, count))


def _neighbouring_owners(hashes: np.ndarray, owners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A pair of images, as `lower * count + higher`, for each two close hashes that sort side by side; and its weight.

    A landmark that many images have is their template's, and weighs little. A caption's singles out a repost.
    """
    order = np.argsort(hashes, kind="stable")
    hashes, owners = hashes[order], owners[order]
    run = np.cumsum(np.append(True, ~_close(hashes[:-1], hashes[1:])))
    rarity = np.bincount(run).astype(np.float32).clip(min=1)[run] ** -3
    pairs, weights = [], []
    for step in range(1, _NEIGHBOURS + 1):
        matched = _close(hashes[:-step], hashes[step:]) & (owners[:-step] != owners[step:])
        first, second = owners[:-step][matched], owners[step:][matched]
        pairs.append(np.minimum(first, second).astype(np.int64) * count + np.maximum(first, second))
        weights.append(np.minimum(rarity[:-step], rarity[step:])[matched])
    return np.concatenate(pairs), np.concatenate(weights)


def _close(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.bitwise_count(first ^ second) <= _MOST_DIFFERING_BITS


def _tally(pairs: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, places = np.unique(pairs, return_inverse=True)
    return distinct, np.bincount(places, weights)


def _among_best(pairs: np.ndarray, votes: np.ndarray, count: int, partners: int) -> np.ndarray:
    """Whether each pair is among the best `partners` of either of its images."""
    images = np.concatenate(np.divmod(pairs, count))
    order = np.lexsort((-np.tile(votes, 2), images))
    sorted_images = images[order]
    rank = np.empty(len(images), np.int64)
    rank[order] = np.arange(len(images)) - np.searchsorted(sorted_images, sorted_images)
    return rank.reshape(2, -1).min(axis=0) < partners
