"""A labels table and its history, kept in step. The history is written first, and the table follows."""

import codecs
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from ...support.errors import MemeError, WriteError
from ...support.files import atomic_file, copy_permissions
from ..table import Table
from ..writing import csv_text
from .cells import COLUMNS, ENTRY_KEY, MEME_KEY, Cells
from .edits import Check, Edits, Identify, SavedLine
from .files import is_labels_table, read_labels
from .history import Entry, Frame, History
from .notices import LabelChanges, notes_on_old_copy
from .rows import SHOW, Rows

_SAVING_SECONDS = 0.3
"""A spreadsheet that wrote to the file this recently may not have finished."""


class _SavedMeanwhile(Exception):
    pass


class LabelStore:
    """Any number of threads and processes may use one table at once."""

    def __init__(
        self, path: Path, encoding: str | None = None, identify: Identify | None = None, check: Check | None = None
    ) -> None:
        self.path = path
        self._file = path.resolve()
        self._encoding, self._identify, self._check = encoding, identify, check
        self.history = History(self._file)
        self.rows = Rows(self.history.entries)
        self.changes_by_others = 0
        """It grows when a person edits the table, or another program adds to the history."""
        self._notes: list[str] = []
        self._rows_lock, self._file_lock = threading.RLock(), threading.RLock()

        self._content: bytes | None = None
        self._status: tuple[int, ...] | None = None
        self._saved = Table(path, {}, [])
        """Its headings and what was skipped, without its lines."""
        self._lines: dict[str, int] = {}
        """By row, in the order of the file."""
        self._unknown: dict[str, Cells] = {}
        """The lines whose meme is unknown, under made-up rows."""
        self._entries_in_file = 0
        """How long the history was when the file last agreed with it, or -1."""
        self._written: dict[str, str] = {}
        """By entry: its line of CSV."""

    @property
    def is_writable(self) -> bool:
        folder = next(folder for folder in self._file.parents if folder.exists())
        return all(os.access(path, os.W_OK) for path in (folder, self._file, self.history.path) if path.exists())

    def check_extendable(self) -> None:
        if self.path.suffix.lower() != ".csv":
            raise MemeError(f"meme adds labels only to a .csv file, which {self.path} is not. Name another file.")
        if self._saved.skipped:
            raise MemeError(f"To add to {self.path} would drop {self._saved.skipped[0]}. Remove that.")
        if not self.is_writable:
            raise MemeError(f"{self.path} or its folder is read-only. Name another file for the labels.")

    @contextmanager
    def adding(self, frames: Mapping[str, Frame] | None = None) -> Iterator[Rows]:
        """What the block adds to the rows is on disk after it, whole or not at all. `write` puts it in the table."""
        with self._rows_lock:
            known = None
            try:
                with self.history.adding(frames or {}):
                    self._follow_history()
                    known = len(self.history.entries)
                    yield self.rows
            except BaseException:
                self._forget_after(known)
                raise

    def _forget_after(self, known: int | None) -> None:
        if known is not None:
            del self.history.entries[known:]
        self.rows.catch_up()

    def _follow_history(self) -> None:
        self.changes_by_others += self.rows.catch_up()

    def is_behind(self) -> bool:
        """Whether the history has anything that the table lacks."""
        self._catch_up()
        return self._entries_in_file != len(self.history.entries)

    def is_being_saved(self) -> bool:
        """Whether another program wrote to the table so recently that it may not have finished."""
        status = _status(self._file)
        return status is not None and self.was_saved() and abs(time.time() - status[0] / 1e9) < _SAVING_SECONDS

    def was_saved(self) -> bool:
        """Whether another program has written to the table since it was read."""
        return _status(self._file) != self._status

    def _catch_up(self) -> None:
        with self._rows_lock:
            self.history.catch_up()
            self._follow_history()

    def read(self) -> None:
        """Takes in what others have added to the history, and the edits in the table."""
        with self._file_lock:
            self._catch_up()
            while True:
                status, content = _status(self._file), self._file_content()
                if content == self._content:
                    break
                table = self._saved_table() if content else Table(self.path, {}, [])
                if self._file_content() == content:
                    self._take_in(table, status)
                    self._content = content
                    break
            self._status = status

    def _file_content(self) -> bytes:
        try:
            return self._file.read_bytes()
        except FileNotFoundError:
            return b""

    def _saved_table(self) -> Table:
        restoring = f"Move it away, and it is written anew from {self.history.path.name}." if self.rows.current else ""
        table = read_labels(self.path, self._encoding, restoring)
        # The history has whatever other columns somebody deleted.
        is_ours = is_labels_table(table) or (self.rows.current and table.find("label"))
        if table.headings and not is_ours:
            advice = restoring or "Name a new file."
            raise MemeError(f"{self.path} is not a labels table that meme wrote, so meme will not change it. {advice}")
        return table

    def _take_in(self, table: Table, status: tuple[int, ...] | None) -> None:
        with self._rows_lock:
            lines: list[SavedLine] = []
            before: dict[str, Entry] = {}
            if table.lines:
                # Where nothing can be written, the edits count for as long as this program runs.
                with self.adding() if self.is_writable else nullcontext():
                    before = dict(self.rows.current)
                    lines = Edits(self.rows, table, self._identify, self._check).take_in()
            self.changes_by_others += 1
            self._saved = Table(self.path, table.headings, [], skipped=table.skipped)
            self._unknown = {f"line {line.read.line}": _as_saved(line) for line in lines if not line.row}
            self._lines = {}
            for line in lines:
                self._lines.setdefault(line.row or f"line {line.read.line}", line.read.line)
            is_in_step = self._are_current([line for line in lines if line.row])
            self._entries_in_file = len(self.history.entries) if is_in_step else -1
            saved_at = max(status[:2]) / 1e9 if status else time.time()
            self._notes += notes_on_old_copy(self.path, self.rows, lines, saved_at)
            if self.is_writable and before:
                self._note_changes(LabelChanges(before, self.rows.current))

    def _note_changes(self, changes: LabelChanges) -> None:
        note = changes.note(self.path, self._lines)
        if changes.are_many:
            note += f" If that was not meant, copy {self._keep_copy(changes.undone()).name} over it."
        if note:
            self._notes.append(note)

    def _keep_copy(self, rows: Mapping[str, Entry]) -> Path:
        headings = self._headings(rows)
        lines = [self._line(row, rows, headings) for row in self._in_order(rows)]
        copy = self._file.with_name(f"{self._file.stem}.before-{time.strftime('%Y%m%d-%H%M%S')}.csv")
        with atomic_file(copy) as file:
            copy_permissions(self._file, Path(file.name))
            file.write((csv_text([headings.values()]) + "".join(lines)).encode())
        return copy

    def _are_current(self, lines: Sequence[SavedLine]) -> bool:
        """Whether they are the history's rows, each once and cell for cell."""
        current = {row: entry for row, entry in self.rows.current.items() if entry.kind != SHOW}
        if len(lines) != len(current) or {line.row for line in lines} != current.keys():
            return False
        return all(line.cells == {**current[line.row].cells, ENTRY_KEY: current[line.row].key} for line in lines)

    def write(self) -> None:
        """Brings the table up to date, after taking in its edits."""
        with self._file_lock:
            self.read()
            if self._entries_in_file == len(self.history.entries):
                return
            self.check_extendable()
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._file.with_name(f".{self._file.name}.lock")):
                while not self._try_to_replace():
                    self.check_extendable()
            self.read()

    def write_if_possible(self) -> None:
        """For those who only read the labels, and have them either way."""
        try:
            self.write()
        except (MemeError, OSError) as error:
            if self.history.path.exists():
                self._notes.append(str(error).replace(str(self.path), self.path.name))

    def _try_to_replace(self) -> bool:
        self.read()
        with self._rows_lock:
            entries, current = len(self.history.entries), dict(self.rows.current)
        rows = self._in_order(current)
        if rows or self._content:
            headings = self._headings(current)
            lines = self._as_csv(rows, current, headings)
            text = csv_text([headings.values()]) + "".join(lines)
            # Excel needs the mark to know the file for UTF-8, unless that is what it was given.
            content = text.encode("utf-8-sig" if _needs_mark(self._content or b"") else "utf-8")
            try:
                if content != self._content:
                    self._replace(content)
            except _SavedMeanwhile:
                return False
            self._content = content
            self._saved = Table(self.path, headings, [])
            self._lines = dict(zip(rows, _line_numbers(lines), strict=False))
        self._entries_in_file = entries
        return True

    def _replace(self, content: bytes) -> None:
        def check_unchanged() -> None:
            if self._file_content() != self._content:
                raise _SavedMeanwhile

        try:
            with atomic_file(self._file, check_unchanged) as file:
                file.write(content)
        except WriteError as error:
            raise WriteError(
                f"{self.path.name} cannot be brought up to date ({getattr(error.__cause__, 'strerror', '')}). If a "
                f"spreadsheet has it open, close it there. Every label is safe in {self.history.path.name}."
            ) from error
        copy_permissions(self._file, self.history.path)

    def _in_order(self, current: Mapping[str, Entry]) -> list[str]:
        """The rows as the user has sorted them, and then the new ones."""
        kept = [row for row in self._lines if row in current or row in self._unknown]
        new = [row for row, entry in current.items() if row not in self._lines and entry.kind != SHOW]
        return kept + sorted(new, key=self.rows.first_seen.__getitem__)

    def _headings(self, current: Mapping[str, Entry]) -> dict[str, str]:
        added = sorted(set().union(*(entry.cells for entry in current.values())) - set(COLUMNS))
        lacking = [column for column in (*COLUMNS, *added) if column not in self._saved.headings]
        return self._saved.headings | dict(zip(lacking, lacking, strict=True))

    def _as_csv(self, rows: Sequence[str], current: Mapping[str, Entry], headings: Mapping[str, str]) -> list[str]:
        """Lines are kept from one time to the next, since making them all takes most of a second."""
        columns = ",".join(headings)
        written = self._written if self._written.get("") == columns else {"": columns}
        lines = []
        for row in rows:
            entry = current.get(row)
            if entry and entry.key not in written:
                written[entry.key] = self._line(row, current, headings)
            lines.append(written[entry.key] if entry else self._line(row, current, headings))
        self._written = written
        return lines

    def _line(self, row: str, current: Mapping[str, Entry], headings: Mapping[str, str]) -> str:
        return csv_text([_values(current[row], headings) if row in current else map(self._unknown[row].get, headings)])

    def current(self) -> list[Entry]:
        with self._rows_lock:
            return list(self.rows.current.values())

    def take_notes(self) -> list[str]:
        """What the user should know, and has not been told yet."""
        notes, self._notes = self._notes, []
        return notes

    def table(self, with_shown: bool = False) -> Table:
        """The rows as they are now. A later label comes after an earlier one, however the file is sorted.

        A row that is not in the file yet has the line 0.
        """
        with self._rows_lock:
            current = dict(self.rows.current)
            headings, numbers, unknown = self._headings(current), self._lines, self._unknown
        rows = {row: _values(entry, headings) for row, entry in current.items() if with_shown or entry.kind != SHOW}
        rows |= {row: [cells.get(column, "") for column in headings] for row, cells in unknown.items()}
        lines = [(numbers.get(row, 0), values) for row, values in rows.items()]
        return Table(self.path, headings, lines, skipped=self._saved.skipped)


def _values(entry: Entry, headings: Mapping[str, str]) -> list[str]:
    return [entry.key if column == ENTRY_KEY else entry.cells.get(column, "") for column in headings]


def _as_saved(line: SavedLine) -> Cells:
    return {column: text for column, text in line.cells.items() if column not in (MEME_KEY, ENTRY_KEY)}


def _line_numbers(lines: Sequence[str]) -> Iterator[int]:
    number = 2
    for line in lines:
        yield number
        number += line.count("\n")


def _needs_mark(earlier: bytes) -> bool:
    try:
        earlier.decode()
    except UnicodeDecodeError:
        return True
    return earlier.startswith(codecs.BOM_UTF8)


def _status(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
