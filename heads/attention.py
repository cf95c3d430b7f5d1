"""Attention over unpooled tokens, with the entity as the query."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from ..artifacts.arrays import pack, unpack
from ..support.errors import MemeError
from ..support.padding import pad_sequences
from .features import Block, Features
from .neural import NeuralHead, Reader
from .projection import sample_rows

_BATCH_BYTES = 96 * 2**20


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

    def forward(self, query: torch.Tensor, sources: Sequence[tuple[torch.Tensor, ...]]) -> torch.Tensor:
        """A source is its tokens, their mask, and the mean and scale that standardise them."""
        query, scores = self.query(query), []
        for (tokens, mask, mean, scale), key, segment in zip(sources, self.keys, self.key_segments, strict=True):
            probe = key(query) * scale
            score = (probe[:, None] @ tokens.mT)[:, 0] + (query @ segment - probe @ mean)[:, None]
            scores.append((score.float() * query.shape[1] ** -0.5).masked_fill(~mask, -1e9))
        weights = torch.cat(scores, 1).softmax(1).split([score.shape[1] for score in scores], 1)
        attended = torch.zeros_like(query)
        for (tokens, mask, mean, scale), share, value, segment in zip(
            sources, weights, self.values, self.value_segments, strict=True
        ):
            share = share * mask
            mass = share.sum(1, keepdim=True)
            attended = attended + value(((share[:, None] @ tokens)[:, 0] - mass * mean) * scale) + mass * segment
        return self.output(attended)


class Attention(NeuralHead):
    defaults: ClassVar[Mapping[str, Any]] = {"epochs": 10, "reduce": 0}
    reads_tokens = True
    built_in = ("entities", "caption")

    def prepare(self, features: Features, train: np.ndarray) -> tuple[dict[str, Any], Reader]:
        def in_training(blocks: Sequence[Block]) -> list[Block]:
            return [block for block in blocks if (block.index[train] >= 0).any()]

        queries, tokens = in_training(features.query_blocks), in_training(list(features.token_blocks.values()))
        if not tokens:
            raise MemeError("The attention head needs an encoder with tokens, such as --features clip.")
        for block in queries + tokens:
            entries = [block.entries(row[None])[0] for row in sample_rows(block, train, 256)]
            sample = np.vstack(
                [e[:: len(e) // 16 + 1] if e.ndim > 1 else e for e in entries if e is not None], dtype=np.float32
            )
            self.state[f"{block.name}/mean"] = sample.mean(0)
            self.state[f"{block.name}/scale"] = 1 / np.maximum(sample.std(0), 0.1 * sample.std() + 1e-6)
        listed = queries if "entities" in features.built_in else []
        names = {"queries": queries, "tokens": tokens, "listed": listed}
        self.state["layout"] = pack({role: [block.name for block in blocks] for role, blocks in names.items()})
        widths = [block.store.width for block in tokens + listed]
        return {"query": sum(block.store.width for block in queries) + 1, "sources": widths}, self.reader(features)

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        return EntityAttention(sizes["query"], sizes["sources"], self.settings.hidden, classes, self.settings.dropout)

    def reader(self, features: Features) -> Reader:
        layout, item_of = unpack(self.state["layout"]), features.data.item_of
        tokens = [features.token_blocks[name] for name in layout["tokens"]]
        tallest = [max((np.diff(shard.offsets).max() for shard in block.store.shards), default=1) for block in tokens]
        row_bytes = 4 * sum(height * block.store.width for height, block in zip(tallest, tokens, strict=True))
        self.rows_at_once = int(max(1, _BATCH_BYTES // max(row_bytes, 1)))

        def source(name: str, entries: list[np.ndarray | None]) -> tuple[torch.Tensor, ...]:
            mean, scale = (torch.tensor(self.state[f"{name}/{part}"]) for part in ("mean", "scale"))
            return *pad_sequences(entries, len(mean)), mean, scale

        def entity_lists(block: Block, rows: np.ndarray) -> list[np.ndarray | None]:
            starts, stops = (np.searchsorted(item_of, item_of[rows], side) for side in ("left", "right"))
            vectors = block.entries(np.concatenate([np.arange(*span) for span in zip(starts, stops, strict=True)]))
            ends = np.cumsum(stops - starts)
            lists = [
                [v for v in vectors[end - count : end] if v is not None]
                for end, count in zip(ends, stops - starts, strict=True)
            ]
            return [np.stack(found) if found else None for found in lists]

        def read(rows: np.ndarray) -> Sequence[Any]:
            # The constant gives a task without entities one learned query.
            query = [torch.ones(len(rows), 1)]
            for name in layout["queries"]:
                values, present, mean, scale = source(name, features.blocks[name].entries(rows))
                query.append((values[:, 0] - mean) * scale * present)
            sources = [source(block.name, block.entries(rows)) for block in tokens]
            sources += [source(name, entity_lists(features.blocks[name], rows)) for name in layout["listed"]]
            return torch.cat(query, 1), sources

        return read
