"""Giving a table's rows their splits, from lists of ids or from their images' folders."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...support.errors import MemeError, counted, first_few
from ...support.images import SUFFIXES
from ...tables.id_lists import IdList
from ...tables.image_files import is_url
from ...tables.options import DataOptions
from ...tables.read_log import ReadLog
from ...tables.splits import TRAIN, split_of_folder, stage_of
from ...tables.table import Table, cell_text
from ..items import Item

UNLISTED = "unlisted"
"""The split of rows that no list names, where training has a list."""


_WORD = re.compile(r"[\w./\\@-]+")


_LARGEST_SEARCHED_BYTES = 2**26


_IGNORE = 'To leave such lists unused, add --split-column "".'


def split_by_lists(
    items: list[Item], table: Table, options: DataOptions, lists: Sequence[IdList], log: ReadLog
) -> bool:
    """Gives each row the split whose list names it, in whichever column holds most of the listed ids."""
    names = first_few(dict.fromkeys(log.name(each.path) for each in lists))
    usual = filter(None, [options.id_column, options.image_column])
    columns = [
        [_cell(item, heading) for item in items] for heading in dict.fromkeys([*usual, *table.headings.values()])
    ]
    listed = [name for each in lists for name in each.ids]
    cells = max(columns, key=lambda cells: _found(listed, cells))
    found = _found(listed, cells)
    if found <= len(listed) / 2:
        if len({stage_of(each.split) for each in lists}) == 1 and not any(each.is_given for each in lists):
            return False  # A lone file of single words may be anything.
        raise MemeError(
            f"{names} list the ids of splits, but no column of {table.source} holds most of them, such as "
            f"{listed[0]!r}. Give the table such a column. {_IGNORE}"
        )
    if "0" in listed and "0" not in {_key(cell, 1) for cell in cells}:
        raise MemeError(
            f"{names} seem to list the places of rows, counted from 0, and not their ids. Add a column with those "
            f"numbers to {table.source}. {_IGNORE}"
        )
    depth = _depth(listed, cells)
    list_of: dict[str, IdList] = {}
    for each in lists:
        for name in each.ids:
            if (first := list_of.setdefault(_key(name, depth), each)).split != each.split:
                raise MemeError(
                    f"{name!r} is listed for {first.split} in {first.path}, and for {each.split} in {each.path}. "
                    f"Remove one, or name the lists to use with --train, --val and --test. {_IGNORE}"
                )
    lists_training = any(each.split == TRAIN for each in lists)
    for item, cell in zip(items, cells, strict=True):
        if each := list_of.get(_key(cell, depth)):
            item.split = each.split
        elif lists_training:
            item.split = UNLISTED
    log.add("note", f'the splits are those that {names} list (if not, add --split-column "")')
    if found < len(listed):
        log.add("unused", f"{counted(len(listed) - found, 'listed id')} that no row has")
    return True


def check_other_split_files(items: list[Item], table: Table, paths: Sequence[Path]) -> None:
    """Splits are published in too many forms to read them all. One that names the rows must not be passed over."""
    columns = [_keys_if_distinct(items, heading) for heading in table.headings.values()] if paths else []
    for path in paths:
        if path.stat().st_size > _LARGEST_SEARCHED_BYTES:
            continue
        words = {_key(word, 1) for word in _WORD.findall(path.read_text(errors="replace"))}
        if any(len(keys & words) >= max(3, len(keys) / 20) for keys in columns):
            raise MemeError(
                f"{path} seems to say which rows of {table.source} are for which split, but in a form that meme does "
                "not read. Write train.txt, val.txt and test.txt with an id on each line, or give the table a `split` "
                'column. To train on every row, add --split-column "".'
            )


def _keys_if_distinct(items: list[Item], heading: str) -> set[str]:
    """Empty for a column that does not tell rows apart. Votes may repeat each a few times."""
    keys = {_key(_cell(item, heading), 1) for item in items}
    return keys if len(keys) > len(items) / 10 else set()


def _cell(item: Item, heading: str) -> str:
    return cell_text(item.cells.get(heading)).strip()


def _found(listed: list[str], cells: list[str]) -> int:
    depth = _depth(listed, cells)
    keys = {_key(cell, depth) for cell in cells}
    return sum(_key(name, depth) in keys for name in listed)


def _depth(listed: list[str], cells: list[str]) -> int:
    """How many parts of a path both sides give."""
    return 1 + min(name.count("/") + name.count("\\") for name in (*listed, *cells) if name)


def _key(name: str, depth: int) -> str:
    """A list may give an image without its first folders, or without its extension."""
    bare = name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name
    return "/".join(bare.replace("\\", "/").split("/")[-depth:])


def split_by_image_folders(items: list[Item]) -> bool:
    """Gives each row the split of its image's folder, as in `test/1.png`, if these divide the whole table."""
    folders = [
        ref.name.replace("\\", "/").rpartition("/")[0] if (ref := item.images.get("image")) else "" for item in items
    ]
    splits = {folder: split_of_folder(folder) for folder in set(folders) if not is_url(folder)}
    found = {splits.get(folder, "") for folder in folders}
    if "" in found or TRAIN not in found or len(found) < 2:
        return False
    for item, folder in zip(items, folders, strict=True):
        item.split = splits[folder]
    return True
