"""Gathering coders' votes, so that each meme is one item."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, NamedTuple

from ...support.errors import MemeError, counted, first_few
from ...tables.options import DataOptions
from ...tables.read_log import ReadLog
from ...tables.table import cell_list, cell_text, label_key
from ..items import Item


class Ballot(NamedTuple):
    """One coder's label cell."""

    cell: Any
    coder: str = ""


class Ballots(list[Ballot]):
    """Stands in an example's `label` until the classes are settled."""


def gather_votes(items: list[Item], options: DataOptions, is_asked: bool, source: str) -> list[Item]:
    """`is_asked` is whether the user spoke of votes just now. If not, rows with ids of their own are never merged."""
    if not options.label_columns or not (options.votes or options.coder_column):
        return items
    ids_repeat = len({(item.split, cell_text(item.id)) for item in items}) < len(items)
    has_ids = bool(options.id_column)
    coders = _spelt_alike([item.cells.get(options.coder_column or "") for item in items])
    if len(options.label_columns) > 1 and options.votes and not options.coder_column:
        for item in items:
            item.examples[0].label = Ballots(Ballot(cell, name) for name, cell in item.examples[0].label.items())
        return items
    has_lists = any(cell_list(item.examples[0].label) is not None for item in items)
    if has_lists and (any(map(cell_list, coders)) or not (options.coder_column or ids_repeat)):
        for item, names in zip(items, coders, strict=True):
            item.examples[0].label = _from_list(item, cell_list(names), source)
        return items
    by_content = not ids_repeat and (is_asked or (bool(options.coder_column) and not has_ids))
    rows: dict[Hashable, list[tuple[Item, Any]]] = defaultdict(list)
    for item, coder in zip(items, coders, strict=True):
        rows[item.split, _content(item), None if by_content else cell_text(item.id)].append((item, coder))
    merged = [_merge(same) for same in rows.values()]
    _check_one_meme_for_each_id(merged, source)
    for position, item in enumerate(() if has_ids else merged):
        item.id = position
        item.examples[0].id = str(position)
    return merged


def _spelt_alike(coders: list[Any]) -> list[Any]:
    """`Ann` and `ann ` are one coder."""
    spellings: dict[str, str] = {}
    names = sorted({coder for coder in coders if isinstance(coder, str)})
    usual = {name: spellings.setdefault(label_key(name), name.strip()) for name in names}
    return [usual[coder] if isinstance(coder, str) else coder for coder in coders]


def _check_one_meme_for_each_id(items: list[Item], source: str) -> None:
    seen: dict[tuple[str, str], Item] = {}
    for item in items:
        if (first := seen.setdefault((item.split, cell_text(item.id)), item)) is not item:
            raise MemeError(
                f"{source}, line {item.line}: the id {item.id!r} repeats line {first.line}, with another text or "
                'image. Make them the same, or tell memes apart by their content with --id-column "".'
            )


def _from_list(item: Item, coders: list[Any] | None, source: str) -> Ballots:
    label = item.examples[0].label
    cells = cell_list(label)
    if cells is None:
        cells = [label] if cell_text(label) else []
    if coders and cells and len(coders) != len(cells):
        raise MemeError(f"{source}, line {item.line}: {len(cells)} votes but {len(coders)} coders. Give one for each.")
    return Ballots(Ballot(cell, cell_text(coders[place]) if coders else "") for place, cell in enumerate(cells))


def _merge(rows: list[tuple[Item, Any]]) -> Item:
    """The first row, with all the votes. A cell in which the rows differ becomes a list."""
    first = rows[0][0]
    first.examples[0].label = Ballots(Ballot(item.examples[0].label, cell_text(coder)) for item, coder in rows)
    if len(rows) > 1:
        columns = {heading: [item.cells.get(heading) for item, _ in rows] for heading in first.cells}
        first.cells = {
            heading: cells[0] if len(set(map(cell_text, cells))) == 1 else cells for heading, cells in columns.items()
        }
    return first


def _content(item: Item) -> Hashable:
    return *item.texts.values(), *item.images.values()


def note_conflicts(items: list[Item], log: ReadLog) -> None:
    """Says which rows show the same meme under different labels."""
    first_with: dict[Hashable, Item] = {}
    lines: dict[int, str] = {}
    for item in items:
        if len(item.examples) == 1 and not item.examples[0].texts and item.examples[0].votes:
            first = first_with.setdefault((item.split, _content(item)), item)
            if first is not item and _answers(first) != _answers(item):
                lines.setdefault(id(first), f"{first.line} and {item.line}")
    if lines:
        log.add(
            "note",
            f"conflicting labels for {counted(len(lines), 'repeated meme')} (lines {first_few(lines.values(), 3)}). "
            "Each row counts by itself; if the rows are coders' votes, add --votes",
        )


def _answers(item: Item) -> set[tuple[int, ...]]:
    return {vote.classes for vote in item.examples[0].votes}
