"""A frozen instruction model (T5 family) at the moment before it answers a question."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from transformers import AutoModelForSeq2SeqLM
from transformers.activations import NewGELUActivation

from ...support.console import say
from ...support.pretrained import context_length, load_model, load_tokenizer
from .base import Network, Outputs


class Prompt(Network):
    batch_size: ClassVar[Mapping[str, int]] = {"question": 64}

    def load(self, location: Path) -> None:
        model = load_model(AutoModelForSeq2SeqLM, location)
        # The last layers turn to spelling out a word; two thirds of the way up, the state tells more.
        model.decoder.block = model.decoder.block[: max(1, len(model.decoder.block) * 2 // 3)]
        for layer in model.modules():
            if isinstance(getattr(layer, "act", None), NewGELUActivation):
                layer.act = torch.nn.GELU("tanh")  # The same function in one pass.
        self.reader, self.writer = self.place(model.get_encoder()), self.place(model.get_decoder())
        self.start = model.config.decoder_start_token_id
        self.tokenizer = load_tokenizer(location)
        self.tokenizer.truncation_side = "left"
        self.length = context_length(model, self.tokenizer)

    def sort_key(self, payload: Any) -> Any:
        return -len(self.tokenizer.tokenize(payload[0]))

    def encode(self, modality: str, batch: Any) -> Outputs:
        questions = [question for question, _ in batch]
        inputs = self.tokenizer(
            questions,
            padding=True,
            truncation=True,
            max_length=self.length,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        if cut := int((inputs["attention_mask"].sum(1) >= self.length).sum()):
            say(f"{cut} questions fill the model's {self.length} tokens; their openings are not read.")
        starts = torch.tensor([question.rfind(subject) if subject else 0 for question, subject in batch])[:, None]
        ends = starts + torch.tensor([len(subject or question) for question, subject in batch])[:, None]
        offsets = inputs["offset_mapping"]
        subject = ((offsets[..., 1] > starts) & (offsets[..., 0] < ends)).to(self.device)[..., None]
        mask = inputs["attention_mask"].to(self.device)
        read = self.reader(input_ids=inputs["input_ids"].to(self.device), attention_mask=mask).last_hidden_state
        states = self.writer(
            input_ids=torch.full((len(batch), 1), self.start, device=self.device),
            encoder_hidden_states=read,
            encoder_attention_mask=mask,
            use_cache=False,
        ).last_hidden_state
        return {
            "answer": states[:, 0],
            "subject": (read.float() * subject).sum(1) / subject.sum(1).clamp(min=1),
        }
