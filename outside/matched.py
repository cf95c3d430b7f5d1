"""A file whose rows are tied to a data set's items, so that any part of that data, in any order, finds its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..support.errors import first_few
from ..tables.table import Table, cell_text, label_key
from ..tasks import Dataset

WHOLE_MEME = None
"""In place of an entity, for a row that is about all of its meme."""
RowsOf = dict[tuple[int, str | None], list[int]]
"""From an item's position and an entity's key to a file's rows for them."""


@dataclass(frozen=True, eq=False)
class MatchedFile:
    path: Path
    model: str
    """What its `model` column calls its maker, or nothing."""
    rows_of: RowsOf
    unknown: int
    """Rows about a meme or a name that the data lacks."""
    columns: str
    """For the user: what was read, and what was left."""

    @property
    def items(self) -> set[int]:
        return {position for position, _ in self.rows_of}

    def pairs(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Examples of `data` and the rows that are about them, as two arrays of one length."""
        key = cache(label_key)
        positions = np.array([item.position for item in data.items], np.int64)[data.item_of].tolist()
        found = [
            self.rows_of.get((position, WHOLE_MEME)) or self.rows_of.get((position, key(name)), ())
            for position, name in zip(positions, data.names, strict=True)
        ]
        examples = np.repeat(np.arange(len(found)), np.fromiter(map(len, found), np.int64))
        return examples, np.array([row for rows in found for row in rows], np.int64)


def tie_rows(data: Dataset, items: Sequence[Sequence[int]], entities: Sequence[str | None]) -> tuple[RowsOf, int]:
    """`rows_of` and `unknown`, from each row's items and entity."""
    key = cache(label_key)
    names_of = cache(lambda position: {key(example.name) for example in data.items[position].examples})
    rows_of, unknown = defaultdict(list), 0
    for row, (positions, entity) in enumerate(zip(items, entities, strict=True)):
        name = WHOLE_MEME if entity is None else key(entity)
        if name is not WHOLE_MEME and not data.is_bare:  # The names in bare images are proposed later.
            positions = [position for position in positions if name in names_of(position)]
        unknown += not positions
        for position in positions:
            rows_of[position, name].append(row)
    return dict(rows_of), unknown


def asks_about_names(data: Dataset) -> bool:
    """Whether a meme has an answer for each entity, and not just one."""
    return bool(data.task.query) and not data.task.long_context


def models_in(table: Table) -> list[str]:
    cells = table.values("model") if table.find("model") else []
    return sorted({cell_text(cell).strip() for cell in cells} - {""})


def model_of(table: Table) -> str:
    names = models_in(table)
    return names[0] if len(names) == 1 else ""


def describe_columns(table: Table, naming: Sequence[str], read: Sequence[str]) -> str:
    def headings(columns: Sequence[str]) -> str:
        return first_few((f"`{table.headings.get(column, column)}`" for column in columns), 8)

    used = {*naming, *read, *(["model"] if model_of(table) else [])}
    unused = [column for column in table.columns if column not in used]
    left = f"; unused: {headings(unused)}" if unused else ""
    return f"{headings(read)}, matched by {headings(naming)}{left}"
