"""Which captions have a query's very words. Encoders blur rare names, terms and phrases."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..support.language import split_words

_BONUS = 6.0
"""In the search's standard deviations, for a word that one caption of average length has."""
_STEEPNESS = 4
"""With BM25's own weights, a few middling words outweigh a rare one. The encoders already see to those."""
_SATURATION, _LENGTH_SHARE = 1.2, 0.75
"""BM25's k1 and b."""


class WordIndex:
    def __init__(self, captions: Sequence[str]) -> None:
        self._captions_with: defaultdict[str, list[int]] = defaultdict(list)
        self._spaced, lengths = [], np.zeros(len(captions), np.float32)
        for place, words in enumerate(map(split_words, captions)):
            self._spaced.append(_spaced(words))
            lengths[place] = len(words)
            for word in set(words):
                self._captions_with[word].append(place)
        self._count = max(np.count_nonzero(lengths), 1)
        relative = lengths / max(lengths.sum() / self._count, 1)
        self._by_length = np.sqrt((1 + _SATURATION) / (1 + _SATURATION * (1 + _LENGTH_SHARE * (relative - 1))))

    def scores(self, query: str) -> np.ndarray:
        """(captions,) float32: the sum over the query's words, or the weight of its whole phrase if that is more."""
        words = split_words(query)
        scores = np.zeros(len(self._spaced), np.float32)
        found = [self._captions_with.get(word, []) for word in dict.fromkeys(words)]
        for places in found:
            scores[places] += self._weight(len(places))
        phrase = _spaced(words)
        quoting = [place for place in min(found, key=len, default=[]) if phrase in self._spaced[place]]
        scores[quoting] = np.maximum(scores[quoting], self._weight(len(quoting)))
        return scores * self._by_length

    def _weight(self, captions_with_it: int) -> float:
        return _BONUS * (self._idf(captions_with_it) / self._idf(1)) ** _STEEPNESS

    def _idf(self, captions_with_it: int) -> float:
        return math.log((self._count + 1) / (captions_with_it + 0.5))


def _spaced(words: Sequence[str]) -> str:
    return f" {' '.join(words)} "
