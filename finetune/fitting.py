"""Joining a corpus and a family's network into a trained run, and loading one again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..artifacts.arrays import State, nest, pack, under, unpack
from ..artifacts.run import BASE, Run, is_run
from ..features import FeatureSet
from ..features.vectors import VectorsFeature
from ..featurize import Corpus
from ..featurize.catalog import absolute
from ..featurize.encoders.digests import weights_digest
from ..support.checkpoints.hub import commit_of
from ..support.checkpoints.locating import loading, locate
from ..support.console import say, say_once
from ..support.device import describe_device, is_out_of_memory
from ..support.errors import MemeError, check_choice
from ..support.files import content_key
from ..support.locks import LOADING, lock_for
from ..tasks import Dataset, Task
from ..tasks.folds import FOLDS
from ..training.examples import examples_of
from ..training.holdout import HoldoutFitter
from ..training.plan import Plan, as_stored
from ..training.search import Search
from .base import Family, FinetuneSettings
from .catalog import FAMILIES
from .loop import ResumableLoop, predict_by_length

_LOCAL_FORM = "--model /path/to/folder"
_ELSEWHERE = "Close other programs, or choose another --device."


@dataclass(frozen=True)
class FamilyChoice:
    """A family with its checked settings and parsed features."""

    family: str
    settings: FinetuneSettings
    features: FeatureSet

    @classmethod
    def of(cls, family: str, given: Mapping[str, Any]) -> FamilyChoice:
        kind = FAMILIES.named(family)
        settings = kind.Settings.checked(given, f"the {family} family")
        mode = check_choice(f"{family} mode", settings.mode or kind.modes[0], kind.modes)
        features = FeatureSet.parse(settings.features)
        for feature in features:
            if not isinstance(feature, VectorsFeature) or not kind.takes(feature.spec):
                usable = "image encoders" if kind.reads_image_encoders else "no --features"
                raise MemeError(f"Fine-tuning {family} cannot use `{feature}`. It takes {usable}.")
        return cls(family, settings.model_copy(update={"model": absolute(settings.model), "mode": mode}), features)

    @property
    def kind(self) -> type[Family]:
        return FAMILIES[self.family]

    @property
    def reads_tokens(self) -> bool:
        return self.kind.reads_tokens

    def features_for(self, task: Task) -> FeatureSet:
        """With the retriever, where the family reads a long context in passages."""
        has_retriever = any("pair" in spec.kind.reads for spec in self.features.specs)
        if self.kind.reads_passages and task.long_context and not has_retriever:
            return FeatureSet.of([*self.features, *FeatureSet.parse("passages")])
        return self.features

    def pretrained(self) -> Family:
        location = locate(self.settings.model, _LOCAL_FORM)
        network = self.kind(self.settings)
        with loading(self.settings.model), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # For a pooler that the checkpoint may lack.
            network.load_base(location, pretrained=True)
        return network


@dataclass
class _NetworkFit:
    network: Family
    data: Dataset
    losses: list[float]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return predict_by_length(self.network, self.data, rows)


class FamilyTraining:
    """One family on one corpus, checked and ready to be trained with any seed."""

    def __init__(self, corpus: Corpus, choice: FamilyChoice, preprocess: str | None = None) -> None:
        """`corpus` is from `training.examples.development`."""
        self.corpus, self.choice = corpus, choice
        kind, settings, features = choice.kind, choice.settings, choice.features_for(corpus.data.task)
        corpus.encode([spec for spec in features.specs if "pair" in spec.kind.reads], preprocess=preprocess or "whole")
        self.features = features.pinned_to_cache(corpus, kind.reads_tokens, preprocess=preprocess)
        self.features.check(corpus)
        self.widths = [block.store.width for block in kind.image_blocks(corpus, self.features)]
        location = locate(settings.model, _LOCAL_FORM)
        weights = weights_digest(corpus.cache, settings.model, location)
        mode = [settings.mode] if len(kind.modes) > 1 else []
        name = " ".join([choice.family, Path(settings.model).name, *mode, settings.sampler])
        stored = as_stored(settings, self.features, family=choice.family, revision=commit_of(location))
        description = kind.describe(settings.model)
        self.plan = Plan(
            "finetune", name, description, corpus, kind, stored, self.features, kind.reads_tokens, (), [weights]
        )

    def train_into(self, out: Path, seed: int) -> Run:
        """A run that is already there is kept, and one that was interrupted goes on."""
        path, data = self.plan.path(out, seed), self.corpus.data
        if is_run(path):
            return Run(path)
        train, val, folds = data.rows("train"), data.rows("val"), self.choice.settings.folds
        if not len(val):
            say(f"That takes {(folds or FOLDS) + 1} fits of the network. A validation table makes it one.")
        device = self.corpus.featurizer.engine.device
        progress_files = []

        def learn(rows: np.ndarray, search: Search) -> _NetworkFit:
            progress_files.append(path.with_name(f".{path.name}.{content_key(rows.tobytes()).hex()[:8]}.resume"))
            network = self._fresh_network(seed)
            loop = ResumableLoop(network, data, rows, seed, search, progress_files[-1])
            loop.run()
            return _NetworkFit(network, data, loop.losses)

        say(f"Fine-tuning on {describe_device(device)}.")
        with _enough_memory(device, _ways_to_save_memory(self.choice.settings)):
            outcome = HoldoutFitter(learn, examples_of(self.corpus), data.schema.metric, "metric").run(
                train, val, self.choice.settings
            )
        network = outcome.fit.network
        state = nest("network", {name: tensor.cpu().numpy() for name, tensor in network.tensors().items()})
        trained = self.plan.trained(
            seed, state | {"widths": pack(self.widths)}, outcome, "", self.choice.settings.learn_from_val
        )
        if device.type != "cpu":
            trained.manifest.machine["device"] = describe_device(device)
        trained.write_base = network.save_base
        run = trained.save(path)
        for file in progress_files:
            file.unlink(missing_ok=True)
        return run

    def _fresh_network(self, seed: int) -> Family:
        network = self.choice.pretrained()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network.add_head(self.corpus.data.schema.labels, self.widths)
        network.to(self.corpus.featurizer.engine.device).bind(self.corpus, self.features)
        return network


class LoadedNetwork:
    """A fine-tuned run, ready to answer any corpus."""

    def __init__(self, run: Run, device: torch.device) -> None:
        manifest, state = run.manifest, run.weights()
        kind = FAMILIES.named(manifest.settings["family"])
        network = kind(kind.Settings.restored(manifest.settings, manifest.name))
        with LOADING, loading(str(run.path)):
            network.load_base(run.path / BASE, pretrained=False)
            network.add_head(manifest.schema.labels, unpack(state["widths"]))
            weights: State = under("network", state)
            network.restore(weights)
        say_once(f"Running fine-tuned networks on {describe_device(device)}.")
        with _enough_memory(device, _ELSEWHERE), lock_for(device.type):
            self.network = network.to(device)

    def predict(self, corpus: Corpus, features: FeatureSet, stacked: np.ndarray | None) -> np.ndarray:
        """(examples, classes) raw probabilities."""
        self.network.bind(corpus, features)
        with _enough_memory(self.network.device, _ELSEWHERE):
            return predict_by_length(self.network, corpus.data, np.arange(len(corpus)))


@contextmanager
def _enough_memory(device: torch.device, advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise MemeError(f"The network ran out of memory on {describe_device(device)}. {advice}") from error


def _ways_to_save_memory(settings: FinetuneSettings) -> str:
    """Those that leave the training as it is come first."""
    ways = []
    if settings.batch_size > 1:
        smaller = settings.batch_size // 2
        ways.append(f"--batch-size {smaller} --accumulate {round(settings.step_size / smaller)}")
    if not settings.gradient_checkpointing:
        ways.append("--gradient-checkpointing")
    ways += [f"a --max-length under {settings.max_length}", "--freeze N"]
    return f"Try {', '.join(ways)}, or a smaller --model."
