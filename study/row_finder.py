"""Finding a labels table's rows in the corpus."""

import posixpath
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from ..tasks import DataOptions
from ..tasks.reading.columns import USUAL_HEADINGS
from ..tasks.reading.label_studio import original_name
from ..tasks.tables import Row, Table, cell_text
from ..tasks.words import plain
from .labels import plain_cell
from .memes import Memes


class RowFinder:
    """An id alone is not trusted: spreadsheets mangle ids, and Label Studio writes its own over them."""

    def __init__(self, memes: Memes, options: DataOptions) -> None:
        self.memes, self.options = memes, options
        self.by_id: dict[str, list[int]] = defaultdict(list)
        for row, item in enumerate(memes.source.data.items):
            self.by_id[cell_text(item.id).strip()].append(row)

    def find(self, cells: Row, table: Table) -> int | None:
        name, image, text = (self._cell(cells, table, role) for role in ("id", "image", "text"))
        same_id = self.by_id.get(name, [])
        if image:
            image = original_name(image).replace("\\", "/")
            candidates = [row for row in same_id if _stem(image) in self._stems(row)]
            candidates = candidates or self._by_stem.get(_stem(image), [])
            if len(candidates) > 1:
                candidates = self._longest_common_path(image, candidates)
        else:
            candidates = [row for row in same_id if not text or plain(self.memes.captions[row]) == plain(text)]
            candidates = candidates or self._by_text.get(plain(text)) or same_id
        if len(candidates) > 1:
            raise cells.error(f"it fits {len(candidates):,} memes of the data. Give each meme an id of its own")
        return candidates[0] if candidates else None

    def _cell(self, cells: Row, table: Table, role: str) -> str:
        column = table.named(getattr(self.options, f"{role}_column")) or table.find(*USUAL_HEADINGS[role])
        return plain_cell(cells.cells.get(column or ""))

    def _stems(self, row: int) -> set[str]:
        image = self.memes.images[row]
        return {_stem(image.name), _stem(image.path)} if image else set()

    def _longest_common_path(self, image: str, rows: list[int]) -> list[int]:
        """Of files with one name, those whose folders agree best."""
        lengths = {}
        for row in rows:
            ref = self.memes.images[row]
            path = Path(ref.path).as_posix() if ref else ""
            lengths[row] = len(posixpath.commonprefix([image[::-1], path[::-1]]))
        return [row for row in rows if lengths[row] == max(lengths.values())]

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row in range(len(self.memes)):
            for stem in self._stems(row):
                rows[stem].append(row)
        return rows

    @cached_property
    def _by_text(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, caption in enumerate(self.memes.captions):
            if text := plain(caption):
                rows[text].append(row)
        return rows


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path.replace("\\", "/")))[0]
