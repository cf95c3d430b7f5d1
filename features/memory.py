"""`memory`: how often each label has gone with an example's name, its words and its neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..tasks.folds import assign_folds
from .base import Columns, LabelFeature, Reading
from .terms import TERMS_VERSION, in_buckets, terms

_FOLDS = 11
"""A prime, so that these folds cut across the head's own."""
_PRIOR_STRENGTH = 4


@dataclass(frozen=True, kw_only=True)
class Memory(LabelFeature):
    description = "the labels that each word had in training"
    keeps = "How often each training word and name went with each label. They are hashed, but can be guessed."
    latest_version = TERMS_VERSION

    def fit_on_labels(self, corpus: Corpus, rows: np.ndarray, state: State) -> tuple[State, Mapping[str, np.ndarray]]:
        shares, labels = corpus.data.targets.shares[rows], corpus.data.schema.labels
        folds = assign_folds(corpus.group_keys[rows], _FOLDS)
        prior = (shares.sum(0) + 1) / (shares.sum() + len(labels))
        state, own_columns = {"prior": prior}, {}
        for kind, matrix in terms(corpus, self.version).items():
            buckets = np.unique(matrix[rows].indices)
            held = in_buckets(matrix[rows], buckets)
            counts = held.T @ shares
            state |= {f"{kind} columns": buckets, f"{kind} counts": counts}
            recalled = np.empty((len(rows), len(labels) + 1), np.float32)
            for fold in np.unique(folds):
                own = np.flatnonzero(folds == fold)
                others_counts = np.maximum(counts - held[own].T @ shares[own], 0)
                recalled[own] = _recalled(held[own], others_counts, prior)
            own_columns |= dict(zip(memory_names(kind, labels), recalled.T, strict=True))
        return state, own_columns

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        columns = {}
        for kind, matrix in terms(corpus, self.version).items():
            recalled = _recalled(in_buckets(matrix, state[f"{kind} columns"]), state[f"{kind} counts"], state["prior"])
            columns |= dict(zip(memory_names(kind, corpus.data.schema.labels), recalled.T, strict=True))
        return columns


def memory_names(kind: str, labels: Sequence[str]) -> list[str]:
    return [*(f"memory of {kind}: {label}" for label in labels), f"familiarity of {kind}"]


def _recalled(held: sparse.csr_array, counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """(examples, classes + 1): how much likelier than usual each class is with these terms, and how known they are.

    `held` is (examples, terms), and `counts` is (terms, classes).
    """
    totals = counts @ np.ones((len(prior), 1), np.float32)
    lift = np.log((counts + _PRIOR_STRENGTH * prior) / (totals + _PRIOR_STRENGTH) / prior)
    # Votes are fractions, so a term that only the left-out rows had can keep a rounding error as its count.
    known = np.maximum(held @ (totals > 1e-3).astype(np.float32), 1)
    return np.hstack([held @ lift / np.sqrt(known), held @ np.log1p(totals) / known])
