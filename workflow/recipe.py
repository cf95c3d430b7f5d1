"""Presets: what `meme run` trains, as data that a TOML file can override."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..featurize.catalog import ENCODERS, EncoderSpec, absolute
from ..featurize.inputs import needs_source
from ..heads.features import COSINE, Selection, parse_features
from ..support.errors import MemeError, check_at_least, check_choice
from ..tasks import TASKS, Dataset

PRESETS = ("quick", "best", "paper")
_FOLDER = Path(__file__).parent / "presets"


@dataclass(frozen=True)
class Step:
    name: str
    settings: dict[str, Any]
    """Of a head, or of fine-tuning if `family` is among them."""
    seeds: int = 1
    view: str | None = None
    stack: Sequence[str] = ()
    """Earlier steps whose probabilities, ensembled, this one reads."""
    member: bool = True
    """Whether the final ensemble may use it."""


@dataclass(frozen=True)
class Recipe:
    steps: list[Step]
    ensemble: dict[str, Any]
    preprocess: str


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        merged[key] = _merge(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
    return merged


def _read(preset: str) -> dict[str, Any]:
    found = tomllib.loads((_FOLDER / f"{preset}.toml").read_text(encoding="utf-8"))
    return _merge(_read(found.pop("extends")), found) if "extends" in found else found


def load_recipe(preset: str, data: Dataset, overrides: Mapping[str, Any], on_gpu: bool) -> Recipe:
    known = _read(check_choice("preset", preset, PRESETS))
    for key in overrides:
        check_choice("preset table", key, ["checkpoints", "preprocess", "every-head", "every-finetune", *TASKS])
    table = _merge(_merge(known, known.get("gpu", {}) if on_gpu else {}), overrides)
    if data.task.name not in table:
        raise MemeError(f"The {preset} preset has nothing for {data.task.name} data. Use --preset quick or best.")
    own, checkpoints = table[data.task.name], table.get("checkpoints", {})
    steps = []
    for name, given in own["steps"].items():
        if given is not False:
            stage = "finetune" if "family" in given else "head"
            given = {**own.get(f"{stage}-defaults", {}), **given, **table.get(f"every-{stage}", {})}
            steps += filter(None, [_step(name, given, checkpoints, data)])
    for place, step in enumerate(steps):
        for name in step.stack:
            check_choice("earlier step", name, [earlier.name for earlier in steps[:place]])
    if not any(step.member for step in steps):
        raise MemeError(f"No step of the {preset} preset can read {data.path}.")
    for key in own["ensemble"]:
        check_choice("ensemble setting", key, ("method", "cutoff", "tune"))
    return Recipe(steps, own["ensemble"], table.get("preprocess", "whole"))


def _step(name: str, given: dict[str, Any], checkpoints: Mapping[str, str], data: Dataset) -> Step | None:
    """Without the features that this data lacks; None if nothing is left to read."""
    own = {field.name: given.pop(field.name) for field in fields(Step)[2:] if field.name in given}
    check_at_least(1, seeds=own.get("seeds"))
    has_text = any(map(any, data.texts.values()))
    if family := given.get("family"):
        if not has_text:
            return None
        if model := checkpoints.get(f"finetune-{family}"):
            given["model"] = model
    if given.get("features"):
        selections, built_in = parse_features(given["features"])
        kept = [replace(s, spec=_with_checkpoint(s.spec, checkpoints, data)) for s in selections if _has_input(s, data)]
        built_in = [name for name in built_in if has_text]
        if not kept and not built_in and not family:
            return None
        given["features"] = "+".join([*map(str, kept), *built_in])
    return Step(name, given, **own)


def _has_input(selection: Selection, data: Dataset) -> bool:
    reads = selection.spec.kind.reads
    images = sum(map(any, data.image_keys.values())) * ("image" in reads)
    texts = sum(map(any, data.texts.values())) * (reads != ("image",))
    return images + texts >= (2 if selection.part == COSINE else 1)


def _with_checkpoint(spec: EncoderSpec, checkpoints: Mapping[str, str], data: Dataset) -> EncoderSpec:
    """An encoder without an entry of its own follows the one that shares its default: `clip-image` follows `clip`."""
    alike = [spec.name, *(name for name, kind in ENCODERS.items() if kind.checkpoint == spec.kind.checkpoint)]
    checkpoint = spec.checkpoint or next((absolute(checkpoints[name]) for name in alike if name in checkpoints), None)
    source = spec.source or (EncoderSpec(spec.kind.source or "") if needs_source(spec.kind, data.task) else None)
    return EncoderSpec(
        spec.name, checkpoint or spec.kind.checkpoint, source and _with_checkpoint(source, checkpoints, data)
    )
