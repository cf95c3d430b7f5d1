"""Names for runs and their inputs that a reader can follow."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..artifacts.manifest import Description, InputDescription, Manifest
from ..features import FeatureSet
from ..features.stacked import Stacked
from ..heads import HEADS
from ..support.files import digest
from .wording import capitalised, listed, quoted


def description_of(manifest: Manifest) -> Description:
    """The one that it stored, or else the one that its classes give."""
    settings = manifest.settings
    if manifest.description:
        return manifest.description
    if manifest.kind == "ensemble":
        return Description("ensemble")
    if manifest.kind == "finetune":
        from ..finetune import FAMILIES

        return FAMILIES.named(settings["family"]).describe(settings["model"])
    head = HEADS.named(settings["head"])
    features = FeatureSet.parse(settings["features"], manifest.feature_versions).pinned(manifest.encoders)
    if manifest.members:
        features = features.plus(Stacked.of(np.empty(0)))
    return head.describe(settings["head"], head.Settings.restored(settings, manifest.name), features)


def kind_of(manifest: Manifest) -> str:
    return description_of(manifest).kind


def features_of(manifest: Manifest) -> list[InputDescription]:
    return description_of(manifest).inputs


def inputs_in_words(inputs: Sequence[InputDescription]) -> str:
    """Plain vectors come first, and the encoders that are read in one way are named together."""
    encoders = defaultdict(list)
    for each in sorted(inputs, key=lambda each: each.name != each.encoder):
        encoders[each.phrase].append(each.encoder)
    return listed(phrase.replace("{}", quoted(names)) for phrase, names in encoders.items())


def names_of(manifests: Sequence[Manifest]) -> list[str]:
    """Each run's kind, followed by just what tells it from the others of that kind."""
    of_kind = defaultdict(list)
    for manifest in manifests:
        of_kind[kind_of(manifest)].append(manifest)
    names = [_name(manifest, of_kind[kind_of(manifest)]) for manifest in manifests]
    namesakes = defaultdict(list)
    for name, manifest in zip(names, manifests, strict=True):
        namesakes[name].append(manifest)
    return [
        name if len(namesakes[name]) == 1 else f"{name} ({_short_hash(manifest, namesakes[name])})"
        for name, manifest in zip(names, manifests, strict=True)
    ]


def _short_hash(manifest: Manifest, namesakes: Sequence[Manifest]) -> str:
    """Of its configuration, or where another has the same, of its files."""
    is_repeated = sum(other.config == manifest.config for other in namesakes) > 1
    return (digest(manifest.checksums) if is_repeated else manifest.config)[:8]


def _differences(own: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each of its names with its value, where some other has another."""
    return [f"{name} {value}" for name, value in own.items() if any(other.get(name) != value for other in others)]


def _name(manifest: Manifest, of_its_kind: Sequence[Manifest]) -> str:
    name = capitalised(kind_of(manifest))
    if manifest.kind == "ensemble":
        name += f" of {manifest.members}"

    shared = set.intersection(*(set(features_of(other)) for other in of_its_kind))
    if own := [feature.name for feature in features_of(manifest) if feature not in shared]:
        name += f" {'with' if shared else 'on'} {listed(own)}"

    # A score that relies on another model is named so, even where all the runs do.
    relied_on = [f"{record.kind} “{record.name}”" for record in manifest.outside]
    if unnamed := [each for each in relied_on if each.partition(" ")[2] not in name]:
        name += f", using {listed(unnamed)}"

    # Settings come second, since runs with other features are told apart already.
    alike = [_traits(other) for other in of_its_kind if features_of(other) == features_of(manifest)]
    repeats = [other.machine for other in of_its_kind if other.config == manifest.config]
    return ", ".join([name, *_differences(_traits(manifest), alike), *_differences(manifest.machine, repeats)])


def _traits(manifest: Manifest) -> dict[str, str]:
    settings = {name: value for name, value in manifest.settings.items() if name not in ("features", "candidates")}
    traits = {name.replace("_", " "): Path(str(value)).name for name, value in settings.items()}
    traits |= {f"{encoder.name} from": Path(encoder.checkpoint).name for encoder in manifest.encoders}
    traits |= {f"{record.kind} with the hash": record.digest[:8] for record in manifest.outside}
    traits |= {"question": listed(questions_of(manifest)) or "of the task"}
    return traits | {"view": manifest.schema.view or "whole", "metric": manifest.schema.metric}


def questions_of(manifest: Manifest) -> list[str]:
    """The user's own, each in quotation marks."""
    return list(dict.fromkeys(f"“{encoder.question}”" for encoder in manifest.encoders if encoder.question))
