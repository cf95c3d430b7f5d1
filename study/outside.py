"""Another model's answers and the user's own vectors, as inputs of a study's model."""

from dataclasses import dataclass

import numpy as np

from ..featurize.corpus import Corpus
from ..outside.answers import AnswerSource
from ..outside.vectors import OwnVectors
from ..support.numerics import unit_rows
from ..tasks import Dataset

_ANSWER_SCALE = 2.0
"""Large beside the other columns, so that the ridge's penalty hardly shrinks the answers."""


@dataclass(frozen=True, eq=False)
class OwnField:
    """As `kernel_features.Field`. A meme that has a vector for each entity goes by its first."""

    vectors: OwnVectors
    index: np.ndarray
    """(memes,): each one's row of the matrix, or -1."""

    @property
    def present(self) -> np.ndarray:
        return self.index >= 0

    def directions(self, items: np.ndarray) -> np.ndarray:
        return unit_rows(self.vectors.matrix[self.index[items]])


def own_fields(corpus: Corpus) -> list[OwnField]:
    data, fields = corpus.data, []
    for source in corpus.outside.vectors.values():
        for vectors in source.by_column(data).values():
            index, examples = np.full(len(data.items), -1), np.flatnonzero(vectors.index >= 0)[::-1]
            index[data.item_of[examples]] = vectors.index[examples]
            fields.append(OwnField(vectors, index))
    return [field for field in fields if field.present.any()]


def answer_columns(corpus: Corpus) -> list[np.ndarray]:
    """For each model, (memes, its labels) float32, centred. A meme without an answer lies at the centre."""
    columns = []
    for source in corpus.outside.answers.values():
        shares = shares_by_meme(source, corpus.data)
        if (answered := ~np.isnan(shares[:, 0])).any():
            columns.append(_ANSWER_SCALE * np.nan_to_num(shares - shares[answered].mean(0)))
    return columns


def shares_by_meme(source: AnswerSource, data: Dataset) -> np.ndarray:
    """(memes, the model's own labels), with NaN for no answer. Of a meme's entities, the highest counts."""
    by_example = source.by_class(data, source.own_classes()).shares
    shares = np.full((len(data.items), by_example.shape[1]), np.nan, np.float32)
    np.fmax.at(shares, data.item_of, by_example)
    return shares
