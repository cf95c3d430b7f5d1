"""The fact-verification paper's networks: MatchPyramid, and the multimodal attention network around it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn
from torch.nn import functional

from ..artifacts.arrays import unpack
from ..support.errors import MemeError
from ..support.padding import pad_sequences
from .features import Block, Features
from .neural import NeuralHead, Reader
from .word_vectors import DEFAULT, load_word_vectors

_QUERY_WORDS, _CONTEXT_WORDS = 100, 1000
_GRU = 50
_PYRAMID = 32 * 3 * 9
"""What two 3x3 convolutions, each with 5x10 pooling, leave of 100 x 1,000."""
_IMAGE = 512
_BRANCH = 256

Words = tuple[torch.Tensor, torch.Tensor]


def _attend(query: torch.Tensor, words: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(query[:, None], words[:, None], words[:, None], mask[:, None, None])[
        :, 0
    ]


def _mlp(*widths: int, dropout: float) -> nn.Sequential:
    layers = [(nn.Linear(a, b), nn.ReLU(), nn.Dropout(dropout)) for a, b in pairwise(widths)]
    return nn.Sequential(*(layer for group in layers for layer in group))


class _TextMatch(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.readers = nn.ModuleList(nn.GRU(width, _GRU, batch_first=True) for _ in range(2))
        stages = [(nn.Conv2d(a, b, 3), nn.MaxPool2d((5, 10)), nn.ReLU()) for a, b in ((1, 16), (16, 32))]
        self.pyramid = nn.Sequential(*(layer for stage in stages for layer in stage))

    def forward(self, query: Words, context: Words) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        claim, document = (
            reader(_attend(words, words, mask))[0] * mask[..., None]
            for reader, (words, mask) in zip(self.readers, (query, context), strict=True)
        )
        grid = functional.pad(
            claim @ document.mT, (0, _CONTEXT_WORDS - document.shape[1], 0, _QUERY_WORDS - claim.shape[1])
        )
        return self.pyramid(grid[:, None].to(memory_format=torch.channels_last)).flatten(1), claim, document


class _MatchPyramid(nn.Module):
    def __init__(self, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.match = _TextMatch(width)
        self.output = nn.Sequential(_mlp(_PYRAMID, 128, 64, dropout=dropout), nn.Linear(64, classes))

    def forward(self, query: Words, context: Words) -> torch.Tensor:
        return self.output(self.match(query, context)[0])


class _SmallBatchNorm(nn.BatchNorm1d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        """A last batch of one example has no statistics of its own."""
        own = self.training and len(input) > 1
        return functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, own)


class _Multimodal(nn.Module):
    def __init__(self, width: int, image: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.match = _TextMatch(width)
        self.project = nn.Linear(image, _IMAGE, bias=False).requires_grad_(False)
        self.align = nn.GRUCell(_IMAGE, _GRU)
        self.text = _mlp(_PYRAMID, _BRANCH, dropout=dropout)
        self.joint = _mlp(3 + 2 * _GRU, _BRANCH, dropout=dropout)
        self.claim = _mlp(_GRU + _IMAGE, _BRANCH, dropout=dropout)
        self.output = nn.Sequential(_SmallBatchNorm(3 * _BRANCH), nn.Dropout(dropout), nn.Linear(3 * _BRANCH, classes))

    def forward(self, query: Words, context: Words, images: torch.Tensor, present: torch.Tensor) -> torch.Tensor:
        matched, claim, document = self.match(query, context)
        claim_image, document_image = functional.normalize(self.project(images), dim=2).unbind(1)
        similarity = (claim_image * document_image).sum(1, keepdim=True)
        distance = (claim_image - document_image).norm(dim=1, keepdim=True)
        both = present.all(1, keepdim=True)
        asking = self.align(document_image)[:, None]
        attended = [
            _attend(asking, states, mask)[:, 0] * present[:, 1:]
            for states, mask in ((claim, query[1]), (document, context[1]))
        ]
        last = claim[torch.arange(len(claim)), query[1].sum(1) - 1]
        branches = [
            self.text(matched),
            self.joint(torch.cat([similarity * both, distance * both, both.float(), *attended], 1)),
            self.claim(torch.cat([last, claim_image], 1)),
        ]
        return self.output(torch.cat(branches, 1))


class MatchPyramid(NeuralHead):
    defaults: ClassVar[Mapping[str, Any]] = {
        "features": "words",
        "sampler": "micro",
        "batch_size": 32,
        "epochs": 10,
        "patience": 3,
        "learning_rate": 1e-4,
        "weight_decay": 0.0,
        "word_vectors": DEFAULT,
    }
    built_in = ("words",)
    usual_view = "text"
    rows_at_once = 32

    def prepare(self, features: Features, train: np.ndarray) -> tuple[dict[str, Any], Reader]:
        if features.data.task.query is None:
            raise MemeError(f"The {self.settings.head} head matches two texts, but {features.data.path} has one.")
        source = self.settings.word_vectors or DEFAULT
        self.state |= features.remember(("word vectors", source), lambda: load_word_vectors(source))
        return {"width": self.state["vectors"].shape[1]}, self.reader(features)

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        return _MatchPyramid(sizes["width"], classes, self.settings.dropout)

    def reader(self, features: Features) -> Reader:
        tokenizer, vectors = Tokenizer.from_str(unpack(self.state["tokenizer"])), self.state["vectors"]
        nothing = np.zeros((1, vectors.shape[1]), np.float16)

        def words(texts: Sequence[str], rows: np.ndarray, limit: int) -> Words:
            found = tokenizer.encode_batch([texts[row][: 20 * limit] for row in rows], add_special_tokens=False)
            return pad_sequences(
                [vectors[text.ids[:limit]] if text.ids else nothing for text in found], vectors.shape[1]
            )

        queries, contexts = features.data.queries, features.data.contexts
        return lambda rows: [words(queries, rows, _QUERY_WORDS), words(contexts, rows, _CONTEXT_WORDS)]


class MultimodalAttention(MatchPyramid):
    defaults: ClassVar[Mapping[str, Any]] = {**MatchPyramid.defaults, "features": "words+resnet50"}
    usual_view = None

    def _images(self, features: Features) -> list[Block]:
        blocks = [block for block in features.blocks.values() if block.slot.modality == "image"]
        if len(blocks) != 2 or blocks[0].store is not blocks[1].store:
            raise MemeError("The multimodal head needs data with two images and one image encoder, such as resnet50.")
        return blocks

    def prepare(self, features: Features, train: np.ndarray) -> tuple[dict[str, Any], Reader]:
        self.state["image width"] = np.array([self._images(features)[0].store.width])
        sizes, read = super().prepare(features, train)
        return sizes | {"image": self.state["image width"].item()}, read

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        return _Multimodal(sizes["width"], sizes["image"], classes, self.settings.dropout)

    def reader(self, features: Features) -> Reader:
        read_words, blocks, width = super().reader(features), self._images(features), self.state["image width"].item()

        def read(rows: np.ndarray) -> Sequence[Any]:
            sides = [pad_sequences(b.entries(rows), width) for b in blocks]
            return *read_words(rows), *(torch.cat(parts, 1) for parts in zip(*sides, strict=True))

        return read
