"""Attention over unpooled tokens, with the entity as the query."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from ..features import Inputs, Reading
from ..features.inputs import Sequences
from ..support.errors import MemeError
from ..support.padding import pad_sequences
from ..support.settings import Count
from ..tasks.folds import sample
from ..training.attention import AttendedTokens, EntityAttention
from .neural import NeuralHead, NeuralSettings, Reader

_BATCH_BYTES = 96 * 2**20
_SAMPLED_EXAMPLES = 256
_SAMPLED_TOKENS = 16


class AttentionSettings(NeuralSettings):
    epochs: Count = 10
    hidden: Count = 256


def _with_role(inputs: Inputs, *roles: str) -> dict[str, Sequences]:
    return {name: sequences for name, sequences in inputs.sequences.items() if sequences.role in roles}


class Attention(NeuralHead):
    description = "attention network"
    Settings = AttentionSettings

    @classmethod
    def reading(cls, settings: Any) -> Reading:
        return Reading("tokens")

    def prepare(self, inputs: Inputs) -> dict[str, Any]:
        if not _with_role(inputs, "tokens"):
            raise MemeError("The attention head needs an encoder with tokens, such as --features clip.")
        for name, sequences in inputs.sequences.items():
            tokens = _sampled_tokens(sequences, inputs.rows)
            self.state[f"{name}/mean"] = tokens.mean(0)
            self.state[f"{name}/scale"] = 1 / np.maximum(tokens.std(0), 0.1 * tokens.std() + 1e-6)
        query = sum(sequences.width for sequences in _with_role(inputs, "query").values())
        sources = [sequences.width for sequences in _with_role(inputs, "tokens", "list").values()]
        return {"query": query + 1, "sources": sources}

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        return EntityAttention(sizes["query"], sizes["sources"], self.settings.hidden, classes, self.settings.dropout)

    def rows_at_once(self, inputs: Inputs) -> int:
        row_bytes = 4 * sum(sequences.longest * sequences.width for sequences in inputs.sequences.values())
        return max(1, _BATCH_BYTES // max(row_bytes, 1))

    def reader(self, inputs: Inputs) -> Reader:
        def source(name: str, rows: np.ndarray) -> AttendedTokens:
            mean, scale = (torch.tensor(self.state[f"{name}/{part}"]) for part in ("mean", "scale"))
            return AttendedTokens(*pad_sequences(inputs.sequences[name].read(rows), len(mean)), mean, scale)

        def read(rows: np.ndarray) -> Sequence[Any]:
            # The constant gives a task without entities one learned query.
            query = [torch.ones(len(rows), 1)]
            for name in _with_role(inputs, "query"):
                vectors, present, mean, scale = source(name, rows)
                query.append((vectors[:, 0] - mean) * scale * present)
            return torch.cat(query, 1), [source(name, rows) for name in _with_role(inputs, "tokens", "list")]

        return read


def _sampled_tokens(sequences: Sequences, rows: np.ndarray) -> np.ndarray:
    """(tokens, width), from rows that have the input, or from any if a fold has none."""
    present = rows[sequences.present[rows]]
    chosen = sample(present if len(present) else np.flatnonzero(sequences.present), _SAMPLED_EXAMPLES)
    # One at a time, since a single example's tokens can take a megabyte.
    entries = (sequences.read(row[None])[0] for row in chosen)
    return np.vstack([sample(np.atleast_2d(e), _SAMPLED_TOKENS) for e in entries if e is not None], dtype=np.float32)
