"""A run loaded for use. It keeps its networks in memory between calls."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..artifacts.arrays import unpack
from ..artifacts.run import Run, single_run
from ..cache import Cache
from ..ensemble.decision import Decision
from ..ensemble.methods import METHODS
from ..featurize.catalog import PinnedEncoder, absolute
from ..featurize.inputs import reads_images
from ..featurize.ocr import wants_ocr
from ..heads.bridge import Featurizer, ImageLedger, check_pixels, lacking, open_data, settle_missing
from ..heads.features import Features
from ..heads.runs import KNOWN_NAMES
from ..heads.settings import HeadSettings
from ..heads.train import HEADS
from ..support.console import say
from ..support.errors import MemeError, check_choice
from ..support.files import StrPath
from ..support.images import as_seen
from ..tasks import TASKS, DataOptions, Dataset
from .answers import Prediction
from .bare import bare_dataset


def _runs_within(run: Run) -> Iterator[Run]:
    yield run
    for member in run.members:
        yield from _runs_within(member)


class Model:
    def __init__(
        self,
        path: StrPath,
        cache: StrPath | None = None,
        device: str = "auto",
        keep_loaded: bool = True,
        ner: str | None = None,
    ) -> None:
        self.run = single_run(path)
        self.schema, self.decision = self.run.manifest.schema, Decision.from_json(self.run.manifest.decision)
        self.task = TASKS[check_choice("task", self.schema.task, TASKS)]
        self.featurizer = Featurizer(Cache(cache), device, keep_loaded)
        self._runs = list(_runs_within(self.run))
        self._wanted = [(PinnedEncoder.from_json(e), e["tokens"]) for run in self._runs for e in run.manifest.encoders]
        self._members: dict[Path, Any] = {}
        self.ner_checkpoint = absolute(ner) if ner else None

    @property
    def labels(self) -> tuple[str, ...]:
        return self.schema.labels

    @cached_property
    def known_names(self) -> dict[str, Any]:
        leaves = [run for run in self._runs if run.manifest.kind != "ensemble"]
        return unpack(min(leaves, key=lambda run: run.manifest.kind != "head").weights()[KNOWN_NAMES])

    def __call__(
        self,
        images: StrPath | Image.Image | Sequence[StrPath | Image.Image],
        *,
        texts: Sequence[str] | None = None,
        entities: Sequence[str] = (),
        unsure_below: float = 0.0,
    ) -> list[dict[str, Any]]:
        """One answer for each image. Text is read from the image unless given, and entities are found in it."""
        listed = list(images) if isinstance(images, Sequence) and not isinstance(images, str) else [images]
        if texts is not None and len(texts) != len(listed):
            raise MemeError(f"There are {len(listed)} images but {len(texts)} texts. Give one text for each image.")
        with tempfile.TemporaryDirectory() as folder:
            files = []
            for index, image in enumerate(listed):
                if isinstance(image, Image.Image):
                    as_seen(image).save(path := Path(folder, f"{index}.png"), compress_level=1)
                    files.append((f"image {index}", path))
                else:
                    files.append((str(image), Path(image)))
            return self.predict_images(files, texts, entities).records(unsure_below)

    def predict_images(
        self,
        files: Sequence[tuple[str, Path]],
        texts: Sequence[str] | None,
        entities: Sequence[str],
        allow_missing: bool = False,
    ) -> Prediction:
        return self.predict(*bare_dataset(self, files, texts, entities, allow_missing), allow_missing)

    def open(self, path: StrPath, options: DataOptions | None = None) -> tuple[Dataset, ImageLedger]:
        return open_data(path, self.featurizer.cache, options, self.schema)

    def predict(self, data: Dataset, ledger: ImageLedger, allow_missing: bool = False) -> Prediction:
        """Encodes what the cache lacks."""
        data = self._complete(data, ledger, allow_missing)
        if not len(data):
            nothing = np.zeros((0, len(self.labels)))
            return Prediction(data, nothing, nothing, None, ledger.cache)
        usable = {
            encoder: self._usable(encoder, data, tokens) for encoder, tokens in sorted(self._wanted, key=lambda w: w[1])
        }
        data = self.featurizer.fill(data, ledger, [(usable[e], tokens) for e, tokens in self._wanted], allow_missing)
        raw = self._probabilities(self.run, data, usable)
        retriever = next(
            (found for e in usable.values() for found in (e, e.source) if found and "pair" in found.kind.reads), None
        )
        return Prediction(data, self.decision.probabilities(raw), self.decision.scores(raw), retriever, ledger.cache)

    def _complete(self, data: Dataset, ledger: ImageLedger, allow_missing: bool) -> Dataset:
        """Settles missing images and absent text."""
        pixels = any(self._family(run).reads_pixels for run in self._runs if run.manifest.kind == "finetune")
        fields = self.run.manifest.data["fields"]
        needs_ocr = wants_ocr(data) or any(name in fields and name not in data.texts for name in self.task.ocr_fields)
        if pixels or needs_ocr or any(reads_images(encoder.kind) for encoder, _ in self._wanted):
            learned_masking = bool(self.run.manifest.data["masked_images"])
            data = settle_missing(data, ledger, allow_missing or learned_masking, remember=True)
        else:
            fields = [name for name in fields if name not in self.task.ocr_fields.values()]
        data = self.featurizer.read_text(data, ledger, allow_missing) if needs_ocr else data
        if not any("caption" in run.manifest.settings.get("features", "") for run in self._runs):
            fields = [name for name in fields if name != "caption"]
        if len(data) and (absent := [name for name in fields if name not in (*data.texts, *data.images)]):
            raise MemeError(
                f"The model reads `{absent[0]}`, but {data.path} has no such column. Name it with --{absent[0]}-column."
            )
        return check_pixels(data, ledger, allow_missing) if pixels else data

    def _usable(self, encoder: PinnedEncoder, data: Dataset, tokens: bool) -> PinnedEncoder:
        """The same weights, where this machine has them, at a precision that it can run."""
        cache = self.featurizer.cache
        if not lacking(data, encoder, cache, tokens):
            return encoder
        source = encoder.source and self._usable(encoder.source, data, True)
        encoder = replace(encoder, source=source)
        if encoder.precision in ("fp16", "bf16") and not self.featurizer.engine.runs_quickly(encoder.precision):
            say(f"{encoder.name} was encoded in {encoder.precision}, which is slow here; this data is encoded in fp32.")
            return replace(encoder, precision="fp32")
        return encoder

    @staticmethod
    def _family(run: Run) -> Any:
        from ..finetune import FAMILIES

        return FAMILIES[check_choice("family", run.manifest.settings["family"], FAMILIES)]

    def _probabilities(self, run: Run, data: Dataset, usable: dict[PinnedEncoder, PinnedEncoder]) -> np.ndarray:
        manifest = run.manifest
        inner = [self._probabilities(member, data, usable) for member in run.members]
        if run.path not in self._members:
            self._members[run.path] = self._load(run)
        if manifest.kind == "ensemble":
            return METHODS[manifest.settings["method"]].apply(self._members[run.path], np.stack(inner))
        encoders = [usable[PinnedEncoder.from_json(encoder)] for encoder in manifest.encoders]
        return self._members[run.path](
            Features(data, manifest.settings["features"], encoders, self.featurizer.cache, *inner)
        )

    def _load(self, run: Run) -> Any:
        manifest, state = run.manifest, run.weights()
        if check_choice("kind of run", manifest.kind, ("head", "finetune", "ensemble")) == "ensemble":
            return state
        if manifest.kind == "head":
            settings = HeadSettings(**manifest.settings)
            head = HEADS[check_choice("head", settings.head, HEADS)](settings, state)
            return lambda features: head.predict(features, np.arange(len(features.data)))
        from ..finetune.loop import predict
        from ..finetune.train import load_finetuned

        network = load_finetuned(run, state, self.featurizer.engine.device)

        def member(features: Features) -> np.ndarray:
            network.bind(features)
            return predict(network, features.data, np.arange(len(features.data)), "fp32")

        return member


def load_model(path: StrPath, *, cache: StrPath | None = None, device: str = "auto", ner: str | None = None) -> Model:
    """`ner` names another checkpoint for finding entities."""
    return Model(path, cache, device, ner=ner)
