"""VisualBERT over a meme's text and its cached regions or grid, behind a learned projection."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.encoders.visualbert import TOKENIZER
from ..support.errors import MemeError
from ..support.padding import pad_sequences
from ..support.settings import Count
from ..training.attention import AttendedTokens, EntityAttention
from .base import FinetuneSettings, HubFamily


class VisualBertSettings(FinetuneSettings):
    model: str = "uclanlp/visualbert-vcr-coco-pre"
    features: str = "vgg"
    hidden: Count = 768


class VisualBert(HubFamily):
    Settings = VisualBertSettings
    modes = ("mlp", "attention")
    model_type = "visual_bert"
    published_tokenizer = TOKENIZER
    reads_image_encoders = True
    reads_tokens = True

    def add_head(self, labels: Sequence[str], widths: Sequence[int]) -> None:
        if not widths:
            raise MemeError("VisualBERT needs an image encoder's tokens. Name one, as in --features detr.")
        width, hidden = self.config.hidden_size, self.settings.hidden
        mlp = nn.Sequential(nn.Linear(2 * width, hidden), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden, len(labels)))
        self.head = nn.ModuleDict(
            {
                "projections": nn.ModuleList(nn.Linear(given, self.config.visual_embedding_dim) for given in widths),
                "output": mlp
                if self.settings.mode == "mlp"
                else EntityAttention(width, [width] * 2, hidden, len(labels), 0.1),
            }
        )

    def bind(self, corpus: Corpus, features: FeatureSet) -> None:
        self.sources, self.item_of = self.image_blocks(corpus, features), corpus.data.item_of
        self.contexts, self.queries = self.tokenised(corpus.data.contexts), self.tokenised(corpus.data.queries)
        self.lengths = np.array([len(encoding.ids) for encoding in self.contexts])

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        _, first, meme_of = np.unique(self.item_of[rows], return_index=True, return_inverse=True)
        regions, masks = [], []
        for block, projection in zip(self.sources, self.head["projections"].children(), strict=True):
            tokens, mask = pad_sequences(block.entries(rows[first]), projection.in_features)  # pyright: ignore[reportArgumentType]
            regions.append(projection(functional.layer_norm(tokens.to(self.device), tokens.shape[-1:])))
            masks.append(mask.to(self.device))
        visual, present = torch.cat(regions, 1), torch.cat(masks, 1)
        text = self.padded([self.contexts[row] for row in rows[first]])
        meme = self.base(**text, visual_embeds=visual, visual_attention_mask=present.long())
        entity = self.base(**self.padded([self.queries[row] for row in rows])).pooler_output
        if self.settings.mode == "mlp":
            return self.head["output"](torch.cat([meme.pooler_output[meme_of], entity], 1))
        parts = meme.last_hidden_state[meme_of].split([text["input_ids"].shape[1], visual.shape[1]], 1)
        unscaled = torch.zeros_like(entity[0]), torch.ones_like(entity[0])
        real = text["attention_mask"].bool()[meme_of], present[meme_of]
        return self.head["output"](
            entity, [AttendedTokens(part, mask, *unscaled) for part, mask in zip(parts, real, strict=True)]
        )
