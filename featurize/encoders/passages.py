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
        texts = {text for context, query in batch for text in (*split_passages(context), query)}
        ordered = sorted(texts, key=lambda text: (len(text), text))
        step = 512 if self.device.type == "cuda" else 48
        pooled = [self._encode_texts(ordered[start : start + step])[0] for start in range(0, len(ordered), step)]
        vectors, row_of = functional.normalize(torch.cat(pooled)).cpu(), {text: i for i, text in enumerate(ordered)}
        summaries, similarities = [], []
        for context, query in batch:
            passages, asked = vectors[[row_of[text] for text in split_passages(context)]], vectors[row_of[query]]
            near = (passages * asked).sum(1)
            best = near.topk(min(3, len(near))).values
            overall = (functional.normalize(passages.mean(0), dim=0) * asked).sum()
            summaries.append(
                torch.stack([best[0], best.mean(), near.mean(), near[0], overall, near.argmax() / len(near)])
            )
            similarities.append(near[:, None])
        return {"pooled": torch.stack(summaries), "similarities": similarities}
