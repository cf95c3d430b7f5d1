"""An encoder pinned to its weights and settings, and the fingerprint by which the cache knows it."""

from dataclasses import asdict, dataclass
from typing import Any

from ..support.files import digest
from .catalog import ENCODERS, EncoderKind, EncoderSpec


@dataclass(frozen=True)
class PinnedEncoder:
    name: str
    checkpoint: str
    weights: str
    precision: str
    preprocess: str
    version: int
    source: PinnedEncoder | None = None
    revision: str | None = None
    """The hub's commit, where the checkpoint came from there."""
    question: str | None = None
    filled_with: str | None = None
    """The precision of the vectors that serve where the cache has none in `precision`. See `mixing`."""

    @property
    def kind(self) -> EncoderKind:
        return ENCODERS.named(self.name)

    @property
    def identity(self) -> dict[str, Any]:
        """All that changes the output. What a source or a question contributes is in each entry's key."""
        settings = {name: getattr(self, name) for name in ("weights", "precision", "preprocess", "version")}
        return {"family": self.kind.cached_as, **settings}

    @property
    def fingerprint(self) -> str:
        return digest(self.identity)

    @property
    def spec(self) -> EncoderSpec:
        return EncoderSpec(self.name, self.checkpoint, self.source.spec if self.source else None, self.question)

    @property
    def with_sources(self) -> list[PinnedEncoder]:
        return [self, *self.source.with_sources] if self.source else [self]

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"fingerprint": self.fingerprint}
