"""`meme run`: featurize, train, ensemble and report, by a preset."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..artifacts.run import Run, is_run
from ..cache import Cache
from ..ensemble import ensemble
from ..featurize.catalog import PinnedEncoder
from ..heads.bridge import Featurizer, ImageLedger, check_pixels
from ..heads.features import parse_features
from ..heads.train import HEADS, Trainer, head_settings
from ..report import report
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import PARTIAL, StrPath, digest, read_json, write_json
from ..tasks import DataOptions, Dataset
from ..tasks.base import DEVELOPMENT
from .recipe import Recipe, Step, load_recipe

_RECIPE = "recipe.json"


def run(
    data: StrPath,
    out: StrPath,
    *,
    preset: str = "quick",
    overrides: Mapping[str, Any] | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    precision: str | None = None,
    allow_missing_images: bool = False,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Writes `out`/model, `out`/runs and `out`/report.html. The same call again goes on where it stopped."""
    started, out = time.perf_counter(), Path(out)
    earlier = _earlier_recipe(out, overwrite)
    featurizer = Featurizer(Cache(cache), device)
    dataset, ledger = featurizer.open(data, options, True, allow_missing_images)
    dataset.development()
    dataset = dataset.only(DEVELOPMENT)
    recipe = load_recipe(preset, dataset, overrides or {}, featurizer.engine.device.type == "cuda")
    described = {"preset": preset, "recipe": digest([asdict(recipe), precision, dataset.schema])}
    if earlier and any(earlier.get(key) != value for key, value in described.items()):
        raise _occupied(out, "the results of other settings")
    wanted, reads_pixels = _check_models(recipe, dataset, featurizer, precision)
    dataset = featurizer.fill(dataset, ledger, wanted, allow_missing_images)
    dataset = check_pixels(dataset, ledger, allow_missing_images) if reads_pixels else dataset
    described |= {"data": dataset.hash, "encoders": sorted({encoder.fingerprint for encoder, _ in wanted})}
    if earlier not in (None, described):
        raise _occupied(out, "the results for other data or encoders")
    # A folder that is being overwritten is marked only once its model is the new one.
    if not overwrite:
        write_json(out / _RECIPE, described)
    trained = _train(recipe, dataset, ledger, featurizer, out / "runs", precision)
    members = [each.path for step in recipe.steps if step.member for each in trained[step.name]]
    model = ensemble(members, out / "model", overwrite=True, **recipe.ensemble)
    write_json(out / _RECIPE, described)
    everything = [model.path, *(each.path for runs in trained.values() for each in runs)]
    rows = report(everything, out / "report.html", data=data, cache=cache, overwrite=True)
    return {
        "model": str(model.path),
        "report": str(out / "report.html"),
        "validation": model.manifest.scores["val"],
        "comparison": rows,
        "seconds": round(time.perf_counter() - started, 1),
    }


def _occupied(out: Path, content: str) -> MemeError:
    return MemeError(
        f"{out} already holds {content}. Choose another --out, or pass --overwrite to replace the model in it."
    )


def _earlier_recipe(out: Path, overwrite: bool) -> dict[str, Any] | None:
    if out.is_file():
        raise MemeError(f"{out} is a file. --out must be a folder.")
    if overwrite or not any(path.suffix != PARTIAL for path in out.glob("*")):
        return None
    if not (out / _RECIPE).is_file():
        raise _occupied(out, "other files")
    return read_json(out / _RECIPE)


def _check_models(
    recipe: Recipe, data: Dataset, featurizer: Featurizer, precision: str | None
) -> tuple[list[tuple[PinnedEncoder, bool]], bool]:
    """Before any work, every setting is checked and every checkpoint that will be needed is loaded once."""
    tokens_of, reads_pixels, loaded = {}, False, set()
    for step in recipe.steps:
        if "family" in step.settings:
            from ..finetune.train import FAMILIES, finetune_settings, load_pretrained

            settings = finetune_settings(**step.settings)
            if (settings.family, settings.model) not in loaded:
                loaded.add((settings.family, settings.model))
                load_pretrained(settings)
            tokens = FAMILIES[settings.family].reads_tokens
            reads_pixels |= FAMILIES[settings.family].reads_pixels
        else:
            settings = head_settings(**{"head": "mlp", **step.settings})
            tokens = HEADS[settings.head].reads_tokens
        for selection in parse_features(settings.features)[0]:
            tokens_of[selection.spec] = tokens or tokens_of.get(selection.spec, False)
    wanted = [
        (featurizer.choose(s, data, tokens, precision, recipe.preprocess), tokens) for s, tokens in tokens_of.items()
    ]
    featurizer.check_loadable(data, wanted)
    return wanted, reads_pixels


def _as_one(runs: list[Run], out: Path) -> Run:
    if len(runs) == 1:
        return runs[0]
    path = out / f"ensemble_{digest([each.path.name for each in runs])[:8]}"
    return Run(path) if is_run(path) else ensemble([each.path for each in runs], path, method="geometric", cutoff=0)


def _train(
    recipe: Recipe, data: Dataset, ledger: ImageLedger, featurizer: Featurizer, out: Path, precision: str | None
) -> dict[str, list[Run]]:
    trainer = Trainer(data, ledger, out, precision, recipe.preprocess)
    trained: dict[str, list[Run]] = {}

    def train(step: Step) -> list[Run]:
        if "family" in step.settings:
            from ..finetune.train import finetune_on, finetune_settings

            settings = finetune_settings(**step.settings)
            return finetune_on(data, ledger, featurizer, out, settings, range(step.seeds), step.view, recipe.preprocess)
        stack = _as_one([each for name in step.stack for each in trained[name]], out) if step.stack else None
        return trainer.train(
            [trainer.prepare(head_settings(**{"head": "mlp", **step.settings}), step.view, stack)], range(step.seeds)
        )

    for place, step in enumerate(recipe.steps, 1):
        say(f"Step {place} of {len(recipe.steps)}: {step.name}")
        trained[step.name] = train(step)
    return trained
