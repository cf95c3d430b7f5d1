"""`entities`: all the entities of an example's meme, by the vectors of the encoders named beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..artifacts.arrays import State, nest, under
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..support.errors import MemeError
from .base import Columns, Feature, Reading
from .inputs import Dense, Sequences
from .projection import fit_projection, project
from .vectors import VectorsFeature


@dataclass(frozen=True, kw_only=True)
class Entities(Feature):
    """Their mean, or for a head that reads tokens, the list."""

    description = "the meme's other entities"
    forms = ("dense", "sparse", "tokens")
    sources: tuple[VectorsFeature, ...] = ()

    def among(self, features: Sequence[Feature]) -> Self:
        return replace(self, sources=tuple(feature for feature in features if isinstance(feature, VectorsFeature)))

    def _blocks(self, corpus: Corpus) -> dict[str, Block]:
        return {name: block for source in self.sources for name, block in source.query_blocks(corpus).items()}

    def check(self, corpus: Corpus) -> None:
        if not self._blocks(corpus):
            raise MemeError("The feature `entities` needs data with entities, and an encoder that reads text.")

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        state = {}
        for name, block in self._blocks(corpus).items():
            if reading.form != "tokens" and (block.index[rows] >= 0).any():
                state |= nest(name, fit_projection(corpus, block, rows, reading.reduce))
        return state

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        item_of, blocks = corpus.data.item_of, self._blocks(corpus)
        if reading.form == "tokens":
            return {f"{name} list": _lists(block, item_of) for name, block in blocks.items()}
        return {
            f"mean {name}": _means(project(corpus, block, projection)[block.index], item_of)
            for name, block in blocks.items()
            if (projection := under(name, state))
        }


def _means(vectors: np.ndarray, item_of: np.ndarray) -> Dense:
    """`vectors` is (examples, width), with each item's examples side by side."""
    _, starts, index, counts = np.unique(item_of, return_index=True, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(vectors.astype(np.float32), starts)
    return Dense(sums / counts[:, None].astype(np.float32), index)


def _lists(block: Block, item_of: np.ndarray) -> Sequences:
    def read(rows: np.ndarray) -> list[np.ndarray | None]:
        starts, stops = (np.searchsorted(item_of, item_of[rows], side) for side in ("left", "right"))
        peers = [np.arange(start, stop) for start, stop in zip(starts, stops, strict=True)]
        vectors = iter(block.entries(np.concatenate(peers)))
        listed = [[next(vectors) for _ in own] for own in peers]
        present = [[vector for vector in own if vector is not None] for own in listed]
        return [np.stack(own) if own else None for own in present]

    longest = int(np.bincount(item_of).max())
    return Sequences("list", block.slot.modality, block.store.width, longest, block.index >= 0, read)
