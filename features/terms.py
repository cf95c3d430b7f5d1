"""The words and names of each example, as hashed terms. Hashing keeps the training text out of a stored model."""

import zlib
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..featurize import Corpus
from ..featurize.resolved import per_corpus
from ..support.language import split_words
from ..tasks.words import words

TERMS_VERSION = 2
"""Version 1 dropped vowel signs and emoji, and did not split Chinese."""
_BUCKETS = 2**22
_NEARBY = 3
_LEAST_EXAMPLES = 2


@per_corpus
def terms(corpus: Corpus, version: int) -> dict[str, sparse.csr_array]:
    """For each kind of term, (examples, buckets) with 1 where the example has the term."""
    data = corpus.data
    split = cache(split_words if version >= 2 else words)

    @cache
    def in_context(text: str) -> list[str]:
        found = split(text)
        return [*found, *(word[:5] + "-" for word in found), *map(" ".join, pairwise(found))]

    def name(query: str) -> str:
        return " ".join(split(query))

    found = {"context": _hashed(map(in_context, data.contexts))}
    if data.task.query:
        others = (
            [name(peer) for peer in peers if peer != query]
            for query, peers in zip(data.queries, data.peers, strict=True)
        )
        found |= {
            "query": _hashed([name(query)] for query in data.queries),
            "query words": _hashed([word[:6] for word in split(query)] for query in data.queries),
            "nearby words": _hashed(map(_around, map(split, data.queries), map(split, data.contexts), strict=True)),
            "peers": _hashed(others),
        }
    return found


def _hashed(rows: Iterable[Sequence[str]]) -> sparse.csr_array:
    bucket = cache(lambda term: zlib.crc32(term.encode()) % _BUCKETS)
    columns, ends = [], [0]
    for row in rows:
        columns += sorted(set(map(bucket, row)))
        ends.append(len(columns))
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(ends) - 1, _BUCKETS))


def _around(query: list[str], context: list[str]) -> list[str]:
    """The words just before and after the query's words in the context, marked by side."""
    places = [place for place, word in enumerate(context) if word in query]
    before = [f"<{word}" for place in places for word in context[max(place - _NEARBY, 0) : place]]
    after = [f">{word}" for place in places for word in context[place + 1 : place + 1 + _NEARBY]]
    return [term for term in before + after if term[1:] not in query]


def in_buckets(matrix: sparse.csr_array, buckets: np.ndarray) -> sparse.csr_array:
    """The columns `buckets`, which are sorted. SciPy's own indexing would allocate for all four million."""
    places = np.searchsorted(buckets, matrix.indices)
    kept = np.append(buckets, -1)[places] == matrix.indices
    ends = np.append(0, np.cumsum(kept))[matrix.indptr]
    return sparse.csr_array((matrix.data[kept], places[kept], ends), (len(ends) - 1, len(buckets)))


def fit_idf(matrix: sparse.csr_array, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The sorted buckets of the `most` common terms that several examples have, and their smoothed IDF."""
    buckets, counts = np.unique(matrix.indices, return_counts=True)
    common = np.sort(np.argsort(-counts, kind="stable")[:most])
    common = common[counts[common] >= _LEAST_EXAMPLES]
    return buckets[common], (np.log(len(matrix.indptr) / (1 + counts[common])) + 1).astype(np.float32)


def tf_idf(matrix: sparse.csr_array, buckets: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
    """(examples, buckets) float32, with rows of length 1."""
    weighted = in_buckets(matrix, buckets) * idf
    lengths = np.sqrt((weighted**2).sum(1) + 1e-9)
    return sparse.csr_array(weighted * (1 / lengths)[:, None], dtype=np.float32)
