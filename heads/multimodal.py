"""The fact-verification paper's multimodal attention network: MatchPyramid, with attention from the images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..artifacts.arrays import unpack
from ..features import Inputs
from ..support.errors import MemeError
from ..support.padding import pad_sequences
from .matchpyramid import GRU_WIDTH, PYRAMID_WIDTH, MatchPyramid, MatchPyramidSettings, TextMatch, Words, attend, mlp
from .neural import Reader

_IMAGE = 512
_BRANCH = 256


class _SmallBatchNorm(nn.BatchNorm1d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """A last batch of one example has no statistics of its own."""
        own = self.training and len(input) > 1
        return functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, own)


class _MultimodalNetwork(nn.Module):
    def __init__(self, width: int, image: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.match = TextMatch(width)
        self.project = nn.Linear(image, _IMAGE, bias=False).requires_grad_(False)
        self.align = nn.GRUCell(_IMAGE, GRU_WIDTH)
        self.text = mlp(PYRAMID_WIDTH, _BRANCH, dropout=dropout)
        self.joint = mlp(3 + 2 * GRU_WIDTH, _BRANCH, dropout=dropout)
        self.claim = mlp(GRU_WIDTH + _IMAGE, _BRANCH, dropout=dropout)
        self.output = nn.Sequential(_SmallBatchNorm(3 * _BRANCH), nn.Dropout(dropout), nn.Linear(3 * _BRANCH, classes))

    def forward(self, query: Words, context: Words, images: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        """`images` is (examples, 2, width), the claim's first. `present` is (examples, 2)."""
        matched, claim, document = self.match(query, context)
        claim_image, document_image = functional.normalize(self.project(images), dim=2).unbind(1)
        similarity = (claim_image * document_image).sum(1, keepdim=True)
        distance = (claim_image - document_image).norm(dim=1, keepdim=True)
        both = present.all(1, keepdim=True)
        asking = self.align(document_image)[:, None]
        attended = [
            attend(asking, states, mask)[:, 0] * present[:, 1:]
            for states, mask in ((claim, query[1]), (document, context[1]))
        ]
        last = claim[torch.arange(len(claim)), query[1].sum(1) - 1]
        branches = [
            self.text(matched),
            self.joint(torch.cat([similarity * both, distance * both, both.float(), *attended], 1)),
            self.claim(torch.cat([last, claim_image], 1)),
        ]
        return self.output(torch.cat(branches, 1))


class MultimodalSettings(MatchPyramidSettings):
    features: str = "words+resnet50"


class Multimodal(MatchPyramid):
    description = "multimodal matching network"
    reference = "gao2022logically"
    Settings = MultimodalSettings
    usual_view = None

    def check_vectors(self, inputs: Inputs) -> None:
        kinds = [(sequences.modality, sequences.width) for sequences in inputs.sequences.values()]
        if len(kinds) != 2 or kinds[0] != kinds[1] or kinds[0][0] != "image":
            raise MemeError("The multimodal head needs data with two images and one image encoder, such as resnet50.")

    def prepare(self, inputs: Inputs) -> dict[str, Any]:
        return super().prepare(inputs) | {"image": next(iter(inputs.sequences.values())).width}

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        return _MultimodalNetwork(sizes["width"], sizes["image"], classes, self.settings.dropout)

    def reader(self, inputs: Inputs) -> Reader:
        read_words = super().reader(inputs)
        width = unpack(self.state["sizes"])["image"]

        def read(rows: np.ndarray) -> Sequence[Any]:
            sides = [pad_sequences(sequences.read(rows), width) for sequences in inputs.sequences.values()]
            images, present = (torch.cat(parts, 1) for parts in zip(*sides, strict=True))
            return *read_words(rows), images, present

        return read
