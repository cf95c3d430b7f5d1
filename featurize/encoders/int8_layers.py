"""8-bit linear layers through oneDNN, for models that are too large to convert to an ONNX graph."""

from collections.abc import Collection

import torch
from torch import nn

from ...support.errors import MemeError

_LARGEST_WEIGHT = 63
"""Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights overflow."""
_LARGEST_INPUT = 127
_INPUT_ZERO = 128


def has_int8_layers() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def quantise_layers(model: nn.Module, spared: Collection[str] = ()) -> None:
    """Replaces each linear layer, but for those whose own name is in `spared`.

    Spare each feed-forward block's last layer: its input has a few huge channels, which 8 bits cannot span.
    """
    if not has_int8_layers():
        raise MemeError("This encoder's int8 form needs an x86 processor with AVX2. Drop --precision int8.")
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and name not in spared:
                setattr(parent, name, Int8Linear(layer))


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so a huge token spoils no other, and nothing depends on the batch."""

    weight = None  # transformers looks here for the type to cast a layer's input to.

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.bias = layer.bias
        self.scales = layer.weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        self.zeros = torch.zeros(layer.out_features, dtype=torch.long)
        rounded = (layer.weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """From (..., inputs) to (..., outputs), in float32."""
        rows = tokens.reshape(-1, tokens.shape[-1])
        scale = rows.abs().amax(1, keepdim=True).clamp_(min=1e-6) / _LARGEST_INPUT
        # The cast drops the fraction, so the added half rounds.
        codes = torch.addcdiv(torch.tensor(_INPUT_ZERO + 0.5), rows, scale).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, _INPUT_ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        outputs = products.mul_(scale) if self.bias is None else torch.addcmul(self.bias, products, scale)
        return outputs.reshape(*tokens.shape[:-1], -1)
