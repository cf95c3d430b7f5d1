"""What any task's items take from their rows: the user's cells, the group, the split and the image files."""

from collections import defaultdict
from collections.abc import Sequence

from ...support.errors import MemeError
from ...tables.image_files import ImageFinder
from ...tables.options import DataOptions
from ...tables.splits import TEST, TRAIN, VAL, split_in, stage_of
from ...tables.table import ImageRef, Table, cell_text
from ..items import Item

_STAGES = ("", TRAIN, VAL, TEST)


def attach_rows(items: list[Item], table: Table, split: str, options: DataOptions) -> None:
    lines = table.lines
    if len(items) != len(lines):
        by_line = dict(lines)
        lines = [(item.line, by_line.get(item.line, [])) for item in items]
    headings = list(table.headings.values())
    splits: dict[str, str] = {}
    for item, (line, cells) in zip(items, lines, strict=True):
        values = (cell.name if isinstance(cell, ImageRef) else cell for cell in cells)
        item.cells = dict(zip(headings, values, strict=False))
        item.group = cell_text(item.cells.get(options.group_column or "")).strip()
        written = cell_text(item.cells.get(options.split_column or "")).strip() or item.split
        if written not in splits:
            splits[written] = _split_of_row(written, split, f"{table.source}, line {line}", options)
        item.split = splits[written]


def _split_of_row(written: str, of_table: str, place: str, options: DataOptions) -> str:
    if not written:
        return of_table
    column, ignore = options.split_column, 'To leave the column unused, add --split-column "".'
    if not (split := split_in(written)):
        raise MemeError(f"{place}: unknown split {written!r} in `{column}`. Write train, val or test. {ignore}")
    if _STAGES.index(stage_of(split)) < _STAGES.index(stage_of(of_table)):
        raise MemeError(f"{place}: this is the {of_table} table, but `{column}` says {written!r}. {ignore}")
    return of_table if stage_of(split) == stage_of(of_table) else split


def attach_images(items: list[Item], table: Table, finder: ImageFinder) -> None:
    """Finds a file for each image that its task left without a path."""
    by_split: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_split[item.split].append(item)
    for split in sorted(by_split, key=lambda split: _STAGES.index(stage_of(split))):
        names = {ref.name: None for item in by_split[split] for ref in item.images.values() if ref and not ref.path}
        if not names:
            continue
        found = finder.find(names, table.path, split)
        for item in by_split[split]:
            item.images = {name: found[ref.name] if ref and not ref.path else ref for name, ref in item.images.items()}


def check_ids(items: Sequence[Item], table: Table, options: DataOptions) -> None:
    seen: dict[tuple[str, str], Item] = {}
    lines: set[int] = set()
    votes = " If the rows are coders' votes, add --votes." if options.label_columns else ""
    for item in items:
        if item.line in lines and options.join:
            raise MemeError(f"{table.source}, line {item.line}: several rows of the joined table match it.{votes}")
        lines.add(item.line)
        first = seen.setdefault((item.split, cell_text(item.id)), item)
        if first is not item and (first.line != item.line or options.id_column):
            raise MemeError(
                f"{table.source}, line {item.line}: the id {item.id!r} repeats line {first.line}. "
                f'Make ids unique, or number the rows with --id-column "".{votes}'
            )
