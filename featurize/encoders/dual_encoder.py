"""CLIP, SigLIP and their like in transformers' own format. open_clip's are in `clip`."""

from pathlib import Path
from typing import Any

import torch

from ...support.checkpoints.pretrained import load_config, load_tokenizer
from ...support.errors import MemeError
from .base import Outputs, wrong_kind
from .image import ImageModel, is_dual_encoder
from .windows import encode_in_windows


class DualEncoder(ImageModel):
    def load(self, location: Path) -> None:
        config = load_config(location)
        if not is_dual_encoder(config):
            raise wrong_kind(self.pinned, "a CLIP or SigLIP model of open_clip or transformers", config.model_type)
        if self.pinned.precision == "int8":
            raise MemeError(f"{self.pinned.name} has an int8 form only for open_clip's models. Drop --precision int8.")
        self.tokenizer = load_tokenizer(location)
        self.length = min(self.tokenizer.model_max_length, config.get_text_config().max_position_embeddings)
        super().load(location)
        self.padding = "longest" if self._ignores_padding() else "max_length"

    def _ignores_padding(self) -> bool:
        """CLIP does. SigLIP reads its last position, and so needs every text padded to the length it was trained on."""
        with self.inference():
            short, full = (self._read(["a"], padding).pooler_output.float() for padding in ("longest", "max_length"))
            return bool((short - full).norm() < 1e-3 * full.norm())

    def encode(self, modality: str, batch: Any) -> Outputs:
        if modality == "image":
            return super().encode(modality, batch)
        limit = self.length - self.tokenizer.num_special_tokens_to_add() if self.whole else None
        return encode_in_windows(batch, self._count_tokens, limit, self._encode_texts)

    def _count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

    def _encode_texts(self, texts: list[str]) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """(texts, width) vectors, and each text's (tokens, width) states if they are kept."""
        found = self._read(texts, self.padding)
        if not self.keep_tokens:
            return found.pooler_output, []
        lengths = [self._count_tokens(text) + self.tokenizer.num_special_tokens_to_add() for text in texts]
        return found.pooler_output, [row[:length] for row, length in zip(found.last_hidden_state, lengths, strict=True)]

    def _read(self, texts: list[str], padding: str) -> Any:
        inputs = self.tokenizer(
            texts,
            padding=padding,
            truncation=True,
            max_length=self.length,
            # CLIP reads its vector at the first end mark, so one in a caption must stay text.
            split_special_tokens=True,
            return_tensors="pt",
        )
        return self.model.get_text_features(**inputs.to(self.device))
