"""Finding the memes of a labels table in the corpus: by their keys, or where they have none, by their names."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from ...support.files import file_key
from ...tables.columns import USUAL_HEADINGS
from ...tables.formats.label_studio import OriginalNames
from ...tables.image_cells import first_image
from ...tables.image_files import is_url
from ...tables.label_store.cells import MEME_KEY, ascii_letters, plain_cell
from ...tables.label_store.keys import is_meme_key, shared_by_copies, text_half
from ...tables.table import Row, Table, cell_text
from ...tasks import DataOptions
from ...tasks.words import wording
from ..memes import Memes
from .meme_keys import MemeKeys


class RowFinder:
    def __init__(self, memes: Memes, keys: MemeKeys, options: DataOptions) -> None:
        self.memes, self.keys, self.options = memes, keys, options
        self._ids = [cell_text(item.id).strip() for item in memes.source.data.items]
        self._original_name = OriginalNames(image.path for image in memes.images if image)

    def recall_missing_images(self, tables: Sequence[Table]) -> None:
        """A meme whose image is missing is the one that a table has under its name and text."""
        if not self.keys.without_image:
            return
        known = {}
        for table in tables:
            for cells in table:
                key = shared_by_copies(plain_cell(cells.cells.get(MEME_KEY)))
                if not is_meme_key(key) or key in self.keys.rows:
                    continue
                for row in self.keys.without_image.intersection(self._candidates(cells, table)):
                    if text_half(self.keys.keys[row]) == text_half(key):
                        known[self.keys.by_name(row)] = key
        if known:
            self.keys.recall(known)

    def locate(self, tables: Sequence[Table]) -> list[list[tuple[Row, int | None]]]:
        """For each table, its lines with their rows. The row is None if the corpus does not hold the meme."""
        lines = [[(cells, plain_cell(cells.cells.get(MEME_KEY))) for cells in table] for table in tables]
        ids = {key: plain_cell(cells.cells.get("id")) for table in lines for cells, key in table if is_meme_key(key)}
        rows = self.rows_of_keys(ids)
        return [
            [(cells, rows.get(key) if key in ids else self.by_name(cells, table)) for cells, key in keyed]
            for table, keyed in zip(tables, lines, strict=True)
        ]

    def rows_of_keys(self, ids: Mapping[str, str]) -> dict[str, int]:
        """`ids` has each key's last id. Identical copies may differ in date or source, so the one with it is taken."""
        rows: dict[str, int] = {}
        taken: set[int] = set()
        for needs_id in (True, False):
            for key, name in ids.items():
                copies = () if key in rows else self.keys.rows.get(shared_by_copies(key), ())
                fitting = (row for row in copies if row not in taken and (not needs_id or self._ids[row] == name))
                if (row := next(fitting, None)) is not None:
                    rows[key] = row
                    taken.add(row)
        return rows

    def by_name(self, cells: Row, table: Table) -> int | None:
        candidates = self._candidates(cells, table)
        if len({self.keys.keys[row] for row in candidates}) > 1:
            raise cells.error(f"it fits {len(candidates):,} memes of the data. Give each meme an id of its own")
        return candidates[0] if candidates else None

    def _candidates(self, cells: Row, table: Table) -> list[int]:
        """An id alone is not trusted: spreadsheets mangle ids, Label Studio writes its own, and rows shift."""
        name, image, text = (self._cell(cells, table, role) for role in ("id", "image", "text"))
        same_id = self._by_id.get(name, [])
        if not image:
            rows = [row for row in same_id if self._has_text(row, text, loosely=bool(ascii_letters(text)))]
            return rows or self._by_text.get(wording(text), [])
        image = self._original_name(image).replace("\\", "/")
        if (first := cell_text(first_image(image))) != image and _stem(first) in self._by_stem:
            image = first
        rows = [row for row in same_id if _stem(image) in self._stems(row) and self._has_text(row, text, loosely=True)]
        if len(rows) != 1:
            namesakes = rows or [row for row in self._by_stem.get(_stem(image), []) if self._has_text(row, text)]
            in_folder = [row for row in namesakes if self._has_path(row, image, name)]
            # A file of the same name in another folder is another meme, unless more than its name says otherwise.
            is_told = is_url(image) or self._by_text.get(wording(text)) == namesakes
            rows = in_folder or (namesakes if rows or is_told else [])
        return [row for row in rows if not self._is_another_file(row, table.path.parent / image)]

    def _has_text(self, row: int, text: str, loosely: bool = False) -> bool:
        """Text that OCR read says nothing here. `loosely` allows for an encoding that garbled all but ASCII."""
        caption = self.memes.captions[row]
        if text == caption or not (text.strip("? ") and self.keys.texts[row]) or wording(text) == wording(caption):
            return True
        return loosely and ascii_letters(text) == ascii_letters(caption)

    def _has_path(self, row: int, image: str, name: str) -> bool:
        """Whether no folder contradicts it. `name` is the line's id, which in a folder of images is a path too."""
        ref = self.memes.images[row]
        if ref is None:
            return False
        written, path, own = (_without_suffix(each) for each in (image, Path(ref.path).as_posix(), ref.name))
        if _ends_with(path, written):
            return True
        names_a_folder = "/" in name and _ends_with(image, name)
        return _ends_with(written, own) and not names_a_folder

    def _is_another_file(self, row: int, path: Path) -> bool:
        """Whether the line leads to a file that is there and is not this meme's."""
        ref = self.memes.images[row]
        if ref is None or not (own_hash := self.memes.source.files.file_hashes.get(ref.path)):
            return False
        try:
            return not path.samefile(ref.path) and file_key(path) != own_hash
        except OSError, ValueError:
            return False

    def _cell(self, cells: Row, table: Table, role: str) -> str:
        column = table.named(getattr(self.options, f"{role}_column")) or table.find(*USUAL_HEADINGS[role])
        return plain_cell(cells.cells.get(column or ""))

    def _stems(self, row: int) -> set[str]:
        image = self.memes.images[row]
        return {_stem(image.name), _stem(image.path)} if image else set()

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        return _rows_by_name([name] for name in self._ids)

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        return _rows_by_name(map(self._stems, range(len(self.memes))))

    @cached_property
    def _by_text(self) -> dict[str, list[int]]:
        return _rows_by_name({wording(caption)} - {""} for caption in self.memes.captions)


def _rows_by_name(names_by_row: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, names in enumerate(names_by_row):
        for name in names:
            rows[name].append(row)
    return rows


def _without_suffix(path: str) -> str:
    return posixpath.splitext(path.replace("\\", "/"))[0]


def _stem(path: str) -> str:
    return posixpath.basename(_without_suffix(path))


def _ends_with(path: str, tail: str) -> bool:
    tail = "/".join(part for part in tail.split("/") if part not in ("", ".", ".."))
    return f"/{path}".endswith(f"/{tail}")
