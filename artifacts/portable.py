"""A manifest without this machine's paths, since models are passed on."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..featurize.fingerprint import PinnedEncoder
from .manifest import Manifest

_ARCHITECTURE = re.compile(r"[\w-]{2,}:")
"""As in ViT-B-32:/path/to/weights. One letter is a Windows drive."""


def portable(manifest: Manifest) -> Manifest:
    """A local checkpoint keeps its path from the working folder if it lies within that, and else just its name."""
    settings = portable_settings(manifest.settings, manifest.encoders)
    encoders = [_portable_encoder(encoder) for encoder in manifest.encoders]
    return replace(manifest, settings=settings, encoders=encoders, data=replace(manifest.data, path=None))


def portable_settings(settings: dict[str, Any], encoders: Sequence[PinnedEncoder]) -> dict[str, Any]:
    """`encoders` are those whose checkpoints the settings may name."""
    return _portable_setting(settings, {each.checkpoint for encoder in encoders for each in encoder.with_sources})


def _portable_encoder(encoder: PinnedEncoder) -> PinnedEncoder:
    source = encoder.source and _portable_encoder(encoder.source)
    return replace(encoder, checkpoint=_relative(encoder.checkpoint), source=source)


def _portable_setting(value: Any, checkpoints: set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _portable_setting(inner, checkpoints) for name, inner in value.items()}
    if not isinstance(value, str):
        return value
    for checkpoint in sorted(checkpoints, key=len, reverse=True):
        value = value.replace(checkpoint, _relative(checkpoint))
    return _relative(value)


def _relative(checkpoint: str) -> str:
    architecture = match[0] if (match := _ARCHITECTURE.match(checkpoint)) else ""
    path = Path(checkpoint.removeprefix(architecture))
    if not path.is_absolute():
        return checkpoint
    here = Path.cwd()
    within = path.is_relative_to(here) and here != here.parent
    return f"{architecture}./{path.relative_to(here).as_posix() if within else path.name}"
