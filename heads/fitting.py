"""Joining a corpus, features and a head, in memory."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

from ..artifacts.aligning import held_out_for
from ..artifacts.arrays import State, nest, under
from ..artifacts.manifest import Manifest
from ..artifacts.run import Run
from ..artifacts.saving import Trained
from ..features import FeatureSet, Inputs
from ..features.assembly import Assembly
from ..features.outside import answers_of
from ..features.stacked import Stacked
from ..featurize import Corpus
from ..featurize.catalog import ENCODERS, EncoderSpec
from ..featurize.lookup import NotCachedError, cached_specs, find_cached
from ..featurize.related import relations_of
from ..outside.answers import ClassAnswers
from ..outside.classes import Classes
from ..support.console import say
from ..support.errors import MemeError
from ..tasks.folds import FOLDS
from ..training.examples import data_record, examples_of
from ..training.following import follow_unless_beaten, followed
from ..training.holdout import HoldoutFitter
from ..training.machine import blas_threads
from ..training.plan import Plan, as_stored
from ..training.search import Search
from ..training.settings import ModelSettings
from .base import Head
from .catalog import HEADS
from .format_1 import upgraded_weights

_MOST_ROWS_IN_THREADS = 30_000
"""Past this, several folds' matrices at once would take gigabytes."""


@dataclass(frozen=True)
class HeadChoice:
    """A head with its checked settings and parsed features."""

    head: str
    settings: ModelSettings
    features: FeatureSet

    @classmethod
    def of(cls, head: str, given: Mapping[str, Any]) -> HeadChoice:
        kind = HEADS.named(head)
        settings = kind.Settings.checked(given, f"the {head} head")
        features = FeatureSet.parse(settings.features)
        features.check_form(kind.reading(settings).form, f"The {head} head")
        return cls(head, settings, features)

    @property
    def kind(self) -> type[Head]:
        return HEADS[self.head]

    @property
    def reads_tokens(self) -> bool:
        return self.kind.reading(self.settings).form == "tokens"


@dataclass
class _HeadFit:
    head: Head
    feature_state: State
    inputs: Inputs

    @property
    def losses(self) -> list[float]:
        return self.head.losses

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.head.predict_proba(self.inputs.at(rows))


class HeadTraining:
    """One head on one corpus, checked and ready to be fitted with any seed."""

    def __init__(
        self,
        corpus: Corpus,
        choice: HeadChoice,
        stack: Run | None = None,
        precision: str | None = None,
        preprocess: str | None = None,
    ) -> None:
        """`corpus` is from `training.examples.development`. `precision` and `preprocess` choose cached vectors."""
        self.corpus, self.choice = corpus, choice
        features = choice.features or _usual_features(corpus, precision, preprocess)
        features = features.pinned_to_cache(corpus, choice.reads_tokens, precision, preprocess)
        features = features.with_sources(corpus.outside)
        features.check(corpus)
        self.train, self.val = corpus.data.rows("train"), corpus.data.rows("val")
        self.learns_from_val = choice.settings.learn_from_val
        read = self._with_stack(features, stack) if stack else features
        self.assembly = Assembly(read, choice.kind.reading(choice.settings))
        read.check_form(self.assembly.reading.form, f"The {choice.head} head")
        settings = as_stored(choice.settings, features, head=choice.head)
        name = " ".join(filter(None, [choice.head, read.brief, settings.get("sampler")]))
        members, depends_on = [stack] if stack else [], choice.kind.depends_on(choice.settings)
        description = choice.kind.describe(choice.head, choice.settings, read)
        self.plan = Plan(
            "head", name, description, corpus, choice.kind, settings, features, choice.reads_tokens, members, depends_on
        )

    def _with_stack(self, features: FeatureSet, stack: Run) -> FeatureSet:
        held_out = held_out_for(stack, data_record(self.corpus), examples_of(self.corpus))
        if held_out is None:
            path = self.corpus.data.path
            raise MemeError(f"{stack.path} was trained on different data than {path}. Train it on this data.")
        if not held_out.known[self.train].all():
            # The stacked run learned from every training row, so only its validation answers are like new ones.
            self.train, self.val = self.val[~examples_of(self.corpus).repeat[self.val]], self.val[:0]
            self.learns_from_val = True
        return features.plus(Stacked.of(held_out.raw))

    def _at_once(self) -> int:
        """A thread for each fold beats BLAS's threads, which all wait for the one that shares a busy core."""
        if not self.choice.kind.fits_in_threads or len(self.train) > _MOST_ROWS_IN_THREADS:
            return 1
        return min(max(blas_threads(), default=1), FOLDS + 1)

    def fit(self, seed: int) -> Trained:
        schema, settings = self.corpus.data.schema, self.choice.settings
        assembling = Lock()  # Folds share what the corpus remembers.

        def learn(rows: np.ndarray, search: Search) -> _HeadFit:
            with assembling:
                feature_state, inputs = self.assembly.fit(self.corpus, rows, np.union1d(self.train, rows))
            head = self.choice.kind(settings, schema.labels, schema.multi_label)
            head.fit(inputs, self.corpus.data.targets.take(rows), seed, search)
            return _HeadFit(head, feature_state, inputs)

        # An earlier stage has seen every template.
        templates = None if self.plan.members else relations_of(self.corpus).template_group
        examples, criterion = examples_of(self.corpus), self.choice.kind.criterion
        holdout = HoldoutFitter(learn, examples, schema.metric, criterion, self._at_once(), templates)
        outcome = holdout.run(self.train, self.val, settings)
        head = outcome.fit.head
        state = nest("features", outcome.fit.feature_state) | nest("head", head.state)
        outcome, leader = follow_unless_beaten(outcome, examples, self._answers_read(), schema.metric)
        if leader:
            say(f"The {self.choice.head} head does not clearly improve on the answers “{leader}”, and so repeats them.")
        return self.plan.trained(seed, state, outcome, head.notes, self.learns_from_val, leader)

    def _answers_read(self) -> dict[str, ClassAnswers]:
        """Of those that the head reads, the ones that are in its own classes."""
        corpus, schema = self.corpus, self.corpus.data.schema
        own = Classes(schema.labels, schema.multi_label)
        names = [
            name for feature in self.plan.features.outside if feature.kind == "answers" for name in feature.sources
        ]
        alike = [name for name in names if corpus.outside.answers[name].classes_for(corpus.data) == own]
        return {name: answers_of(corpus, name, own) for name in alike}


def _usual_features(corpus: Corpus, precision: str | None, preprocess: str | None) -> FeatureSet:
    """The first encoder that is cached for the corpus, and any answers and vectors that were given."""
    cached = [name for name, kind in ENCODERS.items() if kind.vectors and cached_specs(name, corpus.cache)]
    given = corpus.outside.kinds
    if given or len(cached) > 1:
        for name in cached:
            with suppress(NotCachedError):
                find_cached(EncoderSpec(name), corpus, False, precision, preprocess)
                return FeatureSet.parse(name).plus_named(given)
    return FeatureSet().plus_named(given or cached[:1] or ["clip"])


class LoadedHead:
    """A trained head, ready to answer any corpus."""

    def __init__(self, manifest: Manifest, weights: State, features: FeatureSet) -> None:
        kind = HEADS.named(manifest.settings["head"])
        settings = kind.Settings.restored(manifest.settings, manifest.name)
        self.reading = kind.reading(settings)
        weights = upgraded_weights(manifest, weights, features, self.reading)
        self.follows, self.metric = manifest.follows, manifest.schema.metric
        self.classes = Classes(manifest.schema.labels, manifest.schema.multi_label)
        self.feature_state = under("features", weights)
        self.head = kind(settings, manifest.schema.labels, manifest.schema.multi_label, under("head", weights))

    def predict(self, corpus: Corpus, features: FeatureSet, stacked: np.ndarray | None) -> np.ndarray:
        """(examples, classes) raw probabilities. `features` are pinned to encoders that cover the corpus."""
        if stacked is not None:
            features = features.plus(Stacked.of(stacked))
        raw = self.head.predict_proba(Assembly(features, self.reading).inputs(corpus, self.feature_state))
        return followed(raw, answers_of(corpus, self.follows, self.classes), self.metric) if self.follows else raw
