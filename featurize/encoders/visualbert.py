"""Frozen VisualBERT over a text and the cached regions or grid of its image."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from transformers import VisualBertModel

from ...support.checkpoints.pretrained import context_length, load_model, load_tokenizer
from ...support.console import say
from ...support.errors import MemeError
from ...support.padding import pad_sequences
from .base import Encoder, Outputs

TOKENIZER = "google-bert/bert-base-uncased"


class FrozenVisualBert(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"grounded": 16}

    def load(self, location: Path) -> None:
        self.model = self.place(load_model(VisualBertModel, location))
        self.tokenizer = load_tokenizer(location, TOKENIZER)
        self.length = context_length(self.model, self.tokenizer)

    def encode(self, modality: str, batch: Any) -> Outputs:
        texts = [text for text, _, _ in batch]
        inputs = self.tokenizer(texts, padding=True, truncation=True, max_length=self.length, return_tensors="pt")
        if cut := int((inputs["attention_mask"].sum(1) >= self.length).sum()):
            say(f"{cut} texts fill VisualBERT's {self.length} tokens; their ends are not read.")
        regions = [self._regions(source, key) if key else None for _, key, source in batch]
        visual, present = pad_sequences(regions, self.model.config.visual_embedding_dim)
        visual, present = visual.to(self.device), present.to(self.device)
        inputs = inputs.to(self.device)
        found = self.model(**inputs, visual_embeds=visual, visual_attention_mask=present.long())
        if not self.keep_tokens:
            return {"pooled": found.pooler_output}
        real = torch.cat([inputs["attention_mask"].bool(), present], 1)
        tokens = [row[kept] for row, kept in zip(found.last_hidden_state, real, strict=True)]
        return {"pooled": found.pooler_output, "tokens": tokens}

    def _regions(self, source: str, key: bytes) -> np.ndarray:
        """(regions, width): an image's tokens from the encoder with the fingerprint `source`."""
        (regions,) = self.cache.store(source, "image-tokens").read([key])
        width, given = self.model.config.visual_embedding_dim, regions.shape[1]
        if given != width:
            raise MemeError(
                f"{self.pinned.checkpoint} takes visual features of {width} numbers, but its source gives {given}. "
                "Name a source of that width (vgg: 512, frcnn: 1024, resnet50: 2048), as in visualbert@vgg."
            )
        return regions
