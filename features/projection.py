"""Standardising vectors and keeping their principal components."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..artifacts.arrays import State, nest, under
from ..featurize import Corpus
from ..featurize.resolved import per_corpus
from ..support.numerics import principal_axes
from ..tasks.folds import sample
from .inputs import Column, Dense

SMALL_WIDTH = 16
"""Up to this many columns are single numbers, not a vector."""
_SAMPLE = 8192
_USUAL_AXES = 256
_HALF_PRECISION_FROM = 2**17


class VectorBlock(Protocol):
    """The vectors of one field, with each distinct one once: an encoder's in the cache, or the user's own."""

    @property
    def index(self) -> Any:
        """(examples,): each example's place among them, or -1."""

    @property
    def width(self) -> int: ...

    @property
    def count(self) -> int: ...

    def chunks(self) -> Iterator[np.ndarray]: ...

    def vectors(self, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Keyed:
    """Arrays that compare by their content, so that work on them can be remembered."""

    arrays: State = field(compare=False)
    checksums: tuple[int, ...]

    @classmethod
    def of(cls, arrays: State) -> Keyed:
        return cls(arrays, tuple(zlib.crc32(arrays[name].tobytes()) for name in sorted(arrays)))


def fit_vector_columns(corpus: Corpus, blocks: Mapping[str, VectorBlock], rows: np.ndarray, reduce: int) -> State:
    """A projection for each block that any of `rows` has, and whether some lack it."""
    state = {}
    for name, block in blocks.items():
        present = block.index[rows] >= 0
        if present.any():
            state |= nest(name, fit_projection(corpus, block, rows, reduce))
            state[f"flag {name}"] = np.array([not present.all()])
    return state


def vector_columns(corpus: Corpus, blocks: Mapping[str, VectorBlock], state: State) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for name, block in blocks.items():
        if projection := under(name, state):
            is_vector = len(projection["mean"]) > SMALL_WIDTH
            columns[name] = Dense(project(corpus, block, projection), block.index, is_vector)
            if state[f"flag {name}"].item():
                columns[f"{name} absent"] = block.index < 0
    return columns


def distinct_rows(block: VectorBlock, rows: np.ndarray) -> np.ndarray:
    """One of `rows` for each distinct input that they have."""
    places, first = np.unique(block.index[rows], return_index=True)
    return rows[first[places >= 0]]


def fit_projection(corpus: Corpus, block: VectorBlock, rows: np.ndarray, reduce: int) -> State:
    """Standardises, then keeps `reduce` principal components at a mean variance of 1. 0 keeps the vector whole."""
    chosen = sample(distinct_rows(block, rows), _SAMPLE)
    reduces = 0 < reduce < block.width and block.width > SMALL_WIDTH
    # Heads that keep different numbers of components share one decomposition.
    found = _decomposed(corpus, block, Keyed.of({"rows": chosen}), max(reduce, _USUAL_AXES) if reduces else 0)
    if not reduces:
        return found
    count = max(1, min(reduce, len(chosen) - 1))
    spread = max(float(np.sqrt(found["variances"][:count].mean())), 1e-6)
    return {"mean": found["mean"], "axes": found["scale"][:, None] * found["axes"][:, :count] / spread}


@per_corpus
def _decomposed(corpus: Corpus, block: VectorBlock, rows: Keyed, count: int) -> State:
    vectors = block.vectors(rows.arrays["rows"])
    mean, spread = vectors.mean(0), vectors.std(0)
    # A floor, so that a unit which hardly ever fires is not blown up.
    floor = 1e-3 if len(mean) <= SMALL_WIDTH else 0.1
    scale = 1 / (np.maximum(spread, floor * spread.mean()) if spread.any() else np.ones_like(spread))
    if not count:
        return {"mean": mean, "scale": scale}
    standard = (vectors - mean) * scale
    axes = np.ascontiguousarray(principal_axes(standard, count))
    return {"mean": mean, "scale": scale, "axes": axes, "variances": (standard @ axes).var(0)}


def project(corpus: Corpus, block: VectorBlock, projection: State) -> np.ndarray:
    """(distinct inputs + 1, components). The last row is zeros, where an absent input's index of -1 points."""
    return _projected(corpus, block, Keyed.of(projection))


@per_corpus
def _projected(corpus: Corpus, block: VectorBlock, keyed: Keyed) -> np.ndarray:
    projection = keyed.arrays
    width = projection["axes"].shape[1] if "axes" in projection else len(projection["mean"])
    values = np.zeros((block.count + 1, width), np.float32 if block.count < _HALF_PRECISION_FROM else np.float16)
    start = 0
    for chunk in block.chunks():
        centred = chunk - projection["mean"]
        reduced = centred @ projection["axes"] if "axes" in projection else centred * projection["scale"]
        values[start : start + len(chunk)] = reduced
        start += len(chunk)
    return values
