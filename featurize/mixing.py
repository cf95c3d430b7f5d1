"""fp32 vectors in the gaps among a GPU's half-precision ones, which they match but for rounding.

Each vector is stored under the fingerprint of the precision that made it. A mixed encoder only reads the two together.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..cache import Cache, Entries, Store
from ..cache.shard import Shard
from ..cache.store import Keys, key_array
from .fingerprint import PinnedEncoder

FILLER = "fp32"
_HALF_SPEED = 4
"""A guess at how many times as fast as fp32 a GPU is in half precision."""


def parts(encoder: PinnedEncoder) -> list[PinnedEncoder]:
    """The encoders of one precision that it reads. The last computes what none of them holds."""
    if not encoder.filled_with:
        return [encoder]
    own = replace(encoder, filled_with=None)
    return [own, replace(own, precision=encoder.filled_with)]


def _is_half(encoder: PinnedEncoder) -> bool:
    return encoder.precision == encoder.kind.half


def computed_in_fp32(encoder: PinnedEncoder) -> PinnedEncoder:
    """For a machine that its precision does not suit. Of its cached vectors, only half-precision ones still serve."""
    return replace(encoder, filled_with=FILLER) if _is_half(encoder) else replace(encoder, precision=FILLER)


def _mixed_throughout(half: PinnedEncoder) -> PinnedEncoder:
    return replace(computed_in_fp32(half), source=half.source and _mixed_throughout(half.source))


def with_mixed(cached: Sequence[PinnedEncoder]) -> Iterator[PinnedEncoder]:
    """The encoders, with the mixed one after each in half precision whose filler is among them."""
    fingerprints = {encoder.fingerprint for encoder in cached}
    for encoder in cached:
        yield encoder
        if _is_half(encoder) and replace(encoder, precision=FILLER).fingerprint in fingerprints:
            yield replace(encoder, filled_with=FILLER)


def forms(encoder: PinnedEncoder) -> list[PinnedEncoder]:
    """What a mixed encoder may turn out to be once its gaps are filled, the most exact first."""
    own = [*reversed(parts(encoder)), encoder] if encoder.filled_with else [encoder]
    sources = forms(encoder.source) if encoder.source else [None]
    return [replace(form, source=source) for form in own for source in sources]


def least_work(
    exact: PinnedEncoder, half: PinnedEncoder, on_gpu: bool, lacking: Callable[[PinnedEncoder], tuple[int, int]]
) -> PinnedEncoder:
    """The encoder in fp32, in half precision or mixed: the one that this machine would complete soonest.

    `lacking` counts what the cache lacks of an encoder's source, and of its own inputs.
    """
    in_fp32 = min(exact, _mixed_throughout(half), key=lacking)
    return half if on_gpu and lacking(half)[1] <= _HALF_SPEED * lacking(in_fp32)[1] else in_fp32


def entries_of(cache: Cache, encoder: PinnedEncoder, output: str) -> Entries:
    """All that the cache holds of one output, such as `image-pooled`."""
    stores = [cache.store(part.fingerprint, output) for part in parts(encoder)]
    return _MixedEntries(*stores) if encoder.filled_with else stores[0]


def holders(cache: Cache, encoder: PinnedEncoder, output: str, keys: Sequence[bytes | None]) -> list[str]:
    """For each key, the fingerprint under which its entry lies, or will. None gets the encoder's own."""
    own, filler = encoder.fingerprint, parts(encoder)[-1].fingerprint
    given = [key for key in keys if key]
    is_held = cache.store(own, output).contains(given)
    gaps = {key for key, held in zip(given, is_held, strict=True) if not held}
    return [filler if key in gaps else own for key in keys]


@dataclass(eq=False)
class _MixedEntries(Entries):
    half: Store
    filler: Store

    @property
    def shards(self) -> list[Shard]:
        return self.half.shards + self.filler.shards

    def contains(self, keys: Keys) -> np.ndarray:
        return self.half.contains(keys) | self.filler.contains(keys)

    def read(self, keys: Keys) -> list[np.ndarray]:
        wanted = key_array(keys)
        is_half = self.half.contains(wanted)
        half, filler = iter(self.half.read(wanted[is_half])), iter(self.filler.read(wanted[~is_half]))
        return [next(half if held else filler) for held in is_half]
