"""`domains`: the task's categories, such as an image URL's domain, with a column for each common value."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..artifacts.arrays import State, pack, unpack
from ..featurize import Corpus
from .base import Columns, Feature, Reading

_MOST_VALUES = 500


@dataclass(frozen=True, kw_only=True)
class Domains(Feature):
    description = "the web sites of the images"
    keeps = "The commonest web sites of the training images, in plain text."

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        common = {}
        for name, values in corpus.data.task.categories(corpus.data).items():
            counts = Counter(values[row] for row in rows.tolist() if values[row])
            common[name] = sorted(value for value, _ in counts.most_common(_MOST_VALUES))
        return {"values": pack(common)}

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        common, columns = unpack(state["values"]), {}
        for name, values in corpus.data.task.categories(corpus.data).items():
            given = np.array(values)
            columns |= {f"{name} is {value}": given == value for value in common.get(name, ())}
        return columns
