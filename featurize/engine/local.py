"""Running encoders over the inputs that the cache lacks."""

import gc
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import torch

from ...cache import Cache
from ...support.checkpoints.locating import loading
from ...support.console import format_wait, progress, say
from ...support.device import choose_device, describe_device, has_bf16, has_int8_layers, usable_cores
from ...support.errors import MemeError
from ...support.locks import LOADING
from ..encoders.base import Encoder
from ..encoders.weights import encoder_class, find_weights
from ..fingerprint import PinnedEncoder
from ..mixing import computed_in_fp32, parts
from .jobs import Job, JobResult, describe_work, noun_for, passes
from .sinks import Sink
from .sweeps import Sweep


class Engine:
    def __init__(
        self, cache: Cache, device: str = "auto", keep_loaded: bool = False, quiet: bool = False, yes: bool = False
    ) -> None:
        """`yes` lets a model download checkpoints other than the defaults without asking."""
        self.cache = cache
        self.device = choose_device(device)
        self.cores = usable_cores()
        self.keep_loaded = keep_loaded
        self.quiet = quiet
        self.yes = yes
        self._networks: dict[str, Encoder] = {}

    def network(self, pinned: PinnedEncoder) -> Encoder:
        """The loaded encoder."""
        if pinned.fingerprint not in self._networks:
            with LOADING:
                if pinned.fingerprint not in self._networks:  # Another thread may have loaded it meanwhile.
                    self._networks[pinned.fingerprint] = self._load(pinned)
        return self._networks[pinned.fingerprint]

    def _load(self, pinned: PinnedEncoder) -> Encoder:
        if pinned.version != pinned.kind.version:
            raise MemeError(f"The {pinned.name} encoder has changed since this model was trained. Train it again.")
        found, location = find_weights(pinned, self.cache, self.yes)
        with loading(found.checkpoint):
            loader = encoder_class(found.kind).for_checkpoint(found.checkpoint, location)
            return loader(found, location, self._device_for(found), self.cache)

    def _device_for(self, pinned: PinnedEncoder) -> torch.device:
        """Only a CPU computes int8."""
        return choose_device("cpu") if pinned.precision == "int8" else self.device

    def embed(self, pinned: PinnedEncoder, modality: str, inputs: Sequence[Any]) -> np.ndarray:
        """(inputs, width) pooled vectors of texts or PIL images. Nothing is stored."""
        network = self.network(parts(pinned if self.runs_quickly(pinned) else computed_in_fp32(pinned))[-1])
        batch: Any = [network.transform(image) for image in inputs] if modality == "image" else list(inputs)
        if modality == "image" and len({pixels.shape for pixels in batch}) == 1:
            batch = torch.stack(batch)
        with network.lock:
            pooled = network.compute(modality, batch)["pooled"]
            return torch.stack(list(pooled)).float().cpu().numpy()

    def runs_quickly(self, pinned: PinnedEncoder) -> bool:
        """Whether its precision suits the device that would compute it."""
        if pinned.precision == "int8":
            return encoder_class(pinned.kind).int8_form != "layers" or has_int8_layers()
        return pinned.precision == "fp32" or self.device.type != "cpu" or (pinned.precision == "bf16" and has_bf16())

    def runs_int8_layers(self) -> bool:
        """Whether they are the quickest way on this machine."""
        return self.device.type == "cpu" and has_int8_layers()

    def release(self, keep: Sequence[Job] = ()) -> None:
        """Frees the networks, but for those that `keep` needs."""
        unwanted = self._networks.keys() - {job.encoder.fingerprint for job in keep}
        if unwanted and not self.keep_loaded:
            for fingerprint in unwanted:
                del self._networks[fingerprint]
            gc.collect()

    def run(self, jobs: Sequence[Job]) -> JobResult:
        devices = dict.fromkeys(describe_device(self._device_for(job.encoder)) for job in jobs)
        self._say(f"Encoding on {' and '.join(devices)}: {describe_work(jobs)}.")
        outcome = JobResult()
        with ExitStack() as stack:
            sweeps = [stack.enter_context(closing(self._sweep(together, outcome))) for together in passes(jobs)]
            # Every sweep makes a start, so that the whole wait is known early and a bad encoder fails early.
            seconds = sum(sweep.estimate_seconds() for sweep in sweeps)
            if seconds:
                self._say(f"This will take {format_wait(seconds)}.")
            for index, sweep in enumerate(sweeps):
                with progress(sweep.label, sweep.total, noun_for(sweep.modality), self.quiet or sweep.is_done) as bar:
                    sweep.finish(bar)
                sweep.close()
                self.release(keep=[sink.job for later in sweeps[index + 1 :] for sink in later.sinks])
        return outcome

    def _sweep(self, jobs: list[Job], outcome: JobResult) -> Sweep:
        sinks = [Sink(job, self.network(job.encoder), outcome, self.quiet) for job in jobs]
        return Sweep(sinks, outcome, self.device, self.cores)

    def _say(self, message: str) -> None:
        if not self.quiet:
            say(message)
