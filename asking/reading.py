"""What a reply says. Only a class in the place that was asked for is an answer."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ..tables.table import label_key
from .prompt import CodebookPrompt
from .saved_replies import Reply

Status = Literal["answered", "partly answered", "refused", "outside the classes", "malformed", "cut off", "not asked"]

_REASONING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_CODE_BLOCK = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)
_APOLOGY = re.compile(
    r"\b(sorry|I (can ?not|can.t|won.t|will not|am unable|must decline)|I.m (unable|not able))\b", re.I
)


class GivenAnswer(NamedTuple):
    choice: str | bool
    probabilities: list[float] | None
    """Of each of the prompt's choices."""


@dataclass(frozen=True)
class ReadReply:
    status: Status
    answers: Mapping[str, GivenAnswer] = field(default_factory=dict)
    """By part of the prompt, for those that have one."""
    transcription: str = ""
    description: str = ""
    note: str = ""
    """The reply itself, or the cause, where an answer is absent."""
    day: str = ""
    served_as: str = ""


@dataclass(frozen=True)
class Reader:
    prompt: CodebookPrompt

    @cached_property
    def _class_of(self) -> dict[str, str]:
        return {label_key(name): name for name in self.prompt.codebook.classes}

    def read(self, reply: Reply, entities: Sequence[str]) -> ReadReply:
        return replace(self._read(reply, entities), day=reply.day, served_as=reply.served_as)

    def _read(self, reply: Reply, entities: Sequence[str]) -> ReadReply:
        if reply.refusal or reply.finish_reason == "content_filter":
            return ReadReply("refused", note=reply.refusal or reply.text)
        text = _REASONING.sub("", reply.text).strip()
        found = _json_object(text)
        is_bare_class = label_key(text) in self._class_of and reply.finish_reason != "length"
        if found is None and is_bare_class and not self.prompt.per_entity:
            found = {self.prompt.field: text}
        if found is None or self.prompt.field not in found:
            return ReadReply(_why_unread(text, reply), note=text)

        given, parts = found[self.prompt.field], self.prompt.parts(entities)
        choices = self._choices(given, parts, entities)
        status: Status = "answered"
        if given is None:
            status = "refused"
        elif len(choices) < len(parts):
            status = "partly answered" if choices else "outside the classes"
        answers = {part: GivenAnswer(choice, reply.probabilities.get(part)) for part, choice in choices.items()}
        note = "" if status == "answered" else json.dumps({self.prompt.field: given}, ensure_ascii=False)
        return ReadReply(status, answers, _text(found.get("transcription")), _text(found.get("description")), note)

    def _choices(self, given: Any, parts: Sequence[str], entities: Sequence[str]) -> Mapping[str, str | bool]:
        if self.prompt.codebook.several:
            return self._ticks(given)
        if not self.prompt.per_entity:
            given = {self.prompt.field: given}
        elif not isinstance(given, dict):
            return {}
        elif not given.keys() & set(parts):  # Where no server holds it to the schema, a model may go by their names.
            given = {part: given.get(name) for part, name in zip(parts, entities, strict=True)}
        return {part: name for part in parts if (name := self._class(given.get(part)))}

    def _ticks(self, given: Any) -> dict[str, bool]:
        """For every class or for none. A model that no schema holds may name just those that apply."""
        if isinstance(given, dict):
            if not all(isinstance(tick, bool) for tick in given.values()) or not any(map(self._class, given)):
                return {}
            given = [name for name, tick in given.items() if tick]
        ticked = set(map(self._class, given if isinstance(given, list) else [given]))
        return {} if ticked == {None} else {name: name in ticked for name in self.prompt.codebook.classes}

    def _class(self, value: Any) -> str | None:
        """Classes such as 1 and true come without their quotes."""
        return self._class_of.get(label_key(str(value))) if isinstance(value, str | int | float) else None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _json_object(text: str) -> dict[str, Any] | None:
    """The whole reply, or its only code block. JSON amid prose may be a refusal that quotes the meme."""
    blocks = [] if text.startswith("{") else _CODE_BLOCK.findall(text)
    if len(blocks) == 1 and not _APOLOGY.search(_CODE_BLOCK.sub("", text)):
        text = blocks[0]
    try:
        found = json.loads(text, object_pairs_hook=_without_repeats, strict=False)
    except ValueError, RecursionError:
        return None
    return found if isinstance(found, dict) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A careless transcription of a meme can spell a second `label`."""
    if max(Counter(key for key, _ in pairs).values(), default=1) > 1:
        raise ValueError("a key is repeated")
    return dict(pairs)


def _why_unread(text: str, reply: Reply) -> Status:
    if reply.finish_reason == "length":
        return "cut off"
    return "refused" if not text.startswith("{") and _APOLOGY.search(text) else "malformed"
