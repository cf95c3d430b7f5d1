"""Telling the user that the table which they saved was behind its history."""

from collections.abc import Sequence
from pathlib import Path

from ...support.errors import first_few
from ..reading.account import counted
from .edits import SavedLine
from .history import history_path
from .rows import Rows

_CLOCK_SLACK = 0.05
"""Seconds. A file's times come from a coarser clock than an entry's."""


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
