"""Requests to a chat server, and what its errors mean. Threads may share one `ServedModel`."""

import re
import threading
import time
from typing import Any

import httpx2
import openai
from pydantic import ValidationError

from ..support.console import say_once
from ..support.errors import MemeError
from ..support.retries import seconds_before_retry
from .address import KEY_VARIABLE, Address, read_key
from .prompt import ChatRequest
from .protocol import Choice, Completion, Message

MOST_TOKENS = 4096
"""Of a reply, with any reasoning before it."""
_ALTERNATIVES = 10
_CONNECT_SECONDS = 10
_MOST_REPLY_BYTES = 64 * 2**20
_MOST_TRIES_WHEN_LIMITED = 8
_LONGEST_WAIT_SECONDS = 900
_NOTABLE_WAIT_SECONDS = 10
_SHORTEST_SECRET = 8
"""A shorter key is a placeholder, such as `ollama`, and hiding it would mangle ordinary words."""
_OPTIONAL = {
    "logprobs": (r"log_?probs", "The server gives no probabilities."),
    "response_format": (
        r"response_format|json_schema",
        "The server takes no schema. Replies are checked all the same.",
    ),
    "temperature": (r"temperature", "The model takes no temperature of 0, so its answers are partly chance."),
    "max_tokens": (r"max_tokens", ""),
    "max_completion_tokens": (r"max_completion_tokens", ""),
}
"""Settings that a request can do without: how an error names each, and what to say when it is dropped."""
_FILTERED = re.compile(r"content[_ ](policy|filter|management)|invalid_prompt|moderation|flagged|safety system", re.I)


class FailedRequestError(MemeError):
    """This request got no reply, though another may."""


class ServedModel:
    def __init__(self, address: Address, model: str, timeout: float) -> None:
        self.address, self.model, self._timeout = address, model, timeout
        self._key = read_key()
        self._client = openai.OpenAI(
            base_url=address.url,
            api_key=self._key or "none",
            timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            max_retries=0,
            # A redirect, or a proxy for this machine's own address, would take memes where nobody agreed to.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not address.is_this_machine),
        )
        self._dropped: set[str] = set()
        self._replies = 0
        self._resume_at = 0.0
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def models(self) -> list[str]:
        """The names that it lists, if it does."""
        try:
            return [self._without_key(str(model.id)) for model in self._client.models.list().data]
        except openai.OpenAIError, AttributeError, TypeError, ValueError:
            return []

    def complete(self, request: ChatRequest, most_tokens: int = MOST_TOKENS, is_patient: bool = True) -> Completion:
        """Raises `FailedRequestError`, or any other `MemeError` if no request can succeed.

        Unless it `is_patient`, a broken connection is not tried again.
        """
        tries, replies = 0, self._replies
        while True:
            self._wait_until_resumed()
            settings = self._settings(request, most_tokens)
            try:
                return self._send(request, settings)
            except openai.APITimeoutError, httpx2.TimeoutException:
                raise FailedRequestError(f"no reply within {self._timeout:g} seconds (see --timeout)") from None
            except (openai.APIConnectionError, httpx2.RequestError) as error:
                cause = self._without_key(f"no connection ({error.__cause__ or error})")
                status, retry_after = 503 if is_patient else 0, None
            except openai.APIStatusError as error:
                status, retry_after = error.status_code, error.response.headers.get("retry-after")
                said = self._without_key(error.response.text)
                if status in (400, 403, 422, 451) and _FILTERED.search(said):
                    return Completion(choices=[Choice(message=Message(refusal=self._message_of(error)))])
                if status not in (401, 429) and self._drop_setting(said, settings):
                    continue
                cause = f"status {status}: {self._message_of(error)}"
                self._check_not_hopeless(error, cause)
            # Under a rate limit, one request can be unlucky many times while the others get through.
            tries, replies = 1 if status == 429 and self._replies > replies else tries + 1, self._replies
            self._wait_to_retry(status, retry_after, tries, cause)

    def _settings(self, request: ChatRequest, most_tokens: int) -> dict[str, Any]:
        # OpenAI's reasoning models know only the second name, and Ollama only the first.
        limit = "max_completion_tokens" if "max_tokens" in self._dropped else "max_tokens"
        schema = {"name": "coding", "strict": True, "schema": request.schema}
        wanted = {
            "logprobs": True,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": 0,
            limit: most_tokens,
        }
        settings = {name: value for name, value in wanted.items() if name not in self._dropped}
        return settings | ({"top_logprobs": _ALTERNATIVES} if "logprobs" in settings else {})

    def _drop_setting(self, said: str, sent: dict[str, Any]) -> bool:
        """Only before the first reply, so that all memes are asked in one way.

        The limit of tokens can go at any time: it changes no answer, and vLLM refuses one that passes its context.
        """
        for name, (pattern, notice) in _OPTIONAL.items():
            if name in sent and (not self._replies or name.startswith("max_")) and re.search(pattern, said):
                self._dropped.add(name)
                if notice:
                    say_once(notice)
                return True
        return False

    def _send(self, request: ChatRequest, settings: dict[str, Any]) -> Completion:
        """Reads the body in pieces, since the library's time limit is for each piece alone."""
        deadline, body = time.monotonic() + self._timeout, bytearray()
        create: Any = self._client.chat.completions.with_streaming_response.create
        with create(model=self.model, messages=request.messages, **settings) as response:
            for piece in response.iter_bytes():
                body += piece
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("")
                if len(body) > _MOST_REPLY_BYTES:
                    raise FailedRequestError(f"a reply past the limit of {_MOST_REPLY_BYTES >> 20} MiB")
        text = self._without_key(body.decode(errors="replace"))
        try:
            completion = Completion.model_validate_json(text)
        except ValidationError:
            raise FailedRequestError(f"a reply that is no chat completion: {_in_one_line(text)}") from None
        if (ending := completion.choices[0].finish_reason) in ("abort", "error"):
            raise FailedRequestError(f"the server broke its reply off ({ending})")
        self._replies += 1
        return completion

    def _check_not_hopeless(self, error: openai.APIStatusError, cause: str) -> None:
        url, status = self.address.url, error.status_code
        if status == 401:  # Its message may quote a part of the key.
            fault = f"refuses the key in {KEY_VARIABLE}" if self._key else f"wants a key. Put it in {KEY_VARIABLE}"
            raise MemeError(f"{url} {fault}.") from None
        if status in (402, 403) or error.code == "insufficient_quota":
            raise MemeError(f"{url} does not let this key or account ask ({cause}).") from None
        if 300 <= status < 400:
            target = _in_one_line(self._without_key(error.response.headers.get("location", "another address")))
            raise MemeError(f"{url} redirects to {target}. If memes may go there, give that as --url.") from None

    def _wait_to_retry(self, status: int, retry_after: str | None, tries: int, cause: str) -> None:
        if status != 429:
            if (seconds := seconds_before_retry(status, retry_after, tries)) is None:
                raise FailedRequestError(cause)
            self._closed.wait(seconds)
            return
        seconds = seconds_before_retry(status, retry_after, tries, _LONGEST_WAIT_SECONDS, _MOST_TRIES_WHEN_LIMITED)
        if seconds is None:
            asked = f" It asks to wait: {_in_one_line(retry_after)}." if retry_after else ""
            raise MemeError(f"{self.address.url} takes no more requests for now ({cause}).{asked}")
        if seconds >= _NOTABLE_WAIT_SECONDS:
            say_once(f"{self.address.host} limits the rate of requests, so there will be pauses.")
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def _wait_until_resumed(self) -> None:
        """A rate limit is on the account, so every thread waits."""
        while not self._closed.wait(max(0, self._resume_at - time.monotonic())):
            if time.monotonic() >= self._resume_at:
                return
        raise FailedRequestError("the command has stopped")

    def _message_of(self, error: openai.APIStatusError) -> str:
        body = error.body if isinstance(error.body, dict) else {}
        return _in_one_line(self._without_key(str(body.get("message") or body.get("detail") or error.body or "")))

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _in_one_line(text: str) -> str:
    """A server's words, without any that would steer the terminal."""
    return " ".join("".join(each if each.isprintable() else " " for each in text[:300]).split())
