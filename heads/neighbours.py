"""Similar training items as evidence: the labels that they gave to queries like this one."""

import numpy as np
import torch
from scipy import sparse

from ..artifacts.arrays import State, nest, under
from .features import Block, Features
from .projection import checksums, fit_projection, project

_COMPONENTS = 128
_NEAREST = 30
_MOST_ITEMS = 20_000
"""Past this, an even sample of the items is kept, so that time grows in step with the data."""
_CHUNK = 1024
_ITEM_SHARPNESS, _QUERY_SHARPNESS = 8, 6
_EVEN_COSINE = 0.6
"""An item this near, with the same query, weighs as much as the prior."""


def _unit(vectors: np.ndarray) -> torch.Tensor:
    return torch.nn.functional.normalize(torch.tensor(vectors, dtype=torch.float32))


def _references(features: Features, context: Block, query: Block | None, rows: np.ndarray) -> State:
    """The examples in `rows` as reduced vectors: one for each item, and one for each distinct query."""
    _, first, item = np.unique(features.data.item_of[rows], return_index=True, return_inverse=True)
    state = {"item of": item}
    places = {"context": (context, context.index[rows[first]])}
    if query:
        distinct, state["query of"] = np.unique(query.index[rows], return_inverse=True)
        places["query"] = query, distinct
    for name, (block, index) in places.items():
        projection = fit_projection(features, block, _COMPONENTS)
        state |= nest(name, projection) | {name: project(features, block, projection)[index].astype(np.float16)}
    return state


def _weights(features: Features, context: Block, query: Block | None, references: State) -> sparse.csr_array:
    """How much each reference counts for each example."""
    item_of, items = references["item of"], _unit(references["context"])
    members = sparse.csr_array((np.ones(len(item_of), np.float32), (item_of, np.arange(len(item_of)))))
    contexts, nearest, chunks = project(features, context, under("context", references)), min(_NEAREST, len(items)), []
    for start in range(0, len(context.index), _CHUNK):
        distinct, back = np.unique(context.index[start : start + _CHUNK], return_inverse=True)
        cosines, places = (found.numpy().ravel() for found in (_unit(contexts[distinct]) @ items.T).topk(nearest))
        near = np.exp(_ITEM_SHARPNESS * (cosines - _EVEN_COSINE)) * (cosines > 0)
        by_item = sparse.csr_array((near, places, np.arange(len(distinct) + 1) * nearest), (len(distinct), len(items)))
        weights = sparse.coo_array(sparse.csr_array(by_item @ members)[back])
        if query:
            asked = project(features, query, under("query", references))[query.index[start : start + _CHUNK]]
            alike = (_unit(asked) @ _unit(references["query"]).T).numpy()
            weights.data *= np.exp(_QUERY_SHARPNESS * (alike[weights.row, references["query of"][weights.col]] - 1))
        chunks.append(weights)
    return sparse.csr_array(sparse.vstack(chunks))


def _shared_weights(features: Features, context: Block, query: Block | None, state: State) -> sparse.csr_array:
    """Folds and heads differ only in the references' labels."""
    references = under("references", state)
    key = ("neighbours", context.id, checksums(references))
    return features.remember(key, lambda: _weights(features, context, query, references))


def _votes(weights: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """How much likelier than usual each class is among the neighbours, and their weight in all."""
    prior = (labels.sum(0) + 1) / (labels.sum() + labels.shape[1])
    counts = weights @ labels.astype(np.float32)
    totals = np.sum(counts, axis=1, keepdims=True)
    return np.hstack([np.log((counts + prior) / (totals + 1) / prior), np.log1p(totals)]).astype(np.float32)


def fit_neighbours(
    features: Features, context: Block, query: Block | None, train: np.ndarray
) -> tuple[State, np.ndarray]:
    """The references, of which only `train` has labels, and the votes for `train` without each row's own group."""
    data = features.data
    rows = np.union1d(data.rows("train"), train)
    items = np.unique(data.item_of[rows])
    rows = rows[np.isin(data.item_of[rows], items[:: len(items) // _MOST_ITEMS + 1])]
    labels = np.eye(len(data.schema.labels), dtype=bool)[data.y[rows]] & np.isin(rows, train)[:, None]
    state = nest("references", _references(features, context, query, rows)) | {"labels": labels}
    weights = _shared_weights(features, context, query, state)[train].tocoo(copy=True)
    weights.data *= data.groups[train[weights.row]] != data.groups[rows[weights.col]]
    return state, _votes(weights.tocsr(), labels)


def recall_neighbours(features: Features, context: Block, query: Block | None, state: State) -> np.ndarray:
    return _votes(_shared_weights(features, context, query, state), state["labels"])
