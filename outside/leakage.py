"""Signs that another model has seen the labels which its answers are set against."""

from dataclasses import replace

import numpy as np

from ..tasks import Dataset
from .answers import AnswerSource, ClassAnswers

_FEWEST = 20
_NEAR_PERFECT = 0.95
"""Cohen's kappa. Two people who label memes seldom pass 0.8."""
_LEAST_GAP = 0.1
_SUSPICION = "That model may have seen these labels."
_STANDARD_ERRORS = 3
"""A gap of more is taken for no accident."""


def signs_of_seen_labels(name: str, source: AnswerSource, data: Dataset) -> str:
    """Two sentences, or none. The answers agree nearly always, or far more on training than on the other splits."""
    data, found = with_same_classes(source, data)
    usable = found.answered & data.targets.decided
    truth, chosen, in_training = data.targets.truth[usable], found.chosen[usable], data.splits[usable] == "train"
    agrees = (truth == chosen).all(1)

    if exceeds(agrees[in_training], agrees[~in_training], _LEAST_GAP):
        on_training, on_others = agrees[in_training].mean(), agrees[~in_training].mean()
        return (
            f"The answers “{name}” match {on_training:.0%} of the training labels, but {on_others:.0%} of the others. "
            + _SUSPICION
        )
    if is_near_perfect(truth, chosen):
        return f"The answers “{name}” match {agrees.sum():,} of {len(agrees):,} labels. {_SUSPICION}"
    return ""


def with_same_classes(source: AnswerSource, data: Dataset) -> tuple[Dataset, ClassAnswers]:
    """The data in the view that the answers are in, and those answers."""
    found = source.by_class(data)
    labels = found.classes.labels
    view = next((name for name, view in data.task.views.items() if view.labels == labels), None)
    if data.schema.view != view:
        data = replace(data, schema=replace(data.schema, labels=labels, spellings=labels, view=view))
    return data, found


def is_near_perfect(truth: np.ndarray, chosen: np.ndarray) -> bool:
    """From (examples, classes) booleans."""
    if len(truth) < _FEWEST:
        return False
    given, answered = truth.mean(0), chosen.mean(0)
    wrong_by_chance = (given * (1 - answered) + (1 - given) * answered).sum()
    return bool((truth != chosen).mean(0).sum() < (1 - _NEAR_PERFECT) * wrong_by_chance)


def exceeds(first: np.ndarray, second: np.ndarray, least_gap: float = 1e-6, weights: np.ndarray | None = None) -> bool:
    """Whether the mean of `first`, with its `weights`, is above that of `second` by more than chance explains."""
    if min(len(first), len(second)) < _FEWEST:
        return False
    portions = np.full(len(first), 1 / len(first)) if weights is None else weights / weights.sum()
    error = np.sqrt(np.concatenate([first, second]).var() * (portions @ portions + 1 / len(second)))
    return bool(portions @ first - second.mean() > max(_STANDARD_ERRORS * error, least_gap))
