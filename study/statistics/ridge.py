"""The model of a labelling study: ridge regression on `meme_space`.

It refits in milliseconds, and gives each meme the exact answer of a model that saw no label of its group.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

PENALTY = 1.5
_INTERCEPT_SCALE = 10.0
"""The value of a constant column. It is large so that the penalty all but spares the intercept."""


@dataclass(frozen=True, eq=False)
class RidgeFit:
    scores: np.ndarray
    """(memes, classes): about the chance of each label. Each is from the fit without the meme's group."""
    rows: np.ndarray
    """The labelled memes."""
    truth: np.ndarray
    """(rows, classes)."""
    multi_label: bool
    groups: np.ndarray
    """(memes,), from 0: equal for related memes."""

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


def fit(
    space: np.ndarray, rows: np.ndarray, truth: np.ndarray, multi_label: bool = False, groups: np.ndarray | None = None
) -> RidgeFit:
    """`space` is (memes, width), and `truth` is (rows, classes). Without `groups`, no memes are related."""
    from scipy.linalg import cho_solve, cholesky, solve_triangular
    from scipy.sparse import csr_array

    groups = np.arange(len(space)) if groups is None else groups
    inputs = _with_intercept(space[rows])
    factor = cholesky(inputs.T @ inputs + PENALTY * np.eye(inputs.shape[1]), lower=True)
    weights = cho_solve((factor, True), inputs.T @ truth).astype(np.float32)
    scores = space @ weights[:-1] + _INTERCEPT_SCALE * weights[-1]

    # In these coordinates, the product of two memes is how far the label of one moves the score of the other.
    whitened = solve_triangular(factor, inputs.T, lower=True).T
    errors = _errors_without_own_group(whitened, truth - inputs @ weights, groups[rows])
    scores[rows] = truth - errors

    # A group's unlabelled memes must be answered like its labelled ones, or those could not stand for them.
    unlabelled = np.setdiff1d(np.flatnonzero(np.isin(groups, groups[rows])), rows)
    others = solve_triangular(factor, _with_intercept(space[unlabelled]).T, lower=True).T
    shared, place = np.unique(groups[unlabelled], return_inverse=True)
    related = np.flatnonzero(np.isin(groups[rows], shared))
    cells = np.searchsorted(shared, groups[rows[related]]), related
    for label, own_errors in enumerate(errors.T):
        pulls = csr_array((own_errors[related], cells), shape=(len(shared), len(rows))) @ whitened
        scores[unlabelled, label] -= np.einsum("ij,ij->i", others, pulls[place])
    return RidgeFit(scores, rows, truth, multi_label, groups)


def _with_intercept(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.full(len(points), _INTERCEPT_SCALE)])


def _errors_without_own_group(whitened: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(rows, classes), by the block form of the leave-one-out formula. Groups of one size are solved at once."""
    errors = np.empty_like(residuals)
    by_group = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[by_group]]
    for size in np.unique(sizes).tolist():
        members = by_group[sizes == size].reshape(-1, size)
        block, own = whitened[members], residuals[members]
        if size <= whitened.shape[1]:
            errors[members] = np.linalg.solve(np.eye(size) - block @ block.mT, own)
        else:  # Woodbury's identity, so that a large group needs no large matrix.
            errors[members] = own + block @ np.linalg.solve(np.eye(block.shape[2]) - block.mT @ block, block.mT @ own)
    return errors
