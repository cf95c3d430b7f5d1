"""Names for runs and their inputs that a reader can follow."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..artifacts.manifest import Manifest
from ..featurize.catalog import ENCODERS, encoder_name
from ..support.files import digest
from .wording import capitalised, listed, quoted

_HEADS = {
    "linear": "logistic regression",
    "kernel": "kernel logistic regression",
    "mlp": "neural network",
    "attention": "attention network",
    "xgboost": "boosted trees",
    "tree": "decision tree",
    "matchpyramid": "MatchPyramid network",
    "multimodal": "multimodal matching network",
}
_FEATURES = {
    "words": "the words themselves",
    "signals": "surface cues in the text",
    "memory": "the labels that each word had in training",
    "entities": "the meme's other entities",
    "caption": "a description of the image",
    "lengths": "the lengths of the texts",
    "domains": "the web sites of the images",
    "stack": "the answers of an earlier stage",
}
_FEATURES_OF_AN_ENCODER = {
    "cosine": "cosines between the {} vectors",
    "likeness": "cosines between the centred {} vectors",
    "neighbours": "the labels of the nearest training examples by {} vectors",
}


def kind_of(manifest: Manifest) -> str:
    """Such as "boosted trees". A head from another package goes by its own name."""
    if manifest.kind == "ensemble":
        return "ensemble"
    if manifest.kind == "finetune":
        return f"fine-tuned {Path(manifest.settings['model']).name}"
    head: str = manifest.settings["head"]
    return _HEADS.get(head, head)


def features_of(manifest: Manifest) -> list[str]:
    """As in `FeatureSet.brief`. A head's name is its kind, its features and its sampler."""
    return manifest.name.split()[1].split("+") if manifest.kind == "head" else []


def inputs_in_words(features: Sequence[str]) -> str:
    """`features` are from `features_of`."""
    plain_vectors, others = [], []
    encoders_by_feature = defaultdict(list)
    for feature in features:
        name, _, encoder = feature.partition("=")
        if encoder:
            encoders_by_feature[name].append(_short(encoder))
        elif encoder_name(name) in ENCODERS:
            plain_vectors.append(_short(name))
        else:
            others.append(_FEATURES.get(name, f"“{name}”"))
    vectors = [f"{quoted(plain_vectors)} vectors"] if plain_vectors else []
    for name, encoders in encoders_by_feature.items():
        of_a_part = f"{{}} vectors ({name.replace('_', ' ')} only)"
        vectors.append(_FEATURES_OF_AN_ENCODER.get(name, of_a_part).format(quoted(encoders)))
    return listed([*vectors, *others])


def titles_of(manifests: Sequence[Manifest]) -> list[str]:
    """Each run's kind, followed by just what tells it from the others of that kind."""
    of_kind = defaultdict(list)
    for manifest in manifests:
        of_kind[kind_of(manifest)].append(manifest)
    titles = [_title(manifest, of_kind[kind_of(manifest)]) for manifest in manifests]
    namesakes = defaultdict(list)
    for title, manifest in zip(titles, manifests, strict=True):
        namesakes[title].append(manifest)
    return [
        title if len(namesakes[title]) == 1 else f"{title} ({short_hash(manifest, namesakes[title])})"
        for title, manifest in zip(titles, manifests, strict=True)
    ]


def short_hash(manifest: Manifest, namesakes: Sequence[Manifest]) -> str:
    """Of its configuration, or where another has the same, of its files."""
    is_repeated = sum(other.config == manifest.config for other in namesakes) > 1
    return (digest(manifest.checksums) if is_repeated else manifest.config)[:8]


def differences(own: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each of its names with its value, where some other has another."""
    return [f"{name} {value}" for name, value in own.items() if any(other.get(name) != value for other in others)]


def _title(manifest: Manifest, of_its_kind: Sequence[Manifest]) -> str:
    title = capitalised(kind_of(manifest))
    if manifest.kind == "ensemble":
        title += f" of {manifest.members}"

    shared = set.intersection(*(set(features_of(other)) for other in of_its_kind))
    if own := [_spelt_out(feature) for feature in features_of(manifest) if feature not in shared]:
        title += f" {'with' if shared else 'on'} {listed(own)}"

    # Settings come second, since runs with other features are told apart already.
    alike = [_traits(other) for other in of_its_kind if features_of(other) == features_of(manifest)]
    repeats = [other.machine for other in of_its_kind if other.config == manifest.config]
    return ", ".join([title, *differences(_traits(manifest), alike), *differences(manifest.machine, repeats)])


def _spelt_out(feature: str) -> str:
    name, _, encoder = feature.partition("=")
    return f"{_short(encoder)} {_short(name)}".strip()


def _short(encoder: str) -> str:
    """One that is named with its checkpoint goes by that."""
    return encoder.rpartition(":")[2]


def _traits(manifest: Manifest) -> dict[str, str]:
    settings = {name: value for name, value in manifest.settings.items() if name not in ("features", "candidates")}
    traits = {name.replace("_", " "): Path(str(value)).name for name, value in settings.items()}
    traits |= {f"{encoder.name} from": Path(encoder.checkpoint).name for encoder in manifest.encoders}
    traits |= {"question": listed(questions_of(manifest)) or "of the task"}
    return traits | {"view": manifest.schema.view or "whole", "metric": manifest.schema.metric}


def questions_of(manifest: Manifest) -> list[str]:
    """The user's own, each in quotation marks."""
    return list(dict.fromkeys(f"“{encoder.question}”" for encoder in manifest.encoders if encoder.question))


def sampler_of(manifest: Manifest) -> str | None:
    """Format 1 stored a sampler for every head, but named it only where it was used."""
    sampler = manifest.settings.get("sampler")
    return sampler if sampler == manifest.name.split()[-1] else None
