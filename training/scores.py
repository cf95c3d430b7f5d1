"""Scoring held-out answers."""

from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np

from ..artifacts.examples import Examples, HeldOut
from ..artifacts.manifest import ClassScore, Score
from ..tasks import TASKS, Schema
from ..tasks.breakdown import Breakdown
from ..tasks.metrics import Counts, calibration_error, confusion, measure
from ..tasks.targets import Targets
from .resampling import interval_of, resampled_scores


def score_with_interval(
    metric: str, targets: Targets, answers: np.ndarray, probabilities: np.ndarray, groups: np.ndarray
) -> tuple[float, float, float]:
    """The score and the ends of its 95% interval. `answers` and `probabilities` are (examples, classes)."""
    resampled = resampled_scores(metric, targets.truth, answers, probabilities, groups)
    return measure(metric, targets.truth, answers, probabilities), *interval_of(resampled)


def score(schema: Schema, held_out: HeldOut, training: Examples | None = None) -> Score:
    """Counts only the rows that may be scored. With the `training` examples, it also scores parts of them."""
    scored = held_out.scored()
    examples, answers, probabilities = scored.examples, scored.answers, scored.probabilities
    truth = examples.targets.truth
    counts = Counts.of(truth, answers)
    groups = len(np.unique(examples.group))
    resampled = resampled_scores(schema.metric, truth, answers, probabilities, examples.group)
    by_class = zip(counts.precision.tolist(), counts.recall.tolist(), counts.f1.tolist(), strict=True)
    found = Score(
        metric=schema.metric,
        score=measure(schema.metric, truth, answers, probabilities),
        examples=len(examples),
        per_class={
            label: ClassScore(*values, int(count))
            for label, values, count in zip(schema.labels, by_class, counts.present, strict=True)
        },
        confusion=None if schema.multi_label else confusion(truth, answers).tolist(),
        calibration_error=calibration_error(truth, answers, probabilities),
        views=_in_views(schema, truth, answers, probabilities),
        interval=interval_of(resampled) if groups > 1 else None,
        groups=groups,
        repeats_of_training=int(held_out.examples.repeat.sum()),
    )
    if found.repeats_of_training:
        found = replace(found, score_without_repeats=found.score)
    return _with_parts(found, scored, training) if training else found


def _in_views(schema: Schema, truth: np.ndarray, answers: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    scores = {}
    for name, view in TASKS[schema.task].views.items() if schema.view is None else ():
        coarser = np.eye(len(view.labels), dtype=bool)[list(view.of)]
        scores[name] = measure(schema.metric, truth @ coarser, answers @ coarser, probabilities @ coarser)
    return scores


def _with_parts(found: Score, scored: HeldOut, training: Examples) -> Score:
    """Adds the scores on rows that are unrelated to training, and on known and new names."""
    examples = scored.examples

    def score_of(rows: np.ndarray) -> float | None:
        truth = examples.targets.truth[rows]
        return measure(found.metric, truth, scored.answers[rows], scored.probabilities[rows]) if len(truth) else None

    related = np.isin(examples.group, training.group)
    for ours, theirs in ((examples.text, training.text), (examples.image, training.image)):
        related |= np.isin(ours, theirs[theirs != 0])
    if related.any():
        found = replace(found, related_to_training=int(related.sum()), score_unrelated=score_of(~related))
    known_name = np.isin(examples.query, training.query[training.query != 0])
    if known_name.any() and not known_name.all():
        found = replace(found, score_seen=score_of(known_name), score_unseen=score_of(~known_name))
    return found


def scores_by(schema: Schema, held_out: HeldOut, breakdown: Breakdown, items: np.ndarray) -> dict[str, Any]:
    """A score for each value of a column. `items` is the item of each held-out example."""
    scores = {}
    for place, name in enumerate(breakdown.names):
        part = held_out.take(np.flatnonzero(breakdown.group_of[items] == place))
        if len(part.scored().examples):
            scores[name] = asdict(score(schema, part))
    return {"column": breakdown.title, "scores": scores}


def run_scores(schema: Schema, held_out: HeldOut, learned_from_val: bool) -> dict[Literal["val", "oof"], Score]:
    """The scores of a manifest: on validation, and out of fold where every training example was held out."""
    in_training = held_out.examples.split == "train"
    train, val = (held_out.take(np.flatnonzero(rows)) for rows in (in_training, ~in_training))
    scores: dict[Literal["val", "oof"], Score] = {}
    if len(val.examples):
        scores["val"] = replace(score(schema, val, train.examples), cross_fitted=learned_from_val)
    if len(train.scored().examples):
        scores["oof"] = replace(score(schema, train), cross_fitted=True)
    return scores
