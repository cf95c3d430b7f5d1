"""Any image model of transformers: its pooled vector, and its last layer's tokens. timm's go to `cnn`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import MODEL_MAPPING, AutoImageProcessor, AutoModel

from ...support.checkpoints.pretrained import load_config, load_with_gaps
from ...support.errors import MemeError
from .base import Encoder, Outputs, wrong_kind
from .image_inputs import ImageInputs, sample_image

_ROUNDING = 0.05


def is_dual_encoder(config: Any) -> bool:
    """Whether it has an image tower and a text tower, as CLIP has."""
    model_class = MODEL_MAPPING.get(type(config), None)
    return hasattr(model_class, "get_image_features") and hasattr(model_class, "get_text_features")


def _reads_only_images(config: Any) -> bool:
    return getattr(MODEL_MAPPING.get(type(config), None), "main_input_name", None) == "pixel_values"


class ImageModel(Encoder):
    @classmethod
    def for_checkpoint(cls, checkpoint: str, location: Path) -> type[Encoder]:
        from .cnn import Cnn, is_timm

        return Cnn if is_timm(location) else cls

    def load(self, location: Path) -> None:
        config = load_config(location)
        if not is_dual_encoder(config) and not _reads_only_images(config):
            raise wrong_kind(self.pinned, "an image model of transformers or timm", config.model_type)
        # A classifier's checkpoint often has no pooler, and only pre-training reads the mask token.
        model, absent = load_with_gaps(AutoModel, location, unused=("pooler", "mask_token"))
        self.has_pooler = not any("pooler" in name for name in absent)
        self.has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())
        self.model = self.place(model)
        self.see: Callable[..., Any] = model.get_image_features if is_dual_encoder(config) else model
        processor = AutoImageProcessor.from_pretrained(location, trust_remote_code=False)
        self.transform = self.inputs = ImageInputs(processor, self.whole)
        self._check_repeatable()

    def _check_repeatable(self) -> None:
        """A masked autoencoder hides patches at random even when it is not training."""
        twice = torch.stack([self.transform(sample_image())] * 2)
        first, second = self.compute("image", twice, tokens=True)["tokens"]
        if (first - second).float().norm() > _ROUNDING * first.float().norm():
            raise MemeError(
                f"{self.pinned.checkpoint} draws random numbers, so an image would get another vector each time. "
                "Name a fine-tuned checkpoint of it, or timm's."
            )

    def encode(self, modality: str, batch: Any) -> Outputs:
        found = [self._encode_images(inputs) for inputs in self.inputs.steps(batch)]
        return {
            "pooled": torch.cat([pooled for pooled, _ in found]),
            "tokens": [row for _, tokens in found for row in tokens] if self.keep_tokens else [],
        }

    def _encode_images(self, inputs: dict[str, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        """(images, width) vectors and (images, tokens, token width) states."""
        found = self.see(**{name: values.to(self.device, non_blocking=True) for name, values in inputs.items()})
        states = found.last_hidden_state
        is_grid = states.ndim == 4
        tokens = states.flatten(2).mT if is_grid else states
        if "pixel_attention_mask" in inputs:  # One image, whose patches were padded to a fixed count.
            tokens = tokens[:, : int(inputs["pixel_attention_mask"].sum())]
        if self.has_pooler and found.get("pooler_output") is not None:
            return found.pooler_output.flatten(1), tokens
        if self.has_class_token and not is_grid:
            return tokens[:, 0], tokens
        return tokens.float().mean(1), tokens
