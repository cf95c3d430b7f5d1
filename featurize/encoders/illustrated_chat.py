"""A user's image and words as one turn, through a vision-language model's own processor and chat template."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoProcessor

from ...support.checkpoints.pretrained import check_vocabulary
from .chat import PLACE_OF_WORDS, Chat, apply_template, check_template
from .image_inputs import as_bytes, as_image, sample_image, squashing
from .packing import shared_length

Inputs = dict[str, torch.Tensor]
"""A model's arguments for one turn, each with a first axis of 1, or for several."""

_PIXELS = ("pixel_", "image_patches")
_SHAPES = ((900, 500), (60, 200))
"""Wide and large, then tall and small."""


class IllustratedChat(Chat):
    """A *frame* is what the processor makes of an image with no words yet, less the pixels.

    It holds a place for each of the image's tokens, and whatever else the model needs to know of the image's shape.
    """

    def __init__(self, location: Path, checkpoint: str, whole: bool) -> None:
        self.processor: Any = AutoProcessor.from_pretrained(location, trust_remote_code=False)
        check_template(self.processor, checkpoint)
        check_vocabulary(self.processor.tokenizer, location)
        super().__init__(self.processor, _content(None, PLACE_OF_WORDS))
        self.text_ids = self.tokenizer.encode(self.text, add_special_tokens=False)

        images = self.processor.image_processor
        # Tiles would multiply the time and the cached tokens by up to 17.
        self.settings = {"do_image_splitting": False} if hasattr(images, "do_image_splitting") else {}
        self.transform: Any = as_bytes
        if whole:
            self.transform, uncropped = squashing(images, self.for_images([sample_image()]))
            self.settings |= uncropped
        self.sample = as_image(self.transform(sample_image()))
        frames = [self.frame(self.sample), *(self.frame(sample_image(*shape)) for shape in _SHAPES if not whole)]
        self.fixed_frame = frames[0] if all(_are_equal(frames[0], other) for other in frames[1:]) else None
        """That of every image, unless the processor keeps each one's shape."""

    def as_library(self, image: Image.Image, words: str) -> Inputs:
        """With the pixels, and with no guard against control tokens."""
        settings = {
            "tokenize": True,
            "return_dict": True,
            "return_tensors": "pt",
            "processor_kwargs": {**self.settings},
        }
        return _tensors(apply_template(self.processor, _content(image, words), **settings))

    def for_images(self, images: Sequence[Image.Image]) -> Inputs:
        """With the pixels. The images must have one frame."""
        turns = {"text": [self.text] * len(images), "images": [[image] for image in images]}
        return _tensors(self.processor(**turns, return_tensors="pt", **self.settings))

    def frame(self, image: Image.Image) -> Inputs:
        return self.without_pixels(self.as_library(image, PLACE_OF_WORDS))

    @staticmethod
    def without_pixels(inputs: Inputs) -> Inputs:
        return {name: values for name, values in inputs.items() if not name.startswith(_PIXELS)}

    def filled(self, frame: Inputs, ids: list[int]) -> Inputs:
        """The frame with the words of a `turn`, whose `ids` have the image's place as the template wrote it."""
        framed = frame["input_ids"][0].tolist()
        # The processor changed only what comes before the words, so the two end alike from there on.
        same_end = shared_length(framed[::-1], self.text_ids[::-1])
        start = len(framed) - same_end
        all_ids = framed[:start] + ids[len(self.text_ids) - same_end :]
        growth = len(all_ids) - len(framed)

        def stretched(values: torch.Tensor) -> torch.Tensor:
            """A mask or a token type is the same for all the words as for the last token."""
            if values.shape != frame["input_ids"].shape:
                return values
            return torch.cat([values[:, : len(all_ids)], values[:, -1:].expand(1, max(growth, 0))], 1)

        return {name: stretched(values) for name, values in frame.items()} | {"input_ids": torch.tensor([all_ids])}


def _content(image: Image.Image | None, words: str) -> list[dict[str, Any]]:
    return [{"type": "image", "image": image}, {"type": "text", "text": words}]


def _tensors(inputs: Any) -> Inputs:
    """Some processors give pixels in the precision that their model was published in."""
    tensors = {name: values for name, values in inputs.items() if isinstance(values, torch.Tensor)}
    return {name: values.float() if values.is_floating_point() else values for name, values in tensors.items()}


def _are_equal(first: Inputs, second: Inputs) -> bool:
    return all(torch.equal(values, second[name]) for name, values in first.items())
