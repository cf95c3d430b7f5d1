"""The parts of a chat completion that are read. Servers leave out, or set to null, what they do not have."""

import re

from pydantic import BaseModel, Field


class Token(BaseModel):
    token: str = ""
    logprob: float | None = None
    utf8: list[int] | None = Field(None, alias="bytes")
    top_logprobs: list[Token] | None = None

    @property
    def piece(self) -> bytes:
        """A token can hold part of a character, which its text cannot show."""
        return bytes(byte % 256 for byte in self.utf8) if self.utf8 else self.token.encode(errors="replace")


class Logprobs(BaseModel):
    content: list[Token] | None = None


class TextPart(BaseModel):
    text: str = ""


class Message(BaseModel):
    content: str | list[TextPart] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class Choice(BaseModel):
    message: Message = Message()
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    model: str | None = None
    usage: Usage | None = None

    @property
    def served_as(self) -> str:
        """The model's name, without the folders of a local file."""
        name = self.model or ""
        return re.split(r"[/\\]", name)[-1] if re.match(r"[/\\.~]|\w:\\|.*\.gguf$", name) else name

    @property
    def tokens(self) -> tuple[int, int]:
        """Those read and those written, or zeros if the server does not count them."""
        usage = self.usage or Usage()
        return usage.prompt_tokens or 0, usage.completion_tokens or 0
