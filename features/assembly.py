"""Joining the features' columns into a head's inputs, the same way in training and later."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..artifacts.arrays import State, nest, pack, under, unpack
from ..featurize import Corpus
from ..featurize.resolved import per_corpus
from ..support.errors import MemeError
from .base import Columns, Feature, LabelFeature, Reading
from .feature_set import FeatureSet
from .inputs import Column, Dense, Inputs, Sequences, Texts
from .projection import Keyed

_MOST_DEVIATIONS = 8


@dataclass(frozen=True)
class Assembly:
    features: FeatureSet
    reading: Reading

    def fit(self, corpus: Corpus, rows: np.ndarray, training: np.ndarray) -> tuple[State, Inputs]:
        """The state for `inputs`, and the inputs at `rows`, whose labels are the only ones read.

        What needs no labels is learned from all the `training` rows, so that every fold shares it.
        """
        state, columns = {}, {}
        for feature in self.features:
            if isinstance(feature, LabelFeature):
                own_state, own_columns = _fit_with_labels(corpus, feature, _keyed(rows), _keyed(training))
            else:
                own_state, own_columns = _fit_without_labels(corpus, feature, _keyed(training), self.reading)
            state |= nest(feature.key, own_state)
            columns |= {name: column for name, column in own_columns.items() if _has_input(column, training)}
        if not columns:
            raise MemeError(f"The features have nothing to read in the training split of {corpus.data.path}.")
        state["columns"] = pack(list(columns))
        numbers = _numbers(columns, len(corpus))
        known = np.ma.masked_invalid(numbers[rows])
        spread = known.std(0).filled(0)
        state["numbers/mean"] = known.mean(0).filled(0).astype(np.float32)
        state["numbers/scale"] = np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0).astype(np.float32)
        return state, self._assembled(columns, numbers, state).at(rows)

    def inputs(self, corpus: Corpus, state: State) -> Inputs:
        """For every example of a corpus that the model did not learn from."""
        offered: dict[str, Column] = {}
        for feature in self.features:
            offered |= feature.columns(corpus, under(feature.key, state), self.reading)
        names = unpack(state["columns"])
        if absent := [name for name in names if name not in offered]:
            raise MemeError(f"The model reads `{absent[0]}`, which {corpus.data.path} does not give.")
        columns = {name: offered[name] for name in names}
        return self._assembled(columns, _numbers(columns, len(corpus)), state)

    def _assembled(self, columns: Columns, numbers: np.ndarray, state: State) -> Inputs:
        rows, dense = np.arange(len(numbers)), _of_kind(columns, Dense)
        if self.reading.scaled:
            standard = (numbers - state["numbers/mean"]) * state["numbers/scale"]
            numbers = np.nan_to_num(standard).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        if names := list(_of_kind(columns, np.ndarray)):
            dense["numbers"] = Dense(numbers, rows, is_vector=False, names=names)
        others = _of_kind(columns, sparse.csr_array), _of_kind(columns, Sequences), _of_kind(columns, Texts)
        return Inputs(rows, dense, *others)


def _keyed(rows: np.ndarray) -> Keyed:
    return Keyed.of({"rows": rows})


def _of_kind[Kind](columns: Columns, kind: type[Kind]) -> dict[str, Kind]:
    return {name: column for name, column in columns.items() if isinstance(column, kind)}


def _numbers(columns: Columns, examples: int) -> np.ndarray:
    """(examples, single numbers) float32."""
    numbers = list(_of_kind(columns, np.ndarray).values())
    return np.stack(numbers, 1).astype(np.float32) if numbers else np.zeros((examples, 0), np.float32)


def _has_input(column: Column, rows: np.ndarray) -> bool:
    return not isinstance(column, Sequences) or bool(column.present[rows].any())


@per_corpus
def _fitted_state(corpus: Corpus, feature: Feature, training: Keyed, reading: Reading) -> State:
    return feature.fit(corpus, training.arrays["rows"], reading)


@per_corpus
def _fit_without_labels(corpus: Corpus, feature: Feature, training: Keyed, reading: Reading) -> tuple[State, Columns]:
    state = _fitted_state(corpus, feature, training, reading)
    return state, feature.columns(corpus, state, reading)


@per_corpus
def _fit_with_labels(
    corpus: Corpus, feature: LabelFeature, rows: Keyed, training: Keyed
) -> tuple[State, Mapping[str, np.ndarray]]:
    """These are single numbers for any head, so heads share them too."""
    labelled, reading = rows.arrays["rows"], Reading()
    state, own_columns = feature.fit_on_labels(corpus, labelled, _fitted_state(corpus, feature, training, reading))
    columns = {name: np.array(column, np.float32) for name, column in feature.columns(corpus, state, reading).items()}
    for name, column in columns.items():
        # The guard against leaks: no row that the head learns from sees a value that its own label went into.
        column[labelled] = own_columns[name]
    return state, columns
