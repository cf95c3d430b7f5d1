"""The user's own vectors for the examples of a data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..support.errors import MemeError, counted
from ..tasks import Dataset
from ..tasks.folds import number
from .row_hashes import row_hashes
from .vector_files import ROWS_AT_ONCE, VectorFile


@dataclass(frozen=True, eq=False)
class OwnVectors:
    """One column's vectors, as `featurize.blocks.Block` has an encoder's."""

    matrix: np.ndarray
    """(distinct vectors, width) float32."""
    index: np.ndarray
    """(examples,): each example's row in `matrix`, or -1."""

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    @property
    def count(self) -> int:
        return len(self.matrix)

    def chunks(self) -> Iterator[np.ndarray]:
        return (self.matrix[start : start + ROWS_AT_ONCE] for start in range(0, self.count, ROWS_AT_ONCE))

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """(rows, width), for examples that have one."""
        return self.matrix[self.index[rows]]


@dataclass(frozen=True, eq=False)
class VectorSource:
    """One encoder's vectors, from one file or from one for each part of the data."""

    files: Sequence[VectorFile]

    def __post_init__(self) -> None:
        first = self.files[0]
        if other := next((file for file in self.files if file.widths != first.widths), None):
            raise MemeError(
                f"{first.path} and {other.path} are taken for parts of one set of vectors, but their widths differ. "
                "If they are two sets, name each, as in --vectors NAME=FILE."
            )

    def by_column(self, data: Dataset) -> dict[str, OwnVectors]:
        """Of several vectors for one example, the last counts."""
        pairs = [file.pairs(data) for file in self.files]
        found = {}
        for column in self.files[0].matrices:
            index, parts = np.full(len(data), -1), []
            for file, (examples, rows) in zip(self.files, pairs, strict=True):
                matrix = file.matrices[column]
                present = ~np.isnan(matrix[rows, 0])
                # Numbered as the data meets them, so that nothing depends on the file's order.
                places = number(rows[present].tolist())
                index[examples[present]] = places + sum(map(len, parts))
                parts.append(matrix[rows[present][np.unique(places, return_index=True)[1]]])
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
            found[column] = OwnVectors(np.asarray(joined, np.float32), index)
        return found

    def present(self, data: Dataset) -> np.ndarray:
        """(examples,) booleans."""
        found = np.zeros(len(data), bool)
        for file in self.files:
            examples, rows = file.pairs(data)
            for matrix in file.matrices.values():
                found[examples[~np.isnan(matrix[rows, 0])]] = True
        return found

    def hashes(self, data: Dataset) -> np.ndarray:
        """(examples,) int64."""
        found = np.zeros(len(data), np.int64)
        for vectors in self.by_column(data).values():
            # The last place serves the examples that have none, whose index is -1.
            found += np.concatenate([*map(row_hashes, vectors.chunks()), [0]])[vectors.index]
        return found

    def coverage(self, data: Dataset) -> str:
        present, unknown = int(self.present(data).sum()), sum(file.unknown for file in self.files)
        widths = " and ".join(f"{width:,}" for width in self.files[0].widths.values())
        return (
            f"{present:,} of {counted(len(data), 'example')} have one, of {widths} numbers; "
            f"{len(data) - present:,} have none; {unknown:,} unknown to the data"
        )
