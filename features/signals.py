"""`signals`: the task's cheap numbers, such as where an entity is mentioned."""

from dataclasses import dataclass

import numpy as np

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..featurize.resolved import per_corpus
from .base import Columns, Feature, Reading


@dataclass(frozen=True, kw_only=True)
class Signals(Feature):
    description = "surface cues in the text"

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        return _signals(corpus)


@per_corpus
def _signals(corpus: Corpus) -> Columns:
    return {name: np.array(values, np.float32) for name, values in corpus.data.task.signals(corpus.data).items()}
