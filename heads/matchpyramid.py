"""MatchPyramid, the fact-verification paper's word-by-word matching of two texts."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn
from torch.nn import functional

from ..artifacts.arrays import unpack
from ..features import Inputs, Reading
from ..support.errors import MemeError
from ..support.files import file_key
from ..support.padding import pad_sequences
from ..support.settings import Amount, Count
from ..training.settings import Sampler
from .neural import NeuralHead, NeuralSettings, Reader
from .word_vectors import DEFAULT, load_word_vectors

_QUERY_WORDS, _CONTEXT_WORDS = 100, 1000
GRU_WIDTH = 50
PYRAMID_WIDTH = 32 * 3 * 9
"""What two 3x3 convolutions, each with 5x10 pooling, leave of 100 x 1,000."""

Words = tuple[torch.Tensor, torch.Tensor]
"""(examples, length, width) word vectors, and the (examples, length) mask of real words."""


def attend(query: torch.Tensor, words: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """(examples, queries, width) over (examples, length, width) words."""
    heads = query[:, None], words[:, None], words[:, None]
    return functional.scaled_dot_product_attention(*heads, mask[:, None, None])[:, 0]


def mlp(*widths: int, dropout: float) -> nn.Sequential:
    layers = [(nn.Linear(a, b), nn.ReLU(), nn.Dropout(dropout)) for a, b in pairwise(widths)]
    return nn.Sequential(*(layer for group in layers for layer in group))


class TextMatch(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.readers = nn.ModuleList(nn.GRU(width, GRU_WIDTH, batch_first=True) for _ in range(2))
        stages = [(nn.Conv2d(a, b, 3), nn.MaxPool2d((5, 10)), nn.ReLU()) for a, b in ((1, 16), (16, 32))]
        self.pyramid = nn.Sequential(*(layer for stage in stages for layer in stage))

    def forward(self, query: Words, context: Words) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The (examples, PYRAMID_WIDTH) match, and the two texts as (examples, length, GRU_WIDTH) states."""
        claim, document = (
            reader(attend(words, words, mask))[0] * mask[..., None]
            for reader, (words, mask) in zip(self.readers, (query, context), strict=True)
        )
        grid = functional.pad(
            claim @ document.mT, (0, _CONTEXT_WORDS - document.shape[1], 0, _QUERY_WORDS - claim.shape[1])
        )
        return self.pyramid(grid[:, None].to(memory_format=torch.channels_last)).flatten(1), claim, document


class _MatchPyramidNetwork(nn.Module):
    def __init__(self, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.match = TextMatch(width)
        self.output = nn.Sequential(mlp(PYRAMID_WIDTH, 128, 64, dropout=dropout), nn.Linear(64, classes))

    def forward(self, query: Words, context: Words) -> torch.Tensor:
        return self.output(self.match(query, context)[0])


class MatchPyramidSettings(NeuralSettings):
    features: str = "words"
    sampler: Sampler = "micro"
    batch_size: Count = 32
    epochs: Count = 10
    patience: Count | None = 3
    learning_rate: Amount = 1e-4
    weight_decay: Amount = 0.0
    word_vectors: str = DEFAULT


class MatchPyramid(NeuralHead):
    description = "MatchPyramid network"
    Settings = MatchPyramidSettings
    usual_view = "text"

    @classmethod
    def reading(cls, settings: Any) -> Reading:
        return Reading("raw")

    @classmethod
    def depends_on(cls, settings: Any) -> list[str]:
        path = Path(settings.word_vectors)
        return [file_key(path).hex()] if path.is_file() else []

    def rows_at_once(self, inputs: Inputs) -> int:
        return 32

    def prepare(self, inputs: Inputs) -> dict[str, Any]:
        if "query" not in inputs.texts:
            raise MemeError("This head matches two texts. It needs the feature `words`, and data such as claims.")
        self.check_vectors(inputs)
        self.state |= load_word_vectors(self.settings.word_vectors, *self.depends_on(self.settings))
        return {"width": self.state["vectors"].shape[1]}

    def check_vectors(self, inputs: Inputs) -> None:
        if inputs.sequences:
            raise MemeError(f"The matchpyramid head reads only `words`, not {next(iter(inputs.sequences))}.")

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        return _MatchPyramidNetwork(sizes["width"], classes, self.settings.dropout)

    def reader(self, inputs: Inputs) -> Reader:
        tokenizer, vectors = Tokenizer.from_str(unpack(self.state["tokenizer"])), self.state["vectors"]
        nothing = np.zeros((1, vectors.shape[1]), np.float16)

        def words(texts: Sequence[str], rows: np.ndarray, limit: int) -> Words:
            found = tokenizer.encode_batch([texts[row][: 20 * limit] for row in rows], add_special_tokens=False)
            return pad_sequences(
                [vectors[text.ids[:limit]] if text.ids else nothing for text in found], vectors.shape[1]
            )

        queries, contexts = inputs.texts["query"].values, inputs.texts["context"].values
        return lambda rows: [words(queries, rows, _QUERY_WORDS), words(contexts, rows, _CONTEXT_WORDS)]
