"""From an encoder's name to its fingerprint, without loading a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..cache import Cache
from ..cache.hashes import FileHashes
from ..support.checkpoints import checkpoint_files, find_local
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import digest
from ..tasks import Dataset
from .catalog import PRECISIONS, PREPROCESSING, Encoder, Kind, Spec, family, split_architecture
from .data import ImageLedger
from .inputs import needs_source, outputs, reads_source_tokens, slots

if TYPE_CHECKING:
    from .encoders.base import Network


class NotCachedError(MemeError):
    """The encoder never ran on this data, as opposed to having gone out of date."""


def network_class(kind: Kind) -> "type[Network]":
    module, _, name = kind.network.partition(".")
    return getattr(import_module(f".encoders.{module}", __package__), name)


def weights_digest(cache: Cache, checkpoint: str, location: Path) -> str:
    record = FileHashes(cache, location)
    keys = [
        (record.key(file.relative_to(location).as_posix(), file) or b"").hex() for file in checkpoint_files(location)
    ]
    record.save()
    return digest([split_architecture(checkpoint)[0], sorted(keys)])


def local_weights(cache: Cache, checkpoint: str) -> str | None:
    location = find_local(split_architecture(checkpoint)[1])
    return weights_digest(cache, checkpoint, location) if location else None


def source_spec(spec: Spec, data: Dataset) -> Spec | None:
    return (spec.source or Spec.parse(spec.kind.source or "")) if needs_source(spec.kind, data) else None


def _as_run(kind: Kind, precision: str) -> str:
    return kind.half if precision == "fp16" else precision


def pin(spec: Spec, data: Dataset, cache: Cache, precision: str, preprocess: str) -> Encoder:
    """The encoder that would run now. Downloads its checkpoint if need be."""
    checkpoint = spec.checkpoint or spec.kind.checkpoint
    network = network_class(spec.kind)
    own_precision = network.precision_for(spec.name, _as_run(spec.kind, precision))
    weights = weights_digest(cache, checkpoint, network.locate(spec.name, checkpoint))
    source = source_spec(spec, data)
    pinned_source = source and pin(source, data, cache, precision, preprocess)
    return Encoder(spec.name, checkpoint, weights, own_precision, preprocess, spec.kind.version, pinned_source)


def lacking(data: Dataset, encoder: Encoder, cache: Cache, tokens: bool) -> int:
    """How many inputs of `data` the cache does not hold."""
    if encoder.source and (count := lacking(data, encoder.source, cache, reads_source_tokens(encoder.kind))):
        return count
    return sum(
        max(
            int((~cache.store(encoder.fingerprint, f"{slot.modality}-{output}").contains(list(slot.distinct))).sum())
            for output in outputs(encoder.kind, tokens)
        )
        for slot in slots(data, encoder, cache)
    )


def cached_variants(
    spec: Spec,
    data: Dataset,
    cache: Cache,
    precisions: Sequence[str],
    preprocessing: Sequence[str],
    stale: bool = False,
) -> Iterator[Encoder]:
    """Cached encoders of this name, the most exact first. `stale` admits weights that have since changed."""
    checkpoint = spec.checkpoint or spec.kind.checkpoint
    own = [_as_run(spec.kind, precision) for precision in precisions]
    found = [
        Encoder(spec.name, checkpoint, **{name: value for name, value in identity.items() if name != "family"})
        for description in cache.encoders().values()
        if (identity := description["identity"])["family"] == family(spec.kind)
        and identity["version"] == spec.kind.version
        and identity["precision"] in own
        and identity["preprocess"] in preprocessing
        and checkpoint in description["checkpoints"]
    ]
    current = local_weights(cache, checkpoint) if found and not stale else None
    source = source_spec(spec, data)
    for encoder in sorted(found, key=lambda e: (preprocessing.index(e.preprocess), own.index(e.precision))):
        if current in (None, encoder.weights):
            sources = cached_variants(source, data, cache, precisions, preprocessing, stale) if source else [None]
            yield from (replace(encoder, source=variant) for variant in sources)


def cached_specs(name: str, cache: Cache) -> list[Spec]:
    """Every way in which an encoder of this name was featurized."""
    named = (text for description in cache.encoders().values() for text in description["specs"])
    return [Spec.parse(text) for text in dict.fromkeys(named) if text.partition(":")[0] == name]


def find_cached(
    spec: Spec,
    data: Dataset,
    ledger: ImageLedger,
    tokens: bool = False,
    precision: str | None = None,
    preprocess: str | None = None,
) -> Encoder:
    """The cached encoder that covers `data`. A bare name takes its default checkpoint, else the only one there."""
    cache = ledger.cache
    precisions, preprocessing = [precision] if precision else PRECISIONS, [preprocess] if preprocess else PREPROCESSING

    def covering(candidate: Spec) -> Encoder | None:
        variants = cached_variants(candidate, data, cache, precisions, preprocessing)
        return next((variant for variant in variants if not lacking(data, variant, cache, tokens)), None)

    if encoder := covering(spec):
        return encoder
    alike = [
        other
        for other in cached_specs(spec.name, cache)
        if spec.checkpoint in (None, other.checkpoint) and spec.source in (None, other.source)
    ]
    # A default checkpoint that covers part of the data is out of date, not absent.
    default_is_cached = spec.checkpoint is None and any(other.checkpoint == spec.kind.checkpoint for other in alike)
    others = {found.fingerprint: found for found in map(covering, alike) if found}
    if len(others) > 1:
        raise MemeError(f"{cache.folder} holds several: {first_few(e.spec for e in others.values())}. Name one.")
    for encoder in others.values():
        if not default_is_cached or encoder.checkpoint == spec.kind.checkpoint:
            say(f"Using {encoder.spec}, the only {spec.name} in the cache for this data.")
            return encoder
    raise _not_cached(spec, alike, data, ledger, tokens)


def _not_cached(spec: Spec, alike: list[Spec], data: Dataset, ledger: ImageLedger, tokens: bool) -> MemeError:
    spec = alike[0] if len(alike) == 1 else spec
    variants = list(cached_variants(spec, data, ledger.cache, PRECISIONS, PREPROCESSING))
    stores = [ledger.cache.store(e.fingerprint, name) for e in variants for name in ledger.cache.outputs(e.fingerprint)]
    if damage := next((error for store in stores for error in store.damaged.values()), None):
        return damage
    fix = f"Run: meme featurize {data.path} --encoder {spec}{' --tokens' * tokens}"
    if ledger.changed and variants:
        cause = f"{len(ledger.changed):,} images have changed since they were encoded: {first_few(ledger.changed)}"
    elif spec in alike and not variants:
        cause = f"The weights of {spec} have changed since it was featurized"
    else:
        what = "tokens" if tokens else "vectors"
        return NotCachedError(f"The cache {ledger.cache.folder} lacks {spec} {what} for {data.path}. {fix}")
    return MemeError(f"{cause}. {fix}")
