"""A data set from rows in memory."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...support.console import say
from ...support.errors import MemeError
from ...tables.options import DataOptions
from ...tables.read_log import ReadLog
from ...tables.table import ImageRef, cell_text
from ..base import Dataset, Schema
from ..catalog import TASKS
from ..items import Example, Item
from .from_files import attach_labels

IN_MEMORY = Path("<memory>")


def dataset_from_records(
    records: Iterable[Mapping[str, Any]],
    labels: Sequence[Any] | None = None,
    options: DataOptions | None = None,
    schema: Schema | None = None,
) -> Dataset:
    """A record has an `image` (a path or a PIL image), a `text` or both, and may have a `caption` and a `group`.

    `schema` is that of the model which is to answer the records.
    """
    records = list(records)
    if labels is not None and len(labels) != len(records):
        raise MemeError(f"There are {len(records):,} rows but {len(labels):,} labels. Give one label for each row.")
    given = [None] * len(records) if labels is None else list(labels)
    items = [_item(row, record, given[row]) for row, record in enumerate(records)]
    task, log = TASKS["classify"], ReadLog(IN_MEMORY)
    settled = attach_labels(task, [("The labels", items)], options or DataOptions(), schema, log)
    if log.label_question and schema is None:
        raise MemeError(log.label_question)
    for note in log.remarks["note"]:
        say(f"Note: {note}.")
    return Dataset(task, settled, IN_MEMORY, items, {IN_MEMORY: items})


def _item(row: int, record: Mapping[str, Any], label: Any) -> Item:
    if not isinstance(record, Mapping):
        kind = type(record).__name__
        raise MemeError(f"Row {row} is a {kind}. Give a DataFrame or a list of dicts, with `image`, `text` or both.")
    texts = {name: cell_text(record[name]).strip() for name in ("text", "caption") if name in record}
    images = {"image": image_ref(record["image"], f"image {row}")} if "image" in record else {}
    if not texts and not images:
        raise MemeError(f"Row {row} has neither `text` nor `image`. It has: {', '.join(map(str, record))}.")
    example = Example(str(row), _plain(label))
    return Item(row, row + 1, texts, images, [example], "", record, cell_text(record.get("group")))


def _plain(label: Any) -> Any:
    """In Python's own types, which a model can store. A tuple, set or array is several labels."""
    if isinstance(label, np.ndarray | np.generic):
        return label.tolist()
    return [_plain(name) for name in label] if isinstance(label, list | tuple | set | frozenset) else label


def image_ref(image: Any, name: str) -> ImageRef | None:
    """`image` is a path, a PIL image, or empty. `name` is for a PIL image, which has none."""
    from PIL import Image

    from ...support.images import as_seen

    if isinstance(image, Image.Image):
        as_seen(image).save(content := io.BytesIO(), "PPM")
        return ImageRef(name, name, content=content.getvalue())
    written = os.fspath(image) if isinstance(image, os.PathLike) else cell_text(image)
    return ImageRef(written, os.path.abspath(os.path.expanduser(written))) if written else None
