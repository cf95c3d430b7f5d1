"""`neighbours=ENCODER`: similar training items as evidence, by the labels that they gave to queries like this one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..artifacts.arrays import State, nest, under
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..featurize.resolved import per_corpus
from ..support.numerics import unit_rows
from ..tasks.folds import sample
from .base import Columns, EncoderFeature, LabelFeature, Reading
from .projection import Keyed, fit_projection, project

_COMPONENTS = 128
_NEAREST = 30
_MOST_ITEMS = 20_000
"""Past this, a sample of the items is kept, so that time grows in step with the data."""
_CHUNK = 1024
_ITEM_SHARPNESS = 8
_QUERY_SHARPNESS = 6
_EVEN_COSINE = 0.6
"""An item this near, with the same query, weighs as much as the prior."""


@dataclass(frozen=True, kw_only=True)
class Neighbours(EncoderFeature, LabelFeature):
    """The *references* are training examples as reduced vectors. Folds share them, and differ in their labels."""

    description = "the labels of the nearest training examples by {} vectors"
    keeps = "Shortened vectors of training examples, with their labels."

    def _fields(self, corpus: Corpus) -> dict[str, tuple[Block, Block | None]]:
        """Each field by which items are near one another, with the same encoder's vectors of the query."""
        blocks = self.blocks(corpus, ["pooled"])
        query = next((block for block in blocks.values() if block.slot.name == corpus.data.task.query), None)
        return {f"neighbours by {name}": (block, query) for name, block in blocks.items() if block is not query}

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        item_of = corpus.data.item_of
        kept = rows[np.isin(item_of[rows], sample(np.unique(item_of[rows]), _MOST_ITEMS))]
        state = {"rows": kept}
        for name, (context, query) in self._fields(corpus).items():
            if (context.index[rows] >= 0).any():
                state |= nest(f"{name}/references", _references(corpus, context, query, rows, kept))
        return state

    def fit_on_labels(self, corpus: Corpus, rows: np.ndarray, state: State) -> tuple[State, Mapping[str, np.ndarray]]:
        state, own_columns = dict(state), {}
        kept = state.pop("rows")
        labels = corpus.data.targets.shares[kept] * np.isin(kept, rows)[:, None]
        for name, (context, query) in self._fields(corpus).items():
            if references := under(f"{name}/references", state):
                state[f"{name}/labels"] = labels
                weights = _weights(corpus, context, query, Keyed.of(references))[rows].tocoo(copy=True)
                weights.data *= corpus.groups[rows[weights.row]] != corpus.groups[kept[weights.col]]
                names = neighbour_names(name, corpus.data.schema.labels)
                own_columns |= dict(zip(names, _votes(weights.tocsr(), labels).T, strict=True))
        return state, own_columns

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        columns = {}
        for name, (context, query) in self._fields(corpus).items():
            if references := under(f"{name}/references", state):
                votes = _votes(_weights(corpus, context, query, Keyed.of(references)), state[f"{name}/labels"])
                columns |= dict(zip(neighbour_names(name, corpus.data.schema.labels), votes.T, strict=True))
        return columns


def neighbour_names(name: str, labels: Sequence[str]) -> list[str]:
    return [*(f"{name}: {label}" for label in labels), name]


def _references(corpus: Corpus, context: Block, query: Block | None, rows: np.ndarray, kept: np.ndarray) -> State:
    """The examples `kept` as reduced vectors: one for each item, and one for each distinct query."""

    def reduced(name: str, block: Block, index: np.ndarray) -> State:
        projection = fit_projection(corpus, block, rows, _COMPONENTS)
        return nest(name, projection) | {name: project(corpus, block, projection)[index].astype(np.float16)}

    _, first, item_of = np.unique(corpus.data.item_of[kept], return_index=True, return_inverse=True)
    references = {"item of": item_of} | reduced("context", context, context.index[kept[first]])
    if query:
        distinct, references["query of"] = np.unique(query.index[kept], return_inverse=True)
        references |= reduced("query", query, distinct)
    return references


@per_corpus
def _weights(corpus: Corpus, context: Block, query: Block | None, keyed: Keyed) -> sparse.csr_array:
    """(examples, references): how much each reference counts for each example."""
    references = keyed.arrays
    item_of, items = references["item of"], unit_rows(references["context"])
    in_item = sparse.csr_array((np.ones(len(item_of), np.float32), (item_of, np.arange(len(item_of)))))
    contexts = project(corpus, context, under("context", references))
    queries = unit_rows(project(corpus, query, under("query", references))) if query else None
    known_queries = unit_rows(references["query"]) if query else None
    chunks = []
    for start in range(0, len(corpus), _CHUNK):
        distinct, back = np.unique(context.index[start : start + _CHUNK], return_inverse=True)
        by_item = _nearest(unit_rows(contexts[distinct]) @ items.T)
        weights = sparse.coo_array(sparse.csr_array(by_item @ in_item)[back])
        if query and queries is not None and known_queries is not None:
            alike = queries[query.index[start : start + _CHUNK]] @ known_queries.T
            weights.data *= np.exp(_QUERY_SHARPNESS * (alike[weights.row, references["query of"][weights.col]] - 1))
        chunks.append(weights)
    return sparse.csr_array(sparse.vstack(chunks))


def _nearest(cosines: np.ndarray) -> sparse.csr_array:
    """Weights for the nearest few of each row of (contexts, items) cosines."""
    count = min(_NEAREST, cosines.shape[1])
    places = np.argpartition(cosines, -count, axis=1)[:, -count:]
    near = np.take_along_axis(cosines, places, 1).ravel()
    weights = np.exp(_ITEM_SHARPNESS * (near - _EVEN_COSINE)) * (near > 0)
    return sparse.csr_array((weights, places.ravel(), np.arange(len(cosines) + 1) * count), cosines.shape)


def _votes(weights: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """(examples, classes + 1): how much likelier than usual each class is among the neighbours, and their weight."""
    prior = (labels.sum(0) + 1) / (labels.sum() + labels.shape[1])
    counts = weights @ labels.astype(np.float32)
    totals = np.sum(counts, axis=1, keepdims=True)
    return np.hstack([np.log((counts + prior) / (totals + 1) / prior), np.log1p(totals)]).astype(np.float32)
