"""Trying a server with made-up posts before any meme is sent: its address, its key, its model and its eyes."""

import re
from typing import NamedTuple

from PIL import Image

from ..support.console import say
from ..support.errors import MemeError, first_few
from .prompt import CodebookPrompt
from .protocol import Completion
from .server import FailedRequestError, ServedModel

_TRIAL_TOKENS = 64
_SIDE = 448
_COLOUR = "purple"
_FILLER = "Good morning to all of you, and have a very nice day today."
"""More tokens than a server's mark for a picture that it leaves out, and fewer than any picture."""
_VERSION = r"([-@:](\d[\d-]{3,}|latest|main))?(\.gguf)?"
"""What servers add to a name that still means the same model."""


class ServerTrial(NamedTuple):
    served_as: str
    may_be_blind: bool
    tokens: tuple[int, int]
    """Read and written."""


def check_server(server: ServedModel, prompt: CodebookPrompt, needs_pictures: bool) -> ServerTrial:
    try:
        text = try_text(server, prompt)
    except FailedRequestError as error:
        raise MemeError(f"{server.address.url} did not answer: {error}. {_advice(server)}") from None
    _check_model(server, text)
    if not needs_pictures:
        return ServerTrial(text.served_as, False, text.tokens)
    picture, sees = _try_picture(server, prompt, text)
    return ServerTrial(
        text.served_as, not sees, (text.tokens[0] + picture.tokens[0], text.tokens[1] + picture.tokens[1])
    )


def try_text(server: ServedModel, prompt: CodebookPrompt) -> Completion:
    return server.complete(prompt.request({"text": _FILLER}, {}, ["you"]), _TRIAL_TOKENS, is_patient=False)


def _advice(server: ServedModel) -> str:
    models = server.models()
    if models and not {server.model, f"{server.model}:latest"} & set(models):
        return f"It lists no model “{server.model}”, but has: {first_few(map(repr, models), 12)}."
    ending = "" if server.address.url.endswith("/v1") else ", which usually ends in /v1"
    return f"Check that the server is running, and check --model and --url{ending}."


def _check_model(server: ServedModel, trial: Completion) -> None:
    """llama.cpp answers with the model that it has loaded, whichever is named. A name that is listed is an alias."""
    answering = trial.served_as
    if not answering or re.fullmatch(f"(.*/)?{re.escape(server.model)}{_VERSION}", trial.model or "", re.IGNORECASE):
        return
    if server.model in server.models():
        say(f"The server's own name for {server.model!r} is {answering!r}. The table has both.")
    else:
        raise MemeError(
            f"{server.address.url} answers with the model {answering!r}, not {server.model!r}. "
            "If that is the one you want, give it as --model."
        )


def _try_picture(server: ServedModel, prompt: CodebookPrompt, without: Completion) -> tuple[Completion, bool]:
    """With whether it was surely seen: some servers drop a picture without a word, and some count no tokens."""
    blind = f"The model {server.model!r} at {server.address.url} does not take pictures"
    advice = 'Name a model that does. To ask about a table of memes by its text alone, add --image-column "".'
    picture = Image.new("RGB", (_SIDE, _SIDE), _COLOUR)
    try:
        seen = server.complete(prompt.request({}, {"image": picture}, ["you"]), _TRIAL_TOKENS)
    except FailedRequestError as error:
        raise MemeError(f"{blind}: it answers a text, but for a picture gave {error}. {advice}") from None
    added = seen.tokens[0] - without.tokens[0]
    if added > 0 or _COLOUR in seen.choices[0].message.text.lower():
        return seen, True
    if added < 0:
        raise MemeError(f"{blind}: it counts no tokens for one, and cannot say what it shows. {advice}")
    return seen, False
