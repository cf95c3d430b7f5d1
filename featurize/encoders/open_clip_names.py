"""Checkpoints that are named by one of open_clip's architectures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import open_clip
from open_clip.transform import PreprocessCfg

from ...support.errors import MemeError
from ..catalog import split_architecture


@dataclass(frozen=True)
class Listed:
    """ARCHITECTURE:TAG, ARCHITECTURE:FILE, or ARCHITECTURE:TAG:FILE for a file that was trained as TAG was."""

    architecture: str
    tag: str
    file: str

    @classmethod
    def parse(cls, checkpoint: str) -> Listed | None:
        """None for a folder or a hub name."""
        prefix, weights = split_architecture(checkpoint)
        if not prefix:
            prefix, _, weights = checkpoint.partition("/")
        architecture, _, tag = prefix.partition(":")
        if architecture not in open_clip.list_models():
            return None
        tags = open_clip.list_pretrained_tags_by_model(architecture)
        if not weights and len(tags) == 1:
            return cls(architecture, tags[0], "")
        if not tag and weights in tags:
            return cls(architecture, weights, "")
        is_file = Path(weights).suffix or Path(weights).is_file()
        if is_file and tag in ("", *tags):
            return cls(architecture, tag, weights)
        raise MemeError(
            f"Name the weights of {architecture}, as clip:{architecture}:TAG or :TAG:FILE. Tags: {', '.join(tags)}."
        )

    @property
    def origin(self) -> str:
        """The file or the hub repository."""
        repository = self._published.get("hf_hub", "").rpartition("/")[0]
        return self.file or repository or f"{self.architecture}:{self.tag}"

    @property
    def quick_gelu(self) -> bool:
        """OpenAI's weights, among others, need QuickGELU whether or not the architecture's name says so."""
        return bool(self._published.get("quick_gelu") or self.config.get("quick_gelu"))

    @property
    def preprocessing(self) -> dict[str, Any]:
        return {name: value for name, value in self._published.items() if hasattr(PreprocessCfg, name)}

    @property
    def config(self) -> dict[str, Any]:
        return open_clip.get_model_config(self.architecture) or {}

    def check_unambiguous(self) -> None:
        """A file holds no word of its activation or its colour scale, and the wrong ones fail in silence."""
        if self.tag:
            return
        tags = open_clip.list_pretrained_tags_by_model(self.architecture)
        if any(Listed(self.architecture, tag, "")._arithmetic != self._arithmetic for tag in tags):
            raise MemeError(
                f"{self.file} does not say which activation and colour scale it was trained with. Name the published "
                f"weights that it is, or came from, as clip:{self.architecture}:TAG:{self.file}. "
                f"Tags: {', '.join(tags)}."
            )

    @property
    def _arithmetic(self) -> tuple[object, ...]:
        scale = PreprocessCfg(**self.preprocessing)
        return self.quick_gelu, tuple(scale.mean), tuple(scale.std)

    @property
    def _published(self) -> dict[str, Any]:
        return open_clip.get_pretrained_cfg(self.architecture, self.tag)
