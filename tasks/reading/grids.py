"""Finding the table in a grid of cells: its header, and the rows that are no data."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from ...support.errors import MemeError
from ...support.images import SUFFIXES
from ..tables import Line, Table, cell_text, name_columns, normalise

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
    ranks = []
    for place, (_, cells) in enumerate(early):
        matches = len({normalise(cell) for cell in cells} & set(known))
        is_late = place > first_full and matches < 2
        is_wordy = widths[place] > max(widths) / 2 and not any(map(_NUMBER.fullmatch, filled(cells)))
        ranks.append((-1, False, 0) if is_late else (matches, is_wordy, widths[place]))
    best = ranks.index(max(ranks))
    return best, ranks[best][0]


def table_from_grid(path: Path, lines: list[Line], known: Collection[str], sheet: str = "") -> Table:
    lines = [line for line in lines if not is_blank(line[1])]
    if not lines:
        return Table(path, {}, [], sheet)
    place = find_header(early_lines(lines), known)[0]
    header_line, header = lines[place]
    if sheet:
        # A sheet's row ends at its last value, so a note can stand to the right of the headings.
        header = header + [None] * (max(len(cells) for _, cells in lines[place:]) - len(header))
    table = Table(path, name_columns(header), [], sheet)
    names = [normalise(cell) for cell in header]
    for name in names:
        if name in known and names.count(name) > 1:
            raise MemeError(f"{table.source}, line {header_line}: two columns are called `{name}`. Rename one.")
    if any(text.lower().endswith(SUFFIXES) for text in filled(header)) and not set(names) & set(known):
        raise MemeError(
            f"{table.source} has no header: line {header_line} already names an image. "
            "Add a first line of headings, such as image,text,label."
        )
    if place:
        table.skipped.append(f"what stands above the header in line {header_line}")
    # Files joined end to end repeat their header.
    body = [line for line in lines[place + 1 :] if line[1] != lines[place][1]]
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
