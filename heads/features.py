"""What `--features` names, and the cached vectors behind it."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..cache import Cache, Store
from ..cache.store import key_array
from ..featurize.catalog import ENCODERS, EncoderSpec, PinnedEncoder
from ..featurize.inputs import Slot
from ..heads.bridge import slots
from ..support.errors import MemeError
from ..tasks import Dataset
from ..tasks.folds import number

BUILT_IN = ("entities", "caption", "signals", "memory", "words", "lengths", "domains")
COSINE, NEIGHBOURS = DERIVED = "cosine", "neighbours"

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Selection:
    """[PART=]ENCODER, where PART is one of `DERIVED`, one of the encoder's outputs, or a field such as `image`."""

    part: str | None
    spec: EncoderSpec

    def __str__(self) -> str:
        return f"{self.part}={self.spec}" if self.part else str(self.spec)


def parse_features(text: str) -> tuple[list[Selection], list[str]]:
    """The encoders and the built-in features. A `+` inside a checkpoint's path stays."""
    names: list[str] = []
    for piece in text.split("+") if text else ():
        starts_name = re.match(rf"\s*(\w+=)?({'|'.join([*ENCODERS, *BUILT_IN])})\s*(:|@|$)", piece)
        if starts_name or not names or ":" not in names[-1]:
            names.append(piece.strip())
        else:
            names[-1] += f"+{piece}"
    selections = []
    for name in dict.fromkeys(name for name in names if name not in BUILT_IN):
        match = re.fullmatch(r"(?:(\w+)=)?(.*)", name, re.DOTALL)
        if not match or re.split("[:@]", match[2])[0] not in ENCODERS:
            raise MemeError(f"Unknown feature {name!r}. Choose from: {', '.join([*ENCODERS, *BUILT_IN])}.")
        selections.append(Selection(match[1], EncoderSpec.parse(match[2])))
    return selections, [name for name in BUILT_IN if name in names]


@dataclass
class Block:
    """One output of one encoder for one field, with each distinct input once."""

    name: str
    slot: Slot
    store: Store

    @cached_property
    def keys(self) -> np.ndarray:
        return key_array(list(self.slot.distinct))

    @cached_property
    def index(self) -> np.ndarray:
        """Each example's row in `keys`, or -1 where it lacks the input."""
        return number(self.slot.keys)

    @property
    def id(self) -> tuple[object, ...]:
        return self.store.folder, self.slot.name

    def chunks(self) -> Iterator[np.ndarray]:
        for _, entries in self.store.stream(self.keys):
            yield np.stack(entries).astype(np.float32)

    def entries(self, rows: np.ndarray) -> list[np.ndarray | None]:
        """By example; None where the input is absent."""
        index = self.index[rows]
        wanted = np.unique(index[index >= 0])
        found = dict(zip(wanted.tolist(), self.store.read(self.keys[wanted]), strict=True))
        return [found.get(place) for place in index.tolist()]

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """By example; NaN where the input is absent."""
        absent = np.full(self.store.width, np.nan, np.float16)
        return np.array([absent if entry is None else entry for entry in self.entries(rows)]).astype(np.float32)


class Features:
    """A data set with the features that a head is to read."""

    def __init__(
        self,
        data: Dataset,
        text: str,
        encoders: Sequence[PinnedEncoder],
        cache: Cache,
        stacked: np.ndarray | None = None,
    ) -> None:
        self.data, self.encoders, self.cache, self.stacked = data, encoders, cache, stacked
        self.selections, self.built_in = parse_features(text)

    def remember(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Shares work between the runs that train on one data set."""
        memo: dict[Hashable, Any] = self.data.memo
        if key not in memo:
            memo[key] = compute()
        return memo[key]

    def _selected(self, position: int, outputs: Sequence[str]) -> list[Block]:
        encoder, part = self.encoders[position], self.selections[position].part
        twins = [other.name for other in self.encoders[:position] if other.name == encoder.name]
        prefix = encoder.name + (f"#{len(twins) + 1}" if twins else "")
        blocks = []
        for slot in self.remember(("slots", encoder), lambda: slots(self.data, encoder, self.cache)):
            if slot.name == "caption" and "caption" not in (*self.built_in, part):
                continue
            for output in outputs:
                if part in (None, *DERIVED, slot.name, output):
                    name = " ".join([prefix, slot.name, *([output] if output not in ("pooled", "tokens") else [])])
                    blocks.append(Block(name, slot, self.cache.store(encoder.fingerprint, f"{slot.modality}-{output}")))
        return blocks

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The vectors that are read as they are."""
        chosen = [i for i, selection in enumerate(self.selections) if selection.part not in DERIVED]
        return {block.name: block for i in chosen for block in self._selected(i, self.encoders[i].kind.vectors)}

    @cached_property
    def token_blocks(self) -> dict[str, Block]:
        chosen = [i for i, selection in enumerate(self.selections) if selection.part not in DERIVED]
        blocks = [block for i in chosen if self.encoders[i].kind.tokens for block in self._selected(i, ["tokens"])]
        return {block.name: block for block in blocks if block.slot.name != self.data.task.query}

    def _derived_from(self, part: str) -> list[list[Block]]:
        return [self._selected(i, ["pooled"]) for i, selection in enumerate(self.selections) if selection.part == part]

    @cached_property
    def compared(self) -> dict[str, tuple[Block, Block]]:
        """The pairs of vectors whose cosine is a feature."""
        return {
            f"cosine {first.name} / {second.slot.name}": (first, second)
            for blocks in self._derived_from(COSINE)
            for place, first in enumerate(blocks)
            for second in blocks[place + 1 :]
        }

    @cached_property
    def neighbourhoods(self) -> dict[str, tuple[Block, Block | None]]:
        """Each field by which items are near one another, with the same encoder's vectors of the query."""
        query = self.data.task.query
        return {
            f"neighbours by {block.name}": (block, next((b for b in blocks if b.slot.name == query), None))
            for blocks in self._derived_from(NEIGHBOURS)
            for block in blocks
            if block.slot.name != query
        }

    @property
    def query_blocks(self) -> list[Block]:
        return [block for block in self.blocks.values() if block.slot.name == self.data.task.query]

    def check_readable(self) -> None:
        """Refuses a name that would add nothing, as `vgg` would on a table without images."""
        for position, selection in enumerate(self.selections):
            found = self._selected(position, self.encoders[position].kind.vectors)
            if sum(bool(block.slot.distinct) for block in found) < (2 if selection.part == COSINE else 1):
                raise MemeError(f"The feature {selection} has nothing to read in {self.data.path}. Leave it out.")
        if "caption" in self.built_in and "caption" not in self.data.texts:
            raise MemeError(f"{self.data.path} has no `caption` field. Name one with --caption-column.")
        if "entities" in self.built_in and not self.query_blocks:
            raise MemeError("The feature `entities` needs data with entities, and an encoder that reads text.")
