"""The interface of a frozen network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from ...cache import Cache
from ...support.checkpoints.locating import locate
from ...support.device import DTYPES, computing
from ...support.errors import MemeError
from ...support.locks import lock_for
from ..fingerprint import PinnedEncoder

Outputs = Mapping[str, torch.Tensor | Sequence[torch.Tensor]]
"""By output name, one vector or matrix for each input."""


@dataclass(frozen=True)
class Squash:
    """Resizes the whole image, so that no caption is cropped away. Encoders with equal settings share the work."""

    size: tuple[int, int]
    interpolation: str = "bicubic"

    def __call__(self, image: Image.Image) -> torch.Tensor:
        """(height, width, 3) bytes."""
        pixels = torch.from_numpy(np.array(image))[None].permute(0, 3, 1, 2)
        mode = "bilinear" if self.interpolation == "bilinear" else "bicubic"
        return functional.interpolate(pixels, self.size, mode=mode, antialias=True)[0].permute(1, 2, 0)


class Encoder(ABC):
    """A frozen network. A subclass writes `load` and `encode`, and one line of `catalog.ENCODERS` names it."""

    batch_size: ClassVar[Mapping[str, int]] = {"image": 8, "text": 32}
    """Inputs in a step on a CPU, by modality."""
    int8_form: ClassVar[Literal["graph", "layers"] | None] = None
    """How `load` serves int8, if it does: through `runnable`, or through `int8_layers.quantise_layers`."""

    transform: Callable[[Image.Image], torch.Tensor]
    """From an RGB image to one row of a batch. An encoder of images sets it in `load`."""
    mean: Sequence[float]
    std: Sequence[float]
    """By colour, for `normalised`."""

    def __init__(self, pinned: PinnedEncoder, location: Path, device: torch.device, cache: Cache) -> None:
        self.pinned = pinned
        self.device = device
        self.cache = cache
        self.whole = pinned.preprocess == "whole"
        self.keep_tokens = False
        self.lock = lock_for(device.type)
        """Held to use the network or its outputs, since tokenizers and networks keep settings between their steps."""
        with self.lock:
            self.load(location)

    @abstractmethod
    def load(self, location: Path) -> None:
        """Reads the checkpoint's file or folder."""

    @abstractmethod
    def encode(self, modality: str, batch: Any) -> Outputs:
        """`batch` is a list of texts, or what `transform` gave for each image, stacked where the shapes agree."""

    @classmethod
    def for_checkpoint(cls, checkpoint: str, location: Path) -> type[Encoder]:
        """The class that loads this checkpoint, where one encoder's name takes those of several kinds."""
        return cls

    @classmethod
    def origin(cls, checkpoint: str) -> str:
        """The path or hub name that a checkpoint's name stands for."""
        return checkpoint

    @classmethod
    def local_form(cls, name: str) -> str:
        """How a user names a local checkpoint."""
        return f"{name}:/path/to/folder"

    @classmethod
    def check_checkpoint(cls, checkpoint: str) -> None:
        """Refuses a name that does not settle what the model computes. Models already trained on it are not asked."""
        return

    @classmethod
    def locate(cls, name: str, checkpoint: str) -> Path:
        return locate(cls.origin(checkpoint), cls.local_form(name))

    @classmethod
    def other_files(cls, checkpoint: str) -> list[Path]:
        """Files outside the checkpoint's location that change the output, and so belong in the fingerprint."""
        return []

    @classmethod
    def precision_for(cls, name: str, asked: str) -> str:
        if asked == "int8" and cls.int8_form is None:
            raise MemeError(f"The encoder {name} has no int8 form. Featurize it without --precision int8.")
        return asked

    def sort_key(self, payload: Any) -> Any:
        """Inputs of like length share a batch, the longest first."""
        return -len(str(payload))

    def compute(self, modality: str, batch: Any, tokens: bool = False, precision: str | None = None) -> Outputs:
        """`encode` with no gradients, by default at the pinned precision."""
        self.keep_tokens = tokens
        with self.inference(precision):
            return self.encode(modality, batch)

    @contextmanager
    def inference(self, precision: str | None = None) -> Iterator[None]:
        precision = precision or self.pinned.precision
        if precision == "int8" and self.int8_form == "layers":
            precision = "fp32"  # That of the layers that were spared.
        with torch.inference_mode(), computing(self.device, precision):
            yield

    def place[Module: nn.Module](self, module: Module) -> Module:
        """Freezes a module and moves it to the device."""
        module = module.eval().requires_grad_(False).to(self.device)
        if self.pinned.precision in ("fp16", "bf16"):
            # Autocast would otherwise convert these weights again at every step.
            for layer in module.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d):
                    layer.to(DTYPES[self.pinned.precision])
        return module

    def normalised(self, batch: torch.Tensor) -> torch.Tensor:
        """(images, 3, height, width) on the device. Bytes from `Squash` are scaled there; a library's come scaled."""
        batch = batch.to(self.device, non_blocking=True)
        if batch.dtype != torch.uint8:
            return batch
        scale, shift = self._scale_and_shift
        return torch.addcmul(shift, batch, scale).permute(0, 3, 1, 2)

    @cached_property
    def _scale_and_shift(self) -> tuple[torch.Tensor, torch.Tensor]:
        mean = torch.tensor(self.mean, device=self.device)
        std = torch.tensor(self.std, device=self.device)
        return 1 / (255 * std), -mean / std

    def forward(self, read: Callable[..., torch.Tensor], *batch: torch.Tensor) -> torch.Tensor:
        """`read(*batch)`. int8 layers are quickest with a part of the batch for each thread."""
        if self.pinned.precision != "int8":
            return read(*batch)
        from .int8_layers import in_threads

        return in_threads(read, *batch)

    def runnable(self, name: str, tower: nn.Module) -> Callable[..., Sequence[torch.Tensor]]:
        """The tower itself, or its int8 form."""
        if self.pinned.precision != "int8":
            return tower
        from .int8 import Int8Tower

        return Int8Tower(tower, f"{self.pinned.fingerprint}-{name}")


def wrong_kind(encoder: PinnedEncoder, wanted: str, found: str) -> MemeError:
    return MemeError(f"The {encoder.name} encoder reads {wanted}, not {encoder.checkpoint}. This one is {found}.")


def text_entry(text: str) -> torch.Tensor:
    """Text as the cache stores it: a column of UTF-8 bytes."""
    return torch.tensor(list(text.encode()), dtype=torch.uint8).reshape(-1, 1)
