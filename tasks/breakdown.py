"""The groups of `--by`: a column's values, the periods of its dates, the tables' folders, or the entities."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..support.errors import MemeError, check_choice
from ..tables.dates import NotADateError, days_of, is_date
from ..tables.folders import printable
from ..tables.table import cell_text, label_key, normalise
from .base import Dataset
from .memes import first_image

BLANK = "(blank)"
OTHER_ENTITIES = "(all others)"
_ENTITY, _FOLDER = "entity", "folder"
_MOST_ENTITIES = 30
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

    def slices(self, items: np.ndarray, counted: np.ndarray) -> dict[str, np.ndarray]:
        """Each group's rows. `items` is (examples,): the item of each."""
        group_of = self.group_of[items]
        return {name: np.flatnonzero(group_of == place) for place, name in enumerate(self.names)}

    def comparisons(self) -> list[tuple[int, int]]:
        """All pairs of a few groups. Of many, each period and the one before, or each group and the largest."""
        groups = [place for place, name in enumerate(self.names) if name != BLANK]
        if len(groups) <= _MOST_FOR_ALL_PAIRS:
            return [(later, earlier) for earlier, later in combinations(groups, 2)]
        if self.is_time:
            return [(later, earlier) for earlier, later in pairwise(groups)]
        largest = groups[np.bincount(self.group_of)[groups].argmax()]
        return [(group, largest) for group in groups if group != largest]


class EntityBreakdown(NamedTuple):
    """A meme has several entities, so these are groups of examples."""

    title: str
    names: np.ndarray
    """(examples,)."""
    item_of: np.ndarray
    """(examples,)."""

    def slices(self, items: np.ndarray, counted: np.ndarray) -> dict[str, np.ndarray]:
        """The rows of the entities that are `counted` most often, then those of all others.

        `items` and `counted` have a row for each example of some whole items, in the data's order.
        """
        names = self.names[np.isin(self.item_of, items)]
        counts = Counter(names[counted].tolist())
        commonest = sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_ENTITIES]
        rows = {name: np.flatnonzero(names == name) for name in commonest}
        return rows | {OTHER_ENTITIES: np.flatnonzero(~np.isin(names, commonest))}


def break_down(data: Dataset, by: str) -> Breakdown | EntityBreakdown:
    """For scores: as `break_down_memes`, and `by` may also be `entity`, unless a column has that name."""
    if not any(data.names) or _ENTITY in _headings(data):
        return break_down_memes(data, by)
    if normalise(by) != _ENTITY:
        return break_down_memes(data, by, other_choices=[_ENTITY])
    written = [name.strip() for name in data.names]
    spellings = _spellings(Counter(filter(None, written)))
    names = np.array([spellings.get(name, BLANK) for name in written], np.dtypes.StringDType())
    return EntityBreakdown(_ENTITY, names, data.item_of)


def break_down_memes(data: Dataset, by: str, other_choices: Sequence[str] = ()) -> Breakdown:
    """`by` is a heading, alone or with `:year`, `:month`, `:week`, `:day` or `:value`. Dates go by month.

    Where no column has that name, `folder` is that of each meme's table. An error also lists the `other_choices`.
    """
    headings = _headings(data)
    column, unit = by, ""
    if normalise(by) not in headings and ":" in by:
        column, _, unit = by.rpartition(":")
        check_choice("period", unit, [*_PERIODS, _VALUE])
    column = normalise(column)
    if column in headings:
        heading = headings[column]
        cells = [cell_text(item.cells.get(heading)).strip() for item in data.items]
    elif column == _FOLDER:
        heading, cells, unit = _FOLDER, _folders(data), unit or _VALUE
    else:
        choices = dict.fromkeys([*headings, _FOLDER, *other_choices])
        raise MemeError(f"Unknown column {by!r}. Choose from: {', '.join(choices)}.")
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


def _headings(data: Dataset) -> dict[str, str]:
    """The user's own, by their normal form."""
    written = dict.fromkeys(heading for item in data.items for heading in item.cells)
    return {normalise(heading): heading for heading in written}


def _folders(data: Dataset) -> list[str]:
    """For each item: its table's or, where all tables share one and the images do not, its image's."""
    folder_of = {table: _folder_name(table, data.path) for table, items in data.sources.items() if items}
    if len(set(folder_of.values())) == 1:
        refs = map(first_image, data.items)
        of_images = [
            printable(posixpath.dirname(ref.name.replace("\\", "/"))) if ref and not ref.url else "" for ref in refs
        ]
        if len(set(of_images) - {""}) > 1:
            return of_images
    return [folder_of[table] if table else "" for table in data.source_of_items()]


def _folder_name(table: Path, root: Path) -> str:
    """The path from `root`, so that `a/memes` and `b/memes` differ. `annotations` names no source."""
    folder = table.parent.parent if table.parent.name == "annotations" else table.parent
    return printable(folder.relative_to(root).as_posix() if root in folder.parents else folder.name)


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
