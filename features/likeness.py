"""`likeness=ENCODER`: the cosine between each two fields, once what all training inputs share is taken away."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..support.numerics import unit_rows
from ..tasks.folds import sample
from .base import Columns, EncoderFeature, Reading
from .cosine import pair_name, paired_cosines
from .projection import distinct_rows

_SAMPLE = 8192


@dataclass(frozen=True, kw_only=True)
class Likeness(EncoderFeature):
    """CLIP's vectors all point much the same way, so a plain cosine partly tells how ordinary two images are."""

    description = "cosines between the centred {} vectors"
    least_fields = 2

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        """The mean direction of the images, and that of the texts."""
        directions: dict[str, list[np.ndarray]] = {}
        for block in self.blocks(corpus, ["pooled"]).values():
            if len(chosen := sample(distinct_rows(block, rows), _SAMPLE)):
                directions.setdefault(block.slot.modality, []).append(unit_rows(block.vectors(chosen)))
        return {modality: np.vstack(parts).mean(0) for modality, parts in directions.items()}

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        def centred(block: Block, rows: np.ndarray) -> np.ndarray:
            return unit_rows(block.vectors(rows)) - state[block.slot.modality]

        known = [block for block in self.blocks(corpus, ["pooled"]).values() if block.slot.modality in state]
        return {
            pair_name("likeness", self.label, first.slot.name, second.slot.name): paired_cosines(first, second, centred)
            for first, second in combinations(known, 2)
        }
