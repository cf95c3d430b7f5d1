"""BigBird over a claim and as much of its document as fits."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..features import FeatureSet
from ..featurize import Corpus
from ..support.errors import MemeError
from ..support.settings import Amount, Count
from ..training.settings import Sampler
from .base import FinetuneSettings, HubFamily, Length


def _in_float32(attend: Callable[..., Any]) -> Callable[..., Any]:
    """The library's sparse attention mixes types, and so fails, under mixed precision."""

    def wrapper(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(query.device.type, enabled=False):
            return attend(query.float(), key.float(), value.float(), *args, **kwargs)

    return wrapper


class BigBirdSettings(FinetuneSettings):
    model: str = "google/bigbird-roberta-base"
    max_length: Length = 1396
    epochs: Count = 2
    learning_rate: Amount = 2e-5
    batch_size: Count = 4
    sampler: Sampler = "micro"


class BigBird(HubFamily):
    Settings = BigBirdSettings
    model_type = "big_bird"
    usual_view = "text"

    def load_base(self, location: Path, pretrained: bool) -> None:
        super().load_base(location, pretrained)
        self.base.set_attention_type("block_sparse")
        for attention in (layer.attention.self for layer in self.base.encoder.layer):
            attention.bigbird_block_sparse_attention = _in_float32(attention.bigbird_block_sparse_attention)
        # One short batch would switch the model to full attention for good, and the sparse pattern depends on
        # the padded length. So every batch has the same length, long enough to stay sparse.
        block = self.config.block_size
        self.padded_length = max(-(-self.length // block), 6 + 2 * self.config.num_random_blocks) * block
        if self.padded_length > self.config.max_position_embeddings:
            raise MemeError(
                f"{self.settings.model} has {self.config.max_position_embeddings} positions, but sparse attention "
                f"needs {self.padded_length}. Lower --max-length, or choose another checkpoint."
            )

    def add_head(self, labels: Sequence[str], widths: Sequence[int]) -> None:
        width = self.config.hidden_size
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(width, width), nn.GELU(), nn.Linear(width, len(labels)))

    def bind(self, corpus: Corpus, features: FeatureSet) -> None:
        data = corpus.data
        self.claims, self.documents = data.queries, data.contexts
        room = self.length - self.tokenizer.num_special_tokens_to_add(pair=True)
        for name, ids in zip(data.ids, self.tokenizer(self.claims, add_special_tokens=False)["input_ids"], strict=True):
            if len(ids) >= room:
                raise MemeError(
                    f"{data.path}: the claim of {name} has {len(ids)} tokens; {room} fit. Raise --max-length."
                )
        self.lengths = np.zeros(len(data))

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        encodings = self.tokenised(
            [self.claims[row] for row in rows], [self.documents[row] for row in rows], "only_second"
        )
        return self.head(self.base(**self.padded(encodings, self.padded_length)).last_hidden_state[:, 0])
