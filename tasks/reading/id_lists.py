"""Splits that are published as lists of ids, beside one table for all rows."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ...support.errors import MemeError, first_few
from ...support.images import SUFFIXES
from ..items import Item
from ..options import DataOptions
from ..tables import Table, cell_text, normalise
from .account import Account, counted
from .splits import TRAIN, split_in, stage_of
from .text_files import read_text

UNLISTED = "unlisted"
"""The split of rows that no list names, where training has a list."""
_PEEKED_BYTES = 400
_JSON_START = re.compile(r'\s*(\{\s*"[^"]+"\s*:\s*)?\[\s*["\d]')
_ID = re.compile(r"[^\s,;|]+")
_NUMBERED_IMAGE = re.compile(r"(?:(?<=\.\w{3})|(?<=\.\w{4})) \d+$")
"""A class's number after an image's name, as lists for Caffe have it."""
_WORD = re.compile(r"[\w./\\@-]+")
_LARGEST_SEARCHED_BYTES = 2**26
_IGNORE = 'To leave such lists unused, add --split-column "".'


class IdList(NamedTuple):
    path: Path
    split: str
    ids: list[str]
    is_given: bool = False
    """Whether an option names it."""


def read_id_lists(path: Path, split: str, known: Collection[str]) -> list[IdList]:
    """Empty for any other file. A list has an id a line or is a JSON array; a JSON object has one for each split."""
    suffix = path.suffix.lower()
    is_named_so = split or (suffix == ".json" and "split" in path.stem.lower())
    if not is_named_so or suffix not in (".txt", ".csv", ".tsv", ".json") or not path.is_file():
        return []
    with path.open(errors="replace") as file:
        start = file.read(_PEEKED_BYTES)
    try:
        if suffix == ".json":
            return _in_json(path, split) if _JSON_START.match(start.removeprefix("\ufeff")) else []
        if re.match(r"[^\n#]*[,;\t|]", start):
            return []
        lines = [_NUMBERED_IMAGE.sub("", line.strip(' "')) for line in read_text(path).splitlines()]
        lines = [line for line in lines if line and not line.startswith("#")]
    except (MemeError, ValueError, RecursionError):
        return []
    ids = lines[1:] if lines and normalise(lines[0]) in known else lines
    return [IdList(path, split, ids)] if ids and all(map(_is_id, ids)) else []


def _in_json(path: Path, split: str) -> list[IdList]:
    document = json.loads(read_text(path))
    named = [(split, document)] if isinstance(document, list) else [(split_in(k), v) for k, v in document.items()]
    if not all(name and isinstance(ids, list) and all(map(_is_id, ids)) for name, ids in named):
        return []
    return [IdList(path, name, list(map(str, ids))) for name, ids in named]


def _is_id(entry: object) -> bool:
    if isinstance(entry, str):
        return bool(_ID.fullmatch(entry)) or entry.lower().endswith(SUFFIXES)
    return isinstance(entry, int)


def split_by_lists(
    items: list[Item], table: Table, options: DataOptions, lists: Sequence[IdList], account: Account
) -> bool:
    """Gives each row the split whose list names it, in whichever column holds most of the listed ids."""
    names = first_few(dict.fromkeys(account.name(each.path) for each in lists))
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
    account.add("note", f'the splits are those that {names} list (if not, add --split-column "")')
    if found < len(listed):
        account.add("unused", f"{counted(len(listed) - found, 'listed id')} that no row has")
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
