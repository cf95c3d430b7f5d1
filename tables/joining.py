"""Adding the columns of a second table."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from ..support.errors import MemeError, counted, first_few
from .read_log import ReadLog
from .table import Row, Table, cell_text


def shared_columns(table: Table, other: Table) -> list[str]:
    """A row number is no key, since the two tables may be in different orders."""
    return [column for column in table.columns if column in other.headings and not column.startswith("unnamed_")]


def is_joinable(table: Table, other: Table) -> bool:
    keys = shared_columns(table, other)
    if not keys or len(keys) == len(shared_columns(other, other)):
        return False
    ours = {_key(row, keys) for row in table}
    return len(ours) > len(table.lines) / 2 and any(_key(row, keys) in ours for row in other)


def is_copy(table: Table, other: Table) -> bool:
    """Whether one is the other saved again, as a CSV file is as a workbook."""
    columns = shared_columns(table, table)
    if set(columns) != set(shared_columns(other, other)) or len(table.lines) != len(other.lines):
        return False
    pairs = (pair for column in columns for pair in zip(table.values(column), other.values(column), strict=True))
    return all(_in_any_format(ours) == _in_any_format(theirs) for ours, theirs in pairs)


def _in_any_format(cell: Any) -> str:
    """A workbook has a day as a time, and whole numbers and truth values without a spelling."""
    text = " ".join(cell_text(cell).split()).removesuffix(" 00:00:00").removesuffix(".0")
    return text.lower() if text.lower() in ("true", "false") else text


class Join:
    """A row that matches several of the other table's is repeated, as for coders' votes."""

    def __init__(self, other: Table) -> None:
        self.other = other
        self.used: set[int] = set()
        self.unmatched = 0
        self.keys: list[str] = []

    def apply(self, table: Table) -> Table:
        self.keys = shared_columns(table, self.other)
        if not self.keys:
            raise MemeError(
                f"{table.source} and {self.other.source} share no heading to join on: the first has "
                f"{first_few(table.headings.values(), 12)}; the second {first_few(self.other.headings.values(), 12)}."
            )
        added = {name: heading for name, heading in self.other.headings.items() if name not in table.headings}
        matches: dict[tuple[str, ...], list[tuple[int, list[Any]]]] = defaultdict(list)
        for place, row in enumerate(self.other):
            matches[_key(row, self.keys)].append((place, [row.cells.get(name) for name in added]))
        lines, columns = [], table.columns
        for row in table:
            cells = [row.cells.get(name) for name in columns]
            found = matches.get(_key(row, self.keys), [])
            self.used.update(place for place, _ in found)
            self.unmatched += not found
            lines += [(row.line, cells + extra) for _, extra in found] or [(row.line, cells)]
        return replace(table, headings=table.headings | added, lines=lines)

    def describe(self, log: ReadLog) -> None:
        name, keys = log.name(self.other.path), ", ".join(self.other.headings[key] for key in self.keys)
        log.add("tables", f"{name}: joined on `{keys}`")
        if left := len(self.other.lines) - len(self.used):
            log.add("unused", f"{counted(left, 'row')} of {name}, which match no other")
        if self.unmatched:
            log.add("note", f"{name} has nothing for {counted(self.unmatched, 'row')}")


def _key(row: Row, columns: list[str]) -> tuple[str, ...]:
    return tuple(cell_text(row.cells.get(column)).strip() for column in columns)
