"""A frozen entailment model reading a premise and a hypothesis together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import nn
from transformers import AutoModelForSequenceClassification

from ...support.checkpoints.pretrained import context_length, load_model, load_tokenizer
from ...support.console import say
from .base import Encoder, Outputs
from .int8_layers import quantise_layers


class Entailment(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"probe": 16}
    int8_form = "layers"

    def load(self, location: Path) -> None:
        self.model = self.place(load_model(AutoModelForSequenceClassification, location))
        self.model.config.use_cache = False
        self.tokenizer = load_tokenizer(location)
        self.length = context_length(self.model, self.tokenizer)
        # Without its last layer, the model gives the state that its verdict rests on.
        name, self.classifier = [each for each in self.model.named_modules() if isinstance(each[1], nn.Linear)][-1]
        self.model.set_submodule(name, nn.Identity())
        if self.pinned.precision == "int8":
            quantise_layers(self.model.base_model)

    def sort_key(self, payload: Any) -> Any:
        return -len(self.tokenizer.tokenize(" ".join(payload)))

    def encode(self, modality: str, batch: Any) -> Outputs:
        premises, hypotheses = map(list, zip(*batch, strict=True))
        inputs = self.tokenizer(
            premises,
            hypotheses,
            padding=True,
            truncation=True,
            max_length=self.length,
            # BART finds its answer by counting end marks, so a literal "</s>" must stay text.
            split_special_tokens=True,
            return_tensors="pt",
        )
        if cut := int((inputs["attention_mask"].sum(1) >= self.length).sum()):
            say(f"{cut} pairs fill the entailment model's {self.length} tokens; their ends are not read.")
        inputs = inputs.to(self.device)

        def last_states(*values: torch.Tensor) -> torch.Tensor:
            return self.model(**dict(zip(inputs, values, strict=True))).logits

        values = inputs.values()
        states = self.forward(last_states, *values)
        return {"verdict": self.classifier(states).float().log_softmax(1), "state": states}
