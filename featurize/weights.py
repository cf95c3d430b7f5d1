"""Finding an encoder's weights, and pinning it to them."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..cache import Cache
from ..cache.hashes import FileHashes
from ..support.checkpoints import checkpoint_files, find_local
from ..support.files import digest
from .catalog import EncoderKind, EncoderSpec, PinnedEncoder, split_architecture

if TYPE_CHECKING:
    from .encoders.base import Encoder


def network_class(kind: EncoderKind) -> "type[Encoder]":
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


def weights_are_current(cache: Cache, checkpoint: str, weights: str) -> bool | None:
    """Whether the checkpoint on this machine has the digest `weights`. None if it is not here."""
    current = local_weights(cache, checkpoint)
    return None if current is None else current == weights


def precision_as_run(kind: EncoderKind, precision: str) -> str:
    return kind.half if precision == "fp16" else precision


def pin(spec: EncoderSpec, cache: Cache, precision: str, preprocess: str) -> PinnedEncoder:
    """The encoder that would run now, over the source that `spec` names. Downloads checkpoints if need be."""
    checkpoint = spec.checkpoint or spec.kind.checkpoint
    network = network_class(spec.kind)
    own_precision = network.precision_for(spec.name, precision_as_run(spec.kind, precision))
    weights = weights_digest(cache, checkpoint, network.locate(spec.name, checkpoint))
    source = spec.source and pin(spec.source, cache, precision, preprocess)
    return PinnedEncoder(spec.name, checkpoint, weights, own_precision, preprocess, spec.kind.version, source)
