"""A table in memory, whatever file it came from."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..support.errors import MemeError, first_few

Line = tuple[int, list[Any]]
"""A row's number in its file, and its cells."""


def normalise(name: object) -> str:
    """`Claim OCR`, `claim_ocr` and ` claim-ocr ` are one name."""
    return re.sub(r"[\W_]+", "_", cell_text(name).casefold()).strip("_")


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, bool | list | dict) else str(value)


def cell_list(value: object) -> list[Any] | None:
    """The list in a cell, also as pandas and Label Studio write one into a CSV. None for any other cell."""
    if isinstance(value, str) and value.lstrip().startswith(("[", '{"choices"')):
        value = cell_literal(value.strip())
    if isinstance(value, dict):
        value = value.get("choices")
    return value if isinstance(value, list) else None


def cell_literal(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        pass
    try:
        # NumPy prints no commas, and Python would join 'a' 'b' into one string.
        return ast.literal_eval(re.sub(r"'\s+'", "', '", text))
    except ValueError, TypeError, SyntaxError, RecursionError, MemoryError:
        return None


@dataclass(slots=True)
class Row:
    source: str
    line: int
    cells: dict[str, Any]

    def text(self, column: str | None) -> str:
        value = self.cells.get(column) if column else None
        if isinstance(value, dict | list | bytes):
            raise self.error(f"`{column}` holds a {type(value).__name__}; it must be text or a number")
        return cell_text(value).replace("\r\n", "\n").replace("\r", "\n").strip()

    def error(self, cause: str) -> MemeError:
        return MemeError(f"{self.source}, line {self.line}: {cause}.")


@dataclass
class Table:
    path: Path
    headings: dict[str, str]
    """From each column's normalised name to its heading as written, in the order of the cells."""
    lines: list[Line]
    sheet: str = ""
    label_columns: list[str] = field(default_factory=list)
    """The columns that the file's format itself marks as labels."""
    text_sources: list[str] = field(default_factory=list)
    """The columns from which `text` was put together."""
    skipped: list[str] = field(default_factory=list)
    """Rows that are no data, each with its line and the reason."""
    hidden_sheets: list[str] = field(default_factory=list)
    is_bare: bool = False
    """Whether it is no file, but the list of a folder's images."""
    notes: list[str] = field(default_factory=list)
    """What else the user should know of how it was read."""

    @property
    def columns(self) -> list[str]:
        return list(self.headings)

    @property
    def source(self) -> str:
        return f"{self.path} (sheet {self.sheet})" if self.sheet else str(self.path)

    def __iter__(self) -> Iterator[Row]:
        source, columns = self.source, self.columns
        return (Row(source, line, dict(zip(columns, cells, strict=False))) for line, cells in self.lines)

    def find(self, *names: str) -> str | None:
        return next((name for name in names if name in self.headings), None)

    def named(self, heading: str | None) -> str | None:
        """The column that a user means by `heading`."""
        if not heading:
            return None
        exact = [name for name, written in self.headings.items() if written == heading]
        return self.find(*exact, normalise(heading))

    def require(self, heading: str, option: str) -> str:
        if column := self.named(heading):
            return column
        known = first_few(self.headings.values(), 20)
        raise MemeError(f"{self.source} has no column {heading!r}, which {option} names. Its columns are {known}.")

    def values(self, column: str, at_most: int | None = None) -> list[Any]:
        """A column's cells. `at_most` takes them from all along the table, which may be sorted."""
        place = self.columns.index(column)
        lines = self.lines
        if at_most and len(lines) > at_most:
            lines = [lines[index * len(lines) // at_most] for index in range(at_most)]
        return [cells[place] if place < len(cells) else None for _, cells in lines]


def name_columns(headings: Iterable[object]) -> dict[str, str]:
    """Gives each heading a normalised name of its own."""
    named: dict[str, str] = {}
    for place, heading in enumerate(headings):
        name = normalise(heading) or f"unnamed_{place}"
        written = cell_text(heading).strip() or name
        while name in named:
            name, written = f"{name}_{place}", f"{written}_{place}"
        named[name] = written
    return named


@dataclass(frozen=True, slots=True)
class ImageRef:
    name: str
    """As the table has it, and so the same on every machine."""
    path: str = ""
    """Where the file is, or would be. For an image in memory, a label that no other image of the data set has.

    A task leaves it empty to have the file looked for.
    """
    url: str = ""
    content: bytes | None = field(default=None, repr=False, compare=False)
    """The encoded image, where it is in no file of its own."""

    @property
    def source(self) -> str | bytes:
        """What `support.images.read_image_bytes` takes."""
        return self.path if self.content is None else self.content


def label_key(label: str) -> str:
    """Labels that differ only in letter case, spacing, Unicode form or a full stop are one. So are 1, 1.0 and +1."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())
    key = key.rstrip(".") or key
    whole = re.fullmatch(r"([+-]?\d{1,18})(\.0+)?(e\+?0+)?", key.replace("\N{MINUS SIGN}", "-"))
    return str(int(whole[1])) if whole else key
