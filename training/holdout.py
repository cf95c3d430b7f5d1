"""Fitting a model so that each example that can be held out gets a probability from a fit that never saw it.

With a validation table, the model learns from the training rows and chooses on validation. Without one, folds
make the choice and give the probabilities, and the model then learns from every row.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from ..artifacts.examples import Examples
from ..artifacts.manifest import Epoch
from ..support.errors import MemeError
from ..tasks.folds import FOLDS, assign_folds
from .scores import needs_template_folds
from .search import Criterion, Search
from .settings import ModelSettings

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


Split = tuple[np.ndarray, np.ndarray]
"""Rows to learn from, and rows to predict."""


@dataclass
class HoldoutResult[AnyFit: Fit]:
    fit: AnyFit
    """The one to save."""
    raw: np.ndarray
    """(examples, classes) held-out probabilities, with NaN where there are none."""
    folds: np.ndarray
    """(examples,): the fold in which each was held out, or -1."""
    history: list[Epoch]
    raw_on_new_templates: np.ndarray | None
    """As in `HeldOut`."""


def fold_splits(examples: Examples, rows: np.ndarray, folds: int) -> list[Split]:
    """Every run over the same data gets the same folds."""
    fold_of = assign_folds(examples.group[rows], folds)
    if len(np.unique(fold_of)) < 2:
        raise MemeError("The examples form a single group of related ones, too few for cross-validation. Add more.")
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in np.unique(fold_of)]


@dataclass
class HoldoutFitter[AnyFit: Fit]:
    learn: Callable[[np.ndarray, Search], AnyFit]
    """Fits on the given rows."""
    examples: Examples
    metric: str
    criterion: Criterion
    at_once: int = 1
    """How many fits run side by side, in threads."""
    template_groups: np.ndarray | None = None
    """(examples,), as in `Relations`. With these, it also holds out whole templates where that is needed."""

    def run(self, train: np.ndarray, val: np.ndarray, settings: ModelSettings) -> HoldoutResult[AnyFit]:
        raw = np.full(self.examples.shares.shape, np.nan, np.float32)
        if len(val):
            self._check_scorable(val)
            splits = [(train, val)]
            if settings.folds:
                splits += fold_splits(self.examples, train, settings.folds)
            watching = 1
        else:
            splits = fold_splits(self.examples, train, settings.folds or FOLDS)
            sizes = np.cumsum([len(held_out) for _, held_out in splits])
            watching = int(np.searchsorted(sizes, _ROWS_TO_CHOOSE_ON)) + 1
        last_fit, search = self._watch(splits[:watching], raw)
        epochs = range(min(len(last_fit.losses), len(search.trace)))
        history = [Epoch(epoch + 1, last_fit.losses[epoch], search.score(epoch)) for epoch in epochs]
        final = last_fit if len(val) and not settings.learn_from_val else None
        del last_fit  # Or two large networks would be in memory at once.

        choice = search.best if search.trace else None

        def fit_as_chosen(split: Split) -> AnyFit | None:
            """Fills `raw` for a fold. Only the fit that holds nothing out is kept."""
            rows, held_out = split
            fit = self.learn(rows, Search(fixed=choice))
            if not len(held_out):
                return fit
            raw[held_out] = fit.predict(held_out)
            return None

        remaining = splits[watching:]
        if final is None:
            every_row, no_row = np.union1d(train, val), np.empty(0, np.int64)
            remaining.append((every_row, no_row))
        for fit in self._each(fit_as_chosen, remaining):
            final = fit or final
        assert final is not None
        folds = np.full(len(raw), -1)
        for fold, (_, held_out) in enumerate(splits):
            folds[held_out] = fold
        folds[val] = -1
        return HoldoutResult(
            final, raw, folds, history, self._on_new_templates(train, val if len(val) else train, choice)
        )

    def _on_new_templates(self, train: np.ndarray, rows: np.ndarray, choice: int | None) -> np.ndarray | None:
        """(examples, classes), filled for `rows` by fits on the `train` examples of other templates."""
        examples = self.examples
        scored = rows[examples.in_first_score[rows]]
        if self.template_groups is None or not needs_template_folds(examples.take(scored)):
            return None
        keys = np.full(self.template_groups.max() + 1, np.iinfo(np.int64).max)
        np.minimum.at(keys, self.template_groups, examples.group)
        fold_of = assign_folds(keys[self.template_groups])
        splits = [(train[fold_of[train] != fold], rows[fold_of[rows] == fold]) for fold in np.unique(fold_of[rows])]
        if not all(len(learned) for learned, _ in splits):
            return None
        raw = np.full(examples.shares.shape, np.nan, np.float32)
        answers = self._each(lambda split: self.learn(split[0], Search(fixed=choice)).predict(split[1]), splits)
        for probabilities, (_, held_out) in zip(answers, splits, strict=True):
            raw[held_out] = probabilities
        return raw

    def _each[Result](self, work: Callable[[Split], Result], splits: list[Split]) -> Iterator[Result]:
        if self.at_once == 1 or len(splits) < 2:
            yield from map(work, splits)
            return
        with ThreadPoolExecutor(self.at_once) as pool, threadpool_limits(1, "blas"):
            yield from pool.map(work, splits)

    def _check_scorable(self, val: np.ndarray) -> None:
        if not self.examples.scorable[val].any():
            raise MemeError(
                "Every validation example repeats a training example or has tied votes, so none can be scored. "
                "Give other examples, or no validation table."
            )

    def _watch(self, splits: list[Split], raw: np.ndarray) -> tuple[AnyFit, Search]:
        """Fills `raw` for the splits' held-out rows. Gives the last fit, and the search over all those rows."""

        def watch(split: Split) -> tuple[AnyFit | None, Search]:
            rows, held_out = split
            search = Search(held_out, self.examples.take(held_out), self.metric, self.criterion, pooled=len(splits) > 1)
            fit = self.learn(rows, search)
            if not search.trace:
                raw[held_out] = fit.predict(held_out)
            return fit if split is splits[-1] else None, search

        watched = list(self._each(watch, splits))
        last_fit, searches = watched[-1][0], [search for _, search in watched]
        assert last_fit is not None
        search = Search.joined(searches, self.examples) if len(searches) > 1 else searches[0]
        if search.trace:
            raw[search.rows] = search.cross_chosen(self._parts(search.rows))
        return last_fit, search

    def _parts(self, rows: np.ndarray) -> np.ndarray:
        """Splits watched rows for `cross_chosen`, by other bits of the hash, so that even one fold has parts."""
        return assign_folds(self.examples.group[rows] >> 16)
