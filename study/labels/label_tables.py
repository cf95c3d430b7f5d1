"""The labels tables of one corpus, each with its history if `meme` wrote it, and their codebook."""

from collections.abc import Sequence
from pathlib import Path

from ...support.console import say
from ...support.errors import MemeError
from ...support.files import StrPath
from ...tables.codebook import Codebook, find_codebook
from ...tables.label_cells import CellReader
from ...tables.label_store.cells import MEME_KEY, SAMPLE_KEY, Cells, check_label, coder_of, filled_cells, plain_cell
from ...tables.label_store.files import (
    default_labels_path,
    has_history,
    holds_labels,
    is_labels_table,
    note_on_other_tables,
    read_labels,
)
from ...tables.label_store.history import Entry, History
from ...tables.label_store.keys import SampleKey
from ...tables.label_store.rows import LOCATE, READ, SHOW
from ...tables.label_store.store import LabelStore
from ...tables.table import Row, Table
from ...tasks import DataOptions
from ..memes import Memes
from .draw_cells import naming_cells, read_draw
from .frames import Frames, could_reach
from .meme_keys import MemeKeys
from .row_finder import RowFinder

Tables = StrPath | Sequence[StrPath]


def labels_tables(data: StrPath, labels: Tables) -> list[Path]:
    """Those named, or else the data's default one if it exists."""
    named = labels if isinstance(labels, Sequence) and not isinstance(labels, str) else [labels]
    paths = {Path(path).expanduser().resolve(): Path(path).expanduser() for path in named}
    default = default_labels_path(data)
    has_default = default.is_file() or holds_labels(default)
    if not (paths or has_default) and Path(data).expanduser().exists() and (note := note_on_other_tables(data)):
        say(note)
    if not has_default or default.resolve() in paths:
        return list(paths.values())
    say(f"{default} is not read, since --labels names other tables." if paths else f"Reading the labels in {default}.")
    return list(paths.values()) or [default]


class LabelTables:
    def __init__(self, memes: Memes, options: DataOptions, paths: Sequence[Path], is_strict: bool = True) -> None:
        """`options` are as the user gave them. Unless `is_strict`, a label need not be in the codebook."""
        self.memes, self.options, self.paths, self.is_strict = memes, options, list(paths), is_strict
        self.keys = MemeKeys(memes)
        self.finder = RowFinder(memes, self.keys, options)
        self.frames = Frames(self.keys)
        self._stores: dict[Path, LabelStore] = {}
        self._plain: dict[Path, Table] = {}
        # A workbook or an export may hold draws that one of these histories knows.
        for path in (*paths, default_labels_path(memes.source.data.path)):
            self.frames.histories[path.resolve()] = History(path.resolve())

    def store(self, path: Path) -> LabelStore:
        """Of a table that `meme` wrote, or is to write."""
        if path not in self._stores:
            reader = CellReader(self.options, codebook=find_codebook(path) if self.is_strict else None)

            def check(line: Row) -> None:
                read_draw(line, 0)
                check_label(reader, line)

            self._stores[path] = LabelStore(path, self.options.encoding, self._identify, check)
        return self._stores[path]

    def read(self) -> None:
        """Takes each table's edits into its history, and gives its memes the names that they have now."""
        for path in self.paths:
            if path not in self._stores and not has_history(path):
                table = read_labels(path, self.options.encoding)
                if path.suffix.lower() != ".csv" or not is_labels_table(table) or table.find("annotator"):
                    self._plain[path] = table
                    continue
            self.store(path).read()
        self._recall_missing_images()
        for store in self._stores.values():
            if store.is_writable:
                self._tie_to_corpus(store)
            store.write_if_possible()

    def current(self) -> list[Table]:
        """With the memes that the page has drawn and nobody has answered yet."""
        return [self._stores[path].table(True) if path in self._stores else self._plain[path] for path in self.paths]

    def only_shown(self) -> set[str]:
        """The keys of those memes."""
        entries = (entry for store in self._stores.values() for entry in store.current())
        return {entry.cells[MEME_KEY] for entry in entries if entry.kind == SHOW}

    def outdated(self, path: Path) -> set[str]:
        """The keys of this table's entries that were copied from another table, which has corrected them since."""
        keys = set()
        others = [store.rows for other, store in self._stores.items() if other != path]
        if not others or path not in self._stores:
            return keys
        for entry in self._stores[path].current():
            for rows in others:
                origin = rows.by_key.get(entry.row)
                if origin and origin.kind != READ and _vote_of(origin) == _vote_of(entry):
                    now = rows.current.get(origin.row)
                    if now is None or now.cells.get("label") != origin.cells.get("label"):
                        keys.add(entry.key)
        return keys

    def take_notes(self) -> list[str]:
        return [note for store in self._stores.values() for note in store.take_notes()]

    def own_codebook(self) -> Codebook | None:
        """Of those beside the tables, the one that knows the others' classes."""
        found = [codebook for path in self.paths if (codebook := find_codebook(path))]
        for codebook in found:
            if all(codebook.class_of(name) for other in found for name in other.classes):
                return codebook
        if found:
            names = " and ".join(dict.fromkeys(str(codebook.path) for codebook in found))
            raise MemeError(f"{names} have different classes. Make them agree, or give the tables of one question.")
        return None

    def _identify(self, line: Row, table: Table) -> Cells | None:
        row = self.finder.by_name(line, table)
        if row is None:
            return None
        return filled_cells(naming_cells(self.memes, row, table.path.parent)) | {MEME_KEY: self.keys.keys[row]}

    def _recall_missing_images(self) -> None:
        if not self.keys.without_image:
            return
        tables = self.current()
        cells = (cell for table in tables if table.find(SAMPLE_KEY) for cell in table.values(SAMPLE_KEY))
        self.frames.recall_missing_images(filter(None, (SampleKey.parse(plain_cell(cell)) for cell in cells)))
        self.finder.recall_missing_images(tables)

    def _tie_to_corpus(self, store: LabelStore) -> None:
        entries = store.current()
        rows = self.finder.rows_of_keys({entry.cells[MEME_KEY]: entry.cells.get("id", "") for entry in entries})
        changes = {}
        for entry in entries:
            row = rows.get(entry.cells[MEME_KEY])
            if row is not None and (cells := self._new_names(row, entry.cells, store) | self._new_frame(entry.cells)):
                changes[entry.row] = cells
        corpus_key = self.keys.corpus_key
        samples = (cells.get(SAMPLE_KEY, "") for cells in (*changes.values(), *(entry.cells for entry in entries)))
        lacks_frame = any(key.startswith(corpus_key) for key in samples) and not store.history.has_frame(corpus_key)
        if changes or lacks_frame:
            with store.adding(self.frames.whole() if lacks_frame else {}) as stored:
                for entry in filter(None, map(stored.current.get, changes)):
                    stored.change(SHOW if entry.kind == SHOW else LOCATE, entry, changes[entry.row])

    def _new_names(self, row: int, cells: Cells, store: LabelStore) -> dict[str, str]:
        """The path of an image that is missing stays, and so does text that OCR read some other time."""
        names = filled_cells(naming_cells(self.memes, row, store.path.parent))
        image = self.memes.images[row]
        if image and image.path in self.memes.source.files.absent:
            del names["image"]
        return {column: text for column, text in names.items() if text != cells.get(column)}

    def _new_frame(self, cells: Cells) -> dict[str, str]:
        """A draw by chance that names no frame is taken to be from the corpus as it is now, unless that has grown."""
        draw = None if SAMPLE_KEY in cells else read_draw(Row("", 0, dict(cells)), 0)
        if draw and draw.by_chance and could_reach(draw, len(self.memes)):
            return {SAMPLE_KEY: str(SampleKey(self.keys.corpus_key, self.keys.corpus_key))}
        return {}


def _vote_of(entry: Entry) -> tuple[str, str | None]:
    return coder_of(entry.cells), entry.cells.get("label")
