"""A frozen vision-language model (SmolVLM and other Idefics3 checkpoints) just before it answers a question.

The image costs far more than the question, so its tokens are cached and every question reads them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel, AutoProcessor

from ...support.checkpoints.pretrained import load_model, load_tokenizer
from ...support.console import say
from ...support.errors import MemeError
from .base import Encoder, Outputs, Squash

_MOST_TEXT_TOKENS = 512
_PLACE_OF_TEXT = "\N{OBJECT REPLACEMENT CHARACTER}"


@dataclass(frozen=True)
class _ProcessorTransform:
    processor: Any

    def __call__(self, image: Image.Image) -> torch.Tensor:
        return self.processor([image], do_image_splitting=False, return_tensors="pt")["pixel_values"][0, 0]


class VisionLanguage(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"image": 2, "illustrated": 16}

    def load(self, location: Path) -> None:
        family = AutoConfig.from_pretrained(location, trust_remote_code=False).model_type
        if family != "idefics3":
            raise MemeError(f"The vlm encoder reads Idefics3 checkpoints, such as SmolVLM. This one is {family}.")
        model = load_model(AutoModel, location)
        # As in `prompt`: the last layers turn to spelling out a word.
        layers = model.text_model.layers
        model.text_model.layers = layers[: max(1, len(layers) * 2 // 3)]
        self.model = self.place(model)
        self.tokenizer = load_tokenizer(location)

        processor: Any = AutoProcessor.from_pretrained(location, trust_remote_code=False)
        self.mean, self.std = processor.image_processor.image_mean, processor.image_processor.image_std
        side = model.config.vision_config.image_size
        self.transform = Squash((side, side)) if self.whole else _ProcessorTransform(processor.image_processor)
        self.opening, self.closing = _conversation(processor)

    def sort_key(self, payload: Any) -> Any:
        return -len(self.tokenizer.tokenize(payload[0]))

    def encode(self, modality: str, batch: Any) -> Outputs:
        return self._see(batch) if modality == "image" else self._answer(batch)

    def _see(self, images: torch.Tensor) -> Outputs:
        patches = self.model.vision_model(pixel_values=self.normalised(images)).last_hidden_state
        tokens = self.model.connector(patches)
        return {"pooled": tokens.float().mean(1), "tokens": list(tokens)}

    def _answer(self, batch: list[tuple[str, bytes, str]]) -> Outputs:
        """Each of `batch` is a text, its image's key, and the fingerprint under which that image's tokens lie."""
        # A caption that says "<image>" must stay text.
        texts = self.tokenizer([text for text, _, _ in batch], add_special_tokens=False, split_special_tokens=True)
        if cut := sum(len(ids) > _MOST_TEXT_TOKENS for ids in texts["input_ids"]):
            say(f"{cut} questions pass {_MOST_TEXT_TOKENS} tokens with their text; their openings are not read.")
        rows = [torch.tensor([*self.opening, *ids[-_MOST_TEXT_TOKENS:], *self.closing]) for ids in texts["input_ids"]]
        # No token attends to a later one, so padding at the end needs no mask.
        ids = pad_sequence(rows, batch_first=True).to(self.device)
        embedded = self.model.get_input_embeddings()(ids)
        seen = [self.cache.store(source, "image-tokens").read([key])[0] for _, key, source in batch]
        embedded[ids == self.model.config.image_token_id] = torch.from_numpy(np.concatenate(seen)).to(embedded)
        states = self.model.text_model(inputs_embeds=embedded, use_cache=False).last_hidden_state
        return {"answer": states[range(len(rows)), [len(row) - 1 for row in rows]]}


def _conversation(processor: Any) -> tuple[list[int], list[int]]:
    """The token ids before and after the user's words. Those before hold a place for each of the image's tokens."""
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _PLACE_OF_TEXT}]}
    before, _, after = processor.apply_chat_template([turn], add_generation_prompt=True).partition(_PLACE_OF_TEXT)
    opening = processor(text=before, images=[Image.new("RGB", (8, 8))], do_image_splitting=False)["input_ids"][0]
    return list(opening), processor.tokenizer(after, add_special_tokens=False)["input_ids"]
