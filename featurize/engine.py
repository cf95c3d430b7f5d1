"""Running networks over the inputs that the cache lacks."""

from __future__ import annotations

import gc
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..cache import Cache, Writer
from ..cache.shard import storable
from ..support.checkpoints import loading
from ..support.console import format_bytes, progress, say
from ..support.device import choose_device, computing, has_bf16
from ..support.errors import MemeError
from .catalog import PinnedEncoder
from .decoding import decoded_batches
from .encoders.base import Encoder, Outputs
from .jobs import Job, Outcome, passes
from .weights import network_class, weights_digest


@dataclass
class _Sink:
    """Where one job's results go."""

    job: Job
    network: Encoder
    writers: dict[str, Writer]
    batch_size: int
    sized: bool = False
    pending: list[tuple[list[bytes], Any, Outputs]] = field(default_factory=list)


class Engine:
    def __init__(self, cache: Cache, device: str = "auto", keep_loaded: bool = False, quiet: bool = False) -> None:
        self.cache, self.device, self.keep_loaded, self.quiet = cache, choose_device(device), keep_loaded, quiet
        self._networks: dict[str, Encoder] = {}

    def network(self, encoder: PinnedEncoder) -> Encoder:
        if encoder.fingerprint not in self._networks:
            if encoder.version != encoder.kind.version:
                raise MemeError(f"The {encoder.name} encoder has changed since this model was trained. Train it again.")
            kind = network_class(encoder.kind)
            location = kind.locate(encoder.name, encoder.checkpoint)
            if weights_digest(self.cache, encoder.checkpoint, location) != encoder.weights:
                raise MemeError(
                    f"The weights of {encoder.spec} are not those that the model was trained with. "
                    "Restore them, or featurize and train again."
                )
            with loading(encoder.checkpoint):
                self._networks[encoder.fingerprint] = kind(encoder, location, self.device, self.cache)
        return self._networks[encoder.fingerprint]

    def embed(self, encoder: PinnedEncoder, modality: str, inputs: Sequence[Any]) -> np.ndarray:
        """(inputs, width) pooled vectors of texts or PIL images. Nothing is stored."""
        network = self.network(encoder)
        network.keep_tokens = False
        batch = torch.stack([network.transform(image) for image in inputs]) if modality == "image" else list(inputs)
        with torch.inference_mode(), computing(self.device, encoder.precision):
            return torch.stack(list(network.encode(modality, batch)["pooled"])).float().cpu().numpy()

    def runs_quickly(self, precision: str) -> bool:
        return self.device.type != "cpu" or (precision == "bf16" and has_bf16())

    def release(self, keep: Sequence[Job] = ()) -> None:
        if not self.keep_loaded:
            wanted = {job.encoder.fingerprint for job in keep}
            self._networks = {name: network for name, network in self._networks.items() if name in wanted}
            gc.collect()

    def run(self, jobs: Sequence[Job]) -> Outcome:
        outcome = Outcome()
        ordered = passes(jobs)
        for index, together in enumerate(ordered):
            self._run_pass(together, outcome)
            self.release(keep=[job for later in ordered[index + 1 :] for job in later])
        return outcome

    def _run_pass(self, jobs: list[Job], outcome: Outcome) -> None:
        sinks = [self._sink(job) for job in jobs]
        inputs = {key: payload for job in jobs for key, payload in job.inputs.items()}
        label = f"{'+'.join(job.encoder.name for job in jobs)} {jobs[0].modality}s"
        try:
            with tqdm(disable=True) if self.quiet else progress(label, len(inputs), jobs[0].modality) as bar:
                for count, batches in self._batches(sinks, inputs, outcome):
                    # A GPU computes this batch while the last one is checked and stored.
                    earlier = [(sink, sink.pending[:]) for sink in sinks]
                    for sink, (keys, batch) in zip(sinks, batches, strict=True):
                        sink.pending = self._encode(sink, keys, batch) if keys else []
                    for sink, results in earlier:
                        self._store(sink, results, outcome)
                    bar.update(count)
            for sink in sinks:
                self._store(sink, sink.pending, outcome)
        finally:
            for sink in sinks:
                for writer in sink.writers.values():
                    writer.flush()

    def _sink(self, job: Job) -> _Sink:
        network = self.network(job.encoder)
        network.keep_tokens = "tokens" in job.outputs
        writers = {name: Writer(job.store(self.cache, name).folder) for name in job.outputs}
        size = network.batch_size[job.modality] * (16 if self.device.type == "cuda" else 1)
        return _Sink(job, network, writers, size)

    def _batches(
        self, sinks: list[_Sink], inputs: dict[bytes, Any], outcome: Outcome
    ) -> Iterator[tuple[int, list[tuple[list[bytes], Any]]]]:
        size = max(sink.batch_size for sink in sinks)
        if sinks[0].job.modality == "image":
            wants = [(sink.network.transform, set(sink.job.inputs)) for sink in sinks]
            for count, batches, faults in decoded_batches(inputs, wants, size, self.device):
                outcome.unreadable |= faults
                yield count, batches
            return
        keys = sorted(inputs, key=lambda key: sinks[0].network.sort_key(inputs[key]))
        for start in range(0, len(keys), size):
            chosen = keys[start : start + size]
            yield len(chosen), [(chosen, [inputs[key] for key in chosen])]

    def _compute(self, sink: _Sink, batch: Any, precision: str) -> Outputs:
        with torch.inference_mode(), computing(self.device, precision):
            return sink.network.encode(sink.job.modality, batch)

    def _encode(self, sink: _Sink, keys: list[bytes], batch: Any) -> list[tuple[list[bytes], Any, Outputs]]:
        results, start = [], 0
        while start < len(keys):
            part = slice(start, start + sink.batch_size)
            try:
                outputs = self._compute(sink, batch[part], sink.job.encoder.precision)
            except torch.OutOfMemoryError as error:
                if sink.batch_size == 1:
                    raise MemeError(
                        f"{sink.job.encoder.spec} does not fit on {self.device}. Use --device cpu."
                    ) from error
                sink.batch_size = max(1, min(sink.batch_size, len(keys)) // 2)
                continue
            results.append((keys[part], batch[part], outputs))
            start = part.stop
        return results

    def _store(self, sink: _Sink, results: list[tuple[list[bytes], Any, Outputs]], outcome: Outcome) -> None:
        for keys, batch, outputs in results:
            entries, finite = _entries(outputs, sink.job.outputs)
            if not finite.all() and sink.job.encoder.precision == "fp16":
                # bfloat16 has float32's range, so what overflowed on the way may still end within float16.
                wider, mended = _entries(self._compute(sink, batch, "bf16"), sink.job.outputs)
                for row in np.flatnonzero(mended & ~finite):
                    entries[row], finite[row] = wider[row], True
            if not sink.sized:
                self._check_space(sink, entries)
            for key, entry, sound in zip(keys, entries, finite, strict=True):
                if not sound:
                    outcome.not_finite.append(f"{sink.job.encoder.name} on {str(sink.job.inputs[key])[:200]!r}")
                    continue
                for writer, values in zip(sink.writers.values(), entry, strict=True):
                    writer.add(key, values)
                outcome.encoded += 1

    def _check_space(self, sink: _Sink, entries: list[tuple[np.ndarray, ...]]) -> None:
        sink.sized = True
        job, inputs = sink.job, list(sink.job.inputs.values())
        needed = sum(values.nbytes for entry in entries for values in entry) / len(entries) * len(inputs)
        if job.modality != "image" and "tokens" in job.outputs:
            # The first batch holds the longest inputs.
            lengths = sorted(len(str(payload)) + 8 for payload in inputs)
            needed *= float(np.mean(lengths) / np.mean(lengths[-len(entries) :]))
        if "tokens" in job.outputs and not self.quiet:
            say(f"{job.encoder.name} {job.modality} tokens will take about {format_bytes(needed)}.")
        if needed > (free := shutil.disk_usage(self.cache.folder).free):
            raise MemeError(
                f"{job.encoder.name} needs about {format_bytes(needed)}, but {self.cache.folder} has "
                f"{format_bytes(free)} of free space. Free some, run `meme cache prune`, or choose another --cache."
            )


def _entries(outputs: Outputs, names: Sequence[str]) -> tuple[list[tuple[np.ndarray, ...]], np.ndarray]:
    """Each input's arrays as they will be stored, and whether all of them are finite."""
    columns, finite = [], np.ones(len(outputs[names[0]]), bool)
    for name in names:
        output = outputs[name]
        if isinstance(output, torch.Tensor):
            output = output.half()
            finite &= output.isfinite().flatten(1).all(1).cpu().numpy()
            columns.append(output.cpu().numpy())
        else:
            arrays = [e.numpy() if e.dtype == torch.uint8 else storable(e.float().cpu().numpy()) for e in output]
            finite &= [bool(np.isfinite(array).all()) for array in arrays]
            columns.append(arrays)
    return list(zip(*columns, strict=True)), finite
