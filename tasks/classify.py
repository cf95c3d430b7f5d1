"""A user's own table of labelled images, texts or both."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ..tables.columns import USUAL_HEADINGS, ColumnChooser
from ..tables.label_cells import Checkboxes
from ..tables.options import DataOptions
from ..tables.table import ImageRef, Row, Table, cell_text
from ..tables.writing import csv_text
from .base import Dataset, Task
from .items import NOTHING, Example, Item

_INPUTS = ("text", "image", "caption")


class Classify(Task):
    name = "classify"
    columns = frozenset(name for names in USUAL_HEADINGS.values() for name in names)
    probes: ClassVar[Mapping[str, tuple[str, str]]] = {"hostile": ("{context}", "This is hostile.")}
    question = "{context}\nWhat is this about, and what is its attitude?"

    @property
    def fixed_columns(self) -> frozenset[str]:
        return frozenset()

    def recognises(self, table: Table, options: DataOptions) -> bool:
        named = (heading for field in _INPUTS for heading in options.values(f"{field}_column") if heading)
        return any(map(table.named, named)) or any(table.find(*USUAL_HEADINGS[field]) for field in _INPUTS)

    def choose_columns(self, chooser: ColumnChooser) -> DataOptions:
        return chooser.plain_table()

    def read(self, table: Table, split: str, options: DataOptions) -> Iterator[Item]:
        column = {field: table.named(getattr(options, f"{field}_column")) for field in ("id", *_INPUTS)}
        labels = {heading: table.named(heading) for heading in options.label_columns}
        for position, row in enumerate(table):
            name = _as_written(row, column["id"]) if column["id"] else position
            if name == "":
                raise row.error('the id is empty. Fill it in, or number the rows with --id-column ""')
            texts = {field: _text(row, column[field]) for field in ("text", "caption") if column[field]}
            images = {"image": _image(row, column["image"])} if column["image"] else NOTHING
            yield Item(name, row.line, texts, images, [Example(str(name), _label(row, labels))])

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
        key = "labels" if records and "labels" in records[0] else "label"
        rows = [("id", key), *((record["id"], record[key]) for record in records)]
        return "answer.csv", csv_text(rows, exact=True)


def _text(row: Row, column: str | None) -> str:
    """OCR programs often give a list of lines. Telegram gives a list of pieces, with links and hashtags as objects."""
    pieces = row.cells.get(column or "")
    if isinstance(pieces, list):
        texts: list[Any] = [piece.get("text") if isinstance(piece, dict) else piece for piece in pieces]
        if all(isinstance(text, str) for text in texts):
            is_one_line = any(isinstance(piece, dict) and "type" in piece for piece in pieces)
            return ("" if is_one_line else "\n").join(texts).strip()
    return row.text(column)


def _image(row: Row, column: str) -> ImageRef | None:
    if isinstance(cell := row.cells.get(column), ImageRef):
        return cell
    return ImageRef(name) if (name := row.text(column)) else None


def _label(row: Row, columns: dict[str, str | None]) -> Any:
    """`columns` leads from the label columns' headings to their names."""
    cells = {heading: row.cells.get(column or "") for heading, column in columns.items()}
    if len(cells) > 1:
        return Checkboxes(cells)
    cell = next(iter(cells.values()), "")
    return cell if isinstance(cell, int | list | dict) else cell_text(cell).strip()


def _as_written(row: Row, column: str | None) -> int | str:
    """Whole numbers and booleans keep their type, so that answers join with the user's table."""
    value = row.cells.get(column or "")
    return value if isinstance(value, int) else row.text(column)
