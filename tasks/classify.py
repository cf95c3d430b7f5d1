"""A user's own table of labelled images, texts or both."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ..support.errors import MemeError, first_few
from .base import Dataset, Task
from .items import NOTHING, Example, ImageRef, Item, find_image
from .options import DataOptions
from .tables import Row, Table, csv_text, normalise

_USUAL_NAMES = {
    "id": ("id",),
    "image": ("image", "img", "image_path", "image_name", "file_name", "filename"),
    "text": ("text", "ocr", "sentence"),
    "label": ("label", "class", "category", "labels"),
    "caption": ("caption",),
}


class Classify(Task):
    name = "classify"
    columns = frozenset({"split", *(name for names in _USUAL_NAMES.values() for name in names)})
    probes: ClassVar[Mapping[str, tuple[str, str]]] = {"hostile": ("{context}", "This is hostile.")}
    question = "{context}\nWhat is this about, and what is its attitude?"

    def recognises(self, table: Table, options: DataOptions) -> bool:
        return any(_column(table, options, field) for field in ("text", "image", "caption"))

    def read(self, table: Table, split: str, options: DataOptions) -> Iterator[Item]:
        column = {field: _column(table, options, field) for field in _USUAL_NAMES}
        if not column["text"]:
            column["text"], column["caption"] = column["caption"], None
        home = table.path.parent
        for position, row in enumerate(table):
            name = _as_written(row, column["id"]) if column["id"] else position
            if name == "":
                raise row.error("the id is empty")
            texts = {field: row.text(column[field]) for field in ("text", "caption") if column[field]}
            image = row.text(column["image"])
            images = (
                {"image": find_image(image, home, home / "images") if image else None} if column["image"] else NOTHING
            )
            example = Example(str(name), _as_written(row, column["label"]))
            yield Item(name, row.line, texts, images, [example], row.text("split"))

    def bare_item(self, name: str, image: ImageRef, text: str, queries: Sequence[str]) -> Item:
        return Item(name, 0, {"text": text}, {"image": image}, [Example(name, None)])

    def signals(self, data: Dataset) -> dict[str, Sequence[float]]:
        texts = data.contexts
        return {
            "log_words": [math.log1p(len(text.split())) for text in texts],
            "capitals": [sum(map(str.isupper, text)) / max(len(text), 1) for text in texts],
            "question": ["?" in text for text in texts],
            "exclamation": ["!" in text for text in texts],
        }

    def submission(self, records: list[dict[str, Any]]) -> tuple[str, str]:
        return "answer.csv", csv_text([("id", "label"), *((record["id"], record["label"]) for record in records)])


def _column(table: Table, options: DataOptions, field: str) -> str | None:
    if not (chosen := getattr(options, f"{field}_column")):
        return table.find(*_USUAL_NAMES[field])
    # A test table has no labels; a training table without them is refused later, by line.
    if normalise(chosen) not in table.columns and field != "label":
        raise MemeError(f"{table.path} has no column {chosen!r}. Its columns are {first_few(table.columns, 12)}.")
    return table.find(normalise(chosen))


def _as_written(row: Row, column: str | None) -> int | str:
    """Whole numbers and booleans keep their type, so that answers join with the user's table."""
    value = row.cells.get(column or "")
    return value if isinstance(value, int) else row.text(column)
