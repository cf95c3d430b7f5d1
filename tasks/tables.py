"""Reading CSV, JSON Lines, Parquet and xlsx files as people save them."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..support import limits
from ..support.errors import MemeError

SUFFIXES = (".jsonl", ".csv", ".tsv", ".parquet", ".xlsx", ".ndjson")
_SEPARATORS = ",\t;|"
_HEADER_SEARCH_ROWS = 30
_Line = tuple[int, list[Any]]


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
    return json.dumps(value) if isinstance(value, bool) else str(value)


@dataclass(slots=True)
class Row:
    path: Path
    line: int
    cells: dict[str, Any]

    def text(self, column: str | None) -> str:
        value = self.cells.get(column) if column is not None else None
        if isinstance(value, dict | list | bytes):
            raise self.error(f"`{column}` holds a {type(value).__name__}; it must be text or a number")
        return cell_text(value).replace("\r\n", "\n").replace("\r", "\n").strip()

    def error(self, cause: str) -> MemeError:
        return MemeError(f"{self.path}, line {self.line}: {cause}.")


@dataclass
class Table:
    path: Path
    columns: list[str]
    lines: list[_Line]

    def __iter__(self) -> Iterator[Row]:
        return (Row(self.path, line, dict(zip(self.columns, cells, strict=False))) for line, cells in self.lines)

    def find(self, *names: str) -> str | None:
        return next((name for name in names if name in self.columns), None)


def read_table(path: Path, known_columns: Collection[str]) -> Table:
    """The header is the early row that holds the most of `known_columns`."""
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        return _from_records(path, _json_lines(path))
    if suffix == ".parquet":
        return _from_records(path, _parquet_rows(path))
    if suffix == ".xlsx":
        return _from_grid(path, max(_sheets(path), key=lambda sheet: _header(sheet, known_columns)[0]), known_columns)
    text = read_text(path)

    def header_quality(separator: str) -> int:
        return _header(_csv_lines(path, text[:100_000], separator, strict=False), known_columns)[0]

    return _from_grid(path, list(_csv_lines(path, text, max(_SEPARATORS, key=header_quality))), known_columns)


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        for line, content in enumerate(iter(lambda: file.readline(limits.LINE_CHARACTERS + 1), b""), 1):
            if len(content) > limits.LINE_CHARACTERS:
                raise MemeError(f"{path}, line {line}: longer than the limit of {limits.LINE_CHARACTERS >> 20} MiB.")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise MemeError(
            f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8 (in Excel: CSV UTF-8)."
        ) from error


def _csv_lines(path: Path, text: str, separator: str, strict: bool = True) -> Iterator[_Line]:
    csv.field_size_limit(limits.LINE_CHARACTERS)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=strict, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise MemeError(f"{path}, line {line}: {error}. Check the quotes in this row.") from error


def _json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if not text.strip():
            continue
        too_deep = MemeError(f"{path}, line {line}: nested deeper than the limit of {limits.NESTING_DEPTH} levels.")
        try:
            record = json.loads(text)
            if "\\ud" in text.lower():
                # Half an emoji, left by a tool that cut the text, is not text that a tokenizer accepts.
                record = json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
        except RecursionError:
            raise too_deep from None
        except ValueError as error:
            raise MemeError(f"{path}, line {line}: not valid JSON ({error}). Write one object a line.") from error
        if not isinstance(record, dict):
            raise MemeError(f"{path}, line {line}: not a JSON object. Write one object a line.")
        if _deeper_than(record, limits.NESTING_DEPTH):
            raise too_deep
        yield line, record


def _deeper_than(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children)


def _parquet_rows(path: Path) -> Iterable[tuple[int, dict[str, Any]]]:
    from pyarrow import ArrowException, parquet

    try:
        return enumerate(parquet.ParquetFile(path).read().to_pylist(), 1)
    except ArrowException as error:
        raise MemeError(f"{path} is not a readable Parquet file: {error}") from error


def _sheets(path: Path) -> list[list[_Line]]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise MemeError(f"{path} unpacks past the limit of {limits.WORKBOOK_BYTES >> 30} GiB. Save it as CSV.")
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        sheets = []
        for sheet in book.worksheets:
            # Some writers state a wrong size, which would hide rows.
            sheet.reset_dimensions()  # pyright: ignore[reportAttributeAccessIssue]
            sheets.append([(line, list(row)) for line, row in enumerate(sheet.iter_rows(values_only=True), 1)])
        return sheets
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise MemeError(f"{path} is not a readable xlsx workbook ({error}). Save it again.") from error


def _filled(cells: Iterable[Any]) -> bool:
    return any(cell_text(cell).strip() for cell in cells)


def _header(lines: Iterable[_Line], known_columns: Collection[str]) -> tuple[int, int]:
    """How many known names the best row holds, and its line."""
    early = islice((line for line in lines if _filled(line[1])), _HEADER_SEARCH_ROWS)
    matches = [(len({normalise(cell) for cell in cells} & set(known_columns)), line) for line, cells in early]
    return max(matches, key=lambda match: match[0], default=(0, 0))


def _from_grid(path: Path, lines: list[_Line], known_columns: Collection[str]) -> Table:
    header_line = _header(lines, known_columns)[1]
    lines = [(line, cells) for line, cells in lines if line >= header_line and _filled(cells)]
    if not lines:
        return Table(path, [], [])
    columns = [normalise(cell) or f"unnamed_{index}" for index, cell in enumerate(lines[0][1])]
    for name in columns:
        if name in known_columns and columns.count(name) > 1:
            raise MemeError(f"{path}, line {header_line}: two columns are called `{name}`. Rename one.")
    for line, cells in lines[1:]:
        if len(cells) > len(columns) and _filled(cells[len(columns) :]):
            raise MemeError(
                f"{path}, line {line}: {len(cells)} cells under {len(columns)} headings. "
                "Put quotes around text that holds the separator."
            )
    # Files joined end to end repeat their header.
    return Table(path, columns, [line for line in lines[1:] if line[1] != lines[0][1]])


def _from_records(path: Path, records: Iterable[tuple[int, dict[str, Any]]]) -> Table:
    names: dict[str, str] = {}
    columns: dict[str, None] = {}
    lines = []
    for line, record in records:
        for key in [key for key in record if key not in names]:
            names[key] = normalise(key)
            columns[names[key]] = None
        cells = {names[key]: value for key, value in record.items()}
        if _filled(cells.values()):
            lines.append((line, [cells.get(column) for column in columns]))
    return Table(path, list(columns), lines)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """CSV in which no cell is a formula to a spreadsheet."""

    def as_text(value: object) -> str:
        text = cell_text(value)
        is_formula = re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[+-]?[\d.]+(e-?\d+)?", text)
        return f"'{text}" if is_formula else text

    content = io.StringIO()
    csv.writer(content).writerows(map(as_text, row) for row in rows)
    return content.getvalue()
