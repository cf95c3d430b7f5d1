"""Following another model's answers, where a head that reads them does not clearly improve on them.

From few labels a head learns less than good answers already hold, and its doubts would only spoil them.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..artifacts.examples import Examples
from ..outside.answers import ClassAnswers
from ..tasks.decision import Decision
from ..tasks.folds import assign_folds
from ..tasks.metrics import RANK_METRICS, measure
from .decision import tune
from .holdout import Fit, HoldoutResult

_SAY = 0.9
"""The answer's part in the probabilities. The head's part only orders the examples that got the same answer."""
_LEAD = 0.5
"""Over the root of the examples, it is about a score's standard error, by which the head must lead."""


def followed(raw: np.ndarray, answers: ClassAnswers, metric: str) -> np.ndarray:
    """(examples, classes): the head's `raw` probabilities, overruled where there is an answer."""
    mixed = np.where(answers.answered[:, None], _SAY * answers.votes + (1 - _SAY) * raw, raw)
    if metric not in RANK_METRICS:
        return mixed
    return np.where(answers.has_probabilities[:, None] & ~np.isnan(raw), answers.probabilities, mixed)


def follow_unless_beaten[AnyFit: Fit](
    outcome: HoldoutResult[AnyFit], examples: Examples, sources: Mapping[str, ClassAnswers], metric: str
) -> tuple[HoldoutResult[AnyFit], str | None]:
    """The held-out probabilities, each fold's under the choice that the others make, and whom the model follows."""
    usable = ~np.isnan(outcome.raw[:, 0]) & examples.scorable
    if not (sources and usable.any()):
        return outcome, None
    plain = Decision.plain(outcome.raw.shape[1], examples.multi_label)
    decision = tune(outcome.raw[usable], examples.targets.take(usable), metric) if examples.multi_label else plain
    raws = {None: outcome.raw} | {name: followed(outcome.raw, each, metric) for name, each in sources.items()}
    chosen = {name: examples.answers(plain if name else decision, raw) for name, raw in raws.items()}

    def leader(rows: np.ndarray) -> str | None:
        truth = examples.targets.truth[rows]
        scores = {name: measure(metric, truth, chosen[name][rows], raw[rows]) for name, raw in raws.items()}
        scores[None] -= _LEAD / np.sqrt(rows.sum())
        return max(scores, key=scores.__getitem__)

    final, folds, raw = leader(usable), assign_folds(examples.group), outcome.raw.copy()
    for fold in np.unique(folds):
        own = folds == fold
        raw[own] = raws[leader(usable & ~own) if (usable & ~own).any() else final][own]
    on_new = outcome.raw_on_new_templates
    if final and on_new is not None:
        on_new = followed(on_new, sources[final], metric)
    return replace(outcome, raw=raw, raw_on_new_templates=on_new), final
