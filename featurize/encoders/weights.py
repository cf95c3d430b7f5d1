"""Pinning an encoder to its weights, and finding those weights again."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ...cache import Cache
from ...support.checkpoints import hub
from ...support.checkpoints.locating import find_local, locate, repository_of
from ...support.checkpoints.published import published
from ...support.console import agrees
from ...support.errors import MemeError
from ..catalog import EncoderKind, EncoderSpec, split_architecture
from ..fingerprint import PinnedEncoder
from .digests import valid_digests

if TYPE_CHECKING:
    from .base import Encoder


def encoder_class(kind: EncoderKind) -> type[Encoder]:
    return resolve_name(kind.network)


def precision_as_run(kind: EncoderKind, precision: str) -> str:
    return kind.half if precision == "fp16" else precision


def pin(spec: EncoderSpec, cache: Cache, precision: str, preprocess: str) -> PinnedEncoder:
    """The encoder that would run now, over the source that `spec` names. Downloads checkpoints if need be."""
    kind, checkpoint = spec.kind, spec.checkpoint or spec.kind.checkpoint
    encoder = encoder_class(kind)
    encoder.check_checkpoint(checkpoint)
    own_precision = encoder.precision_for(spec.name, precision_as_run(kind, precision))
    location = encoder.locate(spec.name, checkpoint)
    digests = valid_digests(cache, checkpoint, location, kind.layout, encoder.other_files(checkpoint))
    pinned = PinnedEncoder(
        spec.name,
        checkpoint,
        next(digests),
        own_precision,
        preprocess,
        kind.version,
        source=spec.source and pin(spec.source, cache, precision, preprocess),
        revision=hub.commit_of(location) if repository_of(encoder.origin(checkpoint)) else None,
        question=spec.question,
    )
    return _as_already_cached(pinned, cache, digests)


def _as_already_cached(pinned: PinnedEncoder, cache: Cache, former_digests: Iterator[str]) -> PinnedEncoder:
    """Under the digest by which the cache knows these weights, so that nothing is encoded a second time."""
    settings = pinned.identity | {"weights": None}
    identities = [description["identity"] for description in cache.encoders().values()]
    known = {identity["weights"] for identity in identities if identity | {"weights": None} == settings}
    if not known or pinned.weights in known:
        return pinned
    return replace(pinned, weights=next((weights for weights in former_digests if weights in known), pinned.weights))


def weights_are_current(cache: Cache, encoder: PinnedEncoder) -> bool | None:
    """Whether the checkpoint of that name on this machine is still the encoder's. None if it is not here."""
    _, path_or_name = split_architecture(encoder.checkpoint)
    repository = repository_of(path_or_name)
    location = hub.usual_snapshot(repository) if repository else find_local(path_or_name)
    if location and encoder.weights in valid_digests(cache, encoder.checkpoint, location, encoder.kind.layout):
        return True
    # Only now does it matter whether the copy is whole, which takes the hub's slow library to find out.
    return False if find_local(path_or_name) else None


def find_weights(encoder: PinnedEncoder, cache: Cache, yes: bool) -> tuple[PinnedEncoder, Path]:
    """The very weights of `encoder`, and the encoder under the name that they have on this machine.

    A model can come from anyone, so it downloads nothing but a default checkpoint unless the user agrees.
    """
    for candidate in _aliases(encoder, cache):
        for location in _local_copies(candidate):
            if _holds_weights(location, candidate, cache):
                return candidate, location

    loader = encoder_class(encoder.kind)
    origin = loader.origin(encoder.checkpoint)
    repository = repository_of(origin)
    if repository and not yes and not _is_default(encoder, repository):
        _ask_to_download(encoder, repository)
    if repository and encoder.revision:
        location = locate(origin, loader.local_form(encoder.name), commit=encoder.revision)
    else:
        location = loader.locate(encoder.name, encoder.checkpoint)
    if not _holds_weights(location, encoder, cache):
        raise MemeError(
            f"The weights of {encoder.spec} are not those that the model was trained with. "
            "Restore them, or featurize and train again."
        )
    return encoder, location


def _aliases(encoder: PinnedEncoder, cache: Cache) -> Iterator[PinnedEncoder]:
    yield encoder
    architecture, _ = split_architecture(encoder.checkpoint)
    for description in cache.encoders().values():
        if description["identity"].get("family") == encoder.kind.cached_as:
            for checkpoint in description["checkpoints"]:
                if checkpoint != encoder.checkpoint and split_architecture(checkpoint)[0] == architecture:
                    yield replace(encoder, checkpoint=checkpoint, revision=None)


def _local_copies(encoder: PinnedEncoder) -> list[Path]:
    origin = encoder_class(encoder.kind).origin(encoder.checkpoint)
    if repository := repository_of(origin):
        return hub.snapshots(repository)
    location = find_local(origin)
    return [location] if location else []


def _holds_weights(location: Path, encoder: PinnedEncoder, cache: Cache) -> bool:
    other_files = encoder_class(encoder.kind).other_files(encoder.checkpoint)
    return encoder.weights in valid_digests(cache, encoder.checkpoint, location, encoder.kind.layout, other_files)


def _is_default(encoder: PinnedEncoder, repository: str) -> bool:
    """Anyone can add a commit to a repository by proposing a change, so another commit is not the default."""
    if commit := published(repository).commit:
        return encoder.revision in (None, commit)
    return encoder.checkpoint == encoder.kind.checkpoint


def _ask_to_download(encoder: PinnedEncoder, repository: str) -> None:
    commit = f" at commit {encoder.revision[:8]!r}" if encoder.revision else ""
    need = f"This model needs {repository}{commit} from the Hugging Face hub, which is not one of meme's defaults."
    if not agrees(f"{need} Download it?"):
        raise MemeError(f"{need} Nothing was downloaded. If you trust it, pass --yes.")
