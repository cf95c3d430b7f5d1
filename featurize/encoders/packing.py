"""Several sequences as one, in which the tokens that they open with are read once.

The sequences are merged into a trie. Each token keeps its own position and attends only to its ancestors.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from ...support.device import is_out_of_memory

_USUAL_TOKENS = 512
"""Attention costs the square of a pack's length, while each pack reads the template's opening again."""
_MOST_TOKENS = 2048
_SHARED_BY_CHANCE = 8
"""Neighbours that share no more tokens than this, past those that all share, have different captions."""
_REACH_SETTING = re.compile(r"(window|window_size|attention_chunk_size|index_topk|max_position_embeddings)$")
"""transformers' names for the most tokens that a layer can attend to."""
_ROUNDING = 2e-4

Ids = Sequence[int]


@dataclass
class Pack:
    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    paths: list[list[int]] = field(default_factory=list)
    """For each sequence, the places of its tokens in `ids`."""

    def add(self, sequence: Ids, shared: int) -> None:
        """Its first `shared` tokens are those of the sequence that was added last."""
        inherited = self.paths[-1][:shared] if self.paths else []
        own = range(len(inherited), len(sequence))
        self.paths.append([*inherited, *range(len(self.ids), len(self.ids) + len(own))])
        self.ids += sequence[own.start :]
        self.positions += own

    def states(self, model: Any) -> torch.Tensor:
        """(tokens, width), from a decoder's last layer. One sequence is left to the library's own masks."""
        inputs = {"input_ids": torch.tensor([self.ids])}
        if len(self.paths) > 1:
            inputs |= {"position_ids": torch.tensor([self.positions]), "attention_mask": self._mask()[None, None]}
        inputs = {name: values.to(model.device) for name, values in inputs.items()}
        return model(**inputs, use_cache=False).last_hidden_state[0]

    def _mask(self) -> torch.Tensor:
        """(tokens, tokens), to be added to the scores: the one form that every attention of transformers takes."""
        on_one_path = np.zeros((len(self.ids), len(self.ids)), bool)
        for path in self.paths:
            on_one_path[np.ix_(path, path)] = True
        return torch.from_numpy(np.where(np.tril(on_one_path), np.float32(0), np.float32(-np.inf)))


def shared_length(first: Ids, second: Ids) -> int:
    """How many tokens both open with."""
    differences = (place for place, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))


def packs(sequences: Sequence[Ids], most_tokens: int, threads: int = 1) -> Iterator[Pack]:
    """In order, of like sizes and as many for each thread. Only a pack of one sequence passes `most_tokens`.

    Only neighbours share tokens, so the sequences should be sorted. Those that share many stay together if they fit.
    """
    shared = [0, *(shared_length(*pair) for pair in pairwise(sequences))]
    added = [len(sequence) - count for sequence, count in zip(sequences, shared, strict=True)]
    pack_count = threads * math.ceil(sum(added) / (threads * _USUAL_TOKENS))
    # The pack that each sequence would be in, if a cut could fall anywhere.
    ideal = (np.cumsum(added) - added) * pack_count // sum(added)
    few = min(shared[1:], default=0) + _SHARED_BY_CHANCE
    pack, first = Pack(), 0
    for row, sequence in enumerate(sequences):
        is_due = ideal[row] > ideal[first] and shared[row] <= few
        if row and (is_due or len(pack.ids) + added[row] > most_tokens):
            yield pack
            pack, first = Pack(), row
        pack.add(sequence, shared[row])
    yield pack


def longest_pack(model: Any, sample: Ids) -> int:
    """The most tokens that a pack may have for this decoder, or 0 if packing changes its states.

    A mask of ours replaces the model's sliding windows, so a pack stays within them. Whatever else reads a token's
    place in the row, as ALiBi, convolutions and state-space layers do, shows in a trial with `sample`, in float32.
    """
    settings = model.config.get_text_config().to_dict()
    reaches = [value for name, value in settings.items() if _REACH_SETTING.search(name) and type(value) is int]
    most_tokens = min([_MOST_TOKENS, *(reach for reach in reaches if reach > 0)])
    return most_tokens if _packs_exactly(model, sample[: most_tokens // 2]) else 0


def _packs_exactly(model: Any, sample: Ids) -> bool:
    half = len(sample) // 2
    together, alone = Pack(), Pack()
    together.add([*sample[:half], *reversed(sample)], 0)
    together.add(sample, half)
    alone.add(sample, 0)
    with torch.inference_mode():
        expected = alone.states(model)
        try:
            found = together.states(model)[together.paths[1]]
        except Exception as error:  # Each architecture that takes no such mask fails in a way of its own.
            if is_out_of_memory(error):
                raise
            return False
    return bool(((found - expected).norm(dim=1) <= _ROUNDING * expected.norm(dim=1)).all())
