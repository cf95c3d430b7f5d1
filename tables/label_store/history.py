"""The history of a labels table: an SQLite file that is only ever added to."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ...support.errors import MemeError, WriteError
from ...support.files import check_format, copy_permissions
from .cells import Cells

FORMAT = 1
SUFFIX = ".history.sqlite"
_PATIENCE_SECONDS = 60
_SCHEMA = (
    "CREATE TABLE entries (number INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, row TEXT NOT NULL, "
    "kind TEXT NOT NULL, recorded REAL NOT NULL, cells TEXT NOT NULL, source TEXT NOT NULL, edits TEXT NOT NULL)",
    "CREATE TABLE frames (key TEXT PRIMARY KEY, memes TEXT NOT NULL)",
    *(
        f"CREATE TRIGGER no_{change}_of_{table} BEFORE {change} ON {table} "
        "BEGIN SELECT RAISE(ABORT, 'a history is only added to'); END"
        for table in ("entries", "frames")
        for change in ("update", "delete")
    ),
    f"PRAGMA user_version = {FORMAT}",
)

Frame = Mapping[str, Sequence[str]]
"""What a sample was drawn from: the keys of its `memes`, and `by_name` those that they have while their images are
missing. A corpus of several strata has instead the keys of those frames, as its `parts`."""


class Entry(NamedTuple):
    """One version of one row of the table."""

    key: str
    row: str
    """The key of the row's first entry."""
    kind: str
    recorded: float
    """Unix time."""
    cells: Cells
    source: str
    """For an edit: which line, of which version of the table, it was read from."""
    edits: Cells
    """For an edit: all the cells in which that line differed from what was written."""


def history_path(table: Path) -> Path:
    return table.with_name(table.stem + SUFFIX)


class History:
    """Holds in memory what it has read. It keeps no connection, so the file may be moved or copied at any time."""

    def __init__(self, table: Path) -> None:
        self.path = history_path(table)
        self.entries: list[Entry] = []
        self._table = table
        self._frames: dict[str, Frame] = {}
        self._saved = 0
        """How many of `entries` the file is known to hold. They are numbered from 1 there."""

    def catch_up(self) -> None:
        """Reads what other programs have added."""
        if self.path.exists():
            with self._connected("BEGIN") as database:
                if self._has_tables(database):
                    self._read_entries(database)

    def has_frame(self, key: str) -> bool:
        return self._look_up("SELECT key FROM frames WHERE key = ?", key) is not None

    def frame(self, key: str) -> Frame | None:
        if key not in self._frames and (memes := self._look_up("SELECT memes FROM frames WHERE key = ?", key)):
            self._frames[key] = json.loads(memes)
        return self._frames.get(key)

    def _look_up(self, query: str, key: str) -> str | None:
        if not self.path.exists():
            return None
        with self._connected("BEGIN") as database:
            found = self._has_tables(database) and database.execute(query, [key]).fetchone()
        return found[0] if found else None

    def add_frames(self, frames: Mapping[str, Frame]) -> None:
        with self.adding(frames):
            pass

    @contextmanager
    def adding(self, frames: Mapping[str, Frame]) -> Iterator[None]:
        """Catches up, and shuts out other writers. What the block appends to `entries` is on disk after it."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._frames |= frames
        with self._connected("BEGIN IMMEDIATE") as database:
            copy_permissions(self._table, self.path)
            if not self._has_tables(database):
                for statement in _SCHEMA:
                    database.execute(statement)
            self._read_entries(database)
            yield
            self._write(database)
            database.commit()
        self._saved = len(self.entries)

    def _read_entries(self, database: sqlite3.Connection) -> None:
        last = database.execute("SELECT key FROM entries WHERE number = ?", [self._saved]).fetchone()
        is_same_file = not self._saved or last == (self.entries[self._saved - 1].key,)
        start = self._saved if is_same_file else 0
        query = "SELECT key, row, kind, recorded, cells, source, edits FROM entries WHERE number > ? ORDER BY number"
        found = [
            Entry(key, row, kind, recorded, json.loads(cells), source, json.loads(edits) if edits else {})
            for key, row, kind, recorded, cells, source, edits in database.execute(query, [start])
        ]
        if found or not is_same_file:
            # If the file was removed or replaced meanwhile, it gets back what it lacks.
            keys = {entry.key for entry in found}
            self.entries[start:] = found + [entry for entry in self.entries[start:] if entry.key not in keys]
            self._saved = start + len(found)

    def _write(self, database: sqlite3.Connection) -> None:
        stored = {key for (key,) in database.execute("SELECT key FROM frames")}
        frames = [(key, json.dumps(memes)) for key, memes in self._frames.items() if key not in stored]
        database.executemany("INSERT INTO frames VALUES (?, ?)", frames)
        entries = [
            (number, *entry[:4], json.dumps(entry.cells), entry.source, json.dumps(entry.edits) if entry.edits else "")
            for number, entry in enumerate(self.entries[self._saved :], self._saved + 1)
        ]
        database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entries)

    def _has_tables(self, database: sqlite3.Connection) -> bool:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version:
            check_format(self.path, version, FORMAT)
        return bool(version)

    @contextmanager
    def _connected(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_PATIENCE_SECONDS, isolation_level=None)) as database:
                database.execute(begin)
                yield database
        except sqlite3.OperationalError as error:
            raise WriteError(f"Cannot use {self.path}: {error}. The labels in it are intact.") from error
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise MemeError(
                f"{self.path} is damaged: {error}. Restore it from a copy, or move it away to go on with the labels "
                f"that {self._table.name} holds."
            ) from error
