"""8-bit linear layers through oneDNN, for models that are too large to convert to an ONNX graph."""

import ctypes
import math
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast

import torch
from scipy.linalg import hadamard
from torch import nn

from ...support.device import has_int8_layers
from ...support.errors import MemeError

_LARGEST_WEIGHT = 63
"""Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights overflow."""
_LARGEST_INPUT = 127
_INPUT_ZERO = 128
_MIXED_CHANNELS = 32
_NUMBERS_AT_ONCE = 2**17
"""So that the several passes over them stay within the processor's cache."""


def quantise_layers(model: nn.Module) -> None:
    """Replaces each linear layer."""
    if not has_int8_layers():
        raise MemeError("This encoder's int8 form needs an x86 processor with AVX2. Drop --precision int8.")
    # By name, so that each layer's float weights are freed as soon as it is replaced.
    for name in [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]:
        model.set_submodule(name, Int8Linear(cast(nn.Linear, model.get_submodule(name))))
    if platform.libc_ver()[0] == "glibc":  # It would keep the freed gigabytes for as long as the process lives.
        ctypes.CDLL(None).malloc_trim(0)


def in_threads(network: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> torch.Tensor:
    """`network(*inputs)`, with a share of the batch for each of torch's threads."""
    threads = torch.get_num_threads()
    if not 1 < threads <= len(inputs[0]):
        return network(*inputs)
    shares = list(zip(*(values.tensor_split(threads) for values in inputs), strict=True))
    return torch.cat(map_in_threads(lambda share: network(*share), shares))


def map_in_threads[Share](network: Callable[[Share], torch.Tensor], shares: Sequence[Share]) -> list[torch.Tensor]:
    """Between its products an int8 network does many short steps, which threads do better apart than together."""
    threads = torch.get_num_threads()
    if threads == 1 or len(shares) == 1:
        return [network(share) for share in shares]

    def alone(share: Share) -> torch.Tensor:
        torch.set_num_threads(1)
        with torch.inference_mode():
            return network(share)

    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(alone, shares))
    finally:
        torch.set_num_threads(threads)


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so a huge token spoils no other, and nothing depends on the batch.

    A few channels are huge too, and 8 bits cannot span them beside the rest. So inputs and weights are both turned
    by a Hadamard matrix, which spreads each channel over its neighbours and leaves their product as it was.
    """

    weight = None  # transformers looks here for the type to cast a layer's input to.

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.bias = layer.bias
        size = math.gcd(layer.in_features, _MIXED_CHANNELS)
        self.rotation = torch.tensor(hadamard(size), dtype=torch.float32) / math.sqrt(size)
        weight = self._turned(layer.weight)
        self.scales = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        self.zeros = torch.zeros(layer.out_features, dtype=torch.long)
        rounded = (weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """From (..., inputs) to (..., outputs), in float32."""
        rows = tokens.reshape(-1, tokens.shape[-1])
        codes, scale = torch.empty(rows.shape, dtype=torch.uint8), torch.empty(len(rows), 1)
        step = max(1, _NUMBERS_AT_ONCE // rows.shape[1])
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            turned = self._turned(rows[part])
            scale[part] = turned.abs().amax(1, keepdim=True).clamp_(min=1e-6) / _LARGEST_INPUT
            # The cast drops the fraction, so the added half rounds.
            codes[part] = turned.mul_(1 / scale[part]).add_(_INPUT_ZERO + 0.5)
        products = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, _INPUT_ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        outputs = products.mul_(scale) if self.bias is None else torch.addcmul(self.bias, products, scale, out=products)
        return outputs.reshape(*tokens.shape[:-1], -1)

    def _turned(self, values: torch.Tensor) -> torch.Tensor:
        """From (..., inputs) to (rows, inputs)."""
        return (values.reshape(-1, len(self.rotation)) @ self.rotation).reshape(-1, values.shape[-1])
