"""Fitting a model so that each example that can be held out gets a probability from a fit that never saw it.

With a validation table, the model learns from the training rows and chooses on validation. Without one, folds
make the choice and give the probabilities, and the model then learns from every row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from ..artifacts.examples import Examples
from ..artifacts.manifest import Epoch
from ..support.errors import MemeError
from ..tasks.folds import FOLDS, assign_folds
from .search import Criterion, Search

_ROWS_TO_CHOOSE_ON = 1000
"""Folds watch their candidates until they hold this many rows. The others just take the choice."""


class Fit(Protocol):
    @property
    def losses(self) -> list[float]:
        """The training loss of each epoch, if it has epochs."""
        ...

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """(rows, classes) probabilities."""
        ...


AnyFit = TypeVar("AnyFit", bound=Fit)
Split = tuple[np.ndarray, np.ndarray]
"""Rows to learn from, and rows to predict."""


@dataclass
class Outcome(Generic[AnyFit]):
    fit: AnyFit
    """The one to save."""
    raw: np.ndarray
    """(examples, classes) held-out probabilities, with NaN where there are none."""
    history: list[Epoch]


def fold_splits(examples: Examples, rows: np.ndarray, folds: int) -> list[Split]:
    """Every run over the same data gets the same folds."""
    fold_of = assign_folds(examples.group[rows], folds)
    if len(np.unique(fold_of)) < 2:
        raise MemeError("The examples form a single group of related ones, too few for cross-validation. Add more.")
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in np.unique(fold_of)]


@dataclass
class Holdout(Generic[AnyFit]):
    learn: Callable[[np.ndarray, Search], AnyFit]
    """Fits on the given rows."""
    examples: Examples
    metric: str
    criterion: Criterion

    def run(self, train: np.ndarray, val: np.ndarray, folds: int) -> Outcome[AnyFit]:
        """`folds` may be 0: then there are none with validation rows, and five without."""
        raw = np.full(self.examples.shares.shape, np.nan, np.float32)
        if len(val):
            if not self.examples.scorable[val].any():
                raise MemeError(
                    "Every validation example repeats a training example or has tied votes, so none can be scored. "
                    "Give other examples, or no validation table."
                )
            fit, search = self._watch((train, val), raw, pooled=False)
            losses = fit.losses
            unwatched = fold_splits(self.examples, train, folds) if folds else []
        else:
            splits = fold_splits(self.examples, train, folds or FOLDS)
            sizes = np.cumsum([len(held_out) for _, held_out in splits])
            watching = int(np.searchsorted(sizes, _ROWS_TO_CHOOSE_ON)) + 1
            search, losses = self._watch_folds(splits[:watching], raw)
            fit, unwatched = None, splits[watching:]
        choice = search.best if search.trace else None
        if search.trace:
            raw[search.rows] = search.cross_chosen(self._parts(search.rows))
        for rows, held_out in unwatched:
            raw[held_out] = self.learn(rows, Search(fixed=choice)).predict(held_out)
        epochs = range(min(len(losses), len(search.trace)))
        history = [Epoch(epoch + 1, losses[epoch], search.score(epoch)) for epoch in epochs]
        return Outcome(fit or self.learn(train, Search(fixed=choice)), raw, history)

    def _parts(self, rows: np.ndarray) -> np.ndarray:
        """Splits watched rows for `cross_chosen`, by other bits of the hash, so that even one fold has parts."""
        return assign_folds(self.examples.group[rows] >> 16)

    def _watch(self, split: Split, raw: np.ndarray, pooled: bool) -> tuple[AnyFit, Search]:
        rows, held_out = split
        search = Search(held_out, self.examples.take(held_out), self.metric, self.criterion, pooled=pooled)
        fit = self.learn(rows, search)
        if not search.trace:
            raw[held_out] = fit.predict(held_out)
        return fit, search

    def _watch_folds(self, splits: list[Split], raw: np.ndarray) -> tuple[Search, list[float]]:
        searches, losses = [], []
        for split in splits:
            fit, search = self._watch(split, raw, pooled=len(splits) > 1)
            searches.append(search)
            losses = fit.losses
            del fit  # Or two large networks would be in memory at once.
        return Search.joined(searches, self.examples), losses
