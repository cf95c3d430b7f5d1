"""The checkpoints that commands use when the user names none."""

from .catalog import ENCODERS, EncoderSpec
from .resolved import ResolvedData


def default_checkpoints(corpus: ResolvedData) -> dict[str, str]:
    """By encoder name, for `clip` and `text`."""
    return {name: ENCODERS[name].checkpoint for name in ("clip", "text")}


def default_encoder(name: str, corpus: ResolvedData) -> EncoderSpec:
    """`clip`, `clip-image` or `text`, with the checkpoint that suits the corpus."""
    return EncoderSpec(name, default_checkpoints(corpus)[name.removesuffix("-image")])
