"""What a label cell says: one label, several, or nothing."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ..support.errors import MemeError, first_few
from .codebook import Codebook
from .options import DataOptions
from .table import cell_list, cell_text, label_key

_PLACEHOLDER = re.compile(r"n/?a|n\.a|nan|-?inf|null|<na>|\?+|-+|[–—]|\.|#n/a|#name\?|#[a-z/0]+!")
"""What R, pandas, spreadsheets and people write for no value, in the form that `label_key` gives."""
_TICKS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x", "✓", "✔"), True),
    **dict.fromkeys(("0", "false", "no", "n"), False),
}
_SEPARATORS = ",;|+/\n"


def is_placeholder(cell: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(label_key(cell)))


class LabelQuestion(MemeError):
    """The labels cannot be read without a word from the user. Only a command that needs them stops for it."""

    def __init__(self, question: str, place: str = "") -> None:
        super().__init__(question)
        self.place = place


class Checkboxes(dict[str, Any]):
    """The cells of several label columns, by heading."""


@dataclass
class CellReader:
    options: DataOptions
    classes: Collection[str] = ()
    """Those of a model or task, which are no placeholders whatever they look like."""
    codebook: Codebook | None = None
    """It gives each label its class's present name. A label that it lacks is left as it is."""
    placeholders: Counter[str] = field(default_factory=Counter)
    """How often each was met."""

    def __post_init__(self) -> None:
        self._kept = {label_key(value) for value in (*self.options.values("keep_label"), *self.classes)}
        self._missing = {label_key(value) for value in self.options.values("missing_label")}
        self._verdicts: dict[str, bool] = {}
        self._class_of = cache(self.codebook.class_of) if self.codebook else lambda _: None

    def read(self, cell: Any) -> list[Any] | None:
        """The labels that the cell names. None if it is blank, or holds nothing but placeholders."""
        if self.codebook is None:
            return self._entries(cell)
        entries = [cell] if isinstance(cell, str) and self._class_of(cell) else self._entries(cell)
        if entries is None:
            return None
        names = [self._present_name(entry) for entry in entries]
        return list(dict.fromkeys(names))

    def check(self, names: Sequence[Any]) -> None:
        """Stops at labels that the codebook does not allow."""
        if self.codebook is None:
            return
        for name in map(cell_text, names):
            if not self._class_of(name):
                raise MemeError(self.codebook.unknown(name))
        if len(names) != 1 and not self.codebook.several:
            raise MemeError(f"{len(names)} labels, but {self.codebook.path.name} says `several = false`.")

    def _present_name(self, entry: Any) -> Any:
        """A number stays one, and a model's class keeps the name that it was trained with."""
        text = cell_text(entry)
        if text in self.classes or not (name := self._class_of(text)):
            return entry
        name = next((known for known in self.classes if self._class_of(known) == name), name)
        return entry if name == text else name

    def _entries(self, cell: Any) -> list[Any] | None:
        if isinstance(cell, Checkboxes):
            return self._ticked(cell)
        entries = cell_list(cell)
        if entries is None:
            separator = (self.options.label_separator or "").replace("\\n", "\n")
            is_joined = separator and isinstance(cell, str) and not self._is_void(cell, count=False)
            entries = cell.split(separator) if is_joined else [cell]
        elif not entries and not self.options.label_position:
            return []
        if position := self.options.label_position:
            entries = entries[position - 1 : position]
        for entry in entries:
            if isinstance(entry, list | dict):
                raise LabelQuestion(f"{cell_text(cell)[:60]} is no label or list of labels. For votes, add --votes.")
        entries = [entry.strip() if isinstance(entry, str) else entry for entry in entries]
        return [entry for entry in entries if not self._is_void(entry)] or None

    def _is_void(self, value: Any, count: bool = True) -> bool:
        text = cell_text(value).strip()
        if text not in self._verdicts:
            key = label_key(text)
            self._verdicts[text] = not text or key in self._missing or (key not in self._kept and is_placeholder(text))
            self._verdicts[text] &= not self._class_of(text)
        if text and count and self._verdicts[text]:
            self.placeholders[text] += 1
        return self._verdicts[text]

    def _ticked(self, cells: Checkboxes) -> list[Any] | None:
        given = {heading: cell for heading, cell in cells.items() if not self._is_void(cell)}
        if not given or any(cell_text(cells[heading]).strip() for heading in cells.keys() - given.keys()):
            return None
        for heading, cell in given.items():
            if label_key(cell_text(cell)) not in _TICKS:
                raise MemeError(
                    f"`{heading}` holds {cell!r}, but with a second --label-column each must hold 0 or 1. "
                    "Name just one, or add --votes if each column is a coder's."
                )
        return [heading for heading, cell in given.items() if _TICKS[label_key(cell_text(cell))]]


def is_blank(cell: Any) -> bool:
    return all(map(is_blank, cell.values())) if isinstance(cell, Checkboxes) else not cell_text(cell).strip()


def has_zero(cell: Any) -> bool:
    """Whether it says outright that a label does not apply."""
    if isinstance(cell, Checkboxes):
        return any(_TICKS.get(label_key(cell_text(value))) is False for value in cell.values())
    return cell_list(cell) is not None


def check_not_joined(labels: Iterable[str]) -> None:
    """`irony, slur` is two labels if `irony` and `slur` also occur apart from each other."""
    labels = list(labels)
    for separator in _SEPARATORS:
        parts = {label: {label_key(part) for part in label.split(separator)} for label in labels}
        uses = Counter(part for names in parts.values() for part in names)
        joined = [label for label, names in parts.items() if sum(uses[name] > 1 for name in names) > 1]
        if joined:
            shown = separator.replace("\n", "\\n")
            raise LabelQuestion(
                f"Labels such as {first_few(map(repr, joined), 2)} look like several labels joined. "
                f'If they are, add --label-separator "{shown}"; if each is one class, add --single-label.'
            )


def check_not_votes(lists: list[list[Any]]) -> None:
    """No list of labels names one twice."""
    repeating = [names for names in lists if len(set(map(cell_text, names))) < len(names)]
    if len(repeating) > len(lists) / 20:
        raise LabelQuestion(
            f"Lists such as {cell_text(repeating[0])[:80]} repeat a label. If they are coders' votes, add --votes; "
            "if they are several labels, --multi-label; to take one entry, --label-position 1."
        )
