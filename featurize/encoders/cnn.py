"""Any timm network: its vector before the classifier, and its last grid or tokens."""

import json
from copy import deepcopy
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...support.errors import MemeError
from .base import Encoder, Outputs, Squash, wrong_kind


def is_timm(location: Path) -> bool:
    config = location / "config.json"
    return config.is_file() and "architecture" in json.loads(config.read_bytes())


def _with_folded_norms(model: nn.Module, sample: torch.Tensor) -> nn.Module:
    """The model as it was, if it has no batch norms or if folding them changes its output."""
    if not any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules()):
        return model
    folded = deepcopy(model)
    return folded if _fold_batch_norms(folded, sample) else model


def _fold_batch_norms(model: nn.Module, sample: torch.Tensor) -> bool:
    """Merges each batch norm into the convolution that feeds it, which saves a pass over every feature map.

    Says whether the output is still the same. It is not where another layer reads that convolution too.
    """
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
        return torch.allclose(model(sample), expected, atol=1e-2, rtol=1e-2, equal_nan=True)


class Cnn(Encoder):
    def load(self, location: Path) -> None:
        if not is_timm(location):
            raise wrong_kind(self.pinned, "a model of timm", "not timm's. For a model of transformers, use `image`")
        model: Any = timm.create_model(f"local-dir:{location}", pretrained=True).eval()
        config = resolve_model_data_config(model)
        self.mean, self.std = config["mean"], config["std"]
        whole = Squash(tuple(config["input_size"][1:]), config["interpolation"])
        self.transform = whole if self.whole else create_transform(**config)  # pyright: ignore[reportAttributeAccessIssue]
        shape = torch.Size([1, *config["input_size"]])
        model = _with_folded_norms(model, torch.linspace(-1, 1, shape.numel()).reshape(shape))
        self.model: Any = self.place(model.to(memory_format=torch.channels_last))

    def encode(self, modality: str, batch: Any) -> Outputs:
        states = self.model.forward_features(self.normalised(batch).contiguous(memory_format=torch.channels_last))
        pooled = self.model.forward_head(states, pre_logits=True)
        return {"pooled": pooled, "tokens": self._as_tokens(states) if self.keep_tokens else []}

    def _as_tokens(self, states: Any) -> torch.Tensor:
        """(images, tokens, width), from a transformer's tokens or from a grid in either order of axes."""
        if not isinstance(states, torch.Tensor):
            raise MemeError(f"{self.pinned.checkpoint} has several branches, and no one set of tokens. Drop --tokens.")
        if states.ndim == 3:
            return states
        return states.flatten(1, 2) if getattr(self.model, "output_fmt", None) == "NHWC" else states.flatten(2).mT
