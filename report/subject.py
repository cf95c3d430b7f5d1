"""The model that a report or a card is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..artifacts.examples import Examples, HeldOut
from ..artifacts.manifest import Manifest
from ..artifacts.portable import portable
from ..artifacts.run import Run
from ..tasks import TASKS, Schema
from ..training.guessing import Guess, beats_guessing, best_guess, shuffled_score
from ..training.resampling import resampled_scores
from .statistics import Configuration, compare, configurations_of


@dataclass(eq=False)
class Subject:
    configuration: Configuration
    scores: dict[str, Any]
    """Its row of `statistics.compare`."""
    rivals: int = 0
    """How many other runs it was picked from for its score."""

    @classmethod
    def alone(cls, run: Run) -> Subject:
        configurations = configurations_of([run])
        return cls(configurations[0], compare(configurations)[0])

    @classmethod
    def among(cls, configurations: Sequence[Configuration], rows: Sequence[dict[str, Any]]) -> Subject:
        """The ensemble that is part of no other run, else the best run. `rows` compare `configurations`."""
        parts = {part.manifest.config for each in configurations for part in each.runs[0].within()[1:]}
        shipped = [each for each in configurations if each.manifest.kind == "ensemble"]
        shipped = [each for each in shipped if each.manifest.config not in parts]
        candidates = shipped or configurations
        return cls(candidates[0], rows[configurations.index(candidates[0])], rivals=len(candidates) - 1)

    @property
    def run(self) -> Run:
        """That of the first seed."""
        return self.configuration.runs[0]

    @property
    def manifest(self) -> Manifest:
        return self.run.manifest

    @property
    def schema(self) -> Schema:
        return self.manifest.schema

    @cached_property
    def parts(self) -> list[Manifest]:
        """Of the model and of all the runs inside it, without any paths."""
        return [portable(part.manifest) for run in self.configuration.runs for part in run.within()]

    @cached_property
    def held_out(self) -> HeldOut:
        return self.run.held_out()

    @cached_property
    def scored(self) -> HeldOut:
        """The rows behind the headline score."""
        return self.held_out.scored(self.manifest.headline_split)

    @property
    def has_score(self) -> bool:
        return self.scores["mean"] is not None

    def examples(self, split: str) -> Examples:
        examples = self.held_out.examples
        return examples.take(np.flatnonzero(examples.split == split))

    @cached_property
    def guess(self) -> Guess:
        training, truth = self.examples("train").targets, self.scored.examples.targets.truth
        return best_guess(self.schema.metric, training, truth)

    @property
    def shuffled(self) -> float:
        return shuffled_score(self.schema.metric, self.scored.examples.targets.truth, self.scored.answers)

    @property
    def beats_guessing(self) -> bool:
        """By the mean over its seeds, less what that owes to having been picked."""
        metric, examples, by_seed = self.schema.metric, self.scored.examples, []
        for run in self.configuration.runs:
            own = run.held_out().scored(self.manifest.headline_split)
            by_seed.append(
                resampled_scores(metric, examples.targets.truth, own.answers, own.probabilities, examples.group)
            )
        after_choice = self.scores["score_after_choice"] if self.rivals else None
        luck = 0 if after_choice is None else self.scores["mean"] - after_choice
        return beats_guessing(metric, examples, np.stack(by_seed).mean(axis=0) - luck, self.guess, self.shuffled)

    @property
    def caveat(self) -> str:
        return TASKS.named(self.schema.task).caveat
