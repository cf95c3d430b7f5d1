"""A frozen instruction model (T5 family) at the moment before it answers a question."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from transformers import AutoModelForSeq2SeqLM

from ...support.console import say
from ...support.pretrained import context_length, load_model, load_tokenizer
from .base import Network, Outputs

_SCALE = 1 / 256  # T5's inner states reach tens of thousands, near float16's limit.


class Prompt(Network):
    batch_size: ClassVar[Mapping[str, int]] = {"question": 32}

    @classmethod
    def precision_for(cls, name: str, asked: str) -> str:
        """T5 overflows in float16."""
        return super().precision_for(name, "bf16" if asked == "fp16" else asked)

    def load(self, location: Path) -> None:
        model = load_model(AutoModelForSeq2SeqLM, location)
        self.reader, self.writer = self.place(model.get_encoder()), self.place(model.get_decoder())
        self.start = model.config.decoder_start_token_id
        self.tokenizer = load_tokenizer(location)
        self.tokenizer.truncation_side = "left"
        self.length = context_length(model, self.tokenizer)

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
            output_hidden_states=True,
            use_cache=False,
        ).hidden_states
        return {
            "answer": states[-1][:, 0],
            "middle": states[len(states) * 2 // 3][:, 0].float() * _SCALE,
            "subject": (read.float() * subject).sum(1) / subject.sum(1).clamp(min=1),
        }
