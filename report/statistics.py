"""Comparing configurations: over resampled groups of examples, and over their seeds."""

from __future__ import annotations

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
from .names import titles_of

_LEAST_GROUPS_TO_COMPARE = 20
"""Resamples of fewer are so alike that they would call any gap real."""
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
    """As in the manifest, for programs."""
    title: str
    """For readers."""
    runs: list[Run]

    @property
    def manifest(self) -> Manifest:
        return self.runs[0].manifest

    @property
    def seed_scores(self) -> np.ndarray:
        return np.array([run.score for run in self.runs])


def configurations_of(runs: Sequence[Run]) -> list[Configuration]:
    """The best first."""
    by_config: dict[str, dict[int, Run]] = {}
    for run in runs:
        by_config.setdefault(run.manifest.config, {})[run.manifest.seed] = run
    seeded = [[by_seed[seed] for seed in sorted(by_seed)] for by_seed in by_config.values()]
    manifests = [own[0].manifest for own in seeded]
    names = [_distinct_name(manifest, manifests) for manifest in manifests]
    found = map(Configuration, names, titles_of(manifests), seeded)
    return sorted(found, key=lambda each: -each.seed_scores.mean())


def _distinct_name(manifest: Manifest, manifests: Sequence[Manifest]) -> str:
    """Those that share a name are told apart by the settings in which they differ."""
    namesakes = [other.settings for other in manifests if other.name == manifest.name]
    if len(namesakes) == 1:
        return manifest.name
    own = manifest.settings
    differing = [f"{key} {value}" for key, value in own.items() if any(other.get(key) != value for other in namesakes)]
    return f"{manifest.name} ({', '.join(differing) or manifest.config[:8]})"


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


def _resampled(configurations: Sequence[Configuration]) -> tuple[np.ndarray, int]:
    """(configurations, RESAMPLES) scores over the same draws of groups, and of seeds. Also the count of groups."""
    runs = [run for each in configurations for run in each.runs]
    leader, held_outs = aligned(runs)
    held_out_of: dict[Run, HeldOut] = dict(zip(runs, held_outs, strict=True))
    examples = held_out_of[leader].examples
    in_headline = (examples.split == leader.manifest.headline_split) & examples.scorable
    rows = np.flatnonzero(in_headline & np.all([held_out.known for held_out in held_outs], axis=0))
    truth, groups, metric = examples.targets.truth[rows], examples.group[rows], leader.manifest.schema.metric

    def scores_of(held_out: HeldOut) -> np.ndarray:
        return resampled_scores(metric, truth, held_out.answers[rows], held_out.probabilities[rows], groups)

    random, resampled = np.random.default_rng(0), []
    for each in configurations:
        by_seed = np.stack([scores_of(held_out_of[run]) for run in each.runs])
        drawn_seeds = random.integers(len(by_seed), size=by_seed.shape)
        resampled.append(by_seed[drawn_seeds, np.arange(RESAMPLES)].mean(0))
    return np.stack(resampled), len(np.unique(groups))


def p_values_against_first(resampled: np.ndarray) -> np.ndarray:
    """(runs,) from (runs, RESAMPLES) paired scores: how often chance alone gives *any* two runs as wide a gap.

    The first run was picked for scoring best, and the best of many equal runs always leads by something. So each
    gap, in standard errors, is set against the widest gap among all pairs in each resample, as in Tukey's test.
    """
    noise = resampled - resampled.mean(1, keepdims=True)
    widest_by_chance = np.max([_in_standard_errors(own - noise, own - noise).max(0) for own in noise], axis=0)
    gaps = resampled[0] - resampled
    observed = _in_standard_errors(gaps.mean(1, keepdims=True), gaps)
    return ((widest_by_chance >= observed).sum(1) + 1) / (resampled.shape[1] + 1)


def _in_standard_errors(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The size of each row of `values`, measured by the spread of that row of the (runs, RESAMPLES) `gaps`."""
    return np.abs(values) / np.maximum(gaps.std(1, keepdims=True), 1e-9)


def _mean_of(found: Sequence[Any]) -> Any:
    """Averages like-shaped dictionaries of numbers."""
    if isinstance(found[0], dict):
        return {key: _mean_of([each[key] for each in found]) for key in found[0]}
    return None if None in found else float(np.mean(found))


def compare(configurations: Sequence[Configuration]) -> list[dict[str, Any]]:
    """A row for each configuration of one labelling, the best first.

    `p_value` is the paired bootstrap's against the best, allowing for that having been picked from all of these.
    `pair_p_value` and `gap_interval` treat the two as if they were the only runs. `seed_p_value` is Welch's against
    the best that has several seeds.
    """
    resampled, groups = _resampled(configurations)
    p_values = p_values_against_first(resampled).tolist()
    best = configurations[0]
    best_with_seeds = next((each for each in configurations if len(each.runs) > 1), best)
    rows = []
    for each, own, p_value in zip(configurations, resampled, p_values, strict=True):
        headlines = [asdict(run.manifest.headline) for run in each.runs]
        out_of_fold = [run.manifest.scores.get("oof") for run in each.runs]
        comparable, gaps = each is not best and groups >= _LEAST_GROUPS_TO_COMPARE, resampled[0] - own
        seed_p_value = None if each is best_with_seeds else welch_p(best_with_seeds.seed_scores, each.seed_scores)
        rows.append(
            {
                "name": each.name,
                "title": each.title,
                "seeds": len(each.runs),
                "metric": each.manifest.schema.metric,
                "split": each.manifest.headline_split,
                "examples": each.manifest.headline.examples,
                "groups": groups,
                "mean": float(each.seed_scores.mean()),
                "deviation": float(each.seed_scores.std(ddof=1)) if len(each.runs) > 1 else None,
                "interval": list(interval_of(own)) if groups > 1 else None,
                "gap_interval": list(interval_of(gaps)) if comparable else None,
                "p_value": max(p_value, paired_p(gaps)) if comparable else None,
                "pair_p_value": paired_p(gaps) if comparable else None,
                "seed_p_value": seed_p_value,
                "out_of_fold": _mean_of([score and score.score for score in out_of_fold]),
                **{key: _mean_of([headline[key] for headline in headlines]) for key in _AVERAGED},
                "chose": each.manifest.headline.chose,
                "cross_fitted": each.manifest.headline.cross_fitted,
                "runs": [str(run.path) for run in each.runs],
            }
        )
    return rows
