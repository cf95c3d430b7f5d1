"""Finding the lines of a table from `meme ask` among a data set's items, by what the model was shown."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..support.errors import MemeError
from ..tables.label_store.cells import plain_cell
from ..tables.own_output import is_asked
from ..tables.table import Table
from ..tasks import Dataset
from ..tasks.items import Item
from .image_names import FileHashes
from .matching import BY_IMAGE, Candidates, Match, comparable, without_rivals

_KEY_BYTES = 8


class _Shown(NamedTuple):
    """A cell for each field that the table and the data share. An image's key is blank where it is not known."""

    keys: tuple[str, ...]
    file_names: tuple[str, ...]
    texts: tuple[str, ...]
    other_text: str = ""
    """A line's own, where the data has none."""


def key_column(image_field: str) -> str:
    return f"{image_field}_key"


def key_cell(file_hash: bytes | None) -> str:
    """The letter keeps a spreadsheet from taking it for a number."""
    return f"k{file_hash[:_KEY_BYTES].hex()}" if file_hash else ""


def can_match_by_content(table: Table, data: Dataset) -> bool:
    images, texts = _shared_fields(table, data)
    return is_asked(table) and bool(images or texts) and all(table.find(key_column(field)) for field in images)


def match_by_content(table: Table, data: Dataset, file_hashes: FileHashes) -> Match:
    """No id counts, and a file's name only where one side lacks the picture."""
    images, texts = _shared_fields(table, data)
    items = [_shown_in(item, images, texts, file_hashes) for item in data.items]
    by_keys, by_names = defaultdict(list), defaultdict(list)
    for position, item in enumerate(items):
        by_keys[item.keys].append(position)
        by_keys[item.keys, item.texts].append(position)
        by_names[item.file_names, item.texts].append(position)

    def fit(line: _Shown) -> Candidates:
        named = by_names.get((line.file_names, line.texts), [])
        found = {item for item in named if _may_be_one(line.keys, items[item].keys)}
        if images and all(line.keys):
            found.update(by_keys.get((line.keys, line.texts), []))
            if not found and not any(line.texts):  # The data may have had its text read from the picture since.
                return Candidates(BY_IMAGE, by_keys.get(line.keys, []))
        return Candidates(BY_IMAGE if line.other_text else 0, sorted(found))

    lines = _lines(table, images, texts)
    found = without_rivals({line: fit(line) for line in dict.fromkeys(lines)})
    if not any(found.values()):
        raise MemeError(
            f"{table.source} has no answer for any meme of {data.path}: none has the picture and the text that the "
            "model was shown. Run `meme ask` on this data."
        )
    return Match([found[line] for line in lines], [*images, *map(key_column, images), *texts])


def _shared_fields(table: Table, data: Dataset) -> tuple[list[str], list[str]]:
    first = data.items[0]
    return list(filter(table.find, first.images)), list(filter(table.find, first.texts))


def _shown_in(item: Item, images: Sequence[str], texts: Sequence[str], file_hashes: FileHashes) -> _Shown:
    refs = [item.images.get(field) for field in images]
    return _Shown(
        tuple(key_cell(ref and file_hashes.get(ref.path)) for ref in refs),
        tuple(_file_name(ref.name if ref else "") for ref in refs),
        tuple(comparable([item.texts.get(field, "")]) for field in texts),
    )


def _lines(table: Table, images: Sequence[str], texts: Sequence[str]) -> list[_Shown]:
    lines = []
    for row in table:
        cells = {column: plain_cell(cell) for column, cell in row.cells.items()}
        lines.append(
            _Shown(
                tuple(cells.get(key_column(field), "").lower() for field in images),
                tuple(_file_name(cells.get(field, "")) for field in images),
                tuple(comparable([cells.get(field, "")]) for field in texts),
                "" if texts else comparable([cells.get("text", "")]),
            )
        )
    return lines


def _file_name(path: str) -> str:
    return posixpath.basename(path.replace("\\", "/"))


def _may_be_one(keys: Sequence[str], other_keys: Sequence[str]) -> bool:
    return all(key == other or not (key and other) for key, other in zip(keys, other_keys, strict=True))
