"""A user's words as one turn in a model's own chat template, in tokens."""

import re
from datetime import date
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from ...support.errors import MemeError

PLACE_OF_WORDS = "\N{OBJECT REPLACEMENT CHARACTER}"

_TODAY = re.compile(r"""strftime_now\(\s*(['"])(?P<form>.*?)\1\s*\)""")
_FIXED_DAY = date(2025, 1, 1)


class Turn(NamedTuple):
    ids: list[int]
    spans: list[tuple[int, int]]
    """Each token's characters, counted from the start of the words. The template's lie outside the words."""
    is_cut: bool


def apply_template(owner: Any, content: Any, **settings: Any) -> Any:
    """One turn of the user's, up to where the model would answer. `owner` is a tokenizer or a processor."""
    template = _template_of(owner)
    if "enable_thinking" in template:  # The state that is wanted comes before the answer, not before the reasoning.
        settings["enable_thinking"] = False
    turn = {"role": "user", "content": content}
    return owner.apply_chat_template([turn], chat_template=template, add_generation_prompt=True, **settings)


def _template_of(owner: Any) -> str:
    """Some write today's date, which would give a caption another vector each day. Those get a fixed one."""
    named = owner.chat_template
    template = named["default"] if isinstance(named, dict) else named
    return _TODAY.sub(lambda call: repr(_FIXED_DAY.strftime(call["form"])), template)


def check_template(owner: Any, checkpoint: str) -> None:
    if not getattr(owner, "chat_template", None):
        raise MemeError(
            f"The checkpoint {checkpoint} has no chat template, so it cannot be asked a question. "
            "Name its instruction-tuned version."
        )


class Chat:
    """Gives the library's own tokens, except that no words can become control tokens, and long ones are cut.

    The library can also keep control tokens out, but then it does not say which characters a token came from.
    """

    def __init__(self, owner: Any, content: Any = PLACE_OF_WORDS) -> None:
        """`owner` is a tokenizer or a processor, and `content` a turn's, which holds `PLACE_OF_WORDS`."""
        self.text: str = apply_template(owner, content, tokenize=False)
        self.before, place, self.after = self.text.partition(PLACE_OF_WORDS)
        if not place or PLACE_OF_WORDS in self.after:
            raise ValueError("its chat template does not write the user's words exactly once.")
        self.tokenizer = tokenizer = getattr(owner, "tokenizer", owner)
        self.plain = _without_added_tokens(tokenizer.backend_tokenizer)
        self.control_ids = _control_ids(tokenizer, _template_of(owner))
        self.opening = tokenizer.encode(self.before, add_special_tokens=False)
        self.closing = tokenizer.encode(self.after, add_special_tokens=False)
        self.own_controls = self._controls(self.opening + self.closing)

    def turn(self, words: str, most_tokens: int) -> Turn:
        """Of words that pass `most_tokens`, only the end is kept, where the question is."""
        alone = self.plain.encode(words)
        whole = self.tokenizer(self.before + words + self.after, add_special_tokens=False, return_offsets_mapping=True)
        is_cut = len(alone) > most_tokens
        if not is_cut and self._controls(whole["input_ids"]) == self.own_controls:
            start = len(self.before)
            spans = [(first - start, last - start) for first, last in whole["offset_mapping"]]
            return Turn(whole["input_ids"], spans, is_cut)

        ids, spans = alone.ids, alone.offsets
        # A unigram vocabulary holds its control tokens as ordinary pieces too.
        kept = [index for index, token in enumerate(ids) if token not in self.control_ids][-most_tokens:]
        outside = [(-1, -1)]
        return Turn(
            self.opening + [ids[index] for index in kept] + self.closing,
            outside * len(self.opening) + [spans[index] for index in kept] + outside * len(self.closing),
            is_cut,
        )

    def _controls(self, ids: list[int]) -> list[int]:
        return [token for token in ids if token in self.control_ids]


def _without_added_tokens(backend: Tokenizer) -> Tokenizer:
    plain = Tokenizer(backend.model)
    plain.normalizer = backend.normalizer
    plain.pre_tokenizer = backend.pre_tokenizer
    return plain


def _control_ids(tokenizer: Any, template: str) -> set[int]:
    """The special tokens, and the added ones that the template can write, such as `<think>`."""
    unknown = getattr(tokenizer.backend_tokenizer.model, "unk_token", None)
    return {
        index
        for index, token in tokenizer.added_tokens_decoder.items()
        if token.special or (token.content in template and not token.content.isspace())
        if token.content != unknown
    }
