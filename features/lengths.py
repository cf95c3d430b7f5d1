"""`lengths`: each text's length in words."""

from dataclasses import dataclass

import numpy as np

from ..artifacts.arrays import State
from ..featurize import Corpus
from .base import Columns, Feature, Reading


@dataclass(frozen=True, kw_only=True)
class Lengths(Feature):
    description = "the lengths of the texts"

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        fields = corpus.data.texts.items()
        return {f"{name} length": np.array([len(text.split()) for text in texts]) for name, texts in fields}
