"""The commands that train a run again, for its model card."""

import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from textwrap import indent
from typing import Any

import tomlkit

from ..artifacts.manifest import Manifest
from ..artifacts.run import Run
from ..features import FeatureSet
from ..featurize.fingerprint import PinnedEncoder
from ..outside.records import KINDS
from ..pages.text_tables import markdown_text
from ..support.errors import MemeError, option_of
from .wording import sentences

WITH_OWN_OPTION = {
    "head": {"hidden", "dropout", "reduce", "depth", "word_vectors"},
    "finetune": {"model", "mode", "accumulate", "freeze", "gradient_checkpointing", "max_length", "image_size"}
    | {"hidden", "precision"},
    "both": {"features", "sampler", "folds", "learn_from_val", "epochs", "epoch_size", "batch_size", "patience"}
    | {"learning_rate", "weight_decay", "label_smoothing", "class_weights"},
}
"""By kind of run. Any other setting goes with --set."""
_PICKED = (
    "These commands train only the runs that the ensemble kept. They were picked for their scores, so the score that "
    "the last command prints flatters; the one above allows for the picking."
)
_OUT, _CONFIG = "again", "again.toml"


def how_to_repeat(run: Run) -> list[str]:
    """Blocks of Markdown."""
    manifest = run.manifest
    if not all(part.manifest.machine for part in run.within()):
        return ["An older meme trained it, or a part of it, and did not record all that this takes."]
    machines = {f"{name}: {value}": None for part in run.within() for name, value in part.manifest.machine.items()}
    note = sentences(
        "DATA is the table or folder that it was trained on, with any options that say where its files are.",
        f"The machine had {'; '.join(machines)}.",
        "Other threads, processors or versions of the software round differently, which can move a score by a point.",
        _PICKED if not manifest.recipe and any(_has_dropped_runs(part.manifest) for part in run.within()) else "",
    )
    commands = [_whole_run(manifest)] if manifest.recipe else _commands(run, _OUT)
    blocks = [indent("\n".join(dict.fromkeys(commands)), "    "), markdown_text(note)]
    if overrides := manifest.recipe.get("overrides"):
        blocks += [f"{_CONFIG} holds:", indent(tomlkit.dumps({"recipe": overrides}).strip(), "    ")]
    return blocks


def _has_dropped_runs(manifest: Manifest) -> bool:
    return manifest.kind == "ensemble" and manifest.members < manifest.settings["candidates"]


def _whole_run(manifest: Manifest) -> str:
    given = dict(manifest.recipe)
    given["config"] = _CONFIG if given.pop("overrides", None) else None
    given |= _outside_files(manifest, KINDS)
    return _training(manifest, ["run", "DATA", "--out", _OUT, *_options(given), *_missing_images(manifest)])


def _commands(run: Run, out: str) -> list[str]:
    manifest = run.manifest
    folders = [f"{out}-{place}" for place in range(1, manifest.members + 1)]
    earlier = [line for member, folder in zip(run.members, folders, strict=True) for line in _commands(member, folder)]
    if manifest.kind == "ensemble":
        method, tune = manifest.settings["method"], "--tune" if manifest.settings["tune"] else "--no-tune"
        return [
            *earlier,
            shlex.join(["meme", "ensemble", *folders, "--out", out, "--method", method, "--cutoff", "0", tune]),
        ]

    settings = {name: value for name, value in manifest.settings.items() if name not in ("head", "family", "revision")}
    specs = (encoder.spec for encoder in manifest.encoders)
    with suppress(MemeError):  # A plug-in's feature may not be installed here, and then stays as it was typed.
        settings["features"] = str(FeatureSet.parse(settings["features"]).with_specs(lambda _: next(specs))) or None
    settings["folds"] = settings.get("folds") or None
    with_option = WITH_OWN_OPTION[manifest.kind] | WITH_OWN_OPTION["both"]
    given = {name: value for name, value in settings.items() if name in with_option}
    given |= {"set": [f"{name}={value}" for name, value in settings.items() if name not in given and value is not None]}
    given |= {"seed": manifest.seed, "view": manifest.schema.view, "stack": folders}
    if manifest.kind == "finetune":
        start = ["finetune", manifest.settings["family"], "DATA", *_missing_images(manifest)]
    else:
        start = ["train-head", "DATA", "--head", manifest.settings["head"]]
        given |= _vectors_read(manifest) | _outside_files(manifest, manifest.settings["features"].split("+"))
    return [*earlier, *_featurizing(manifest), _training(manifest, [*start, "--out", out, *_options(given)])]


def _outside_files(manifest: Manifest, kinds: Collection[str]) -> dict[str, list[str]]:
    records = [record for record in manifest.outside if record.kind in kinds]
    return {kind: [f"{record.name}=FILE" for record in records if record.kind == kind] for kind in KINDS}


def _vectors_read(manifest: Manifest) -> dict[str, str | None]:
    """Where the head's encoders agree, the options that tell their vectors from any others in the cache."""
    values = {
        "precision": {_named_precision(encoder) for encoder in manifest.encoders},
        "preprocess": {encoder.preprocess for encoder in manifest.encoders},
    }
    return {name: found.pop() for name, found in values.items() if len(found) == 1}


def _named_precision(encoder: PinnedEncoder) -> str | None:
    """None where no `--precision` would find the vectors, since they or their source's are of two."""
    is_mixed = encoder.filled_with or (encoder.source and encoder.source.filled_with)
    return None if is_mixed else encoder.precision


def _featurizing(manifest: Manifest) -> list[str]:
    commands = []
    for encoder in manifest.encoders:
        given = {"encoder": str(encoder.spec), "precision": _named_precision(encoder)}
        given |= {"preprocess": encoder.preprocess, "tokens": manifest.has_tokens_of(encoder)}
        words = ["meme", "featurize", "DATA", *_options(given), *_missing_images(manifest), *_data_options(manifest)]
        commands.append(shlex.join(words))
    return commands


def _training(manifest: Manifest, words: list[str]) -> str:
    return shlex.join([f"OMP_NUM_THREADS={manifest.machine['threads']}", "meme", *words, *_data_options(manifest)])


def _missing_images(manifest: Manifest) -> list[str]:
    return _options({"allow_missing_images": manifest.data.masked_images > 0})


def _data_options(manifest: Manifest) -> list[str]:
    given = vars(manifest.schema.options.remembered())
    given |= {"single_label": given["multi_label"] is False, "model_labelled": bool(manifest.data.model_labelled)}
    return _options(given)


def _options(given: Mapping[str, Any]) -> list[str]:
    """True is a flag, a list repeats its option, and None and False are left out."""
    words = []
    for name, values in given.items():
        option = option_of(name)
        for value in values if isinstance(values, list | tuple) else [values]:
            if value is True:
                words.append(option)
            elif value is not None and value is not False:
                words += [option, str(value)]
    return words
