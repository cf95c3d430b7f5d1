"""Features from words and names: TF-IDF, and the memory of which labels a name has had."""

import zlib
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..artifacts.arrays import State
from ..tasks import Dataset
from ..tasks.folds import assign_folds
from ..tasks.words import plain, words
from .features import Features

_BUCKETS = 2**22
_NEARBY = 3
_MEMORY_FOLDS = 10
_PRIOR_STRENGTH = 4


def _hashed(rows: Iterable[Sequence[str]]) -> sparse.csr_array:
    """Which terms each row has. Hashing keeps the training text out of the stored model."""
    bucket = cache(lambda term: zlib.crc32(term.encode()) % _BUCKETS)
    columns, ends = [], [0]
    for terms in rows:
        columns += sorted(set(map(bucket, terms)))
        ends.append(len(columns))
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(ends) - 1, _BUCKETS))


def _around(query: list[str], context: list[str]) -> list[str]:
    places = [place for place, word in enumerate(context) if word in query]
    before = [f"<{word}" for place in places for word in context[max(place - _NEARBY, 0) : place]]
    after = [f">{word}" for place in places for word in context[place + 1 : place + 1 + _NEARBY]]
    return [term for term in before + after if term[1:] not in query]


def _terms(data: Dataset) -> dict[str, sparse.csr_array]:
    split = cache(words)
    context = cache(
        lambda text: [*(found := split(text)), *(w[:5] + "-" for w in found), *map(" ".join, pairwise(found))]
    )
    terms = {"context": _hashed(map(context, data.contexts))}
    if data.task.query:
        name = cache(plain)
        terms |= {
            "query": _hashed([name(query)] for query in data.queries),
            "query words": _hashed([word[:6] for word in split(query)] for query in data.queries),
            "nearby words": _hashed(map(_around, map(split, data.queries), map(split, data.contexts))),
            "peers": _hashed(
                [name(peer) for peer in peers if peer != query]
                for query, peers in zip(data.queries, data.peers, strict=True)
            ),
        }
    return terms


def _columns(matrix: sparse.csr_array, columns: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(matrix[:, columns])


def _document_counts(matrix: sparse.csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(matrix[rows].indices, return_counts=True)


def fit_tfidf(features: Features) -> State:
    train, state = features.data.rows("train"), {}
    for name, matrix in features.remember("terms", lambda: _terms(features.data)).items():
        columns, counts = _document_counts(matrix, train)
        state[f"{name} columns"] = columns[counts >= 2]
        state[f"{name} idf"] = (np.log((1 + len(train)) / (1 + counts[counts >= 2])) + 1).astype(np.float32)
    return state


def tfidf(features: Features, state: State) -> sparse.csr_array:
    parts = []
    for name, matrix in features.remember("terms", lambda: _terms(features.data)).items():
        weighted = _columns(matrix, state[f"{name} columns"]) * state[f"{name} idf"]
        parts.append(weighted * (1 / np.sqrt((weighted**2).sum(1) + 1e-9))[:, None])
    return sparse.csr_array(sparse.hstack(parts, dtype=np.float32))


def fit_memory(features: Features, train: np.ndarray) -> tuple[State, np.ndarray]:
    """Label counts by term, and the training rows' features, each from counts that leave out its own group."""
    data = features.data
    truth = np.eye(len(data.schema.labels), dtype=np.float32)[data.y[train]]
    folds = assign_folds(data.groups[train], data.y[train], _MEMORY_FOLDS)
    state, parts = {"prior": (truth.sum(0) + 1) / (len(truth) + truth.shape[1])}, []
    for name, matrix in features.remember("terms", lambda: _terms(data)).items():
        columns = state[f"{name} columns"] = _document_counts(matrix, train)[0]
        seen = _columns(matrix[train], columns)
        counts = state[f"{name} counts"] = seen.T @ truth
        part = np.empty((len(train), truth.shape[1] + 1), np.float32)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            part[rows] = _recalled(seen[rows], counts - seen[rows].T @ truth[rows], state["prior"])
        parts.append(part)
    return state, np.hstack(parts)


def _recalled(seen: sparse.csr_array, counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """How much likelier than usual each class has been with these terms, and how well they are known."""
    totals = counts.sum(1, keepdims=True)
    lift = np.log((counts + _PRIOR_STRENGTH * prior) / (totals + _PRIOR_STRENGTH) / prior)
    known = np.maximum(seen @ (totals > 0).astype(np.float32), 1)
    return np.hstack([seen @ lift / np.sqrt(known), seen @ np.log1p(totals) / known])


def recall_memory(features: Features, state: State) -> tuple[list[str], np.ndarray]:
    terms = features.remember("terms", lambda: _terms(features.data))
    parts = [
        _recalled(_columns(m, state[f"{n} columns"]), state[f"{n} counts"], state["prior"]) for n, m in terms.items()
    ]
    names = [f"memory of {name}: {label}" for name in terms for label in (*features.data.schema.labels, "familiarity")]
    return names, np.hstack(parts).astype(np.float32)
