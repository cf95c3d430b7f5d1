"""Writing a table of results, as CSV, JSON Lines or Parquet."""

import csv
import io
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..support.files import atomic_file, write_atomically
from .folders import printable
from .table import ImageRef, cell_text, normalise

TABLES = (".csv", ".jsonl", ".parquet")
Columns = Mapping[str, Sequence[Any]]
"""By heading. None is a blank."""


def free_heading(heading: str, taken: Collection[str]) -> str:
    """For a column of the user's beside ours, which keep their headings whatever the data holds."""
    names = set(map(normalise, taken))
    while normalise(heading) in names:
        heading = f"given_{heading}"
    return heading


def image_cell(image: ImageRef, folder: Path, is_absent: bool) -> str:
    """A path from the table's `folder`, so that the table can be trained on by itself."""
    if image.content or is_absent:
        return image.name
    parent, name = os.path.split(image.path)
    return printable(_way_to(parent, os.path.abspath(folder)) + name)


@lru_cache(maxsize=4096)
def _way_to(folder: str, start: str) -> str:
    path, origin = Path(folder).resolve(), Path(start).resolve()
    way = Path(os.path.relpath(path, origin) if path.drive == origin.drive else path).as_posix()
    return "" if way == "." else f"{way}/"


def as_records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_columns(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    headings = dict.fromkeys(heading for record in records for heading in record)
    return {heading: [record.get(heading) for record in records] for heading in headings}


def write_table(out: Path, columns: Columns) -> None:
    """In the format that the suffix names."""
    suffix = out.suffix.lower()
    if suffix == ".csv":
        write_atomically(out, csv_of_columns(columns))
    elif suffix == ".jsonl":
        write_atomically(out, json_lines(as_records(columns)))
    else:
        import pyarrow.parquet

        with atomic_file(out) as file:
            pyarrow.parquet.write_table(arrow_table(columns), file)


def json_lines(records: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False, default=str) + "\n" for record in records)


def csv_of_columns(columns: Columns) -> str:
    return csv_text([list(columns), *zip(*columns.values(), strict=True)])


def csv_text(rows: Iterable[Iterable[object]], exact: bool = False) -> str:
    """CSV in which no cell is a formula to a spreadsheet. `exact` leaves cells alone, for a program to read."""

    def as_text(value: object) -> str:
        text = cell_text(value)
        is_formula = re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[+-]?[\d.]+(e-?\d+)?", text)
        return f"'{text}" if is_formula and not exact else text

    content = io.StringIO()
    csv.writer(content).writerows(map(as_text, row) for row in rows)
    return content.getvalue()


def unguarded(text: str) -> str:
    """Without the apostrophe that `csv_text` puts before a formula."""
    return text[1:] if text.startswith("'") and re.match(r"'\s*[=+\-@]", text) else text


def arrow_table(columns: Columns) -> Any:
    """A column of mixed types, as a spreadsheet may have, becomes text."""
    import pyarrow

    arrays = {}
    for name, cells in columns.items():
        try:
            arrays[name] = pyarrow.array(cells)
        except pyarrow.ArrowException, OverflowError:
            arrays[name] = pyarrow.array([None if cell is None else cell_text(cell) for cell in cells])
    return pyarrow.table(arrays)
