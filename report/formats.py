"""The kinds of file in which a table can be saved."""

from collections.abc import Callable

from ..pages.text_tables import TextTable, as_latex, as_markdown, as_text
from ..tasks.tables import csv_text


def as_csv(table: TextTable) -> str:
    return csv_text([table.header, *table.rows])


FORMATS: dict[str, Callable[[TextTable], str]] = {".md": as_markdown, ".csv": as_csv, ".tex": as_latex, ".txt": as_text}
