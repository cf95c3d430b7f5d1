"""The groups of `--by`: a column's values, or the periods of its dates."""

import re
from collections import Counter
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from ..support.errors import MemeError, check_choice
from ..tables.dates import NotADateError, days_of, is_date
from ..tables.table import cell_text, label_key, normalise
from .base import Dataset

BLANK = "(blank)"
_MOST_GROUPS = 200
_MOST_FOR_ALL_PAIRS = 5
_PERIODS = {"year": "%Y", "month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}
_VALUE = "value"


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

    is_time = unit in _PERIODS or (not unit and sum(map(is_date, counts)) > len(counts) / 2)
    title, name_of = _periods(list(counts), heading, unit or "month") if is_time else (heading, _spellings(counts))
    names = sorted(set(name_of.values()), key=_natural_order)
    if "" in cells and BLANK not in counts:
        names.append(BLANK)
    if len(names) > _MOST_GROUPS:
        raise MemeError(
            f"--by {by} makes {len(names):,} groups, past the limit of {_MOST_GROUPS}. Choose a column with fewer "
            "values, or a longer period."
        )
    places = {name: place for place, name in enumerate(names)}
    group_of = np.array([places[name_of.get(cell, BLANK)] for cell in cells])
    return Breakdown(title, names, group_of, is_time)


def _spellings(counts: Counter[str]) -> dict[str, str]:
    """`Reddit` and `reddit ` are one group, under the commoner spelling."""
    commonest: dict[str, str] = {}
    return {cell: commonest.setdefault(label_key(cell), cell) for cell, _ in counts.most_common()}


def _natural_order(name: str) -> list[str | int]:
    """`wave 2` comes before `wave 10`."""
    parts = re.split(r"(\d{1,18})", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _periods(cells: list[str], heading: str, unit: str) -> tuple[str, dict[str, str]]:
    """A title that names the time zone, and each cell's period."""
    try:
        days, zone = days_of(cells, heading)
    except NotADateError as error:
        raise MemeError(
            f"`{heading}` holds {error.args[0][:60]!r}, which is not a date. Write it as 2020-03-14 or leave it blank; "
            f'or group by the cells as they stand, with --by "{heading}:{_VALUE}".'
        ) from error
    title = f"{unit} of {heading} ({zone})" if zone else f"{unit} of {heading}"
    return title, {cell: day.strftime(_PERIODS[unit]) for cell, day in zip(cells, days, strict=True)}
