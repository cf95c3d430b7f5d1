"""Comparing configurations over their seeds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from ..artifacts.run import Run
from ..ensemble.decision import Decision
from ..tasks.metrics import METRICS
from ..tasks.scoring import Examples, aligned_answers

_RESAMPLES = 1000


@dataclass
class Group:
    """Runs that differ in their seed alone."""

    name: str
    runs: list[Run]

    @property
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.runs])

    @property
    def confusion(self) -> np.ndarray:
        return np.mean([run.manifest.scores["val"]["confusion"] for run in self.runs], 0)


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """The best first. Configurations that share a name are told apart by the settings in which they differ."""
    by_config: dict[str, dict[int, Run]] = {}
    for run in runs:
        by_config.setdefault(run.manifest.config, {})[run.manifest.seed] = run
    groups = [Group(seeds[min(seeds)].manifest.name, list(seeds.values())) for seeds in by_config.values()]
    for name in [name for name, count in Counter(group.name for group in groups).items() if count > 1]:
        namesakes = [(group, group.runs[0].manifest) for group in groups if group.name == name]
        differing = [
            key for key in namesakes[0][1].settings if len({str(m.settings.get(key)) for _, m in namesakes}) > 1
        ]
        for group, manifest in namesakes:
            group.name += (
                f" ({', '.join(f'{key} {manifest.settings.get(key)}' for key in differing) or manifest.config[:8]})"
            )
    return sorted(groups, key=lambda group: -group.scores.mean())


def welch_p(better: np.ndarray, worse: np.ndarray) -> float | None:
    """One-sided: the chance of so large a lead if the true means were equal. It needs two seeds on each side."""
    if min(len(better), len(worse)) < 2:
        return None
    errors = np.array([scores.var(ddof=1) / len(scores) for scores in (better, worse)])
    if not errors.any():
        return None
    freedom = errors.sum() ** 2 / (errors**2 / (np.array([len(better), len(worse)]) - 1)).sum()
    return float(special.stdtr(freedom, (worse.mean() - better.mean()) / np.sqrt(errors.sum())))


def validation_answers(run: Run) -> tuple[Examples, np.ndarray, np.ndarray]:
    """The validation examples, the run's answers and its calibrated probabilities."""
    examples, raw = run.held_out()
    rows, decision = np.flatnonzero(examples.split == "val"), Decision.from_json(run.manifest.decision)
    examples = examples.take(rows)
    return examples, aligned_answers(decision.scores(raw[rows]), examples), decision.probabilities(raw[rows])


def bootstrap_scores(
    items: np.ndarray, truth: np.ndarray, answers: np.ndarray, classes: int, metric: str
) -> np.ndarray:
    """Resamples whole items, since one meme's entities are not independent. Every call draws the same samples."""
    item = np.unique(items, return_inverse=True)[1]
    count, random = item.max() + 1, np.random.default_rng(0)
    cells = sparse.csr_array((np.ones(len(item)), (truth * classes + answers, item)), (classes**2, count))
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    if classes > 32:
        return np.array([METRICS[metric]((cells @ weights).reshape(classes, classes)) for weights in draws])
    return METRICS[metric](np.array([cells @ weights for weights in draws]).reshape(-1, classes, classes))


def _interval(group: Group) -> list[float]:
    schema, samples = group.runs[0].manifest.schema, []
    for run in group.runs:
        examples, answers, _ = validation_answers(run)
        samples.append(bootstrap_scores(examples.item, examples.y, answers, len(schema.labels), schema.metric))
    return np.percentile(np.mean(samples, 0), [2.5, 97.5]).tolist()


def _mean_of(found: Sequence[Any]) -> Any:
    """Averages like-shaped dictionaries of numbers."""
    if isinstance(found[0], dict):
        return {key: _mean_of([each[key] for each in found]) for key in found[0]}
    return None if None in found else float(np.mean(found))


def compare(groups: Sequence[Group], intervals: bool = True) -> list[dict[str, Any]]:
    """Each p-value is against the best configuration with several seeds."""
    rival = next((group for group in groups if len(group.runs) > 1), groups[0])
    rows = []
    for group in groups:
        found = [run.manifest.scores["val"] for run in group.runs]
        extras = ("per_class", "views", "calibration_error", "score_without_repeats", "score_seen", "score_unseen")
        rows.append(
            {
                "name": group.name,
                "seeds": len(found),
                "metric": found[0]["metric"],
                "mean": float(group.scores.mean()),
                "deviation": float(group.scores.std(ddof=1)) if len(found) > 1 else None,
                "interval": _interval(group) if intervals else None,
                "p_value": None if group is rival else welch_p(rival.scores, group.scores),
                "out_of_fold": _mean_of([run.manifest.scores.get("oof", {}).get("score") for run in group.runs]),
                **{key: _mean_of([each[key] for each in found]) for key in extras if key in found[0]},
                "chose": found[0]["chose"],
                "cross_fitted": found[0].get("cross_fitted", False),
                "runs": [str(run.path) for run in group.runs],
            }
        )
    return rows
