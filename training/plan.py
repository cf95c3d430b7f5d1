"""A configuration to be trained: its identity, and the run that its held-out probabilities make."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..artifacts.arrays import State
from ..artifacts.examples import Examples, HeldOut, row_uses
from ..artifacts.manifest import Description, Manifest
from ..artifacts.run import Run
from ..artifacts.saving import Trained
from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.fingerprint import PinnedEncoder
from ..featurize.mixing import parts
from ..outside.records import OutsideRecord, joined_records
from ..support import language, numerics, probability
from ..support.files import content_key, digest, file_key
from ..tasks import Task
from ..tasks.decision import Decision
from .decision import calibrate, cross_tuned, tune
from .entities.proposer import proposer_state
from .examples import data_record, examples_of
from .fold_offsets import without_fold_offsets
from .holdout import HoldoutResult
from .machine import describe_machine
from .outside import outside_records, outside_state
from .scores import run_scores
from .settings import ModelSettings


@dataclass
class Plan:
    """Its runs differ in their seed alone."""

    kind: Literal["head", "finetune"]
    name: str
    description: Description
    corpus: Corpus
    """From `examples.development`."""
    model: type
    """The class of the head or the family."""
    settings: dict[str, Any]
    features: FeatureSet
    tokens: bool = False
    members: Sequence[Run] = ()
    depends_on: Sequence[str] = ()
    """Digests of whatever else changes the result."""

    @cached_property
    def outside(self) -> list[OutsideRecord]:
        of_members = [record for run in self.members for record in run.manifest.outside]
        return joined_records([*outside_records(self.features, self.corpus), *of_members])

    @cached_property
    def config(self) -> str:
        """Covers all that the model can read, and the code that computes it."""
        settings = self.settings | {"features": self.features.brief}
        examples = examples_of(self.corpus)
        data = (
            data_record(self.corpus).hash,
            data_record(self.corpus).model_labelled,
            content_key(examples.group.tobytes(), examples.known_template.tobytes()).hex(),
        )
        encoders = [_fingerprints(encoder) for encoder in self.features.encoders]
        members = [run.manifest.checksums for run in self.members]
        own_code = [self.model, type(self.corpus.data.task), *map(type, self.features)]
        code = [shared_code(), self.features.versions, *map(_code_of, own_code)]
        inputs = [encoders, members, self.outside, self.depends_on]
        return digest([self.kind, settings, data, self.corpus.data.schema, inputs, code])

    def path(self, out: Path, seed: int) -> Path:
        return out / f"{re.sub(r'[^a-zA-Z0-9+-]+', '_', self.name)[:80]}_{self.config[:8]}_seed{seed}"

    def trained(
        self,
        seed: int,
        state: State,
        outcome: HoldoutResult[Any],
        notes: str = "",
        learned_from_val: bool = False,
        follows: str | None = None,
    ) -> Trained:
        schema = self.corpus.data.schema
        decision, held_out = _decided(examples_of(self.corpus), outcome, schema.metric)
        state = state | outside_state(self.features, self.corpus)
        if any(self.corpus.data.names):
            state = state | proposer_state(self.corpus)
        manifest = Manifest(
            kind=self.kind,
            name=self.name,
            config=self.config,
            seed=seed,
            schema=schema,
            settings=self.settings,
            encoders=self.features.encoders,
            reads_tokens=self.tokens,
            description=self.description,
            data=data_record(self.corpus),
            scores=run_scores(schema, held_out, decision, learned_from_val, self.members),
            decision=decision,
            feature_versions=self.features.versions,
            history=outcome.history,
            notes=notes,
            machine=describe_machine(),
            outside=self.outside,
            follows=follows,
        )
        return Trained(manifest, state, held_out, self.members)


def as_stored(settings: ModelSettings, features: FeatureSet, **more: Any) -> dict[str, Any]:
    return more | settings.model_dump() | {"features": str(features)}


def _decided(examples: Examples, outcome: HoldoutResult[Any], metric: str) -> tuple[Decision, HeldOut]:
    """One label is only calibrated, which changes no answer. Several labels get thresholds."""
    raw = outcome.raw
    usable = ~np.isnan(raw[:, 0]) & ~examples.repeat
    targets = examples.targets.take(usable)
    decision = tune(raw[usable], targets, metric) if examples.multi_label else calibrate(raw[usable], targets)
    answers = cross_tuned(examples, raw, decision, metric)
    for_stacking = without_fold_offsets(raw, outcome.folds, examples.group, examples.multi_label)
    probabilities, on_new_templates = decision.probabilities(raw), outcome.raw_on_new_templates
    return decision, HeldOut(examples, row_uses(raw), for_stacking, probabilities, answers, on_new_templates)


def _fingerprints(encoder: PinnedEncoder) -> list[str]:
    """With its source's, and the user's question, which goes into keys and not into a fingerprint."""
    return [part.fingerprint for each in encoder.with_sources for part in parts(each)] + [encoder.question or ""]


@cache
def shared_code() -> list[str]:
    """The hashes of the source that every run depends on. It is found by import, so a move cannot hide any."""
    folders = [Path(inspect.getfile(member)).parent for member in (FeatureSet, OutsideRecord, Task, Plan)]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    paths += [Path(inspect.getfile(module)) for module in (language, numerics, probability)]
    return [file_key(path).hex() for path in paths]


@cache
def _code_of(kind: type) -> list[str]:
    """The hashes of the files of a class and its bases. One typed at a prompt has no file."""
    modules = [inspect.getmodule(base) for base in kind.__mro__ if not base.__module__.startswith("torch")]
    paths = [Path(path) for module in modules if (path := getattr(module, "__file__", None))]
    return [kind.__qualname__, *(file_key(path).hex() for path in paths if path.is_file())]
