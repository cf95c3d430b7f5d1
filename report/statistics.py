"""Comparing configurations: over resampled groups of examples, and over their seeds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import special

from ..artifacts.aligning import aligned
from ..artifacts.examples import HeldOut
from ..artifacts.manifest import Manifest
from ..artifacts.run import Run
from ..training.resampling import RESAMPLES, interval_of, paired_p, resampled_scores

_AVERAGED = (
    "per_class",
    "views",
    "calibration_error",
    "score_without_repeats",
    "score_unrelated",
    "score_seen",
    "score_unseen",
)


@dataclass(eq=False)
class Configuration:
    """Runs that differ in their seed alone."""

    name: str
    runs: list[Run]

    @property
    def manifest(self) -> Manifest:
        return self.runs[0].manifest

    @property
    def seed_scores(self) -> np.ndarray:
        return np.array([run.score for run in self.runs])

    @property
    def confusion(self) -> np.ndarray:
        """(classes, classes), averaged over the seeds. Only single labels have one."""
        return np.mean([run.manifest.headline.confusion or [] for run in self.runs], 0)


def configurations_of(runs: Sequence[Run]) -> list[Configuration]:
    """The best first. Those that share a name are told apart by the settings in which they differ."""
    by_config: dict[str, dict[int, Run]] = {}
    for run in runs:
        by_config.setdefault(run.manifest.config, {})[run.manifest.seed] = run
    found = [Configuration(seeds[min(seeds)].manifest.name, list(seeds.values())) for seeds in by_config.values()]
    for name in [name for name, count in Counter(each.name for each in found).items() if count > 1]:
        namesakes = [each for each in found if each.name == name]
        settings = [each.manifest.settings for each in namesakes]
        differing = [key for key in settings[0] if len({str(own[key]) for own in settings if key in own}) > 1]
        for each, own in zip(namesakes, settings, strict=True):
            each.name += f" ({', '.join(f'{key} {own.get(key)}' for key in differing) or each.manifest.config[:8]})"
    return sorted(found, key=lambda each: -each.seed_scores.mean())


def by_labelling(configurations: Sequence[Configuration]) -> list[list[Configuration]]:
    """Scores over different labels, or by different metrics, do not compete. The finest labelling comes first."""
    sections: dict[tuple[tuple[str, ...], str], list[Configuration]] = {}
    for each in configurations:
        sections.setdefault((each.manifest.schema.labels, each.manifest.schema.metric), []).append(each)
    return [sections[key] for key in sorted(sections, key=lambda key: -len(key[0]))]


def welch_p(better: np.ndarray, worse: np.ndarray) -> float | None:
    """One-sided, over seeds alone: it says nothing of other data. It needs two seeds on each side.

    `scipy.stats` has this test, but takes longer to import than the whole comparison.
    """
    if min(len(better), len(worse)) < 2:
        return None
    errors = np.array([scores.var(ddof=1) / len(scores) for scores in (better, worse)])
    if not errors.any():
        return None
    freedom = errors.sum() ** 2 / (errors**2 / (np.array([len(better), len(worse)]) - 1)).sum()
    return float(special.stdtr(freedom, (worse.mean() - better.mean()) / np.sqrt(errors.sum())))


def _resampled(configurations: Sequence[Configuration]) -> tuple[list[np.ndarray], int]:
    """For each, (RESAMPLES,) scores over the same draws of groups, with its seeds drawn too. Also the groups' count."""
    runs = [run for each in configurations for run in each.runs]
    leader, held_outs = aligned(runs)
    held_out_of: dict[Run, HeldOut] = dict(zip(runs, held_outs, strict=True))
    examples = held_out_of[leader].examples
    in_headline = (examples.split == leader.manifest.headline_split) & examples.scorable
    rows = np.flatnonzero(in_headline & np.all([held_out.known for held_out in held_outs], axis=0))
    truth, groups, metric = examples.targets.truth[rows], examples.group[rows], leader.manifest.schema.metric
    random, resampled = np.random.default_rng(0), []
    for each in configurations:
        answered = (held_out_of[run].take(rows) for run in each.runs)
        by_seed = np.stack([resampled_scores(metric, truth, a.answers, a.probabilities, groups) for a in answered])
        drawn_seeds = random.integers(len(by_seed), size=by_seed.shape)
        resampled.append(by_seed[drawn_seeds, np.arange(RESAMPLES)].mean(0))
    return resampled, len(np.unique(groups))


def _mean_of(found: Sequence[Any]) -> Any:
    """Averages like-shaped dictionaries of numbers."""
    if isinstance(found[0], dict):
        return {key: _mean_of([each[key] for each in found]) for key in found[0]}
    return None if None in found else float(np.mean(found))


def compare(configurations: Sequence[Configuration]) -> list[dict[str, Any]]:
    """A row for each configuration of one labelling, the best first.

    `p_value` is the paired bootstrap's against the best, and `seed_p_value` is Welch's against the best with seeds.
    """
    resampled, groups = _resampled(configurations)
    best = configurations[0]
    best_with_seeds = next((each for each in configurations if len(each.runs) > 1), best)
    rows = []
    for each, own in zip(configurations, resampled, strict=True):
        headlines = [asdict(run.manifest.headline) for run in each.runs]
        out_of_fold = [scores["oof"].score if "oof" in (scores := run.manifest.scores) else None for run in each.runs]
        comparable = each is not best and groups > 1
        rows.append(
            {
                "name": each.name,
                "seeds": len(each.runs),
                "metric": each.manifest.schema.metric,
                "split": each.manifest.headline_split,
                "examples": each.manifest.headline.examples,
                "groups": groups,
                "mean": float(each.seed_scores.mean()),
                "deviation": float(each.seed_scores.std(ddof=1)) if len(each.runs) > 1 else None,
                "interval": list(interval_of(own)) if groups > 1 else None,
                "gap_interval": list(interval_of(resampled[0] - own)) if comparable else None,
                "p_value": paired_p(resampled[0] - own) if comparable else None,
                "seed_p_value": None
                if each is best_with_seeds
                else welch_p(best_with_seeds.seed_scores, each.seed_scores),
                "out_of_fold": _mean_of(out_of_fold),
                **{key: _mean_of([headline[key] for headline in headlines]) for key in _AVERAGED},
                "chose": each.manifest.headline.chose,
                "cross_fitted": each.manifest.headline.cross_fitted,
                "runs": [str(run.path) for run in each.runs],
            }
        )
    return rows
