"""`meme finetune`: training a whole network into an ordinary run."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..artifacts.arrays import State, nest, pack, under, unpack
from ..artifacts.run import Run, is_run
from ..cache import Cache
from ..featurize.catalog import absolute
from ..featurize.digests import weights_digest
from ..featurize.resolve import cached_specs
from ..heads.bridge import Featurizer, ImageLedger, check_pixels, find_cached, settle_missing
from ..heads.features import DERIVED, Features, parse_features
from ..heads.runs import Plan, check_runs_folder, note_oddities
from ..support.checkpoints import loading, locate
from ..support.errors import MemeError, check_at_least, check_choice
from ..support.files import StrPath
from ..tasks import DataOptions, Dataset
from .base import Family
from .bigbird import BigBird
from .loop import Loop, predict
from .ofa.classifier import Ofa
from .settings import FinetuneSettings
from .text import CrossEncoder
from .visualbert import VisualBert

FAMILIES: dict[str, type[Family]] = {"ofa": Ofa, "bigbird": BigBird, "visualbert": VisualBert, "text": CrossEncoder}
_BASE = "base"


def finetune_settings(family: str, **given: Any) -> FinetuneSettings:
    kind = FAMILIES[check_choice("family", family, FAMILIES)]
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        check_choice("setting", name, [setting.name for setting in fields(FinetuneSettings)])
    settings = FinetuneSettings(family=family, **{"mode": kind.modes[0], **kind.defaults, **given})
    return replace(
        settings, model=absolute(settings.model), mode=check_choice(f"{family} mode", settings.mode, kind.modes)
    )


def load_pretrained(settings: FinetuneSettings) -> Family:
    location = locate(settings.model, "--model /path/to/folder")
    network = FAMILIES[settings.family](settings)
    with loading(settings.model), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # For a pooler that the checkpoint may lack.
        network.load_base(location, pretrained=True)
    return network


def feature_names(settings: FinetuneSettings, data: Dataset) -> str:
    """What the user named, and the retriever where the family reads a long context in passages."""
    names = [settings.features] if settings.features else []
    if FAMILIES[settings.family].reads_passages and data.task.long_context and "passages" not in settings.features:
        names.append("passages")
    return "+".join(names)


def finetune_on(
    data: Dataset,
    ledger: ImageLedger,
    featurizer: Featurizer,
    out: Path,
    settings: FinetuneSettings,
    seeds: Sequence[int],
    view: str | None = None,
    preprocess: str | None = None,
) -> list[Run]:
    kind = FAMILIES[settings.family]
    settings = replace(settings, features=feature_names(settings, data))
    selections, built_in = parse_features(settings.features)
    if unusable := [*built_in, *(s.part for s in selections if s.part in DERIVED)]:
        raise MemeError(f"Fine-tuning cannot use `{unusable[0]}`. It takes image encoders.")
    for spec in (selection.spec for selection in selections if "pair" in selection.spec.kind.reads):
        if not cached_specs(spec.name, ledger.cache) or spec.checkpoint:
            data = featurizer.fill(data, ledger, [(featurizer.choose(spec, data, False, None, "whole"), False)], False)
    data = data.development().viewed(view or (kind.usual_view if kind.usual_view in data.task.views else None))
    note_oddities(data)
    encoders = [find_cached(s.spec, data, ledger, kind.reads_tokens, preprocess=preprocess) for s in selections]
    features = Features(data, settings.features, encoders, ledger.cache)
    features.check_readable()
    weights = weights_digest(ledger.cache, settings.model, locate(settings.model, "--model /path/to/folder"))
    name = " ".join(
        [settings.family, Path(settings.model).name, *[settings.mode] * (len(kind.modes) > 1), settings.sampler]
    )
    plan = Plan("finetune", name, data, asdict(settings), encoders, kind.reads_tokens, depends_on=[weights])
    paths = {seed: plan.path(out, seed) for seed in seeds}
    device = featurizer.engine.device
    return [
        Run(path) if is_run(path) else _train_one(plan, features, path, seed, device) for seed, path in paths.items()
    ]


def _train_one(plan: Plan, features: Features, path: Path, seed: int, device: torch.device) -> Run:
    data, network = plan.data, load_pretrained(FinetuneSettings(**plan.settings))
    widths = [block.store.width for block in network.cached_inputs(features)]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network.add_head(data.schema.labels, widths)
    network.to(device).bind(features)
    loop = Loop(network, data, seed, path.with_name(f".{path.name}.resume"))
    history = loop.run()
    probabilities = np.full((len(data), len(data.schema.labels)), np.nan)
    # In full precision, so that a reloaded model gives these very numbers on any machine.
    probabilities[loop.val] = predict(network, data, loop.val, "fp32")
    state = nest("network", {name: tensor.cpu().numpy() for name, tensor in network.tensors().items()})

    def save_base(folder: Path) -> None:
        (folder / _BASE).mkdir()
        network.save_base(folder / _BASE)

    run = plan.save(path, seed, state | {"widths": pack(widths)}, probabilities, ["epoch"], history, extras=save_base)
    loop.saved.unlink(missing_ok=True)
    return run


def load_finetuned(run: Run, state: State, device: torch.device) -> Family:
    settings = FinetuneSettings(**run.manifest.settings)
    network = FAMILIES[check_choice("family", settings.family, FAMILIES)](settings)
    with loading(str(run.path)):
        network.load_base(run.path / _BASE, pretrained=False)
        network.add_head(run.manifest.schema.labels, unpack(state["widths"]))
        network.restore(under("network", state))
    return network.to(device)


def finetune(
    family: str,
    data: StrPath,
    out: StrPath,
    *,
    seeds: int = 1,
    first_seed: int = 0,
    view: str | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    options: DataOptions | None = None,
    **settings: Any,
) -> list[Run]:
    """`settings` are the fields of `FinetuneSettings`."""
    chosen = finetune_settings(family, **settings)
    load_pretrained(chosen)
    check_at_least(1, seeds=seeds)
    check_at_least(0, first_seed=first_seed)
    check_runs_folder(Path(out))
    featurizer = Featurizer(Cache(cache), device)
    dataset, ledger = featurizer.open(data, options, False, allow_missing_images)
    if FAMILIES[family].reads_pixels:
        dataset = check_pixels(
            settle_missing(dataset, ledger, allow_missing_images, remember=True), ledger, allow_missing_images
        )
    return finetune_on(dataset, ledger, featurizer, Path(out), chosen, range(first_seed, first_seed + seeds), view)
