"""Parquet files. Their images get a file each for as long as the program runs, since every stage reads files."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...support import limits
from ...support.errors import MemeError
from ...support.files import content_key
from ...support.images import is_image
from ..table import ImageRef, Table, normalise
from .json_files import table_from_records
from .text_files import too_large, too_long

_BATCH_ROWS = 64
"""Few, since each row may hold a photograph."""
_BATCH_VECTORS = 4096


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="meme-images-", ignore_cleanup_errors=True)


def store_image(content: bytes, name: str = "") -> ImageRef:
    key = content_key(content).hex()
    path = Path(_folder().name, key)
    try:
        if not path.exists():
            path.write_bytes(content)
    except OSError as error:
        path.unlink(missing_ok=True)
        raise MemeError(
            f"Cannot unpack images to {path.parent}: {error.strerror}. Set TMPDIR to a folder with more room."
        ) from error
    return ImageRef(name or key, str(path))


def is_stored(folder: str) -> bool:
    return Path(folder).name.startswith("meme-images-")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with path.open("rb") as content:
            yield parquet.ParquetFile(content, buffer_size=2**20, pre_buffer=False)
    except (ArrowException, OSError) as error:
        raise MemeError(f"{path} is not a readable Parquet file: {error}") from error


def read_parquet(path: Path, without: Collection[str] = ()) -> Table:
    with _opened(path) as file:
        classes = _class_names(file.schema_arrow.metadata or {})
        columns = [name for name in file.schema_arrow.names if normalise(name) not in without] if without else None
        table = table_from_records(path, enumerate(_records(path, file, columns, classes), 1))
    table.label_columns = [normalise(column) for column in classes]
    return table


def read_vector_columns(path: Path, columns: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `columns` that hold lists of numbers, as (rows, width) float32 with NaN for a blank.

    As Python's own numbers they would take eight times the memory.
    """
    with _opened(path) as file:
        _check_size(path, file)
        lists = [field.name for field in file.schema_arrow if hasattr(field.type, "value_field")]
        return {normalise(name): _matrix(path, file, name) for name in lists if normalise(name) in columns}


def _matrix(path: Path, file: Any, column: str) -> np.ndarray:
    from pyarrow import compute, float32

    matrix, start = np.zeros((0, 0), np.float32), 0
    for batch in file.iter_batches(_BATCH_VECTORS, columns=[column]):
        lengths = compute.call_function("list_value_length", [batch[0]]).fill_null(0).to_numpy()
        rows = np.flatnonzero(lengths)
        if len(rows) and not matrix.size:
            matrix = np.full((file.metadata.num_rows, lengths[rows[0]]), np.nan, np.float32)
        if (lengths[rows] != matrix.shape[1]).any():
            raise MemeError(f"{path}: the lists in `{column}` differ in length. Vectors must all have one width.")
        numbers = batch[0].flatten().cast(float32(), safe=False).to_numpy(zero_copy_only=False)
        matrix[start + rows] = numbers.reshape(len(rows), matrix.shape[1])
        start += len(batch)
    return matrix


def _check_size(path: Path, file: Any) -> int:
    """Gives the bytes that it may unpack to."""
    # Images hardly compress, so they may add the file's own size.
    room = limits.UNPACKED_BYTES + 2 * path.stat().st_size
    groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
    if sum(group.total_byte_size for group in groups) > room:
        raise too_large(path)
    return room


def _records(
    path: Path, file: Any, columns: list[str] | None, classes: dict[str, list[str]]
) -> Iterator[dict[str, Any]]:
    room, number = _check_size(path, file), 0
    for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
        room -= batch.nbytes
        if room < 0:
            raise too_large(path)
        for record in batch.to_pylist():
            number += 1
            if any(isinstance(value, str) and len(value) > limits.LINE_CHARACTERS for value in record.values()):
                raise too_long(path, number)
            named = {
                column: _class_name(record[column], names) for column, names in classes.items() if column in record
            }
            yield {column: _with_image(value) for column, value in (record | named).items()}


def _with_image(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], dict | bytes):
        return list(map(_with_image, value))
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        return store_image(value["bytes"], value["path"] or "") if value["bytes"] else value["path"]
    return store_image(value) if isinstance(value, bytes) and is_image(value) else value


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """For each column of class numbers, or of lists of them, the names that they stand for."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        inner = {column: _element(feature) for column, feature in features.items()}
        return {column: feature["names"] for column, feature in inner.items() if feature.get("_type") == "ClassLabel"}
    except KeyError, ValueError, TypeError, AttributeError, IndexError:
        return {}


def _element(feature: Any) -> Any:
    return feature[0] if isinstance(feature, list) else feature.get("feature", feature)


def _class_name(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_class_name(entry, names) for entry in value]
    if not isinstance(value, int):
        return value
    # A row without a label has the number -1.
    return None if value < 0 else names[value] if value < len(names) else value
