"""The role paper's attention layer, which a head and fine-tuned VisualBERT both end in."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn


class AttendedTokens(NamedTuple):
    """Tokens to attend to."""

    tokens: torch.Tensor
    """(examples, length, width)."""
    mask: torch.Tensor
    """(examples, length): true for real tokens."""
    mean: torch.Tensor
    """(width,). With `scale`, it standardises the tokens."""
    scale: torch.Tensor


class EntityAttention(nn.Module):
    """Each source has its own projections and segment embeddings.

    With one query an example, it is far cheaper to carry the query into a source's space, and the weighted sum
    back out, than to project every token. The result is the same.
    """

    def __init__(self, query: int, sources: Sequence[int], hidden: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.query = nn.Linear(query, hidden)
        self.keys = nn.ModuleList(nn.Linear(hidden, width, bias=False) for width in sources)
        self.values = nn.ModuleList(nn.Linear(width, hidden, bias=False) for width in sources)
        self.key_segments = nn.Parameter(torch.zeros(len(sources), hidden))
        self.value_segments = nn.Parameter(torch.zeros(len(sources), hidden))
        self.output = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, classes))

    def forward(self, query: torch.Tensor, sources: Sequence[AttendedTokens]) -> torch.Tensor:
        """From an (examples, width) query to (examples, classes) logits."""
        query = self.query(query)
        affinities = []
        for source, key, segment in zip(sources, self.keys, self.key_segments, strict=True):
            probe = key(query) * source.scale
            affinity = (probe[:, None] @ source.tokens.mT)[:, 0] + (query @ segment - probe @ source.mean)[:, None]
            affinities.append((affinity.float() * query.shape[1] ** -0.5).masked_fill(~source.mask, -1e9))
        shares = torch.cat(affinities, 1).softmax(1).split([affinity.shape[1] for affinity in affinities], 1)
        attended = torch.zeros_like(query)
        for source, share, value, segment in zip(sources, shares, self.values, self.value_segments, strict=True):
            share = share * source.mask
            mass = share.sum(1, keepdim=True)
            standard_sum = ((share[:, None] @ source.tokens)[:, 0] - mass * source.mean) * source.scale
            attended = attended + value(standard_sum) + mass * segment
        return self.output(attended)
