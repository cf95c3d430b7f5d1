"""Any timm convolutional network: its vector before the classifier, and its last grid."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .base import Encoder, Outputs, Squash


def _fold_batch_norms(model: nn.Module, sample: torch.Tensor) -> None:
    """Merges each batch norm into the convolution that feeds it, which saves a pass over every feature map."""
    made_by: dict[int, tuple[torch.Tensor, nn.Conv2d]] = {}
    pairs = []

    def watch(layer: nn.Module, given: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            made_by[id(output)] = output, layer
        elif id(given[0]) in made_by:
            pairs.append((made_by[id(given[0])][1], layer))

    hooks = [m.register_forward_hook(watch) for m in model.modules() if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
    with torch.no_grad():
        expected = model(sample)
    for hook in hooks:
        hook.remove()
    for convolution, norm in pairs:
        fused = fuse_conv_bn_eval(convolution, norm)
        convolution.weight, convolution.bias = fused.weight, fused.bias
        # timm keeps the activation inside some of its norm layers.
        norm.forward = getattr(norm, "act", nn.Identity()).forward
    with torch.no_grad():
        torch.testing.assert_close(model(sample), expected, atol=1e-2, rtol=1e-2, equal_nan=True)


class Cnn(Encoder):
    def load(self, location: Path) -> None:
        model: Any = timm.create_model(f"local-dir:{location}", pretrained=True).eval()
        config = resolve_model_data_config(model)
        self.mean, self.std = config["mean"], config["std"]
        whole = Squash(tuple(config["input_size"][1:]), config["interpolation"])
        self.transform = whole if self.whole else create_transform(**config)  # pyright: ignore[reportAttributeAccessIssue]
        _fold_batch_norms(model, torch.linspace(-1, 1, 3 * 224 * 224).reshape(1, 3, 224, 224))
        self.model: Any = self.place(model.to(memory_format=torch.channels_last))

    def encode(self, modality: str, batch: Any) -> Outputs:
        grid = self.model.forward_features(self.normalised(batch).contiguous(memory_format=torch.channels_last))
        return {"pooled": self.model.forward_head(grid, pre_logits=True), "tokens": grid.flatten(2).transpose(1, 2)}
