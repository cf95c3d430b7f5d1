"""A frozen instruction model (T5 family) at the moment before it answers a question."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from transformers import AutoModelForSeq2SeqLM
from transformers.activations import NewGELUActivation

from ...support.checkpoints.pretrained import context_length, load_config, load_model, load_tokenizer
from ...support.console import say
from .base import Encoder, Outputs, wrong_kind
from .int8_layers import quantise_layers
from .questions import INSTRUCTION_MODELS, subject_span


class Prompt(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"question": 64}
    int8_form = "layers"

    @classmethod
    def for_checkpoint(cls, checkpoint: str, location: Path) -> type[Encoder]:
        if load_config(location).is_encoder_decoder:
            return cls
        from .decoder_prompt import DecoderPrompt

        return DecoderPrompt

    def load(self, location: Path) -> None:
        config = load_config(location)
        if not hasattr(config, "d_kv"):  # Only T5 and its relatives have the layers that `_first_state` goes through.
            raise wrong_kind(self.pinned, INSTRUCTION_MODELS, config.model_type)
        model = load_model(AutoModelForSeq2SeqLM, location)
        # The last layers turn to spelling out a word; two thirds of the way up, the state tells more.
        model.decoder.block = model.decoder.block[: max(1, len(model.decoder.block) * 2 // 3)]
        for layer in model.modules():
            if isinstance(getattr(layer, "act", None), NewGELUActivation):
                layer.act = torch.nn.GELU("tanh")  # The same function in one pass.
        self.reader, self.writer = self.place(model.get_encoder()), self.place(model.get_decoder())
        if self.pinned.precision == "int8":
            quantise_layers(self.reader)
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
        subject = _subject_mask(batch, inputs["offset_mapping"]).to(self.device)[..., None]
        mask = inputs["attention_mask"].to(self.device)
        ids = inputs["input_ids"].to(self.device)
        read = self.forward(self._read, ids, mask)
        return {
            "answer": self._first_state(read, mask),
            "subject": (read.float() * subject).sum(1) / subject.sum(1).clamp(min=1),
        }

    def _read(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """(batch, tokens, width)."""
        return self.reader(input_ids=ids, attention_mask=mask).last_hidden_state

    def _first_state(self, read: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """The decoder's first step, where self-attention has only one position to look at."""
        state = self.writer.embed_tokens(torch.full((len(read),), self.start, device=self.device))
        for own, cross, feed_forward in (block.layer for block in self.writer.block):
            state = state + own.SelfAttention.o(own.SelfAttention.v(own.layer_norm(state)))
            state = feed_forward(state + _attend(cross.EncDecAttention, cross.layer_norm(state), read, mask))
        return self.writer.final_layer_norm(state)


def _subject_mask(batch: list[tuple[str, str]], offsets: torch.Tensor) -> torch.Tensor:
    """(questions, tokens): the tokens within each `subject_span`."""
    starts, ends = torch.tensor([subject_span(*asked) for asked in batch]).split(1, 1)
    token_starts, token_ends = offsets.unbind(2)
    return (token_ends > starts) & (token_starts < ends)


def _attend(attention: Any, state: torch.Tensor, read: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Projects the one query, not every token, which spares a tenth of the model's arithmetic.

    `state` and the result are (batch, width), `read` is (batch, tokens, width) and `mask` is (batch, tokens).
    """
    heads = (attention.n_heads, -1)
    keys, values = (layer.weight.unflatten(0, heads) for layer in (attention.k, attention.v))
    queries = torch.einsum("bhd,hdw->bhw", attention.q(state).unflatten(1, heads), keys)
    weights = (queries @ read.mT).float().masked_fill(mask[:, None] == 0, -torch.inf).softmax(2)
    return attention.o(torch.einsum("bhw,hdw->bhd", weights @ read, values).flatten(1))
