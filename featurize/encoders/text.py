"""Any transformers text encoder, pooled as its authors intend."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import nn
from transformers import AutoModel

from ...support.checkpoints.pretrained import context_length, load_model, load_tokenizer
from .base import Encoder, Outputs
from .windows import encode_in_windows


class _Tower(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor]:
        return (self.model(input_ids=ids, attention_mask=mask).last_hidden_state,)


def _setting(path: Path, name: str) -> Any:
    return json.loads(path.read_bytes()).get(name) if path.is_file() else None


class Text(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"text": 64}
    int8_form = "graph"

    def load(self, location: Path) -> None:
        model = load_model(AutoModel, location, unused=("pooler", "decoder."))
        self.tokenizer = load_tokenizer(location)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        trained_length = _setting(location / "sentence_bert_config.json", "max_seq_length")
        self.length = trained_length or context_length(model, self.tokenizer)
        self.pools_first = _setting(location / "1_Pooling" / "config.json", "pooling_mode_cls_token")
        encoder = model.get_encoder() if model.config.is_encoder_decoder else model
        self.tower = self.runnable("text", _Tower(self.place(encoder)))

    def encode(self, modality: str, batch: Any) -> Outputs:
        limit = self.length - self.tokenizer.num_special_tokens_to_add() if self.whole else None
        return encode_in_windows(batch, lambda text: len(self.tokenizer.tokenize(text)), limit, self._encode_texts)

    def _encode_texts(self, texts: list[str]) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """(texts, width) vectors, and each text's (tokens, width) states if they are kept."""
        inputs = self.tokenizer(texts, padding=True, truncation=True, max_length=self.length, return_tensors="pt")
        lengths = inputs["attention_mask"].sum(1).tolist()
        mask = inputs["attention_mask"].to(self.device)
        states = self.tower(inputs["input_ids"].to(self.device), mask)[0].float()
        pooled = states[:, 0] if self.pools_first else (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        if not self.keep_tokens:
            return pooled, []
        return pooled, [row[:length] for row, length in zip(states, lengths, strict=True)]
