"""`cosine=ENCODER`: the cosine between each two fields of an example."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..featurize.resolved import per_corpus
from .base import Columns, EncoderFeature, Reading

_CHUNK = 4096


@dataclass(frozen=True, kw_only=True)
class Cosine(EncoderFeature):
    least_fields = 2

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        columns = {}
        for first, second in combinations(self.blocks(corpus, ["pooled"]).values(), 2):
            columns[cosine_name(self.label, first.slot.name, second.slot.name)] = cosines(corpus, first, second)
        return columns


def cosine_name(label: str, *fields: str) -> str:
    return f"cosine {label} {' / '.join(sorted(fields))}"


@per_corpus
def cosines(corpus: Corpus, first: Block, second: Block) -> np.ndarray:
    """(examples,), with NaN where either input is absent."""
    found = np.full(len(corpus), np.nan, np.float32)
    both = np.flatnonzero((first.index >= 0) & (second.index >= 0))
    for start in range(0, len(both), _CHUNK):
        rows = both[start : start + _CHUNK]
        left, right = first.vectors(rows), second.vectors(rows)
        lengths = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
        found[rows] = (left * right).sum(1) / (lengths + 1e-12)
    return found
