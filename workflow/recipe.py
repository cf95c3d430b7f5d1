"""Presets: what `meme run` trains, as data that a TOML file can override."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from ..ensemble.fitting import EnsembleSettings
from ..features import EncoderFeature, Feature, FeatureSet
from ..features.outside import OutsideFeature
from ..featurize import Corpus
from ..featurize.catalog import ENCODERS, EncoderSpec, absolute
from ..featurize.defaults import default_checkpoints
from ..featurize.lookup import with_source
from ..heads.catalog import HEADS
from ..heads.fitting import HeadChoice
from ..outside.records import Kind
from ..support.errors import MemeError, check_choice
from ..support.settings import Count, Settings, first_mistake
from ..tasks import TASKS
from ..training.settings import ModelSettings, shared_among

if TYPE_CHECKING:
    from ..finetune.fitting import FamilyChoice

PRESETS = ("quick", "best", "paper")
_FOLDER = Path(__file__).parent / "presets"
Values = dict[str, Any]


class StepOptions(Settings):
    """What a step says besides the settings of its head or family."""

    head: str | None = None
    family: str | None = None
    seeds: Count = 1
    view: str | None = None
    stack: tuple[str, ...] = ()
    """Earlier steps whose probabilities, ensembled, this one reads."""
    member: bool = True
    """Whether the final ensemble may use it."""


class _RecipeTable(Settings):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))


class _TaskTable(_RecipeTable):
    ensemble: Values = Field(default_factory=dict)
    head_defaults: Values = Field(default_factory=dict)
    finetune_defaults: Values = Field(default_factory=dict)
    question: str = ""
    int8: list[Literal["prompt", "nli"]] = Field(default_factory=list)
    steps: dict[str, Values | Literal[False]] = Field(default_factory=dict)


class _SharedTable(_RecipeTable):
    preprocess: Literal["whole", "library"] = "whole"
    checkpoints: dict[str, str] = Field(default_factory=dict)
    every_head: Values = Field(default_factory=dict)
    every_finetune: Values = Field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    name: str
    options: StepOptions
    choice: HeadChoice | FamilyChoice

    def to_json(self) -> Values:
        settings = self.choice.settings.model_dump() | {"features": str(self.choice.features)}
        return {"name": self.name} | self.options.model_dump() | settings


@dataclass(frozen=True)
class Recipe:
    steps: list[Step]
    ensemble: EnsembleSettings
    preprocess: str
    int8: Sequence[str] = ()
    """Encoders that lose nothing on this task in int8, and so run in it unless a precision is named."""

    def to_json(self) -> Values:
        steps = [step.to_json() for step in self.steps]
        return {"steps": steps, "ensemble": self.ensemble.model_dump(), "preprocess": self.preprocess}


def load_recipe(
    preset: str,
    corpus: Corpus,
    overrides: Mapping[str, Any],
    precision: str | None = None,
    question: str | None = None,
) -> Recipe:
    """Every key of `overrides` takes effect on the tasks that it is for, or is refused."""
    task, published = corpus.data.task.name, _read(check_choice("preset", preset, PRESETS))
    for_gpu = published.pop("gpu", {})
    _check_dropped_steps(overrides, _merge(published, for_gpu))
    if task in for_gpu and corpus.featurizer.engine.device.type == "cuda":
        published = _merge(published, for_gpu)
    merged = _merge(published, overrides)
    tasks = {name: _validated(_TaskTable, merged.pop(name), name) for name in TASKS if name in merged}
    shared = _validated(_SharedTable, merged, "")
    _check_checkpoints(shared.checkpoints)
    if task not in tasks:
        raise MemeError(f"The {preset} preset has nothing for {task} data. Use --preset quick or best.")
    checkpoints = default_checkpoints(corpus) | shared.checkpoints
    made = [_step(name, given, checkpoints, corpus) for name, given in _settings_by_step(tasks[task], shared).items()]
    steps = [step for step in made if step]
    for place, step in enumerate(steps):
        for name in step.options.stack:
            check_choice("earlier step", name, [earlier.name for earlier in steps[:place]])
    if not any(step.options.member for step in steps):
        raise MemeError(f"No step of the {preset} preset can read {corpus.data.path}.")
    if question is not None or tasks[task].question:
        steps = _asking(
            steps, tasks[task].question if question is None else question, must_be_read=question is not None
        )
    steps = _reading_outside(steps, corpus.outside.kinds)
    ensemble = EnsembleSettings.checked(tasks[task].ensemble, "the recipe's ensemble")
    return Recipe(steps, ensemble, shared.preprocess, tasks[task].int8)


def _asking(steps: list[Step], question: str, must_be_read: bool) -> list[Step]:
    """With the question put to every encoder that takes one and has none of its own."""
    choices = [replace(step.choice, features=step.choice.features.asking(question)) for step in steps]
    if must_be_read and choices == [step.choice for step in steps]:
        raise MemeError(
            "No step would read --question, which goes to `prompt` and `vlm`. "
            "For roles and own labels, --preset best has such steps."
        )
    return [replace(step, choice=choice) for step, choice in zip(steps, choices, strict=True)]


def _reading_outside(steps: list[Step], given: Sequence[Kind]) -> list[Step]:
    """Every head that can reads the answers and vectors, unless the recipe itself says which steps do."""
    placed = {feature.kind for step in steps for feature in step.choice.features.outside}
    unplaced = [kind for kind in given if kind not in placed]
    if not unplaced:
        return steps
    if not any(map(_takes_numbers, steps)):
        raise MemeError(f"No step of this recipe can read --{unplaced[0]}. Add a linear, mlp or xgboost head.")
    return [
        replace(step, choice=replace(step.choice, features=step.choice.features.plus_named(unplaced)))
        if _takes_numbers(step)
        else step
        for step in steps
    ]


def _takes_numbers(step: Step) -> bool:
    choice = step.choice
    return isinstance(choice, HeadChoice) and choice.kind.reading(choice.settings).form in OutsideFeature.forms


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Values:
    merged = dict(base)
    for key, value in changes.items():
        both_are_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_are_tables else value
    return merged


def _read(preset: str) -> Values:
    found = tomllib.loads((_FOLDER / f"{preset}.toml").read_text(encoding="utf-8"))
    return _merge(_read(found.pop("extends")), found) if "extends" in found else found


def _validated(kind: Any, table: Any, name: str) -> Any:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        raise MemeError(f"In [{'.'.join(filter(None, ['recipe', name]))}], {first_mistake(error)}.") from error


def _check_dropped_steps(overrides: Mapping[str, Any], published: Values) -> None:
    for task in (name for name in TASKS if name in overrides):
        known = published.get(task, {}).get("steps", {})
        for name, given in _validated(_TaskTable, overrides[task], task).steps.items():
            if given is False or not (name in known or {"head", "family", "features"} & set(given)):
                check_choice(f"step in [recipe.{task}.steps] (a new one needs a `head`):", name, known)


def _check_checkpoints(checkpoints: Mapping[str, str]) -> None:
    for name in checkpoints:
        if name.startswith("finetune-"):
            from ..finetune import FAMILIES

            check_choice("family in [recipe.checkpoints]:", name.removeprefix("finetune-"), FAMILIES)
        else:
            check_choice("name in [recipe.checkpoints]:", name, [*ENCODERS, "finetune-FAMILY"])


def _settings_class(given: Values) -> type[ModelSettings]:
    if "family" not in given:
        return HEADS.named(str(given.get("head", "mlp"))).Settings
    from ..finetune import FAMILIES

    return FAMILIES.named(str(given["family"])).Settings


def _underscored(given: Values) -> Values:
    return {name.replace("-", "_"): value for name, value in given.items()}


def _settings_by_step(table: _TaskTable, shared: _SharedTable) -> dict[str, Values]:
    """A step's own settings win over the task's defaults, and lose to those for every head or fine-tuning."""
    own = {name: _underscored(given) for name, given in table.steps.items() if given is not False}
    settings = {}
    for tunes, defaults, for_every in (
        (False, table.head_defaults, shared.every_head),
        (True, table.finetune_defaults, shared.every_finetune),
    ):
        kinds = {name: _settings_class(given) for name, given in own.items() if ("family" in given) == tunes}
        below, above = _dealt(defaults, kinds), _dealt(for_every, kinds)
        settings |= {name: below[name] | own[name] | above[name] for name in kinds}
    return {name: settings[name] for name in own}


def _dealt(given: Values, kinds: Mapping[str, type[Settings]]) -> dict[str, Values]:
    """For each step, those of the settings that it has."""
    given = _underscored(given)
    of_steps = {name: given.pop(name) for name in StepOptions.model_fields if name in given}
    by_owner = shared_among(given, {f"the step {name}": kind for name, kind in kinds.items()}, quiet=True)
    return {name: of_steps | by_owner[f"the step {name}"] for name in kinds}


def _step(name: str, given: Values, checkpoints: Mapping[str, str], corpus: Corpus) -> Step | None:
    """Without the features that this data lacks; None if nothing is left to read."""
    own = {key: value for key, value in given.items() if key in StepOptions.model_fields}
    settings = {key: value for key, value in given.items() if key not in own}
    options = StepOptions.checked(own, f"the step {name}")
    if options.family is None:
        head = HeadChoice.of(options.head or "mlp", settings)
        features = fitted_to_data(head.features, corpus, checkpoints)
        return Step(name, options, replace(head, features=features)) if features or not head.features else None
    from ..finetune.fitting import FamilyChoice

    if options.head or options.stack:
        raise MemeError(f"The step {name} has a `family`, so it takes no `head` or `stack`.")
    if model := checkpoints.get(f"finetune-{options.family}"):
        settings["model"] = model
    family = FamilyChoice.of(options.family, settings)
    features = fitted_to_data(family.features_for(corpus.data.task), corpus, checkpoints)
    return Step(name, options, replace(family, features=features)) if _text_fields(corpus) else None


def fitted_to_data(features: FeatureSet, corpus: Corpus, checkpoints: Mapping[str, str]) -> FeatureSet:
    """Those that the corpus has inputs for, with the `checkpoints` for the encoders that name none."""
    kept = features.where(lambda feature: _has_input(feature, corpus))
    return kept.with_specs(lambda spec: _with_checkpoint(with_source(spec, corpus.data.task), checkpoints))


def _text_fields(corpus: Corpus) -> int:
    return sum(any(texts) for texts in corpus.data.texts.values())


def _has_input(feature: Feature, corpus: Corpus) -> bool:
    if isinstance(feature, OutsideFeature):
        return feature.kind in corpus.outside.kinds
    if not isinstance(feature, EncoderFeature):
        return _text_fields(corpus) > 0 or not feature.needs_text
    reads = feature.spec.kind.reads
    if "illustrated" in reads:
        reads = ("image",)
    images = sum(any(keys) for keys in corpus.image_keys.values()) if "image" in reads else 0
    texts = 0 if reads == ("image",) else _text_fields(corpus)
    return images + texts >= feature.least_fields


def _with_checkpoint(spec: EncoderSpec, checkpoints: Mapping[str, str]) -> EncoderSpec:
    """An encoder without an entry of its own follows the one that shares its default: `clip-image` follows `clip`."""
    alike = [spec.name, *(name for name, kind in ENCODERS.items() if kind.checkpoint == spec.kind.checkpoint)]
    named = next((absolute(checkpoints[name]) for name in alike if name in checkpoints), None)
    checkpoint = spec.checkpoint or named or spec.kind.checkpoint
    return replace(spec, checkpoint=checkpoint, source=spec.source and _with_checkpoint(spec.source, checkpoints))
