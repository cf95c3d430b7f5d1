"""Choosing a model's epoch, round or penalty, so that no row is scored under a choice that it helped to make."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from ..artifacts.examples import Examples
from ..tasks.decision import Decision
from ..tasks.metrics import measure
from .decision import calibrate
from .logistic import cross_entropy

Criterion = Literal["metric", "loss"]
Merit = Callable[[np.ndarray], float]
"""One candidate's worth on the rows that a mask selects. Higher is better."""


class Search:
    """What a fit is told about its candidates, which it tries in order.

    If `watches`, the fit calls `record` with each candidate's probabilities for `rows`, stops when `exhausted`,
    and keeps the candidate `best`. Otherwise it goes straight to the candidate `fixed`, or to its own default.
    """

    def __init__(
        self,
        rows: np.ndarray | None = None,
        examples: Examples | None = None,
        metric: str = "macro-f1",
        criterion: Criterion = "metric",
        fixed: int | None = None,
        pooled: bool = False,
    ) -> None:
        """`examples` are those of `rows`. A `pooled` search leaves the choice to `joined`, so it tries all."""
        self.rows = np.zeros(0, np.int64) if rows is None else rows
        self.fixed = fixed
        self.trace: list[np.ndarray] = []
        """Each candidate's probabilities, (rows, classes)."""
        self._examples = examples
        self._metric = metric
        self._criterion: Criterion = criterion
        self._pooled = pooled
        self._patience: int | None = None
        self._merits: list[Merit] = []
        self._overall: list[float] = []

    @classmethod
    def joined(cls, searches: Sequence[Search], examples: Examples) -> Search:
        """One search over the rows of several pooled ones. `examples` are all that those rows index."""
        first, rows = searches[0], np.concatenate([search.rows for search in searches])
        whole = cls(rows, examples.take(rows), first._metric, first._criterion)
        for parts in zip(*(search.trace for search in searches), strict=True):
            whole.record(np.concatenate(parts))
            if whole.exhausted(first._patience):
                break
        return whole

    @property
    def watches(self) -> bool:
        return len(self.rows) > 0

    def record(self, probabilities: np.ndarray) -> None:
        self.trace.append(probabilities.astype(np.float32))
        if not self._pooled:
            self._merits.append(self._merit(probabilities))
            self._overall.append(self._merits[-1](np.ones(len(self.rows), bool)))

    @property
    def best(self) -> int:
        return len(self.trace) - 1 if self._pooled else int(np.argmax(self._overall))

    @property
    def improved(self) -> bool:
        """Whether the last candidate is the best so far."""
        return self.best == len(self.trace) - 1

    def exhausted(self, patience: int | None) -> bool:
        """Whether `patience` candidates in a row have not improved."""
        self._patience = patience
        return bool(self.trace) and len(self.trace) - 1 - self.best == patience

    def score(self, candidate: int) -> float:
        """The metric on all the watched rows."""
        return self._by_metric(self.trace[candidate])(np.ones(len(self.rows), bool))

    def cross_chosen(self, folds: np.ndarray) -> np.ndarray:
        """(rows, classes): each fold's probabilities under the candidate that the other folds find best."""
        probabilities = self.trace[-1].copy()
        for fold in np.unique(folds):
            own = folds == fold
            if not own.all():
                chosen = int(np.argmax([merit(~own) for merit in self._merits]))
                probabilities[own] = self.trace[chosen][own]
        return probabilities

    @property
    def _watched(self) -> Examples:
        assert self._examples is not None, "only a search that watches rows has candidates"
        return self._examples

    def _merit(self, probabilities: np.ndarray) -> Merit:
        # Several labels have no answers until their thresholds are tuned.
        by_loss = self._criterion == "loss" or self._watched.multi_label
        return self._by_loss(probabilities) if by_loss else self._by_metric(probabilities)

    def _by_metric(self, probabilities: np.ndarray) -> Merit:
        examples = self._watched
        truth, scorable = examples.targets.truth, examples.scorable
        answers = examples.answers(Decision.plain(truth.shape[1], examples.multi_label), probabilities)

        def merit(mask: np.ndarray) -> float:
            rows = np.flatnonzero(mask & scorable)
            return measure(self._metric, truth[rows], answers[rows], probabilities[rows]) if len(rows) else 0.0

        return merit

    def _by_loss(self, probabilities: np.ndarray) -> Merit:
        """Judged after calibration, or the choice would favour timid probabilities over good rankings."""
        examples = self._watched
        logits = calibrate(probabilities, examples.targets).logits(probabilities)
        losses = cross_entropy(logits, examples.shares, examples.multi_label)[0] * ~examples.repeat
        return lambda mask: -float(losses[mask].sum())
