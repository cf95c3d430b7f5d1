"""The groups of `--by`: a column's values, or the periods of its dates."""

import re
from collections import Counter
from datetime import UTC, date, datetime
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..support.errors import MemeError, check_choice
from .base import Dataset
from .schema import label_key
from .tables import cell_text, normalise

BLANK = "(blank)"
_MOST_GROUPS = 200
_MOST_FOR_ALL_PAIRS = 5
_PERIODS = {"year": "%Y", "month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}
_VALUE = "value"

_YEAR_FIRST = re.compile(r"\d{4}([-/.:])\d\d?\1\d\d?(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_MONTH_NAME = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\b(19|20)\d\d\b", re.IGNORECASE)
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3}|\.\d+)?")


class Breakdown(NamedTuple):
    title: str
    names: list[str]
    group_of: np.ndarray
    """(memes,): places in `names`."""
    is_time: bool

    def comparisons(self) -> list[tuple[int, int]]:
        """All pairs of a few groups. Of many, each period and the one before, or each group and the largest."""
        groups = [place for place, name in enumerate(self.names) if name != BLANK]
        if len(groups) <= _MOST_FOR_ALL_PAIRS:
            return [(later, earlier) for earlier, later in combinations(groups, 2)]
        if self.is_time:
            return [(later, earlier) for earlier, later in pairwise(groups)]
        largest = groups[np.bincount(self.group_of)[groups].argmax()]
        return [(group, largest) for group in groups if group != largest]


def break_down(data: Dataset, by: str) -> Breakdown:
    """`by` is a heading, alone or with `:year`, `:month`, `:week`, `:day` or `:value`. Dates go by month."""
    headings = {normalise(heading): heading for heading in dict.fromkeys(h for item in data.items for h in item.cells)}
    column, unit = by, ""
    if normalise(by) not in headings and ":" in by:
        column, _, unit = by.rpartition(":")
        check_choice("period", unit, [*_PERIODS, _VALUE])
    heading = headings[check_choice("column", normalise(column), headings)]
    cells = [cell_text(item.cells.get(heading)).strip() for item in data.items]
    counts = Counter(filter(None, cells))
    if not counts:
        raise MemeError(f"The column `{heading}` is blank in every row. Choose another for --by.")

    is_time = unit in _PERIODS or (not unit and sum(map(_is_date, counts)) > len(counts) / 2)
    unit = unit or "month"
    name_of = _periods(list(counts), heading, unit) if is_time else _spellings(counts)
    names = sorted(set(name_of.values()), key=_natural_order) + [BLANK] * ("" in cells and BLANK not in counts)
    if len(names) > _MOST_GROUPS:
        raise MemeError(
            f"--by {by} makes {len(names):,} groups, past the limit of {_MOST_GROUPS}. Choose a column with fewer "
            "values, or a longer period."
        )
    places = {name: place for place, name in enumerate(names)}
    group_of = np.array([places[name_of.get(cell, BLANK)] for cell in cells])
    return Breakdown(f"{unit} of {heading}" if is_time else heading, names, group_of, is_time)


def _spellings(counts: Counter[str]) -> dict[str, str]:
    """`Reddit` and `reddit ` are one group, under the commoner spelling."""
    commonest: dict[str, str] = {}
    return {cell: commonest.setdefault(label_key(cell), cell) for cell, _ in counts.most_common()}


def _natural_order(name: str) -> list[str | int]:
    """`wave 2` comes before `wave 10`."""
    parts = re.split(r"(\d{1,18})", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _is_date(cell: str) -> bool:
    is_short = len(cell) < 50
    return is_short and bool(
        _YEAR_FIRST.match(cell) or _YEAR_LAST.match(cell) or _MONTH_NAME.search(cell) or _UNIX_TIME.fullmatch(cell)
    )


def _periods(cells: list[str], heading: str, unit: str) -> dict[str, str]:
    day_first = _is_day_first(cells, heading)
    periods = {}
    for cell in cells:
        try:
            periods[cell] = _date(cell, day_first).strftime(_PERIODS[unit])
        except (ValueError, OverflowError) as error:
            raise MemeError(
                f"`{heading}` holds {cell[:60]!r}, which is not a date. Write it as 2020-03-14 or leave it blank; "
                f'or group by the cells as they stand, with --by "{heading}:{_VALUE}".'
            ) from error
    return periods


def _is_day_first(cells: list[str], heading: str) -> bool:
    found = [match for match in map(_YEAR_LAST.match, cells) if match]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
    month_first = any(int(match[3]) > 12 for match in found)
    if day_first == month_first and any(int(match[1]) != int(match[3]) for match in found):
        raise MemeError(
            f"The dates in `{heading}`, such as {found[0][0]}, do not show whether the day or the month comes first. "
            "Write them as 2020-03-14."
        )
    return day_first


def _date(cell: str, day_first: bool) -> date:
    """As written, whatever the time zone. A Unix time is in UTC."""
    from dateutil import parser

    if match := _YEAR_FIRST.match(cell):
        return date(*map(int, match[0].split(match[1])))
    if match := _UNIX_TIME.fullmatch(cell):
        return datetime.fromtimestamp(int(match[1]), UTC)
    if match := _YEAR_LAST.match(cell):
        return parser.parse(match[0], dayfirst=day_first)
    if not _MONTH_NAME.search(cell):
        raise ValueError(cell)
    return parser.parse(cell, ignoretz=True, default=datetime(2000, 1, 1))
