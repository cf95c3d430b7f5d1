"""Tables that have been read, and what must hold between them."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ...support.errors import MemeError, first_few
from ...tables.options import DataOptions
from ...tables.read_log import ReadLog
from ...tables.table import Table
from ..items import Item


@dataclass
class LoadedTable:
    table: Table
    split: str
    options: DataOptions
    """With the heading of every column that was used."""
    items: list[Item]


def check_same_inputs(training: LoadedTable, validation: LoadedTable) -> None:
    for name in ("image",) if training.options.ocr else ("text", "image"):
        having = [part for part in (training, validation) if getattr(part.options, f"{name}_column")]
        if len(having) == 1:
            lacking = validation if having[0] is training else training
            raise MemeError(
                f"{having[0].table.source} has a column for the {name}, but {lacking.table.source} has none. "
                f'Give both the same heading, or go without by --{name}-column "".'
            )


def check_labels_not_renamed(training: LoadedTable, validation: LoadedTable) -> None:
    others = [heading for name, heading in validation.table.headings.items() if name not in training.table.headings]
    if training.options.label_columns and not validation.options.label_columns and others:
        raise MemeError(
            f"{validation.table.source} has no column `{training.options.label_columns[0]}` for its labels. If they "
            f"are in {first_few(others)}, give it that heading; if it has none, name it with --test."
        )


def tell_ids_apart(parts: list[LoadedTable], log: ReadLog) -> None:
    """Row numbers run on through a split's shards. Other ids get their folder, or if need be their table, in front."""
    rows_before: Counter[tuple[Path, str]] = Counter()
    for part in parts:
        shards = part.table.path.parent, part.split
        if part.options.id_column == "" and rows_before[shards]:
            for number, item in enumerate(part.items, rows_before[shards]):
                item.id, item.examples[0].id = number, str(number)
        rows_before[shards] += len(part.items)
    if len({part.table.path.parent for part in parts}) > 1:
        for part in parts:
            folder = part.table.path.parent
            _prefix_ids(part, (folder.parent if folder.name == "annotations" else folder).name)
    if len(parts) > 1:
        ids = [(item.split, example.id) for part in parts for item in part.items for example in item.examples]
        if len(set(ids)) == len(ids):
            return
        for part in parts:
            _prefix_ids(part, log.name(part.table.path))


def _prefix_ids(part: LoadedTable, prefix: str) -> None:
    for item in part.items:
        for example in item.examples:
            example.id = f"{prefix}/{example.id}"
