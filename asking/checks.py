"""Trying a server with made-up posts before any meme is sent: its address, its key, its model and its eyes."""

import re

from PIL import Image

from ..support.console import say
from ..support.errors import MemeError, first_few
from .prompt import Prompt
from .protocol import Completion
from .server import FailedRequestError, Server

_TRIAL_TOKENS = 64
_SIDE = 448
_COLOUR = "purple"
_FILLER = "Good morning to all of you, and have a very nice day today."
"""More tokens than a server's mark for a picture that it leaves out, and fewer than any picture."""


def check_server(server: Server, prompt: Prompt, needs_pictures: bool) -> tuple[int, int]:
    """Gives the tokens that this read and wrote."""
    try:
        trials = [try_text(server, prompt)]
    except FailedRequestError as error:
        raise MemeError(f"{server.address.url} did not answer: {error}. {_advice(server)}") from None
    _check_model(server, trials[0].model or server.model)
    if needs_pictures:
        trials.append(_check_pictures(server, prompt, trials[0]))
    return sum(trial.tokens[0] for trial in trials), sum(trial.tokens[1] for trial in trials)


def try_text(server: Server, prompt: Prompt) -> Completion:
    return server.complete(prompt.request({"text": _FILLER}, {}, ["you"]), _TRIAL_TOKENS, is_patient=False)


def _advice(server: Server) -> str:
    models = server.models()
    if models and server.model not in models:
        return f"It lists no model “{server.model}”, but has: {first_few(map(repr, models), 12)}."
    ending = "" if server.address.url.endswith("/v1") else ", which usually ends in /v1"
    return f"Check that the server is running, and check --model and --url{ending}."


def _check_model(server: Server, answering: str) -> None:
    """llama.cpp answers with the model that it has loaded, whichever is named. Others add a date to the name."""
    is_named = re.search(rf"(^|[/\\]){re.escape(server.model)}([-:@.]|$)", answering, re.IGNORECASE)
    if not is_named and server.model not in server.models():
        raise MemeError(
            f"{server.address.url} answers with the model {answering!r}, not {server.model!r}. "
            "If that is the one you want, give it as --model."
        )


def _check_pictures(server: Server, prompt: Prompt, without: Completion) -> Completion:
    """Some servers drop a picture without a word. One that reads it counts more tokens, or names its colour."""
    blind = f"The model {server.model!r} at {server.address.url} does not take pictures"
    advice = 'Name a model that does. To ask about a table of memes by its text alone, add --image-column "".'
    picture = Image.new("RGB", (_SIDE, _SIDE), _COLOUR)
    try:
        seen = server.complete(prompt.request({}, {"image": picture}, ["you"]), _TRIAL_TOKENS)
    except FailedRequestError as error:
        raise MemeError(f"{blind}: it answers a text, but for a picture gave {error}. {advice}") from None
    added = seen.tokens[0] - without.tokens[0]
    if added > 0 or _COLOUR in seen.choices[0].message.text.lower():
        return seen
    if added < 0:
        raise MemeError(f"{blind}: it counts no tokens for one, and cannot say what it shows. {advice}")
    say(
        f"The model {server.model!r} may not see pictures. It did not name the colour of one, and its server's token "
        "counts tell nothing. Check the column `description` before you use its answers."
    )
    return seen
