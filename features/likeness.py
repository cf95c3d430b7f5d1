"""`likeness=ENCODER`: the cosine between each two fields, once what all training inputs share is taken away."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..tasks.folds import sample
from .base import Columns, EncoderFeature, Reading
from .projection import distinct_rows

_SAMPLE = 8192
_CHUNK = 4096


@dataclass(frozen=True, kw_only=True)
class Likeness(EncoderFeature):
    """CLIP's vectors all point much the same way, so a plain cosine partly tells how ordinary two images are."""

    least_fields = 2

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        """The mean direction of the images, and that of the texts."""
        directions: dict[str, list[np.ndarray]] = {}
        for block in self.blocks(corpus, ["pooled"]).values():
            if len(chosen := sample(distinct_rows(block, rows), _SAMPLE)):
                directions.setdefault(block.slot.modality, []).append(_unit(block.vectors(chosen)))
        return {modality: np.vstack(parts).mean(0) for modality, parts in directions.items()}

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        known = [block for block in self.blocks(corpus, ["pooled"]).values() if block.slot.modality in state]
        columns = {}
        for pair in combinations(known, 2):
            fields = " / ".join(sorted(block.slot.name for block in pair))
            columns[f"likeness {self.label} {fields}"] = _centred_cosines(pair, state)
        return columns


def _centred_cosines(pair: tuple[Block, Block], means: State) -> np.ndarray:
    """(examples,), with NaN where either input is absent."""
    found = np.full(len(pair[0].index), np.nan, np.float32)
    both = np.flatnonzero((pair[0].index >= 0) & (pair[1].index >= 0))
    for start in range(0, len(both), _CHUNK):
        rows = both[start : start + _CHUNK]
        left, right = (_unit(_unit(block.vectors(rows)) - means[block.slot.modality]) for block in pair)
        found[rows] = (left * right).sum(1)
    return found


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
