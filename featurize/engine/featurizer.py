"""Filling the cache with what a corpus lacks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from ...cache import Cache
from ...support.console import say
from ...support.errors import MemeError, check_choice, first_few
from ..catalog import PRECISIONS, PREPROCESSING, EncoderSpec
from ..defaults import with_default
from ..encoders.weights import pin
from ..fingerprint import PinnedEncoder
from ..inputs import check_question, reads_images, reads_source_tokens
from ..lookup import covering_variant, lacking, lacking_by_stage, share_lacking, with_source
from ..mixing import least_work, parts
from ..resolved import ResolvedData
from .jobs import Job, JobResult, jobs_for

if TYPE_CHECKING:
    from .local import Engine

ENGINES = ("local", "ray")
_DEFAULT_PRECISIONS = ("fp32", "fp16")
_INT8_SPEED = 2
"""About how many times as fast as float32."""


class Wanted(NamedTuple):
    """An encoder whose outputs are needed."""

    encoder: PinnedEncoder
    tokens: bool = False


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
        yes: bool = False,
    ) -> None:
        """`yes` lets a model download checkpoints other than the defaults without asking."""
        self.cache = cache
        self.device = device
        self.keep_loaded = keep_loaded
        self.on_ray = check_choice("engine", engine, ENGINES) == "ray"
        self.ray_address = ray_address
        self.workers = workers
        self.yes = yes
        self.encoded = 0

    @cached_property
    def engine(self) -> Engine:
        from .local import Engine

        return Engine(self.cache, self.device, self.keep_loaded, yes=self.yes)

    def choose(
        self,
        spec: EncoderSpec,
        corpus: ResolvedData,
        tokens: bool = False,
        precision: str | None = None,
        preprocess: str = "whole",
    ) -> PinnedEncoder:
        """A cached encoder that already covers the corpus, else the one that this machine would complete soonest.

        A named `precision` is kept to, and never mixed with another.
        """
        check_choice("preprocessing", preprocess, PREPROCESSING)
        check_question(corpus.data.task, spec.question)
        spec = with_default(spec, corpus)
        precisions = [check_choice("precision", precision, PRECISIONS)] if precision else _DEFAULT_PRECISIONS
        if cached := covering_variant(spec, corpus, tokens, precisions, [preprocess]):
            return cached
        if not precision and (other := covering_variant(spec, corpus, tokens, preprocessing=[preprocess])):
            say(f"The cache has {spec.name} for this data, which --precision {other.precision} would use.")
        if precision == "int8" and not self.on_ray and self.engine.device.type != "cpu":
            raise MemeError("--precision int8 runs on the CPU. Add --device cpu, or drop it to use the faster GPU.")
        spec = with_source(spec, corpus.data.task)
        if precision:
            return pin(spec, self.cache, precision, preprocess)
        on_gpu = self.device.startswith("cuda") if self.ray_address else self.engine.device.type == "cuda"
        exact, half = (pin(spec, self.cache, each, preprocess) for each in _DEFAULT_PRECISIONS)
        return least_work(exact, half, on_gpu, partial(lacking_by_stage, corpus, tokens))

    def quickest(self, spec: EncoderSpec, corpus: ResolvedData, preprocess: str) -> PinnedEncoder:
        """As `choose`, for an encoder that may run in int8: where this machine can, and that saves time."""
        if cached := covering_variant(spec, corpus, preprocessing=[preprocess]):
            return cached
        exact = self.choose(spec, corpus, preprocess=preprocess)
        in_int8 = replace(exact, precision="int8", filled_with=None)
        saves_time = share_lacking(corpus, in_int8) < _INT8_SPEED * share_lacking(corpus, exact)
        return in_int8 if saves_time and self.engine.runs_int8_layers() else exact

    def fill(self, corpus: ResolvedData, wanted: Sequence[Wanted], allow_missing: bool = False) -> None:
        """Encodes what the cache lacks. Images that turn out to be unreadable are masked, or stop it at the end."""
        dependent = [each for each in wanted if each.encoder.source]
        independent = [each for each in wanted if not each.encoder.source]
        for encoder, _ in dependent:
            if encoder.source:
                independent.append(Wanted(encoder.source, reads_source_tokens(encoder.kind)))
        for stage in (independent, dependent):
            self._fill_stage(corpus, stage, allow_missing)
        if any(reads_images(encoder.kind) for encoder, _ in wanted):
            corpus.files.report_unreadable(corpus.data, allow_missing)

    def check_loadable(self, corpus: ResolvedData, wanted: Sequence[Wanted]) -> None:
        """Loads each network that has work to do, so that a bad checkpoint stops a long job at its start."""
        with_work = {encoder.fingerprint: encoder for encoder, tokens in wanted if lacking(corpus, encoder, tokens)}
        for encoder in with_work.values():
            self.engine.network(parts(encoder)[-1])
            self.engine.release()

    def _fill_stage(self, corpus: ResolvedData, wanted: Sequence[Wanted], allow_missing: bool) -> None:
        files, jobs = corpus.files, self._plan(corpus, wanted)
        images = (source for job in jobs if job.modality == "image" for source in job.inputs.values())
        if absent := sorted({source for source in images if source in files.absent}):
            raise MemeError(
                f"{len(absent):,} images are missing, and the cache lacks their vectors: "
                f"{first_few(absent)}. Featurize where the images are, and merge that cache."
            )
        files.save()
        outcome = self._run(jobs)
        files.mark_unreadable(outcome.unreadable, allow_missing)
        files.save()
        if outcome.not_finite:
            raise MemeError(
                f"{len(outcome.not_finite):,} outputs are NaN or overflow float16, and were not stored: "
                f"{first_few(outcome.not_finite, 3)}. Check the checkpoint, or try --precision fp32."
            )

    def _plan(self, corpus: ResolvedData, wanted: Sequence[Wanted]) -> list[Job]:
        jobs: dict[tuple[str, str], Job] = {}
        # Those with tokens come last, so that their outputs are the ones that a shared job keeps.
        for encoder, tokens in sorted(wanted, key=lambda each: each.tokens):
            self._describe(encoder)
            for job in jobs_for(corpus, encoder, tokens):
                if earlier := jobs.get((job.encoder.fingerprint, job.modality)):
                    job.inputs |= earlier.inputs
                jobs[job.encoder.fingerprint, job.modality] = job
        remaining = [job.remaining(self.cache) for job in jobs.values()]
        return [job for job in remaining if job.inputs]

    def _describe(self, encoder: PinnedEncoder) -> None:
        *only_read, computing = parts(encoder)
        for part in [*(each for each in only_read if self.cache.child(each.fingerprint).exists()), computing]:
            description = {
                "identity": part.identity,
                "checkpoints": [part.checkpoint],
                "specs": [str(part.spec)],
                "revisions": {part.checkpoint: part.revision} if part.revision else {},
            }
            self.cache.describe(part.fingerprint, description)

    def _run(self, jobs: list[Job]) -> JobResult:
        if not jobs:
            return JobResult()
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
