"""Class-weighted logistic regression."""

from typing import Any, ClassVar

import numpy as np

from ..features import Inputs, Reading
from ..support.probability import to_probabilities
from ..tasks.folds import sample
from ..tasks.targets import Targets
from ..training.logistic import Matrices, class_balance, fit_logistic, logits_of
from ..training.search import Search
from .base import Components, Head, HeadSettings

_PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
_USUAL_PENALTY = 3
_MOST_NUMBERS = 2**27
"""Past this many numbers, the head learns from a sample of the examples."""
_SCALAR_WEIGHT = 0.25
_ROWS_AT_ONCE = 16_384


class LinearSettings(HeadSettings):
    reduce: Components = 256
    class_weights: bool = False
    """Balances the classes fully. Halfway is the default, since full balance lets a few rare examples steer the fit."""


class Linear(Head):
    description = "logistic regression"
    Settings = LinearSettings
    criterion = "loss"
    fits_in_threads = True
    widest_expansion: ClassVar[int] = 0

    @classmethod
    def reading(cls, settings: Any) -> Reading:
        return Reading("sparse", settings.reduce)

    def fit(self, inputs: Inputs, targets: Targets, seed: int, search: Search) -> None:
        kept = sample(np.arange(len(inputs)), _MOST_NUMBERS // max(inputs.width, self.widest_expansion, 1))
        inputs, targets = inputs.at(inputs.rows[kept]), targets.take(kept)
        self.adapt(inputs, seed)
        matrices = self.matrices(inputs)
        example_weights = class_balance(targets, 1 if self.settings.class_weights else 0.5)

        def fitted(penalty: float, start: np.ndarray | None) -> np.ndarray:
            return fit_logistic(matrices, targets.shares, penalty, self.multi_label, example_weights, start)

        if not search.watches:
            chosen = _USUAL_PENALTY if search.fixed is None else search.fixed
            self.state |= {"weights": fitted(_PENALTIES[chosen], None), "penalty": np.array([_PENALTIES[chosen]])}
            return
        watched, path = self.matrices(inputs.at(search.rows)), []
        for penalty in _PENALTIES:
            path.append(fitted(penalty, path[-1] if path else None))
            search.record(to_probabilities(logits_of(watched, path[-1]), self.multi_label))
            if search.exhausted(patience=1):
                break
        self.state |= {"weights": path[search.best], "penalty": np.array([_PENALTIES[search.best]])}

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        pieces = np.array_split(inputs.rows, len(inputs) // _ROWS_AT_ONCE + 1)
        logits = [logits_of(self.matrices(inputs.at(rows)), self.state["weights"]) for rows in pieces]
        return to_probabilities(np.vstack(logits), self.multi_label)

    def adapt(self, inputs: Inputs, seed: int) -> None:
        """Learns what `expand` needs."""

    def expand(self, dense: np.ndarray) -> np.ndarray:
        """The columns that are weighted, from (rows, width) inputs."""
        return dense

    def matrices(self, inputs: Inputs) -> Matrices:
        return [self.expand(evenly_scaled(inputs)), *(matrix[inputs.rows] for matrix in inputs.sparse.values())]


def evenly_scaled(inputs: Inputs) -> np.ndarray:
    """(rows, width) in which each vector has a length of about 1, so that a penalty treats wide and narrow alike."""
    parts = list(inputs.dense.values())
    scales = [part.width**-0.5 if part.is_vector else _SCALAR_WEIGHT for part in parts]
    dense = inputs.matrix()
    dense *= np.repeat(np.array(scales, np.float32), [part.width for part in parts])
    return dense
