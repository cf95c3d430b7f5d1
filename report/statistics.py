"""Comparing configurations: over resampled groups of examples, and over their seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from ..artifacts.aligning import aligned
from ..artifacts.manifest import Manifest, Score
from ..artifacts.run import WEIGHTS, Run
from ..training.resampling import RESAMPLES, interval_of, paired_p, resampled_scores
from ..training.scores import headline_of
from .names import names_of

_LEAST_GROUPS_TO_COMPARE = 20
"""Resamples of fewer are so alike that they would call any gap real."""
_AVERAGED = (
    "per_class",
    "views",
    "calibration_error",
    "score_seen",
    "score_unseen",
    "score_new_templates",
    "score_on_all",
)
_ALIKE_FOR_SEEDS = (
    "examples",
    "rows",
    "repeats_of_training",
    "related_to_training",
    "known_templates",
    "no_score",
    "knows_near_copies",
    "chose",
    "cross_fitted",
)
_FROM_COMPARING = (
    "groups",
    "interval",
    "gap_interval",
    "p_value",
    "pair_p_value",
    "seed_p_value",
    "score_after_choice",
)


@dataclass(eq=False)
class Configuration:
    """Runs that differ in their seed alone. A second run with the same seed and another result starts another."""

    name: str
    runs: list[Run]
    newer: Run | None = None
    """For `headline_of`."""

    @property
    def manifest(self) -> Manifest:
        return self.runs[0].manifest

    @cached_property
    def headlines(self) -> list[Score]:
        return [headline_of(run, self.newer) for run in self.runs]

    @property
    def seed_scores(self) -> np.ndarray:
        """Empty where too few rows are unrelated to training."""
        return np.array([found.score for found in self.headlines if found.score is not None])

    @property
    def mean(self) -> float | None:
        return float(self.seed_scores.mean()) if len(self.seed_scores) else None


def configurations_of(runs: Sequence[Run]) -> list[Configuration]:
    """The best first."""
    by_config: dict[str, list[dict[int, Run]]] = defaultdict(list)
    for run in runs:
        repeats, seed = by_config[run.manifest.config], run.manifest.seed
        by_seed = next((each for each in repeats if _result(each.get(seed, run)) == _result(run)), None)
        if by_seed is None:
            repeats.append(by_seed := {})
        by_seed[seed] = run
    seeded = [[by_seed[seed] for seed in sorted(by_seed)] for repeats in by_config.values() for by_seed in repeats]
    manifests = [own[0].manifest for own in seeded]
    newer = {run.manifest.data.hash: run for run in runs if run.manifest.headline.knows_near_copies}
    newer_runs = [newer.get(manifest.data.hash) for manifest in manifests]
    return sorted(map(Configuration, names_of(manifests), seeded, newer_runs, strict=True), key=_rank, reverse=True)


def _result(run: Run) -> tuple[object, ...]:
    return run.manifest.checksums.get(WEIGHTS), run.score


def _rank(configuration: Configuration) -> tuple[float, float]:
    out_of_fold = configuration.manifest.scores.get("oof")
    return configuration.mean or 0, (out_of_fold and out_of_fold.score) or 0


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


class _Resampled:
    """Configurations' scores over the same draws of groups, and of seeds, on the rows that all of them count."""

    def __init__(self, configurations: Sequence[Configuration]) -> None:
        runs = [run for each in configurations for run in each.runs]
        leader, held_outs = aligned(runs)
        examples = held_outs[runs.index(leader)].examples
        counted = [held_out.known & ~held_out.examples.related for held_out in held_outs]
        rows = np.flatnonzero(
            (examples.split == leader.manifest.headline_split) & examples.scorable & np.all(counted, 0)
        )
        self._truth, self._groups = examples.targets.truth[rows], examples.group[rows]
        self._metric, self.groups = leader.manifest.schema.metric, len(np.unique(self._groups))
        answers = ((held_out.answers[rows], held_out.probabilities[rows]) for held_out in held_outs)
        self._answers = [list(islice(answers, len(each.runs))) for each in configurations]

    def _by_seed(self, out_of_bag: bool) -> Iterator[np.ndarray]:
        """(seeds, RESAMPLES) for each configuration."""
        for seeds in self._answers:
            yield np.stack(
                [resampled_scores(self._metric, self._truth, *own, self._groups, out_of_bag) for own in seeds]
            )

    @cached_property
    def scores(self) -> np.ndarray:
        """(configurations, RESAMPLES)."""
        rng, resampled = np.random.default_rng(0), []
        for by_seed in self._by_seed(out_of_bag=False):
            drawn_seeds = rng.integers(len(by_seed), size=by_seed.shape)
            resampled.append(by_seed[drawn_seeds, np.arange(RESAMPLES)].mean(0))
        return np.stack(resampled)

    def after_choosing(self, means: np.ndarray) -> float:
        """What picking the best is worth: each resample picks, and the groups that it left out score the pick."""
        left_out = np.stack([by_seed.mean(0) for by_seed in self._by_seed(out_of_bag=True)])
        # So few groups score a little lower or higher than all, whatever the run.
        left_out += (means - left_out.mean(1))[:, None]
        return min(float(left_out[self.scores.argmax(0), np.arange(RESAMPLES)].mean()), float(means.max()))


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
    the best. The best's `score_after_choice` is its `mean`, less what it owes to having been picked.
    """
    rows = [_row(each) for each in configurations]
    scored = [each for each in configurations if each.mean is not None]
    resampled = _Resampled(scored or configurations)
    if not (scored and resampled.groups):
        return rows
    best, groups, scores = scored[0], resampled.groups, resampled.scores
    for each, own, p_value in zip(scored, scores, p_values_against_first(scores).tolist(), strict=True):
        row, gaps = rows[configurations.index(each)], scores[0] - own
        row |= {"groups": groups, "interval": list(interval_of(own)) if groups > 1 else None}
        if each is not best:
            row["seed_p_value"] = welch_p(best.seed_scores, each.seed_scores)
        if each is not best and groups >= _LEAST_GROUPS_TO_COMPARE:
            pair_p_value = paired_p(gaps)
            row |= {"gap_interval": list(interval_of(gaps)), "p_value": max(p_value, pair_p_value)}
            row["pair_p_value"] = pair_p_value
    if len(scored) > 1 and groups > 1:
        means = np.array([each.mean for each in scored])
        rows[configurations.index(best)]["score_after_choice"] = resampled.after_choosing(means)
    return rows


def _row(configuration: Configuration) -> dict[str, Any]:
    """All that does not depend on the other runs."""
    manifest, first, runs = configuration.manifest, configuration.headlines[0], configuration.runs
    headlines = [asdict(found) for found in configuration.headlines]
    out_of_fold = [run.manifest.scores.get("oof") for run in runs]
    return {
        "name": configuration.name,
        "seeds": len(runs),
        "metric": manifest.schema.metric,
        "labels": list(manifest.schema.labels),
        "view": manifest.schema.view,
        "split": manifest.headline_split,
        "model_labelled": manifest.data.model_labelled,
        "mean": configuration.mean,
        "deviation": float(configuration.seed_scores.std(ddof=1)) if len(configuration.seed_scores) > 1 else None,
        **dict.fromkeys(_FROM_COMPARING),
        "out_of_fold": _mean_of([score and score.score for score in out_of_fold]),
        **{key: _mean_of([headline[key] for headline in headlines]) for key in _AVERAGED},
        **{key: getattr(first, key) for key in _ALIKE_FOR_SEEDS},
        "runs": [str(run.path) for run in runs],
    }
