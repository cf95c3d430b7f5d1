"""Themes: memes that are about the same thing, and the words that tell each theme from the rest."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..support.language import split_words
from ..support.numerics import principal_axes, unit_rows
from .memes import FieldVectors
from .statistics.kernel_features import centred_directions, mean_direction

_MOST_THEMES = 50
_FEWEST_MEMES = 8
_FITTED_MEMES = 20_000
_DIMENSIONS = 48
_MEMES_AT_ONCE = 8192
_TELLING_WORDS = 6
_LEAST_SHARE = 0.1
"""Of a theme's memes, at the low end of the 95% interval, that have a word which may name it."""
_LEAST_LIFT = 2
_FILLERS = frozenset({"just", "like", "got", "gonna", "don", "com", "meme", "memes"})
"""Beside scikit-learn's stop words. They are common in memes on any topic."""


@dataclass(frozen=True)
class Clustering:
    theme: np.ndarray
    """(memes,): from 0, in no special order."""
    typicality: np.ndarray
    """(memes,): the cosine with the theme's centre."""


def default_count(memes: int) -> int:
    """About 20 themes for 2,000 memes: few enough to read, and narrow enough to name."""
    return 0 if memes < _FEWEST_MEMES else int(np.clip(round(math.sqrt(memes / 5)), 2, _MOST_THEMES))


def cluster(fields: Sequence[FieldVectors], items: np.ndarray, count: int) -> Clustering:
    """K-means on the main directions in which pictures and captions vary. It is fitted on the first of `items`."""
    from sklearn.cluster import KMeans

    fitted = items[: max(_FITTED_MEMES, count)]
    centres = [mean_direction(vectors) for vectors in fields]
    sample = centred_directions(fields, centres, fitted)
    if count == 1 or not sample.any():
        return Clustering(np.zeros(len(items), np.int64), np.ones(len(items), np.float32))
    mean = sample.mean(0)
    axes = principal_axes(sample - mean, _DIMENSIONS)
    parts = (items[start : start + _MEMES_AT_ONCE] for start in range(0, len(items), _MEMES_AT_ONCE))
    points = np.vstack([unit_rows((centred_directions(fields, centres, part) - mean) @ axes) for part in parts])
    # Asked for more themes than there are different points, k-means would warn.
    count = min(count, len(np.unique(points[: len(fitted)], axis=0)))
    means = KMeans(count, n_init=4, random_state=0)  # pyright: ignore[reportArgumentType]
    theme = np.asarray(means.fit(points[: len(fitted)]).predict(points))
    directions = unit_rows(means.cluster_centers_)
    return Clustering(theme, np.einsum("ij,ij->i", points, directions[theme]))


def telling_words(captions: Sequence[Sequence[str]]) -> list[list[str]]:
    """For each theme's captions, the words that many of them have, and far fewer of the other themes' do."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    counts = [Counter(word for caption in own for word in set(split_words(caption))) for own in captions]
    overall: Counter[str] = sum(counts, Counter())
    total = sum(map(len, captions))
    telling = []
    for own, own_counts in zip(captions, counts, strict=True):
        weights = {}
        for word, count in own_counts.items():
            share, elsewhere = count / len(own), (overall[word] - count) / max(total - len(own), 1)
            stands_out = len(own) < total and share >= _LEAST_LIFT * elsewhere
            if stands_out and _is_common(count, len(own)) and _can_tell(word) and word not in ENGLISH_STOP_WORDS:
                weights[word] = share * math.log(share * total / overall[word])
        telling.append(sorted(weights, key=lambda word: (-weights[word], word))[:_TELLING_WORDS])
    return telling


def _is_common(count: int, captions: int) -> bool:
    """By the score test, since the captions may be a small sample of the theme's."""
    spread = math.sqrt(captions * _LEAST_SHARE * (1 - _LEAST_SHARE))
    return count > 1 and count >= captions * _LEAST_SHARE + 1.96 * spread


def _can_tell(word: str) -> bool:
    """Short Latin words are mostly the halves of contractions, and slips of OCR."""
    return (len(word) > 2 or not word.isascii()) and word not in _FILLERS
