"""Reading the user's own vectors: a table as `meme vectors` writes it, or a .npy file in the data's order."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..support import limits
from ..support.errors import MemeError, counted, first_few
from ..tables.formats.parquet_files import read_parquet, read_vector_columns
from ..tables.formats.read import read_table
from ..tables.label_store.cells import plain_cell
from ..tables.table import Table, cell_list, cell_text
from ..tasks import Dataset
from .image_names import FileHashes
from .matched import WHOLE_MEME, MatchedFile, asks_about_names, describe_columns, model_of, tie_rows
from .matching import NAMING_HEADINGS, match

_HEADINGS = {"embedding": "vector", "vector": "vector", "text_vector": "text_vector"}
"""Each with the name by which a model knows it."""
_ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".pkl")
ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class VectorFile(MatchedFile):
    matrices: dict[str, np.ndarray]
    """By column, (rows, width). A row of NaN is absent."""

    @property
    def widths(self) -> dict[str, int]:
        return {column: matrix.shape[1] for column, matrix in self.matrices.items()}


def read_vectors(path: Path, data: Dataset, file_hashes: FileHashes, encoding: str | None) -> VectorFile:
    if path.suffix.lower() in _ARRAY_SUFFIXES:
        return _in_order(path, data)
    if path.suffix.lower() == ".parquet":
        matrices = read_vector_columns(path, _HEADINGS)
        table = read_parquet(path, without=matrices)
    else:
        table, matrices = read_table(path, {*NAMING_HEADINGS, *_HEADINGS}, encoding), {}
    matrices |= {column: _matrix(table, column) for column in _HEADINGS if table.find(column)}
    matrices = {column: _checked(matrix, path) for column, matrix in matrices.items() if matrix.size}
    if not matrices:
        raise MemeError(
            f"{path} holds no vectors. Give it a column `vector` with a list of numbers in each cell. "
            f"It has: {first_few(table.headings.values(), 12)}."
        )
    matched = match(table, data, file_hashes)
    by_entity = table.find("entity") if asks_about_names(data) else None
    entities = list(map(plain_cell, table.values(by_entity))) if by_entity else [WHOLE_MEME] * len(table.lines)
    rows_of, unknown = tie_rows(data, matched.items, entities)
    columns = describe_columns(table, [*matched.columns, *filter(None, [by_entity])], list(matrices))
    # Parquet's vectors were read apart from the table, which has lost any rows that are otherwise blank.
    lines = np.array([line - 1 for line, _ in table.lines])
    named = {
        name: matrices[column] if len(matrices[column]) == len(lines) else matrices[column][lines]
        for column, name in _HEADINGS.items()
        if column in matrices
    }
    return VectorFile(path, model_of(table), rows_of, unknown, columns, named)


def _in_order(path: Path, data: Dataset) -> VectorFile:
    try:
        matrix = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, OSError) as error:
        raise MemeError(f"{path} is no .npy file of numbers. Write one with numpy.save.") from error
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "fiub":
        raise MemeError(f"{path} holds {matrix.dtype} in the shape {matrix.shape}. It must be numbers, (memes, width).")
    if len(matrix) != len(data.items):
        raise MemeError(
            f"{path} has {counted(len(matrix), 'row')}, but {data.path} has {counted(len(data.items), 'meme')} in all. "
            "A .npy goes by order, so it needs a row for each. For a part of them, give the vectors as a table with "
            "an `id` or `image` column."
        )
    rows_of, _ = tie_rows(data, [[position] for position in range(len(matrix))], [WHOLE_MEME] * len(matrix))
    return VectorFile(path, "", rows_of, 0, "in the data's order", {"vector": _checked(matrix, path)})


def _matrix(table: Table, column: str) -> np.ndarray:
    matrix = np.zeros((0, 0), np.float32)
    for place, cell in enumerate(table.values(column)):
        vector, where = _vector(cell), f"{table.source}, line {table.lines[place][0]}: `{column}`"
        if vector is None:
            raise MemeError(f"{where} must be a whole list of numbers, as [0.1, -2] is, not {cell_text(cell)[:40]!r}.")
        if not len(vector):
            continue
        if not matrix.size:
            matrix = np.full((len(table.lines), len(vector)), np.nan, np.float32)
        if len(vector) != matrix.shape[1]:
            raise MemeError(f"{where} has {len(vector):,} numbers, and earlier lines have {matrix.shape[1]:,}.")
        matrix[place] = vector
    return matrix


def _vector(cell: Any) -> np.ndarray | None:
    """Empty for a blank. pandas writes an array into a CSV without commas."""
    numbers = cell.strip("[] \n").replace(",", " ").split() if isinstance(cell, str) else cell_list(cell)
    try:
        vector = np.array([] if cell is None else numbers, np.float32)
    except ValueError, TypeError, OverflowError:
        return None
    return vector if vector.ndim == 1 else None


def _checked(matrix: np.ndarray, path: Path) -> np.ndarray:
    if (width := matrix.shape[1]) > limits.VECTOR_WIDTH:
        raise MemeError(f"{path} has vectors of {width:,} numbers, past the limit of {limits.VECTOR_WIDTH:,}.")
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        part = matrix[start : start + ROWS_AT_ONCE]
        broken = np.flatnonzero(~(np.isfinite(part).all(1) | np.isnan(part).all(1)))
        if len(broken):
            raise MemeError(
                f"{path}: vector {start + broken[0] + 1:,} has a number that is infinite or NaN. "
                "For a meme without a vector, make all of its numbers NaN."
            )
    return matrix
