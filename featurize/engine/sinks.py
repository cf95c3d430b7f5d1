"""From one job's batches to entries in the cache."""

import shutil
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ...cache import Writer
from ...cache.shard import storable
from ...support.console import format_bytes, say
from ...support.device import is_out_of_memory
from ...support.errors import MemeError
from ..encoders.base import Encoder, Outputs
from .jobs import Job, JobResult

_GPU_BATCH_FACTOR = 16

Entry = tuple[np.ndarray, ...]
"""One input's arrays, in the order of its job's outputs."""


class EncodedBatch(NamedTuple):
    keys: list[bytes]
    inputs: Any
    outputs: Outputs
    """On a GPU, perhaps still being computed."""


class Sink:
    def __init__(self, job: Job, network: Encoder, outcome: JobResult, quiet: bool) -> None:
        self.job = job
        self.network = network
        self.batch_size = network.batch_size[job.modality]
        if network.device.type == "cuda":
            self.batch_size *= _GPU_BATCH_FACTOR
        self._outcome = outcome
        self._quiet = quiet
        self._tokens = "tokens" in job.outputs
        self._writers = [Writer(job.store(network.cache, name).folder) for name in job.outputs]
        self._pending: list[EncodedBatch] = []
        self._space_is_checked = False

    def sort_key(self, key: bytes) -> Any:
        with self.network.lock:
            return self.network.sort_key(self.job.inputs[key])

    def encode(self, keys: list[bytes], inputs: Any) -> None:
        """Halves the batch size, for good, whenever the device runs out of memory."""
        start = 0
        while start < len(keys):
            part = slice(start, start + self.batch_size)
            try:
                with self.network.lock:
                    outputs = self.network.compute(self.job.modality, inputs[part], self._tokens)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(keys[part]) == 1:
                    raise MemeError(self._too_large()) from error
                self.batch_size = len(keys[part]) // 2
                continue
            self._pending.append(EncodedBatch(keys[part], inputs[part], outputs))
            start = part.stop

    def take_pending(self) -> list[EncodedBatch]:
        pending, self._pending = self._pending, []
        return pending

    def store(self, results: list[EncodedBatch]) -> None:
        for result in results:
            with self.network.lock:
                entries, finite = self._entries(result)
            if not self._space_is_checked:
                self._check_space(entries)
            for key, entry, is_finite in zip(result.keys, entries, finite, strict=True):
                if not is_finite:
                    self._outcome.not_finite.append(f"{self.job.encoder.name} on {str(self.job.inputs[key])[:200]!r}")
                    continue
                for writer, values in zip(self._writers, entry, strict=True):
                    writer.add(key, values)
                self._outcome.encoded += 1

    def flush(self) -> None:
        for writer in self._writers:
            writer.flush()

    def _entries(self, result: EncodedBatch) -> tuple[list[Entry], np.ndarray]:
        entries, finite = _as_stored(result.outputs, self.job.outputs)
        if not finite.all() and self.job.encoder.precision == "fp16":
            # bfloat16 has float32's range, so what overflowed on the way may still end within float16.
            again = self.network.compute(self.job.modality, result.inputs, self._tokens, "bf16")
            wider_entries, wider_finite = _as_stored(again, self.job.outputs)
            for row in np.flatnonzero(wider_finite & ~finite):
                entries[row] = wider_entries[row]
            finite |= wider_finite
        return entries, finite

    def _check_space(self, first_entries: list[Entry]) -> None:
        self._space_is_checked = True
        job, folder = self.job, self.network.cache.folder
        entry_bytes = sum(values.nbytes for entry in first_entries for values in entry) / len(first_entries)
        needed = entry_bytes * len(job.inputs)
        if self._tokens and job.modality != "image":
            # The first batch holds the longest inputs.
            lengths = sorted(len(str(payload)) + 8 for payload in job.inputs.values())
            needed *= float(np.mean(lengths) / np.mean(lengths[-len(first_entries) :]))
        if self._tokens and not self._quiet:
            say(f"{job.encoder.name} {job.modality} tokens will take about {format_bytes(needed)}.")
        free = shutil.disk_usage(folder).free
        if needed > free:
            raise MemeError(
                f"{job.encoder.name} needs about {format_bytes(needed)}, but {folder} has "
                f"{format_bytes(free)} of free space. Free some, run `meme cache prune`, or choose another --cache."
            )

    def _too_large(self) -> str:
        device = self.network.device
        advice = "Choose a smaller checkpoint." if device.type == "cpu" else "Use --device cpu."
        return f"{self.job.encoder.spec} does not fit in the memory of {device}. {advice}"


def _as_stored(outputs: Outputs, names: Sequence[str]) -> tuple[list[Entry], np.ndarray]:
    """Each input's arrays as they will be stored, and (inputs,) whether all of them are finite."""
    columns = []
    finite = np.ones(len(outputs[names[0]]), bool)
    for name in names:
        output = outputs[name]
        if isinstance(output, torch.Tensor):
            output = output.half()
            finite &= output.isfinite().flatten(1).all(1).cpu().numpy()
            columns.append(output.cpu().numpy())
        else:
            arrays = [_stored_array(tensor) for tensor in output]
            finite &= [bool(np.isfinite(array).all()) for array in arrays]
            columns.append(arrays)
    return list(zip(*columns, strict=True)), finite


def _stored_array(tensor: torch.Tensor) -> np.ndarray:
    is_text = tensor.dtype == torch.uint8
    return tensor.numpy() if is_text else storable(tensor.float().cpu().numpy())
