"""An encoder's cached outputs for one field of a corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cache import Entries
from ..cache.store import key_array
from ..tasks.folds import number
from .fingerprint import PinnedEncoder
from .inputs import Slot, slots
from .mixing import entries_of
from .resolved import ResolvedData, per_corpus


@dataclass(eq=False)
class Block:
    """One output of one encoder for one field, with each distinct input once."""

    slot: Slot
    output: str
    store: Entries

    @cached_property
    def keys(self) -> np.ndarray:
        return key_array(list(self.slot.distinct))

    @cached_property
    def index(self) -> np.ndarray:
        """(examples,): each example's row in `keys`, or -1 where it lacks the input."""
        return number(self.slot.keys)

    @property
    def width(self) -> int:
        return self.store.width

    @property
    def count(self) -> int:
        """Of the distinct inputs."""
        return len(self.keys)

    def chunks(self) -> Iterator[np.ndarray]:
        """The vectors of `keys` in order, as float32 matrices of a few megabytes."""
        for _, entries in self.store.stream(self.keys):
            yield np.stack(entries).astype(np.float32)

    def entries(self, rows: np.ndarray) -> list[np.ndarray | None]:
        """For each example a vector, or (tokens, width), or None where the input is absent."""
        index = self.index[rows]
        wanted = np.unique(index[index >= 0])
        found = dict(zip(wanted.tolist(), self.store.read(self.keys[wanted]), strict=True))
        return [found.get(place) for place in index.tolist()]

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """(rows, width) float32, with NaN where the input is absent."""
        absent = np.full(self.store.width, np.nan, np.float16)
        entries = [absent if entry is None else entry for entry in self.entries(rows)]
        return np.array(entries).astype(np.float32).reshape(len(rows), self.store.width)


@per_corpus
def blocks(corpus: ResolvedData, encoder: PinnedEncoder, output: str) -> list[Block]:
    """One for each field that the encoder reads. The same arguments give the very same blocks."""
    found = slots(corpus, encoder)
    return [Block(slot, output, entries_of(corpus.cache, encoder, f"{slot.modality}-{output}")) for slot in found]
