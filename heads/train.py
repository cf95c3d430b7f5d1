"""`meme train-head`: a grid of heads over cached features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..artifacts.run import Run, is_run, single_run
from ..cache import Cache
from ..featurize.catalog import ENCODERS, EncoderSpec
from ..featurize.inputs import reads_images
from ..featurize.resolve import NotCachedError, cached_specs
from ..heads.bridge import ImageLedger, find_cached, open_data, with_cached_ocr
from ..support.console import progress
from ..support.device import choose_device
from ..support.errors import MemeError, check_at_least, check_choice
from ..support.files import StrPath, file_key
from ..tasks import DataOptions, Dataset
from .attention import Attention
from .base import Head
from .features import DERIVED, Features, parse_features
from .linear import Kernel, Linear
from .matching import MatchPyramid, MultimodalAttention
from .mlp import Mlp
from .runs import Plan, check_runs_folder, examples_of, fold_splits, note_oddities
from .settings import HeadSettings
from .trees import Boosted, Tree

HEADS: dict[str, type[Head]] = {
    "mlp": Mlp,
    "attention": Attention,
    "linear": Linear,
    "kernel": Kernel,
    "xgboost": Boosted,
    "tree": Tree,
    "matchpyramid": MatchPyramid,
    "multimodal": MultimodalAttention,
}


def head_settings(head: str, **given: Any) -> HeadSettings:
    """What is given, else the head's defaults, else the general ones."""
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        check_choice("setting", name, [setting.name for setting in fields(HeadSettings)])
    kind = HEADS[check_choice("head", head, HEADS)]
    if not kind.uses_sampler:
        given.pop("sampler", None)
    return HeadSettings(head=head, **{**kind.defaults, **given})


@dataclass
class Trainer:
    """Trains heads on one opened data set."""

    data: Dataset
    ledger: ImageLedger
    out: Path
    precision: str | None = None
    preprocess: str | None = None

    def __post_init__(self) -> None:
        self.data = self.data.development()
        self._views: dict[str | None, Dataset] = {None: self.data}
        check_runs_folder(self.out)
        note_oddities(self.data)
        choose_device("cpu")

    def viewed(self, view: str | None) -> Dataset:
        if view not in self._views:
            self._views[view] = self.data.viewed(view)
        return self._views[view]

    def prepare(
        self, settings: HeadSettings, view: str | None = None, stack: Run | None = None
    ) -> tuple[Plan, Features]:
        kind = HEADS[settings.head]
        data = self.viewed(view or (kind.usual_view if kind.usual_view in self.data.task.views else None))
        settings = replace(settings, features=settings.features or self._default_features())
        selections, built_in = parse_features(settings.features)
        for name in [*built_in, *(s.part for s in selections if s.part in DERIVED), *["stack"] * (stack is not None)]:
            if name not in kind.built_in:
                raise MemeError(f"The {settings.head} head cannot use `{name}`. It takes: {', '.join(kind.built_in)}.")
        if any(reads_images(selection.spec.kind) for selection in selections):
            self.ledger.check_complete(data)
        encoders = [
            find_cached(s.spec, data, self.ledger, kind.reads_tokens, self.precision, self.preprocess)
            for s in selections
        ]
        if stack and stack.manifest.data["hash"] != data.hash:
            raise MemeError(f"{stack.path} was trained on different data than {data.path}. Train it on this data.")
        stacked = stack.held_out_for(examples_of(data)) if stack else None
        features = Features(data, settings.features, encoders, self.ledger.cache, stacked)
        features.check_readable()
        shown = "+".join([*(f"{s.part}={s.spec.name}" if s.part else s.spec.name for s in selections), *built_in])
        name = " ".join([settings.head, shown + "+stack" * bool(stack), *[settings.sampler] * kind.uses_sampler])
        vectors = Path(settings.word_vectors or "")
        depends_on = [file_key(vectors).hex()] if vectors.is_file() else []
        return Plan(
            "head", name, data, asdict(settings), encoders, kind.reads_tokens, [stack] if stack else [], depends_on
        ), features

    def _default_features(self) -> str:
        """The first encoder that is cached for this data."""
        cached = [name for name, kind in ENCODERS.items() if kind.vectors and cached_specs(name, self.ledger.cache)]
        for name in cached if len(cached) > 1 else ():
            with suppress(NotCachedError):
                find_cached(EncoderSpec(name), self.data, self.ledger, False, self.precision, self.preprocess)
                return name
        return next(iter(cached), "clip")

    def train(self, prepared: Sequence[tuple[Plan, Features]], seeds: Sequence[int]) -> list[Run]:
        """A run that is already in `out` is kept, so an interrupted grid goes on where it stopped."""
        runs = []
        with progress("training", len(prepared) * len(seeds), "run") as bar:
            for (plan, features), seed in product(prepared, seeds):
                path = plan.path(self.out, seed)
                runs.append(Run(path) if is_run(path) else _train_one(plan, features, path, seed))
                bar.update()
        return runs


def _train_one(plan: Plan, features: Features, path: Path, seed: int) -> Run:
    data, settings = plan.data, HeadSettings(**plan.settings)
    train, val = data.rows("train"), data.rows("val")
    head = HEADS[settings.head](settings)
    probabilities = np.full((len(data), len(data.schema.labels)), np.nan)
    chose = [*head.chooses, *(choice for run in plan.members for choice in run.manifest.scores["val"]["chose"])]
    if features.stacked is not None and np.isnan(features.stacked[train]).any():
        # The stacked run trained on every training row, so this head learns from validation, cross-fitted.
        head.fit(features, val, val, seed)
        splits = fold_splits(data, val, settings.folds or 5)
    else:
        head.fit(features, train, val, seed)
        probabilities[val] = head.predict(features, val)
        splits = fold_splits(data, train, settings.folds) if settings.folds else []
    for fitted, held_out in splits:
        fold = type(head)(settings)
        fold.fit(features, fitted, fitted if data.splits[held_out[0]] == "val" else val, seed, like=head)
        probabilities[held_out] = fold.predict(features, held_out)
    return plan.save(path, seed, head.state, probabilities, list(dict.fromkeys(chose)), head.history, head.notes)


def train_head(
    data: StrPath,
    out: StrPath,
    *,
    heads: Sequence[str] = (),
    features: Sequence[str] = (),
    samplers: Sequence[str] = (),
    seeds: int = 1,
    first_seed: int = 0,
    view: str | None = None,
    stack: StrPath | None = None,
    cache: StrPath | None = None,
    precision: str | None = None,
    preprocess: str | None = None,
    options: DataOptions | None = None,
    **settings: Any,
) -> list[Run]:
    """Trains every combination of head, features and sampler. `settings` are the fields of `HeadSettings`."""
    check_at_least(1, seeds=seeds)
    check_at_least(0, first_seed=first_seed)
    combinations = product(heads or ["mlp"], features or [None], samplers or [None])
    grid = dict.fromkeys(head_settings(h, features=f, sampler=s, **settings) for h, f, s in combinations)
    dataset, ledger = open_data(data, Cache(cache), options)
    trainer = Trainer(with_cached_ocr(dataset, ledger), ledger, Path(out), precision, preprocess)
    stacked = single_run(stack) if stack else None
    return trainer.train([trainer.prepare(each, view, stacked) for each in grid], range(first_seed, first_seed + seeds))
