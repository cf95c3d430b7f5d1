"""Finding the table in a grid of cells: its header, and the rows that are no data."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...support.errors import MemeError
from ...support.images import SUFFIXES
from ..table import Line, Table, cell_text, name_columns, normalise

_HEADER_SEARCH_ROWS = 30
_NUMBER = re.compile(r"[-+]?\d[\d.,' ]*%?")
_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt|count|average|mean|合计|总计)\s*:?", re.IGNORECASE)
_UNIT = re.compile(
    r"\([^()]*\)|\[[^\[\]'\"]+\]|-|%|\d\s*[-/–]\s*\d|(free )?text|string|str|int(eger)?|float|number|numeric"
    r"|bool(ean)?|categor(y|ical)|file ?name|path|url|yes ?/ ?no|units?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"(sources?|notes?|exported|generated)\b.{0,12}:|[#*] ", re.IGNORECASE)


def filled(cells: Iterable[Any]) -> list[str]:
    return [text for cell in cells if (text := cell_text(cell).strip())]


def is_blank(cells: Iterable[Any]) -> bool:
    return not any(cell_text(cell).strip() for cell in cells)


def early_lines(lines: Iterable[Line]) -> list[Line]:
    return list(islice((line for line in lines if not is_blank(line[1])), _HEADER_SEARCH_ROWS))


def find_header(early: list[Line], known: Collection[str]) -> tuple[int, int]:
    """The header's place in `early`, and how many `known` headings it holds.

    Titles come above the first full row. Below that, one known word is a cell that happens to say `text`.
    """
    # An index column has no heading, so a blank first cell still counts.
    widths = [1 + len(filled(cells[1:])) for _, cells in early]
    first_full = widths.index(max(widths))
    names = [tuple(map(normalise, cells)) for _, cells in early]
    in_column = Counter(pair for row in set(names) for pair in enumerate(row) if pair[1] in known)
    ranks = []
    for place, (_, cells) in enumerate(early):
        # A heading does not come back in its own column, as a value does.
        headings = {name for column, name in enumerate(names[place]) if in_column[column, name] == 1}
        has_number = any(map(_NUMBER.fullmatch, filled(cells)))
        is_late = place > first_full and (len(headings) < 2 or has_number)
        is_wordy = widths[place] > max(widths) / 2 and not has_number
        matches = 0 if _names_an_image(cells) else len(headings)
        ranks.append((-1, False, 0) if is_late else (matches, is_wordy, widths[place]))
    best = ranks.index(max(ranks))
    return best, ranks[best][0]


def _names_an_image(cells: list[Any]) -> bool:
    return any(text.lower().endswith(SUFFIXES) for text in filled(cells))


def _without_blank_end(cells: list[Any], keep: int = 0) -> list[Any]:
    """Spreadsheets save every column that was ever formatted. The first `keep` cells stay."""
    end = len(cells)
    if end <= keep:
        return cells
    if cells[keep:].count("") == end - keep:
        return cells[:keep]
    while end > keep and is_blank(cells[end - 1 : end]):
        end -= 1
    return cells[:end]


def table_from_grid(path: Path, lines: Iterable[Line], known: Collection[str], sheet: str = "") -> Table:
    """Keeps only the lines that hold something, so `lines` may be a stream."""
    lines = iter(lines)
    early = early_lines(lines)
    if not early:
        return Table(path, {}, [], sheet)
    place = find_header(early, known)[0]
    header_line, saved_header = early[place]
    header = _without_blank_end(saved_header)
    below = (line for line in chain(early[place + 1 :], lines) if not is_blank(line[1]))
    rows = ((line, _without_blank_end(cells, len(header))) for line, cells in below)
    # Files joined end to end repeat their header.
    body = [row for row in rows if row[1] != header]
    widest = max((len(cells) for _, cells in body), default=0)
    # A sheet's row ends at its last value, so a note can stand to the right of the headings.
    width = widest if sheet else min(widest, len(saved_header))
    header = header + [None] * (width - len(header))
    table = Table(path, name_columns(header), [], sheet)
    names = [normalise(cell) for cell in header]
    for name in names:
        if name in known and names.count(name) > 1:
            raise MemeError(f"{table.source}, line {header_line}: two columns are called `{name}`. Rename one.")
    if _names_an_image(header) and not set(names) & set(known):
        raise MemeError(
            f"{table.source} has no header: line {header_line} already names an image. "
            "Add a first line of headings, such as image,text,label."
        )
    if place:
        table.skipped.append(f"what stands above the header in line {header_line}")
    for index, (line, cells) in enumerate(body):
        if kind := _kind_of_extra_row(cells, len(header), index, rows_below=len(body) - 1 - index):
            table.skipped.append(f"line {line} ({kind})")
        elif not is_blank(cells[len(header) :]):
            raise MemeError(
                f"{table.source}, line {line}: {len(cells)} cells under {len(header)} headings. "
                "Put quotes around text that holds the separator."
            )
        else:
            table.lines.append((line, cells))
    return table


def _kind_of_extra_row(cells: list[Any], width: int, rows_above: int, rows_below: int) -> str | None:
    if width == 1:
        return None
    if rows_above and rows_below >= 5 and len(cells) >= width and "" not in cells and None not in cells:
        return None
    texts = filled(cells)
    if rows_above == 0 and rows_below and all(map(_UNIT.fullmatch, texts)):
        return "units"
    if texts == ["```"]:
        return "the end of a code block"
    if _TOTAL.fullmatch(texts[0]) and all(map(_NUMBER.fullmatch, texts[1:])):
        # Amid the data, a full row that says `total` is a meme with that text.
        return "a total" if rows_below == 0 or len(texts) < width else None
    if rows_below < 5 and len(texts) == 1 and _FOOTNOTE.match(cell_text(cells[0])):
        return "a footnote"
    return None
