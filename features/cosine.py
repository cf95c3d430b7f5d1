"""`cosine=ENCODER`: the cosine between each two fields of an example."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..featurize.resolved import per_corpus
from ..support.numerics import unit_rows
from .base import Columns, EncoderFeature, Reading

_CHUNK = 4096


@dataclass(frozen=True, kw_only=True)
class Cosine(EncoderFeature):
    description = "cosines between the {} vectors"
    least_fields = 2

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        columns = {}
        for first, second in combinations(self.blocks(corpus, ["pooled"]).values(), 2):
            columns[pair_name("cosine", self.label, first.slot.name, second.slot.name)] = cosines(corpus, first, second)
        return columns


def pair_name(feature: str, label: str, *fields: str) -> str:
    return f"{feature} {label} {' / '.join(sorted(fields))}"


@per_corpus
def cosines(corpus: Corpus, first: Block, second: Block) -> np.ndarray:
    return paired_cosines(first, second, Block.vectors)


def paired_cosines(first: Block, second: Block, read: Callable[[Block, np.ndarray], np.ndarray]) -> np.ndarray:
    """(examples,), with NaN where either input is absent. `read` gives a block's vectors at some rows."""
    found = np.full(len(first.index), np.nan, np.float32)
    both = np.flatnonzero((first.index >= 0) & (second.index >= 0))
    for start in range(0, len(both), _CHUNK):
        rows = both[start : start + _CHUNK]
        found[rows] = np.vecdot(unit_rows(read(first, rows)), unit_rows(read(second, rows)))
    return found
