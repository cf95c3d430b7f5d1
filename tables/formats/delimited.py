"""CSV and TSV."""

import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ...support import limits
from ...support.errors import MemeError
from ..table import Line, Table
from ..writing import unguarded
from .grids import early_lines, find_header, table_from_grid
from .text_files import check_line_lengths, split_lines

LABELS_TABLE = {"drawn", "pool"}
"""Headings by which the labels tables that `meme` writes are known."""
ASKED_TABLE = {"model", "asked_on"}
"""The same for the tables of `meme ask`."""
_SEPARATORS = ",\t;|"
_SAMPLE_CHARACTERS = 100_000
_CONTENT = re.compile(rf"[^\s{_SEPARATORS}]")


def read_delimited(path: Path, text: str, known: Collection[str]) -> Table:
    check_line_lengths(path, text)
    first_cell = _CONTENT.search(text)
    start = text.rfind("\n", 0, first_cell.start()) + 1 if first_cell else 0
    sample = text[start : start + _SAMPLE_CHARACTERS]
    separator = max(_SEPARATORS, key=lambda candidate: _separator_score(path, sample, candidate, known))
    has_tabs_and_quotes = separator == "\t" and '"' in text
    lines = _tabbed_lines(path, text, known) if has_tabs_and_quotes else _lines(path, text, separator)
    table = table_from_grid(path, lines, known)
    if table.headings.keys() >= LABELS_TABLE or table.headings.keys() >= ASKED_TABLE:
        table.lines = [(line, [unguarded(cell) for cell in cells]) for line, cells in table.lines]
    return table


def _separator_score(path: Path, sample: str, separator: str, known: Collection[str]) -> tuple[int, float, int]:
    """With this separator: the known headings, the share of rows as wide as the header, and that width."""
    early = early_lines(_lines(path, sample, separator, strict=False))
    if not early:
        return 0, 0, 0
    place, matches = find_header(early, known)
    width = len(early[place][1])
    regular = sum(len(cells) == width for _, cells in early) / len(early)
    # A one-column table is whole under any separator that it does not hold.
    return matches, regular if width > 1 or matches else 0, width


def _lines(path: Path, text: str, separator: str, strict: bool = True) -> Iterator[Line]:
    csv.field_size_limit(limits.LINE_CHARACTERS)
    reader = csv.reader(split_lines(text, newline=""), delimiter=separator, strict=strict, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise MemeError(f"{path}, line {line}: {error}. Check the quotes in this row.") from error


def _tabbed_lines(path: Path, text: str, known: Collection[str]) -> list[Line]:
    """Spreadsheets quote cells in a TSV, and most programs do not. If each line is a whole row, no quote joins two."""
    rows = ((line, row) for line, row in enumerate(split_lines(text), 1) if row.replace('""', "").strip())
    plain = [(line, row.rstrip("\n").split("\t")) for line, row in rows]
    place = find_header(early_lines(plain), known)[0] if plain else 0
    widths = {line: len(cells) for line, cells in plain[place:]}
    is_regular = len(set(widths.values())) == 1
    try:
        has_content = {line for line, _ in plain}
        quoted = [(line, cells) for line, cells in _lines(path, text, "\t") if line in has_content]
    except MemeError:
        if is_regular:
            return plain
        raise
    starts = {line for line, _ in quoted}
    swallowed = [line for line in widths if line not in starts]
    if swallowed and is_regular:
        return plain
    full = len(plain[place][1])
    for line in swallowed:
        if widths[line] == widths.get(line - 1) == full and line - 1 not in starts:
            raise MemeError(f"{path}, line {line}: a quote above makes this row part of a cell. Check the quotes.")
    return quoted
