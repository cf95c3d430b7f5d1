"""From images to a model's inputs, through the checkpoint's own processor."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from ...support.errors import MemeError
from ...support.images import decode_image, image_key, read_image_bytes
from .base import Squash

_SIDE = 448
"""For a model that takes images of any size. The usual sizes of a patch all divide it."""


def decode_unchanged(key: bytes, source: str | bytes) -> Image.Image:
    """From an image's path or its bytes, which must still have this key."""
    content = read_image_bytes(source)
    if image_key(content) != key:
        raise MemeError(f"{source} changed while it was being encoded. Run the command again.")
    return decode_image(content)


def sample_image(width: int = _SIDE, height: int = _SIDE) -> Image.Image:
    """Seeded noise, to find out how a processor or a model behaves."""
    return Image.fromarray(np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8))


def as_bytes(image: Image.Image) -> torch.Tensor:
    """(height, width, 3), for a processor whose outputs do not fit in one tensor."""
    return torch.from_numpy(np.array(image))


def as_image(pixels: torch.Tensor) -> Image.Image:
    """From (height, width, 3) bytes."""
    return Image.fromarray(pixels.contiguous().numpy())


def squashing(processor: Any, sample: Any) -> tuple[Squash, dict[str, bool]]:
    """The resize of `--preprocess whole`, and the settings under which the processor then crops nothing.

    `sample` is what the processor made of `sample_image()`.
    """
    interpolation = "bilinear" if getattr(processor, "resample", None) == Image.Resampling.BILINEAR else "bicubic"
    match sample["pixel_values"].shape if "pixel_values" in sample else ():
        case (_, *_, 3, height, width):
            return Squash((height, width), interpolation), _as_given(processor, sample_image(width, height))
        case _:  # It cuts images into patches, and resizes them to fit those.
            return Squash((_SIDE, _SIDE), interpolation), {}


def _as_given(processor: Any, image: Image.Image) -> dict[str, bool]:
    settings = {"do_resize": False, "do_center_crop": False}
    try:
        processor([image], **settings)
    except ValueError:  # One that cuts tiles may insist on fitting the image to them.
        del settings["do_resize"]
    return settings


class ImageInputs:
    """An encoder's `transform`. Where the model takes only pixels, the processor runs beside the decoding."""

    def __init__(self, processor: Any, whole: bool) -> None:
        self.processor = processor
        sample = processor([sample_image()], return_tensors="pt")
        self.only_pixels = list(sample) == ["pixel_values"]
        self.resize, self.settings = squashing(processor, sample) if whole else (None, {})

    def __call__(self, image: Image.Image) -> torch.Tensor:
        if self.resize:
            image = as_image(self.resize(image))
        return self._processed(image)["pixel_values"][0] if self.only_pixels else as_bytes(image)

    def steps(self, batch: torch.Tensor | Sequence[torch.Tensor]) -> Iterator[dict[str, torch.Tensor]]:
        """The model's arguments for a batch. Images that would need padding go alone, lest they affect each other."""
        if not self.only_pixels:
            yield from (dict(self._processed(as_image(pixels))) for pixels in batch)
        elif isinstance(batch, torch.Tensor):
            yield {"pixel_values": batch}
        else:
            yield from ({"pixel_values": pixels[None]} for pixels in batch)

    def _processed(self, image: Image.Image) -> Any:
        return self.processor([image], return_tensors="pt", **self.settings)
