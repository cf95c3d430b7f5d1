"""Each choice's probability, from those of the tokens that the model could have written in its answer's place."""

import json
import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from .protocol import Token

Fitting = frozenset[int]
"""The places of the choices that some text may still turn into."""


def choice_probabilities(
    tokens: Sequence[Token], parts: Sequence[str], choices: Sequence[str | bool]
) -> dict[str, list[float]]:
    """For each part whose value is one of `choices` and came with its alternatives: (choices,), summing to 1."""
    pieces = [token.piece for token in tokens]
    text, starts = b"".join(pieces), [0, *accumulate(map(len, pieces))]
    spellings = [_as_json(choice).lower() for choice in choices]
    found = {}
    for part in parts:
        # Within a string its quotes would be escaped. The last, since reasoning may come first.
        keys = list(re.finditer(re.escape(_as_json(part)) + rb"\s*:", text))
        if keys:
            first = bisect_right(starts, keys[-1].end()) - 1
            if shares := _walk(tokens[first:], keys[-1].end() - starts[first], spellings):
                found[part] = shares
    return found


def _as_json(value: str | bool) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def _walk(tokens: Sequence[Token], skipped: int, spellings: Sequence[bytes]) -> list[float] | None:
    """Follows the written value until one choice is left. The first token's first `skipped` bytes precede it.

    An alternative that leads to other choices gives them its probability, in equal parts.
    """

    def fitting(text: bytes) -> Fitting:
        value = text[skipped:].lstrip().lower()
        return frozenset(
            place for place, spelling in enumerate(spellings) if spelling.startswith(value[: len(spelling)])
        )

    shares, left, written = [0.0] * len(spellings), 1.0, b""
    remaining = fitting(written)
    for token in tokens:
        taken = fitting(written + token.piece)
        if taken != remaining:
            if not taken or not token.top_logprobs or token.logprob is None:
                return None
            weights = defaultdict[Fitting, float](float)
            for piece, probability in _alternatives(token).items():
                # What tells the choices no further apart, such as a space, says nothing about them.
                if (leads_to := fitting(written + piece)) and leads_to != remaining:
                    weights[leads_to] += probability
            if not (total := sum(weights.values())):
                return None
            for leads_to, weight in weights.items():
                if leads_to != taken or len(taken) == 1:
                    for place in leads_to:
                        shares[place] += left * weight / total / len(leads_to)
            if len(taken) == 1:
                return shares
            left *= weights[taken] / total
        remaining, written = taken, written + token.piece
    return None


def _alternatives(token: Token) -> dict[bytes, float]:
    """With the token itself, which a schema may have forced from far down the list."""
    logprobs = {each.piece: each.logprob for each in (*(token.top_logprobs or ()), token)}
    return {
        piece: math.exp(min(logprob, 0))
        for piece, logprob in logprobs.items()
        if logprob is not None and not math.isnan(logprob)
    }
