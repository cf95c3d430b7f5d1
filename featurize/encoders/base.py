"""The interface of a frozen network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from ...cache import Cache
from ...support.checkpoints import locate
from ...support.device import DTYPES
from ...support.errors import MemeError
from ..catalog import PinnedEncoder

Outputs = Mapping[str, torch.Tensor | Sequence[torch.Tensor]]
"""By output name, one vector or matrix for each input."""

_Module = TypeVar("_Module", bound=nn.Module)


@dataclass(frozen=True)
class Squash:
    """Resizes the whole image, so that no caption is cropped away. Encoders with equal settings share the work."""

    size: tuple[int, int]
    interpolation: str = "bicubic"

    def __call__(self, image: Image.Image) -> torch.Tensor:
        pixels = torch.from_numpy(np.array(image))[None].permute(0, 3, 1, 2)
        mode = "bilinear" if self.interpolation == "bilinear" else "bicubic"
        return functional.interpolate(pixels, self.size, mode=mode, antialias=True)[0].permute(1, 2, 0)


class Encoder(ABC):
    batch_size: ClassVar[Mapping[str, int]] = {"image": 8, "text": 32}
    """Inputs in a step on a CPU, by modality."""
    supports_int8: ClassVar[bool] = False
    transform: Callable[[Image.Image], torch.Tensor]
    mean: Sequence[float]
    std: Sequence[float]

    def __init__(self, encoder: PinnedEncoder, location: Path, device: torch.device, cache: Cache) -> None:
        self.encoder, self.device, self.cache = encoder, device, cache
        self.whole = encoder.preprocess == "whole"
        self.keep_tokens = False
        self.load(location)

    @classmethod
    def locate(cls, name: str, checkpoint: str) -> Path:
        return locate(checkpoint, f"{name}:/path/to/folder")

    @classmethod
    def precision_for(cls, name: str, asked: str) -> str:
        if asked == "int8" and not cls.supports_int8:
            raise MemeError(f"The encoder {name} has no int8 form. Featurize it without --precision int8.")
        return asked

    @abstractmethod
    def load(self, location: Path) -> None: ...

    @abstractmethod
    def encode(self, modality: str, batch: Any) -> Outputs: ...

    def sort_key(self, payload: Any) -> Any:
        """Inputs of like length share a batch, the longest first."""
        return -len(str(payload))

    def place(self, module: _Module) -> _Module:
        module = module.eval().requires_grad_(False).to(self.device)
        # Autocast would otherwise convert these weights again at every step.
        for layer in module.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and self.encoder.precision in ("fp16", "bf16"):
                layer.to(DTYPES[self.encoder.precision])
        return module

    def normalised(self, batch: torch.Tensor) -> torch.Tensor:
        """Bytes from `Squash` are scaled on the device. A library's own transform has done so already."""
        batch = batch.to(self.device, non_blocking=True)
        if batch.dtype != torch.uint8:
            return batch
        if not hasattr(self, "_scale"):
            mean, std = (torch.tensor(values, device=self.device) for values in (self.mean, self.std))
            self._scale, self._shift = 1 / (255 * std), -mean / std
        return torch.addcmul(self._shift, batch, self._scale).permute(0, 3, 1, 2)

    def runnable(self, name: str, tower: nn.Module) -> Callable[..., Sequence[torch.Tensor]]:
        """The tower itself, or its int8 form."""
        if self.encoder.precision != "int8":
            return tower
        from .int8 import Int8Tower

        return Int8Tower(tower, f"{self.encoder.fingerprint}-{name}")


def text_entry(text: str) -> torch.Tensor:
    """Text as the cache stores it: a column of UTF-8 bytes."""
    return torch.tensor(list(text.encode()), dtype=torch.uint8).reshape(-1, 1)
