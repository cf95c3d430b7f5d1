"""The work that the cache still lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...cache import Cache, Store
from ..fingerprint import PinnedEncoder
from ..inputs import outputs, slots
from ..mixing import parts
from ..resolved import ResolvedData


@dataclass
class Job:
    encoder: PinnedEncoder
    modality: str
    outputs: tuple[str, ...]
    inputs: dict[bytes, Any]

    def store(self, cache: Cache, output: str) -> Store:
        return cache.store(self.encoder.fingerprint, f"{self.modality}-{output}")

    def remaining(self, cache: Cache) -> Job:
        """Without the inputs that are cached and sound, or the outputs that are complete."""
        keys = list(self.inputs)
        lacking = {}
        for output in self.outputs:
            store = self.store(cache, output)
            store.refresh()
            store.repair(keys)
            if (absent := ~store.contains(keys)).any():
                lacking[output] = absent
        if not lacking:
            return Job(self.encoder, self.modality, (), {})
        rows = np.flatnonzero(np.any(list(lacking.values()), axis=0))
        # `tokens` stays, since it also tells the encoder to give the outputs that go with them.
        wanted = tuple(output for output in self.outputs if output in lacking or output == "tokens")
        return Job(self.encoder, self.modality, wanted, {keys[row]: self.inputs[keys[row]] for row in rows})


@dataclass
class JobResult:
    encoded: int = 0
    unreadable: dict[bytes, str] = field(default_factory=dict)
    not_finite: list[str] = field(default_factory=list)

    def add(self, other: JobResult) -> None:
        self.encoded += other.encoded
        self.unreadable |= other.unreadable
        self.not_finite += other.not_finite


def passes(jobs: Sequence[Job]) -> list[list[Job]]:
    """All the image jobs together, since they share each decoded image; then every other job alone."""
    images = [job for job in jobs if job.modality == "image"]
    return ([images] if images else []) + [[job] for job in jobs if job.modality != "image"]


def jobs_for(corpus: ResolvedData, encoder: PinnedEncoder, tokens: bool) -> Iterator[Job]:
    """Everything that `encoder` would store for the corpus, each distinct input once. A mixed one stores only gaps."""
    found, names = slots(corpus, encoder), outputs(encoder.kind, tokens)
    *only_read, computing = parts(encoder)
    for modality in encoder.kind.reads:
        inputs = {key: value for slot in found if slot.modality == modality for key, value in slot.distinct.items()}
        for part in only_read:
            inputs = Job(part, modality, names, inputs).remaining(corpus.cache).inputs
        yield Job(computing, modality, names, inputs)


_NOUNS = {"grounded": "meme", "illustrated": "question", "probe": "pair"}


def noun_for(modality: str) -> str:
    return _NOUNS.get(modality, modality)


def input_count(jobs: Sequence[Job]) -> int:
    """Jobs that share an input count it once."""
    return len({key for job in jobs for key in job.inputs})


def describe_work(jobs: Sequence[Job]) -> str:
    """Such as `2,817 images with clip and vgg; 1 text with clip`."""
    parts = []
    for together in passes(jobs):
        count = input_count(together)
        noun = noun_for(together[0].modality)
        names = " and ".join(job.encoder.name for job in together)
        parts.append(f"{count:,} {noun if count == 1 else noun + 's'} with {names}")
    return "; ".join(parts)
