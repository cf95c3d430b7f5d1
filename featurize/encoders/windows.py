"""Reading text longer than a model's context as several windows."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch

from ...support.console import say
from .base import Outputs

MOST_WINDOWS = 64


def _split(text: str, count_tokens: Callable[[str], int], limit: int) -> list[tuple[str, int]]:
    """Windows of at most `limit` tokens, each with its count of them. It cuts between words if there are any."""
    count = count_tokens(text)
    if count <= limit or len(text) == 1:
        return [(text, max(count, 1))]
    units, joint = (text.split(), " ") if len(text.split()) > 1 else (text, "")
    piece_count = min(math.ceil(count / limit), len(units))
    cuts = np.linspace(0, len(units), piece_count + 1).astype(int)
    pieces = [joint.join(units[start:stop]) for start, stop in pairwise(cuts)]
    return [window for piece in pieces for window in _split(piece, count_tokens, limit)]


def encode_in_windows(
    texts: Sequence[str],
    count_tokens: Callable[[str], int],
    limit: int | None,
    encode: Callable[[list[str]], tuple[torch.Tensor, Sequence[torch.Tensor]]],
) -> Outputs:
    """The mean of the windows' vectors, weighted by length, and all their tokens. No `limit` means one window."""
    windows = [_split(text, count_tokens, limit) if limit else [(text, 1)] for text in texts]
    for index, parts in enumerate(windows):
        if len(parts) > MOST_WINDOWS:
            say(f"Reading {MOST_WINDOWS} evenly spaced windows of {len(parts):,} in the text {texts[index][:40]!r}...")
            windows[index] = [parts[place] for place in np.linspace(0, len(parts) - 1, MOST_WINDOWS).astype(int)]
    flat = [window for parts in windows for window in parts]
    step = max(len(texts), 32)
    results = [encode([text for text, _ in flat[start : start + step]]) for start in range(0, len(flat), step)]
    pooled = torch.cat([vectors for vectors, _ in results]).float()
    tokens = [states for _, sequences in results for states in sequences]
    if len(flat) == len(texts):
        return {"pooled": pooled, "tokens": tokens}
    weights = torch.tensor([count for _, count in flat], device=pooled.device)[:, None]
    ends = np.cumsum([len(parts) for parts in windows]).tolist()
    spans = [slice(end - len(parts), end) for end, parts in zip(ends, windows, strict=True)]
    return {
        "pooled": torch.stack([(pooled[span] * weights[span]).sum(0) / weights[span].sum() for span in spans]),
        "tokens": [torch.cat(tokens[span]) for span in spans] if tokens else [],
    }
