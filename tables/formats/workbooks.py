"""Excel workbooks."""

import io
import zipfile
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ...support import limits
from ...support.errors import MemeError
from ..table import Line, Table
from .grids import table_from_grid
from .text_files import too_large


class _Sheet(NamedTuple):
    name: str
    lines: list[Line] | None
    """None if the sheet is hidden."""


def read_workbook(path: Path, known: Collection[str]) -> list[Table]:
    """A table for each visible sheet that holds anything."""
    sheets = _xls_sheets(path) if path.suffix.lower() == ".xls" else _xlsx_sheets(path)
    tables = [table_from_grid(path, sheet.lines, known, sheet.name) for sheet in sheets if sheet.lines]
    tables = [table for table in tables if table.headings] or [Table(path, {}, [])]
    for table in tables:
        table.hidden_sheets = [sheet.name for sheet in sheets if sheet.lines is None]
    return tables


def _xlsx_sheets(path: Path) -> list[_Sheet]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_BYTES:
                raise too_large(path)
        book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        return [
            _Sheet(sheet.title, _xlsx_lines(sheet) if sheet.sheet_state == "visible" else None)
            for sheet in book.worksheets
        ]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise MemeError(f"{path} is not a readable xlsx workbook ({error}). Save it again.") from error


def _xlsx_lines(sheet: Any) -> list[Line]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would hide rows.
    return _filled_part(sheet.iter_rows(values_only=True))


def _filled_part(rows: Iterable[Sequence[Any]]) -> list[Line]:
    """Without the empty rows and columns. One formatted cell can make a row 16,384 cells long."""
    sparse = []
    for line, row in enumerate(rows, 1):
        values = ((column, value) for column, value in enumerate(row) if value is not None)
        if count := len(row) - row.count(None):
            sparse.append((line, dict(islice(values, count))))
    columns = sorted({column for _, cells in sparse for column in cells})
    return [(line, [cells.get(column) for column in columns]) for line, cells in sparse]


def _xls_sheets(path: Path) -> list[_Sheet]:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        # This format has no integers.
        return int(cell.value) if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer() else cell.value

    def lines(sheet: Any) -> list[Line]:
        return [(line, [value(cell) for cell in row]) for line, row in enumerate(sheet.get_rows(), 1)]

    try:
        book = xlrd.open_workbook(file_contents=path.read_bytes(), logfile=io.StringIO(), ragged_rows=True)
        return [_Sheet(sheet.name, None if sheet.visibility else lines(sheet)) for sheet in book.sheets()]
    except Exception as error:  # xlrd lets whatever a damaged file causes come through.
        raise MemeError(f"{path} is not a readable xls workbook ({error}). Save it as xlsx.") from error
