"""How near each passage of a long context lies to the query."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch.nn import functional

from ..inputs import split_passages
from .base import Outputs
from .text import Text


class Passages(Text):
    batch_size: ClassVar[Mapping[str, int]] = {"pair": 128}

    def sort_key(self, payload: Any) -> Any:
        """A document's pairs share a batch, so that its passages are encoded once."""
        return payload

    def encode(self, modality: str, batch: Any) -> Outputs:
        """`pooled` is (pairs, 6), as `_summary` gives it. `similarities` is (passages, 1) for each pair."""
        texts = {text for context, query in batch for text in (*split_passages(context), query)}
        ordered = sorted(texts, key=lambda text: (len(text), text))
        step = 512 if self.device.type == "cuda" else 48
        pooled = [self._encode_texts(ordered[start : start + step])[0] for start in range(0, len(ordered), step)]
        vectors = functional.normalize(torch.cat(pooled)).cpu()
        row_of = {text: row for row, text in enumerate(ordered)}
        summaries, similarities = [], []
        for context, query in batch:
            passages = vectors[[row_of[text] for text in split_passages(context)]]
            asked = vectors[row_of[query]]
            near = (passages * asked).sum(1)
            overall = (functional.normalize(passages.mean(0), dim=0) * asked).sum()
            summaries.append(_summary(near, overall))
            similarities.append(near[:, None])
        return {"pooled": torch.stack(summaries), "similarities": similarities}


def _summary(near: torch.Tensor, overall: torch.Tensor) -> torch.Tensor:
    """The best similarity, the best three's, the mean, the opening's, the whole context's, and where the best lies."""
    best = near.topk(min(3, len(near))).values
    place_of_best = near.argmax() / len(near)
    return torch.stack([best[0], best.mean(), near.mean(), near[0], overall, place_of_best])
