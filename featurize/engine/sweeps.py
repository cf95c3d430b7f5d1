"""One sweep through a set of inputs, batch by batch, for all the encoders that share them."""

import time
from collections.abc import Generator
from contextlib import ExitStack

import numpy as np
import torch
from tqdm import tqdm

from .decoding import Batch, Request, decoded_batches
from .jobs import JobResult, noun_for
from .sinks import Sink


class Sweep:
    def __init__(self, sinks: list[Sink], outcome: JobResult, device: torch.device, cores: int) -> None:
        self.sinks = sinks
        self.modality = sinks[0].job.modality
        self.label = f"{'+'.join(sink.job.encoder.name for sink in sinks)} {noun_for(self.modality)}s"
        inputs = {key: payload for sink in sinks for key, payload in sink.job.inputs.items()}
        self.total = len(inputs)
        self._done = 0
        self._outcome = outcome
        size = max(sink.batch_size for sink in sinks)
        if self.modality == "image":
            requests = [Request(sink.network.transform, set(sink.job.inputs)) for sink in sinks]
            self._batches = decoded_batches(list(inputs.items()), requests, size, device, cores)
        else:
            self._batches = _text_batches(sinks[0], size)

    @property
    def is_done(self) -> bool:
        return self._done == self.total

    def estimate_seconds(self) -> float:
        """Encodes a batch to warm up and a typical one to time, and returns how long the rest will take."""
        self._step()
        self._store_pending()
        if self.is_done:
            return 0
        started = time.perf_counter()
        count = self._step()
        self._store_pending()
        return (time.perf_counter() - started) / count * (self.total - self._done)

    def finish(self, bar: tqdm) -> None:
        bar.n = bar.last_print_n = self._done
        while not self.is_done:
            bar.update(self._step())
        self._store_pending()

    def close(self) -> None:
        """Writes out what is stored, and lets go of the networks."""
        sinks, self.sinks = self.sinks, []
        with ExitStack() as stack:
            stack.callback(self._batches.close)
            for sink in sinks:
                stack.callback(sink.flush)

    def _step(self) -> int:
        batch = next(self._batches)
        self._outcome.unreadable |= batch.unreadable
        # A GPU computes this batch while the last one is checked and stored.
        earlier = [sink.take_pending() for sink in self.sinks]
        for sink, keys, inputs in zip(self.sinks, batch.keys, batch.inputs, strict=True):
            sink.encode(keys, inputs)
        for sink, results in zip(self.sinks, earlier, strict=True):
            sink.store(results)
        self._done += batch.count
        return batch.count

    def _store_pending(self) -> None:
        for sink in self.sinks:
            sink.store(sink.take_pending())


def _text_batches(sink: Sink, size: int) -> Generator[Batch]:
    """In the encoder's own order, except that the second batch is the one whose length is most typical."""
    inputs = sink.job.inputs
    keys = sorted(inputs, key=sink.sort_key)
    batches = [keys[start : start + size] for start in range(0, len(keys), size)]
    if len(batches) > 2:
        lengths = np.array([sum(len(str(inputs[key])) for key in batch) for batch in batches[1:]])
        typical = 1 + int(np.abs(lengths - lengths.mean()).argmin())
        batches.insert(1, batches.pop(typical))
    for batch in batches:
        yield Batch(len(batch), [batch], [[inputs[key] for key in batch]])
