"""Turning class scores into answers, and answers into a score."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np

from ..support.files import content_key
from . import metrics
from .base import Dataset
from .loading import TASKS
from .schema import Schema


def key_numbers(keys: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(key[:8] for key in keys), "<i8")


@dataclass(frozen=True)
class Examples:
    """What scoring needs to know of each example. A run stores it, so ensembling needs no data."""

    id: np.ndarray
    split: np.ndarray
    y: np.ndarray
    item: np.ndarray
    group: np.ndarray
    twin: np.ndarray
    fixed: np.ndarray
    content: np.ndarray
    """A hash of all that a model sees of the example."""
    query: np.ndarray
    """A hash of the query, where it is a name."""
    in_train: np.ndarray
    query_in_train: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> Examples:
        names = data.queries if data.task.names_entities else [""] * len(data)
        content, query = (key_numbers(keys) for keys in (data.contents, map(cache(content_key), names)))
        train = data.splits == "train"
        repeats = [np.isin(values, values[train]) & ~train for values in (content, query)]
        ids, fixed = np.array(data.ids, dtype=object), data.task.fixed_answers(data)
        return cls(ids, data.splits, data.y, data.item_of, data.groups, data.twins, fixed, content, query, *repeats)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Examples:
        return Examples(*(getattr(self, column.name)[rows] for column in fields(self)))


def decide(scores: np.ndarray, twin: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The best class; an entity's second mention takes its second best, and so on."""
    answers = scores.argmax(1)
    for rows in _twin_rows(twin):
        ranking = np.argsort(-scores[rows[0]], kind="stable")
        answers[rows] = ranking[np.arange(len(rows)) % len(ranking)]
    return np.where(fixed >= 0, fixed, answers)


def _twin_rows(twin: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(np.bincount(twin)[twin] > 1) if len(twin) else twin
    rows = rows[np.argsort(twin[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(twin[rows])) + 1) if len(rows) else []


def aligned_answers(scores: np.ndarray, examples: Examples) -> np.ndarray:
    """Repeats of an entity cannot be told apart, so each answer is credited to the mention that it fits."""
    answers = decide(scores, examples.twin, examples.fixed)
    for rows in _twin_rows(examples.twin):
        spare, unmatched = answers[rows].tolist(), []
        for row in rows:
            if examples.y[row] in spare:
                answers[row] = spare.pop(spare.index(examples.y[row]))
            else:
                unmatched.append(row)
        answers[unmatched] = spare
    return answers


def score(schema: Schema, examples: Examples, answers: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    classes, metric = len(schema.labels), metrics.METRICS[schema.metric]

    def score_of(rows: np.ndarray) -> float:
        return float(metric(metrics.confusion(examples.y[rows], answers[rows], classes)))

    matrix = metrics.confusion(examples.y, answers, classes)
    columns = {"precision": metrics.precision(matrix), "recall": metrics.recall(matrix), "f1": metrics.f1(matrix)}
    result: dict[str, Any] = {
        "metric": schema.metric,
        "score": float(metric(matrix)),
        "examples": len(examples),
        "per_class": {
            label: {name: float(values[index]) for name, values in columns.items()}
            | {"count": int(matrix[index].sum())}
            for index, label in enumerate(schema.labels)
        },
        "confusion": matrix.tolist(),
        "calibration_error": metrics.calibration_error(probabilities, examples.y, answers),
        "views": {},
    }
    if examples.in_train.any():
        result["repeats_of_training"] = int(examples.in_train.sum())
        result["score_without_repeats"] = None if examples.in_train.all() else score_of(~examples.in_train)
    if examples.query_in_train.any() and not examples.query_in_train.all():
        result["score_seen"] = score_of(examples.query_in_train)
        result["score_unseen"] = score_of(~examples.query_in_train)
    for name, view in TASKS[schema.task].views.items() if schema.view is None else ():
        coarse = np.array(view.of)
        result["views"][name] = float(metric(metrics.confusion(coarse[examples.y], coarse[answers], len(view.labels))))
    return result
