"""Scoring held-out answers."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np

from ..artifacts.examples import Examples, HeldOut
from ..artifacts.manifest import ClassScore, Score
from ..artifacts.run import Run
from ..artifacts.saving import Trained
from ..tasks import TASKS, Schema
from ..tasks.breakdown import Breakdown, EntityBreakdown
from ..tasks.decision import Decision
from ..tasks.metrics import Counts, calibration_error, confusion, measure
from ..tasks.targets import Targets
from .guessing import beats_guessing, best_guess, shuffled_score
from .resampling import interval_of, resampled_scores

_FEWEST_ROWS = 20


def are_too_few(count: int, total: int) -> bool:
    """Whether a part of the rows is so small that its score should not stand in for the whole's."""
    return count < min(_FEWEST_ROWS, total / 2) or not count


def score(schema: Schema, held_out: HeldOut, training: Targets, decision: Decision) -> Score:
    """Of the rows that have an answer and a decided label, it counts those that are unrelated to training."""
    answered = held_out.take(np.flatnonzero(held_out.known & held_out.examples.targets.decided))
    scored, rows = answered.scored(), len(answered.examples)
    repeats = int(answered.examples.repeat.sum())
    related = rows - repeats - len(scored.examples)
    if are_too_few(len(scored.examples), rows):
        found = Score(schema.metric, None, 0, no_score=_why_no_score(len(scored.examples), rows))
    else:
        found = _with_parts(_in_detail(schema, scored, training), scored, decision)
    return replace(
        found,
        rows=rows,
        knows_near_copies=held_out.examples.hashes is not None,
        score_on_all=_score_of(schema.metric, answered, np.ones(rows, bool)),
        repeats_of_training=repeats,
        related_to_training=related,
    )


def _why_no_score(unrelated: int, rows: int) -> str:
    if not rows:
        return "The model learned from every one of these rows, so none of them can tell how well it does."
    return (
        f"Of the {rows:,} rows, {f'only {unrelated:,}' if unrelated else 'none'} {'are' if unrelated > 1 else 'is'} "
        "unrelated to the training data, which is too few to tell how the model does on new data."
    )


def _score_of(metric: str, held_out: HeldOut, rows: np.ndarray) -> float | None:
    truth = held_out.examples.targets.truth[rows]
    return measure(metric, truth, held_out.answers[rows], held_out.probabilities[rows]) if len(truth) else None


def _in_detail(schema: Schema, scored: HeldOut, training: Targets) -> Score:
    examples, answers, probabilities = scored.examples, scored.answers, scored.probabilities
    metric, truth = schema.metric, examples.targets.truth
    counts = Counts.of(truth, answers)
    groups = len(np.unique(examples.group))
    resampled = resampled_scores(metric, truth, answers, probabilities, examples.group)
    guess, shuffled = best_guess(metric, training, truth), shuffled_score(metric, truth, answers)
    by_class = zip(counts.precision.tolist(), counts.recall.tolist(), counts.f1.tolist(), strict=True)
    return Score(
        metric=metric,
        score=measure(metric, truth, answers, probabilities),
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
        beats_guessing=beats_guessing(metric, examples, resampled, guess, shuffled),
    )


def _in_views(schema: Schema, truth: np.ndarray, answers: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    if schema.view:
        return {}
    scores = {}
    for name, view in TASKS[schema.task].views.items():
        coarser = np.eye(len(view.labels), dtype=bool)[list(view.of)]
        scores[name] = measure(schema.metric, truth @ coarser, answers @ coarser, probabilities @ coarser)
    return scores


def _with_parts(found: Score, scored: HeldOut, decision: Decision) -> Score:
    """Adds the scores on known and new names, and on new templates."""
    examples, metric = scored.examples, found.metric
    if (known := examples.known_name).any() and not known.all():
        found = replace(
            found, score_seen=_score_of(metric, scored, known), score_unseen=_score_of(metric, scored, ~known)
        )
    if not examples.known_template.any():
        return found
    raw, on_new = scored.raw_on_new_templates, None
    if not needs_template_folds(examples):
        on_new = _score_of(metric, scored, ~examples.known_template)
    elif raw is not None and not np.isnan(raw).any():
        on_new = measure(metric, examples.targets.truth, examples.answers(decision, raw), decision.probabilities(raw))
    return replace(found, known_templates=int(examples.known_template.sum()), score_new_templates=on_new)


def needs_template_folds(scored: Examples) -> bool:
    """Whether so few of the scored examples have a new template that further fits must hold templates out."""
    return bool(scored.known_template.any()) and are_too_few(int((~scored.known_template).sum()), len(scored))


def scores_by(
    schema: Schema,
    held_out: HeldOut,
    training: Targets,
    decision: Decision,
    breakdown: Breakdown | EntityBreakdown,
    items: np.ndarray,
) -> dict[str, Any]:
    """A score for each group, with its mistakes. `items` is the item of each held-out example."""
    scores = {}
    for name, rows in breakdown.slices(items, held_out.known & held_out.examples.in_first_score).items():
        part = held_out.take(rows)
        if (found := score(schema, part, training, decision)).rows:
            scores[name] = asdict(found) | _mistakes(schema, part.scored())
    return {"column": breakdown.title, "scores": scores}


def _mistakes(schema: Schema, scored: HeldOut) -> dict[str, Any]:
    """How many examples are answered wrongly and, with one label each, which class is most often taken for which."""
    truth, answers = scored.examples.targets.truth, scored.answers
    is_wrong = (truth != answers).any(1)
    is_confused = is_wrong & answers.any(1)  # Another model may have given no answer.
    commonest = None
    if is_confused.any() and not schema.multi_label:
        counts = confusion(truth[is_confused], answers[is_confused])
        label, answer = np.unravel_index(counts.argmax(), counts.shape)
        commonest = {"label": schema.labels[label], "answer": schema.labels[answer], "count": int(counts.max())}
    return {"wrong": int(is_wrong.sum()), "commonest_mistake": commonest}


def run_scores(
    schema: Schema, held_out: HeldOut, decision: Decision, learned_from_val: bool, members: Sequence[Run] = ()
) -> dict[Literal["val", "oof"], Score]:
    """The scores of a manifest: on validation, and out of fold where every training example was held out."""
    in_training = held_out.examples.split == "train"
    train, val = (held_out.take(np.flatnonzero(rows)) for rows in (in_training, ~in_training))
    training = train.examples.targets
    scores: dict[Literal["val", "oof"], Score] = {}
    if len(val.examples):
        scores["val"] = replace(score(schema, val, training, decision), cross_fitted=learned_from_val)
    if len(train.scored().examples):
        found = score(schema, train, training, decision)
        # An older member's folds may have split near-copies.
        parts = [found, *(run.manifest.scores.get("oof", found) for run in members)]
        scores["oof"] = replace(found, cross_fitted=True, knows_near_copies=all(s.knows_near_copies for s in parts))
    return scores


def headline_of(run: Run, newer: Run | None = None) -> Score:
    """A run of format 2 counted the rows that are related to training, and is scored again without them.

    A `newer` run on the same data knows better which those are.
    """
    manifest, stored = run.manifest, run.manifest.headline
    if stored.knows_near_copies or "val" not in manifest.scores or not (newer or stored.related_to_training):
        return stored
    held_out = run.held_out()
    if newer:
        todays = newer.held_out().examples
        held_out = replace(held_out, examples=replace(held_out.examples, related=todays.related, hashes=todays.hashes))
    found = run_scores(manifest.schema, held_out, manifest.decision, stored.cross_fitted)["val"]
    return replace(found, chose=stored.chose)


def is_better_than_guessing(run: Run | Trained) -> bool:
    """Whether any of its held-out scores shows that."""
    manifest, scores = run.manifest, run.manifest.scores
    if manifest.headline.rows is None:  # Formats 1 and 2 did not record it.
        scores = run_scores(manifest.schema, run.held_out(), manifest.decision, learned_from_val=False)
    return any(found.beats_guessing for found in scores.values())
