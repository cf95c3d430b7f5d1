"""`words`: TF-IDF of the terms, or for a head that reads words itself, the two texts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..artifacts.arrays import State
from ..featurize import Corpus
from .base import Columns, Feature, Reading
from .inputs import Texts
from .terms import TERMS_VERSION, fit_idf, terms, tf_idf


@dataclass(frozen=True, kw_only=True)
class Words(Feature):
    description = "the words themselves"
    keeps = "A weight for each word that two or more training examples have. Words are hashed, but can be guessed."
    latest_version = TERMS_VERSION
    forms = ("sparse", "raw")

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        if reading.form != "sparse":
            return {}
        state = {}
        for kind, matrix in terms(corpus, self.version).items():
            state[f"{kind} columns"], state[f"{kind} idf"] = fit_idf(matrix[rows])
        return state

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        data = corpus.data
        if reading.form == "raw":
            return {"context": Texts(data.contexts)} | ({"query": Texts(data.queries)} if data.task.query else {})
        by_kind = terms(corpus, self.version).items()
        parts = [tf_idf(matrix, state[f"{kind} columns"], state[f"{kind} idf"]) for kind, matrix in by_kind]
        return {"words": sparse.csr_array(sparse.hstack(parts, dtype=np.float32))}
