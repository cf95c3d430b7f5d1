"""The model of a labelling study: ridge regression on `meme_space`.

It refits in milliseconds, and gives each labelled meme the exact answer of a model that never saw its label.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

PENALTY = 1.5
_INTERCEPT_SCALE = 10.0
"""The value of a constant column. It is large so that the penalty all but spares the intercept."""


@dataclass(frozen=True, eq=False)
class Fit:
    scores: np.ndarray
    """(memes, classes): about the chance of each label. A labelled meme's is that of the fit without it."""
    rows: np.ndarray
    """The labelled memes."""
    truth: np.ndarray
    """(rows, classes)."""
    multi_label: bool

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(memes, classes)."""
        clipped = self.scores.clip(1e-3, 1 - 1e-3)
        return clipped if self.multi_label else clipped / clipped.sum(1, keepdims=True)

    @cached_property
    def margins(self) -> np.ndarray:
        """(memes, classes): above 0 for the answers. They lean towards rare classes, as macro-F1 rewards."""
        prevalence = self.probabilities.mean(0)
        if self.multi_label or len(prevalence) < 2:
            return self.scores / np.sqrt(prevalence) - (1 - self.scores) / np.sqrt(1 - prevalence + 1e-6)
        leaning = self.scores / np.sqrt(prevalence)
        second, best = np.sort(leaning, axis=1)[:, -2:].T
        best_rival = np.where(leaning == best[:, None], second[:, None], best[:, None])
        return leaning - best_rival

    def answers(self, rows: np.ndarray) -> np.ndarray:
        """(rows, classes) booleans."""
        margins = self.margins[rows]
        return margins > 0 if self.multi_label else margins.argmax(1)[:, None] == np.arange(margins.shape[1])


def fit(space: np.ndarray, rows: np.ndarray, truth: np.ndarray, multi_label: bool = False) -> Fit:
    """`space` is (memes, width), and `truth` is (rows, classes)."""
    from scipy.linalg import cho_solve, cholesky, solve_triangular

    inputs = np.column_stack([space[rows], np.full(len(rows), _INTERCEPT_SCALE)])
    factor = cholesky(inputs.T @ inputs + PENALTY * np.eye(inputs.shape[1]), lower=True)
    weights = cho_solve((factor, True), inputs.T @ truth).astype(np.float32)
    scores = space @ weights[:-1] + _INTERCEPT_SCALE * weights[-1]

    leverage = np.square(solve_triangular(factor, inputs.T, lower=True)).sum(0)
    scores[rows] = truth - (truth - inputs @ weights) / (1 - leverage[:, None])
    return Fit(scores, rows, truth, multi_label)
