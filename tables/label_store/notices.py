"""What the user is told of a table that they saved: what it lacked, and what it changed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...support.errors import counted, first_few
from .edits import SavedLine
from .history import Entry, history_path
from .rows import EDIT, Rows

_CLOCK_SLACK = 0.05
"""Seconds. A file's times come from a coarser clock than an entry's."""
_MANY_CHANGES = 5


def notes_on_old_copy(path: Path, rows: Rows, lines: Sequence[SavedLine], saved_at: float) -> list[str]:
    """What was recorded after `saved_at`, the file could not hold."""
    by_row = {line.row: line for line in lines}
    lacking = sum(
        _lacks(by_row.get(entry.row), entry.cells["label"])
        for entry in rows.current.values()
        if "label" in entry.cells and entry.recorded < saved_at + _CLOCK_SLACK
    )
    notes = []
    if lacking:
        notes.append(
            f"{path.name} lacked {counted(lacking, 'label')}, as when an older copy is saved over it or rows are "
            f"deleted. The latest labels are taken from {history_path(path).name}, and its own edits are kept."
        )
    if taken_back := [line.read.line for line in lines if line.is_taken_back]:
        notes.append(
            f"{path.name}, line {first_few(taken_back)}: the label reads as it did before an edit, which still "
            "counts. To change it back, close the table, open it again and type it there."
        )
    return notes


def _lacks(line: SavedLine | None, label: str) -> bool:
    if line is None:
        return True
    return line.base is not None and label not in (line.base.cells.get("label"), line.cells.get("label"))


class LabelChanges:
    """What one save did to the labels. `before` and `after` are the current entries, by row."""

    def __init__(self, before: Mapping[str, Entry], after: Mapping[str, Entry]) -> None:
        self._before, self._after = before, after
        self._differing = [row for row, entry in after.items() if _label(before.get(row)) != _label(entry)]
        self._changed = [row for row in self._differing if _label(before.get(row))]
        self._added = [row for row in self._differing if row not in before and after[row].kind == EDIT]

    @property
    def are_many(self) -> bool:
        """Then they may be a slip, such as one column sorted alone, which an older copy could not undo."""
        return len(self._changed) + len(self._added) >= _MANY_CHANGES

    def note(self, path: Path, line_of: Mapping[str, int]) -> str:
        """Empty if it only filled blanks."""
        said = []
        if self._changed:
            lines = first_few(sorted(line_of.get(row, 0) for row in self._changed))
            said.append(f"changed or removed {counted(len(self._changed), 'label')} (line {lines})")
        if self._added:
            said.append(f"added {counted(len(self._added), 'vote')} where another coder had the row")
        return f"The last save of {path.name} {', and '.join(said)}." if said else ""

    def undone(self) -> dict[str, Entry]:
        """The rows with their former labels under their new keys, so that in a table those are edits."""
        rows = dict(self._after)
        for row in self._differing:
            label = _label(self._before.get(row))
            coder = self._before[row].cells.get("coder", "") if label else ""
            rows[row] = rows[row]._replace(cells={"coder": coder, **rows[row].cells, "label": label})
        return rows


def _label(entry: Entry | None) -> str:
    return entry.cells.get("label", "") if entry else ""
