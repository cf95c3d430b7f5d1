"""What answers carry over from the user's table, so that they join back to it."""

import math
from collections.abc import Collection
from typing import Any

from ..tables.table import cell_list, cell_text, normalise
from ..tables.writing import free_heading
from ..tasks import Dataset
from ..tasks.items import Item

GIVEN_LABEL = "given_label"


def given_labels(data: Dataset) -> dict[str, list[Any]]:
    """The user's label for each example, if any has one. A folder's name counts only if it is a class."""
    examples = [example for item in data.items for example in item.examples]
    labels = [_storable(example.label) if example.votes or not data.is_bare else None for example in examples]
    labels = [None if label == "" else label for label in labels]
    return {GIVEN_LABEL: labels} if any(label is not None for label in labels) else {}


def user_columns(data: Dataset, taken: Collection[str], left_out: Collection[str] = ()) -> dict[str, list[Any]]:
    """For each item, its image's name and its cells. A heading that is `taken` gets `given_` in front."""
    columns: dict[str, list[Any]] = {}
    if "image" in data.images and "image" not in taken:
        columns["image"] = [ref.name if (ref := item.images.get("image")) else None for item in data.items]
    if len({cell_text(item.id) for item in data.items}) < len(data.items) and len(data.sources) > 1:
        columns["table"] = _tables(data)
    used = {*map(normalise, taken), GIVEN_LABEL, *columns}
    for heading in dict.fromkeys(heading for item in data.items for heading in item.cells):
        if normalise(heading) in left_out:
            continue
        if normalise(heading) in used and all(_is_repeated(item, heading) for item in data.items):
            continue
        name = free_heading(heading, used)
        used.add(normalise(name))
        columns[name] = [_storable(item.cells.get(heading)) for item in data.items]
    return columns


def _tables(data: Dataset) -> list[str]:
    """Each item's table, by its path in the data's folder."""
    names = {
        path: path.relative_to(data.path).as_posix() if path.is_relative_to(data.path) else path.name
        for path in data.sources
    }
    return [names[table] if table else "" for table in data.source_of_items()]


def _is_repeated(item: Item, heading: str) -> bool:
    """Whether the answer already says what this cell does, as its id, image, text or given label."""
    cell = item.cells.get(heading)
    if not isinstance(cell, str | int | float | list | dict):
        return True
    images = [ref.name for ref in item.images.values() if ref]
    labels = [example.label for example in item.examples]
    said = {"id": [item.id], "image": images, "ocr": item.texts.values(), "label": labels, "labels": labels}
    return not _entries(cell) or _entries(cell) in map(_entries, said.get(normalise(heading), ()))


def _entries(cell: Any) -> set[str]:
    entries = cell_list(cell)
    return {
        " ".join(cell_text(each).replace("\\", "/").split()) for each in ([cell] if entries is None else entries)
    } - {""}


def _storable(cell: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(cell, list | tuple):
        return [_storable(entry) for entry in cell]
    if isinstance(cell, dict):
        return {str(key): _storable(entry) for key, entry in cell.items()}
    if isinstance(cell, bytes) or (isinstance(cell, float) and not math.isfinite(cell)):
        return None
    return cell if isinstance(cell, str | int | float | None) else str(cell)
