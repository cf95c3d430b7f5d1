"""The rows of a labels table, as its history has them."""

import time
from collections import defaultdict

from .cells import MEME_KEY, Cells
from .history import Entry
from .keys import new_entry_key, shared_by_copies

DRAW, SHOW, ANSWER, SKIP, UNDO = "draw", "show", "answer", "skip", "undo"
"""`show` is a draw by the page. It gets into the table once it is answered or skipped."""
READ, EDIT = "read", "edit"
"""A row that was first met in the table, and one that was changed there."""
LOCATE, RENAME, DROP = "locate", "rename", "drop"
"""The meme was found under another name, or its frame was; a class has another name; the row is no more."""


class Rows:
    def __init__(self, entries: list[Entry]) -> None:
        """`entries` is the history's own list. `add` appends to it, and `catch_up` follows it."""
        self._entries = entries
        self._start_afresh()
        self.catch_up()

    def _start_afresh(self) -> None:
        self.by_key: dict[str, Entry] = {}
        self.current: dict[str, Entry] = {}
        """By row: its last entry. A row that gets another label goes to the end."""
        self.last_edit: dict[str, Entry] = {}
        """By `source`."""
        self.first_seen: dict[str, int] = {}
        """By row: the place of its first entry."""
        self._versions: dict[str, list[Entry]] = defaultdict(list)
        self._last_key = ""

    def catch_up(self) -> bool:
        """Whether there was anything new."""
        known = len(self.by_key)
        is_same = not known or (known <= len(self._entries) and self._entries[known - 1].key == self._last_key)
        if not is_same:
            self._start_afresh()
        new = self._entries[len(self.by_key) :]
        for entry in new:
            self._apply(entry)
        return bool(new) or not is_same

    def add(
        self, kind: str, cells: Cells, row: str = "", key: str = "", source: str = "", edits: Cells | None = None
    ) -> Entry:
        """A new version of `row`, or else a new row."""
        key = key or new_entry_key()
        filled = {column: text for column, text in cells.items() if text}
        entry = Entry(key, row or key, kind, time.time(), filled, source, edits or {})
        self._entries.append(entry)
        self._apply(entry)
        return entry

    def change(self, kind: str, entry: Entry, cells: Cells) -> Entry:
        return self.add(kind, {**entry.cells, **cells}, entry.row)

    def versions(self, key: str) -> list[Entry]:
        """Every entry of a meme and its identical copies, the oldest first."""
        return self._versions.get(shared_by_copies(key), [])

    def of_copies(self, key: str) -> list[Entry]:
        """The current rows of a meme and its identical copies."""
        return [entry for entry in self.versions(key) if self.current.get(entry.row) is entry]

    def of(self, key: str) -> list[Entry]:
        return [entry for entry in self.of_copies(key) if entry.cells[MEME_KEY] == key]

    def _apply(self, entry: Entry) -> None:
        self.by_key[entry.key] = entry
        self._last_key = entry.key
        self.first_seen.setdefault(entry.row, len(self.by_key))
        self._versions[shared_by_copies(entry.cells[MEME_KEY])].append(entry)
        if entry.source:
            self.last_edit[entry.source] = entry
        earlier = self.current.get(entry.row)
        is_relabelled = earlier and entry.kind != RENAME and earlier.cells.get("label") != entry.cells.get("label")
        if is_relabelled or entry.kind == DROP:
            self.current.pop(entry.row, None)
        if entry.kind != DROP:
            self.current[entry.row] = entry
