"""`meme featurize`: filling the cache for a data set."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..cache import Cache
from ..support.console import say
from ..support.errors import MemeError, check_choice, first_few
from ..support.files import StrPath
from ..tasks import DataOptions, Dataset
from .catalog import PRECISIONS, PREPROCESSING, Encoder, Spec
from .data import ImageLedger, image_paths, missing_images, open_data
from .inputs import reads_images, reads_source_tokens
from .jobs import Job, Outcome, jobs_for
from .ocr import OCR, unread_images, wants_ocr, with_ocr
from .resolve import cached_variants, lacking, pin

if TYPE_CHECKING:
    from .engine import Engine

ENGINES = ("local", "ray")
_DEFAULT_PRECISIONS = ("fp32", "fp16")


class Featurizer:
    """Imports torch and loads models only when the cache lacks something."""

    def __init__(
        self,
        cache: Cache,
        device: str = "auto",
        keep_loaded: bool = False,
        engine: str = "local",
        ray_address: str | None = None,
        workers: int | None = None,
    ) -> None:
        self.cache, self.device, self.keep_loaded = cache, device, keep_loaded
        self.on_ray, self.ray_address, self.workers = (
            check_choice("engine", engine, ENGINES) == "ray",
            ray_address,
            workers,
        )
        self.encoded = 0

    @cached_property
    def engine(self) -> Engine:
        from .engine import Engine

        return Engine(self.cache, self.device, self.keep_loaded)

    def choose(self, spec: Spec, data: Dataset, tokens: bool, precision: str | None, preprocess: str) -> Encoder:
        """A cached encoder that already covers the data, else the one that this machine would run."""
        check_choice("preprocessing", preprocess, PREPROCESSING)
        precisions = [check_choice("precision", precision, PRECISIONS)] if precision else _DEFAULT_PRECISIONS
        for variant in cached_variants(spec, data, self.cache, precisions, [preprocess]):
            if not lacking(data, variant, self.cache, tokens):
                return variant
        if precision == "int8" and not self.on_ray and self.engine.device.type != "cpu":
            raise MemeError("--precision int8 runs on the CPU. Add --device cpu, or drop it to use the faster GPU.")
        on_gpu = self.engine.device.type == "cuda" if not self.ray_address else self.device.startswith("cuda")
        return pin(spec, data, self.cache, precision or ("fp16" if on_gpu else "fp32"), preprocess)

    def fill(
        self, data: Dataset, ledger: ImageLedger, wanted: Sequence[tuple[Encoder, bool]], allow_missing: bool
    ) -> Dataset:
        """Encodes what is lacking for each (encoder, with tokens), and returns `data` with bad images masked."""
        sources = [(encoder.source, reads_source_tokens(encoder.kind)) for encoder, _ in wanted if encoder.source]
        stages = [[*sources, *(pair for pair in wanted if not pair[0].source)], [p for p in wanted if p[0].source]]
        not_finite: list[str] = []
        for stage in stages:
            jobs = self._plan(data, stage)
            absent = {path for job in jobs if job.modality == "image" for path in job.inputs.values()} & set(
                ledger.absent
            )
            if absent:
                raise MemeError(
                    f"{len(absent):,} images are missing, and the cache lacks their vectors: "
                    f"{first_few(sorted(absent))}. Featurize where the images are, and merge that cache."
                )
            ledger.save()
            outcome = self._run(jobs)
            ledger.mark_unreadable(outcome.unreadable, allow_missing)
            ledger.save()
            data = replace(data, file_keys=ledger.keys)
            if not_finite := outcome.not_finite:
                break
        if not_finite:
            raise MemeError(
                f"{len(not_finite):,} outputs are NaN or overflow float16, and were not stored: "
                f"{first_few(not_finite, 3)}. Check the checkpoint, or try --precision fp32."
            )
        if any(reads_images(encoder.kind) for encoder, _ in wanted):
            _report_unreadable(data, ledger, allow_missing)
        return data

    def check_loadable(self, data: Dataset, wanted: Sequence[tuple[Encoder, bool]]) -> None:
        """Loads each network that has work to do, so that a bad checkpoint stops a long job at its start."""
        for encoder in {e.fingerprint: e for e, tokens in wanted if lacking(data, e, self.cache, tokens)}.values():
            self.engine.network(encoder)
            self.engine.release()

    def read_text(self, data: Dataset, ledger: ImageLedger, allow_missing: bool) -> Dataset:
        """Fills empty OCR fields."""
        if not (unread := unread_images(data)).items:
            return data
        encoder = self.choose(OCR, unread, False, "fp32", "whole")
        self.fill(unread, ledger, [(encoder, False)], allow_missing)
        return with_ocr(data, encoder, self.cache)

    def open(
        self, path: StrPath, options: DataOptions | None, images: bool, allow_missing: bool
    ) -> tuple[Dataset, ImageLedger]:
        """Opens data to be encoded: missing images stop it, if any are needed, and OCR is filled in."""
        data, ledger = open_data(path, self.cache, options)
        if images or wants_ocr(data):
            data = settle_missing(data, ledger, allow_missing, remember=False)
        return self.read_text(data, ledger, allow_missing) if wants_ocr(data) else data, ledger

    def _plan(self, data: Dataset, wanted: Sequence[tuple[Encoder, bool]]) -> list[Job]:
        jobs: dict[tuple[str, str], Job] = {}
        for encoder, tokens in sorted(wanted, key=lambda pair: pair[1]):
            description = {
                "identity": encoder.identity,
                "checkpoints": [encoder.checkpoint],
                "specs": [str(encoder.spec)],
            }
            self.cache.describe(encoder.fingerprint, description)
            for job in jobs_for(data, encoder, self.cache, tokens):
                if earlier := jobs.get((encoder.fingerprint, job.modality)):
                    job.inputs |= earlier.inputs
                jobs[encoder.fingerprint, job.modality] = job
        return [left for job in jobs.values() if (left := job.remaining(self.cache)).inputs]

    def _run(self, jobs: list[Job]) -> Outcome:
        if not jobs:
            return Outcome()
        if self.on_ray:
            from .ray_engine import run_on_ray

            outcome = run_on_ray(jobs, self.cache, self.device, self.ray_address, self.workers)
        else:
            outcome = self.engine.run(jobs)
        for job in jobs:
            for output in job.outputs:
                store = job.store(self.cache, output)
                store.refresh()
                store.compact()
        self.encoded += outcome.encoded
        return outcome


def settle_missing(data: Dataset, ledger: ImageLedger, allowed: bool, remember: bool) -> Dataset:
    """Stops at missing images, or masks them. With `remember`, an earlier permission still holds."""
    absent = [path for path in image_paths(data) if path in ledger.absent]
    missing = [path for path in absent if path not in ledger.keys or (path in ledger.deleted and not remember)]
    if not allowed and (unexcused := [path for path in missing if not (remember and path in ledger.masked)]):
        raise missing_images(data, unexcused)
    if not remember:
        ledger.masked -= set(ledger.unreadable)
    if missing:
        say(f"{len(missing):,} images are missing and masked: {first_few(missing, 3)}")
        ledger.mask_absent(missing)
    return replace(data, file_keys=ledger.keys)


def check_pixels(data: Dataset, ledger: ImageLedger, allowed: bool) -> Dataset:
    """For a model that reads the images themselves: finds the bad ones now, not in the middle of training."""
    from ..support.images import UnreadableImageError, decode_image, read_image_bytes

    paths = [path for path in image_paths(data) if path in ledger.keys]
    if elsewhere := [path for path in paths if path in ledger.absent]:
        raise MemeError(
            f"This model reads the images themselves, and {len(elsewhere):,} are missing: {first_few(elsewhere)}."
        )
    faults = {}
    for path in paths:
        try:
            decode_image(read_image_bytes(path))
        except UnreadableImageError as error:
            faults[ledger.keys[path]] = str(error)
    ledger.mark_unreadable(faults, allowed)
    ledger.save()
    _report_unreadable(data, ledger, allowed)
    return replace(data, file_keys=ledger.keys)


def _report_unreadable(data: Dataset, ledger: ImageLedger, allowed: bool) -> None:
    paths = [path for path in image_paths(data) if path in ledger.unreadable]
    faults = [f"{path} ({ledger.unreadable[path]})" for path in paths]
    if not allowed and not ledger.masked.issuperset(paths):
        raise MemeError(
            f"{len(faults):,} images cannot be read: {first_few(faults, 20)}. The rest are encoded. "
            "Replace these, or pass --allow-missing-images to go on with them masked."
        )
    if faults:
        say(f"{len(faults):,} images cannot be read and are masked: {first_few(faults, 20)}")


def featurize(
    data: StrPath,
    encoders: Sequence[str] = (),
    *,
    cache: StrPath | None = None,
    tokens: bool = False,
    device: str = "auto",
    precision: str | None = None,
    preprocess: str = "whole",
    engine: str = "local",
    ray_address: str | None = None,
    workers: int | None = None,
    allow_missing_images: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Encodes each distinct image and text of `data` that the cache lacks. The default encoder is `clip`."""
    started = time.perf_counter()
    specs = [Spec.parse(text) for text in encoders or ["clip"]]
    featurizer = Featurizer(Cache(cache), device, engine=engine, ray_address=ray_address, workers=workers)
    dataset, ledger = featurizer.open(data, options, any(reads_images(s.kind) for s in specs), allow_missing_images)
    chosen = [featurizer.choose(spec, dataset, tokens, precision, preprocess) for spec in specs]
    dataset = featurizer.fill(dataset, ledger, [(encoder, tokens) for encoder in chosen], allow_missing_images)
    return {
        "cache": str(featurizer.cache.folder),
        "task": dataset.task.name,
        "examples": len(dataset),
        "encoded": featurizer.encoded,
        "masked_images": sum(path not in ledger.keys for path in image_paths(dataset)),
        "encoders": [encoder.to_json() for encoder in chosen],
        "seconds": round(time.perf_counter() - started, 2),
    }
