"""What features give and heads read: named columns, with nothing left of caches or tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Dense:
    """Columns that belong together, with each distinct row stored once."""

    values: np.ndarray
    """(distinct rows, width)."""
    index: np.ndarray
    """(examples,): each example's row in `values`."""
    is_vector: bool = True
    """False for a few separate numbers."""
    names: Sequence[str] = ()
    """Of the columns, where each has a name of its own."""

    @property
    def width(self) -> int:
        return self.values.shape[1]


@dataclass(frozen=True, eq=False)
class Sequences:
    """Tokens or unreduced vectors, read from the cache a batch at a time."""

    role: Literal["query", "tokens", "list", "vector"]
    modality: str
    width: int
    longest: int
    present: np.ndarray
    """(examples,) booleans."""
    read: Callable[[np.ndarray], list[np.ndarray | None]]
    """For each of the given rows a vector, or (length, width), or None where the input is absent."""


@dataclass(frozen=True, eq=False)
class Texts:
    values: Sequence[str]


Column = np.ndarray | Dense | sparse.csr_array | Sequences | Texts
"""An array is one number for each example, with NaN for absent."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """Some rows of a corpus. Columns span the whole corpus, so another choice of rows costs nothing."""

    rows: np.ndarray
    dense: Mapping[str, Dense]
    sparse: Mapping[str, sparse.csr_array]
    sequences: Mapping[str, Sequences]
    texts: Mapping[str, Texts]

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, rows: np.ndarray) -> Inputs:
        """`rows` count within the corpus, as `self.rows` do."""
        return replace(self, rows=rows)

    @property
    def names(self) -> list[str]:
        """Of the columns of `matrix`."""
        return [
            column
            for name, part in self.dense.items()
            for column in part.names or [f"{name} {place}" for place in range(part.width)]
        ]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.dense.values())

    def matrix(self) -> np.ndarray:
        """(rows, width) float32: the dense columns side by side."""
        parts = [part.values[part.index[self.rows]] for part in self.dense.values()]
        return np.hstack(parts, dtype=np.float32) if parts else np.zeros((len(self), 0), np.float32)
