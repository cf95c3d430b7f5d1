"""`words`: TF-IDF of the terms, or for a head that reads words itself, the two texts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..artifacts.arrays import State
from ..featurize import Corpus
from .base import Columns, Feature, Reading
from .inputs import Texts
from .terms import TERMS_VERSION, in_buckets, terms

_LEAST_EXAMPLES = 2


@dataclass(frozen=True, kw_only=True)
class Words(Feature):
    latest_version = TERMS_VERSION
    forms = ("sparse", "raw")

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        state = {}
        for kind, matrix in terms(corpus, self.version).items() if reading.form == "sparse" else ():
            buckets, counts = np.unique(matrix[rows].indices, return_counts=True)
            common = counts >= _LEAST_EXAMPLES
            state[f"{kind} columns"] = buckets[common]
            state[f"{kind} idf"] = (np.log((1 + len(rows)) / (1 + counts[common])) + 1).astype(np.float32)
        return state

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        data = corpus.data
        if reading.form == "raw":
            return {"context": Texts(data.contexts)} | ({"query": Texts(data.queries)} if data.task.query else {})
        parts = []
        for kind, matrix in terms(corpus, self.version).items():
            weighted = in_buckets(matrix, state[f"{kind} columns"]) * state[f"{kind} idf"]
            lengths = np.sqrt((weighted**2).sum(1) + 1e-9)
            parts.append(weighted * (1 / lengths)[:, None])
        return {"words": sparse.csr_array(sparse.hstack(parts, dtype=np.float32))}
