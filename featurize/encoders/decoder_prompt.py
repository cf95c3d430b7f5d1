"""A frozen decoder-only instruction model at the moment before it answers a question. T5 is in `prompt`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM

from ...support.checkpoints.pretrained import (
    context_length,
    decoder_of,
    keep_lower_layers,
    load_config,
    load_model,
    load_tokenizer,
)
from ...support.console import say
from ...support.errors import MemeError
from .base import Encoder, Outputs, wrong_kind
from .chat import Chat, Turn, check_template
from .int8_layers import map_in_threads, quantise_layers
from .packing import Pack, longest_pack, packs
from .questions import INSTRUCTION_MODELS, subject_span

_SHARE_OF_LAYERS = 2 / 3
"""The last layers turn to spelling out a word; lower down, the state tells more."""
_MOST_QUESTION_TOKENS = 1024
_SAMPLE = "Is the cat on this page a good one, or is it not?"


class DecoderPrompt(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"question": 96}
    int8_form = "layers"

    def load(self, location: Path) -> None:
        config = load_config(location)
        if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
            raise wrong_kind(self.pinned, INSTRUCTION_MODELS, config.model_type)
        tokenizer = load_tokenizer(location)
        check_template(tokenizer, self.pinned.checkpoint)
        self.chat = Chat(tokenizer)

        model = decoder_of(load_model(AutoModelForCausalLM, location, unused=("lm_head",)))
        keep_lower_layers(model, _SHARE_OF_LAYERS)
        room = context_length(model, tokenizer) - len(self.chat.opening) - len(self.chat.closing)
        self.most_tokens = min(room, _MOST_QUESTION_TOKENS)
        self.longest_pack = longest_pack(model, tokenizer.encode(_SAMPLE, add_special_tokens=False))
        self.model = self.place(model)
        if self.pinned.precision == "int8":
            self._quantise()

    def _quantise(self) -> None:
        quantise_layers(self.model)
        try:
            self.compute("question", [(_SAMPLE, "")])
        except (AttributeError, TypeError) as error:  # It reads a layer's weights where it could call the layer.
            raise MemeError(f"{self.pinned.checkpoint} has no int8 form. Drop --precision int8.") from error

    def sort_key(self, payload: Any) -> Any:
        """A question opens with its caption, so those about one meme become neighbours."""
        return payload

    def encode(self, modality: str, batch: Any) -> Outputs:
        # Many templates strip the words themselves.
        questions = [(question.strip(), subject.strip()) for question, subject in batch]
        turns = [self.chat.turn(question, self.most_tokens) for question, _ in questions]
        if cut := sum(turn.is_cut for turn in turns):
            say(f"{cut} questions pass {self.most_tokens} tokens with their text; their openings are not read.")

        in_int8 = self.pinned.precision == "int8"
        threads = torch.get_num_threads() if in_int8 else 1
        packed = list(packs([turn.ids for turn in turns], self.longest_pack, threads))
        states = map_in_threads(self._read, packed) if in_int8 else map(self._read, packed)
        read = ((found, path) for pack, found in zip(packed, states, strict=True) for path in pack.paths)
        answers, subjects = [], []
        for (found, path), turn, asked in zip(read, turns, questions, strict=True):
            mention = [path[token] for token in _tokens_within(turn, *subject_span(*asked))]
            answers.append(found[path[-1]].clone())
            subjects.append(found[mention].sum(0) / max(len(mention), 1))
        return {"answer": torch.stack(answers), "subject": torch.stack(subjects)}

    def _read(self, pack: Pack) -> torch.Tensor:
        return pack.states(self.model).float()


def _tokens_within(turn: Turn, start: int, end: int) -> list[int]:
    return [token for token, (first, last) in enumerate(turn.spans) if last > start and first < end]
