"""Taking a saved table into the history.

Each line names the entry that it was written from. Only a cell that differs from that entry is an edit, so an old
copy of the table undoes nothing, and a line that is missing deletes nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from ..table import Row, Table
from .cells import (
    ANSWERING,
    COLUMNS,
    DRAWING,
    ENTRY_KEY,
    MEME_KEY,
    NAMING,
    SAMPLE_KEY,
    Cells,
    ascii_letters,
    coder_of,
    filled_cells,
    is_earlier,
    is_waiting,
    name_key,
    plain_cell,
    time_of,
    user_cells,
)
from .history import Entry
from .keys import is_entry_key, is_meme_key, key_of_copy, shared_by_copies
from .rows import DROP, EDIT, READ, Rows

Identify = Callable[[Row, Table], Cells | None]
"""The key and the present names of a line's meme, if it can be found by name."""
Check = Callable[[Row], object]
"""Raises at a line that must not get into the history."""


@dataclass
class SavedLine:
    read: Row
    cells: dict[str, str]
    """Those that are filled."""
    base: Entry | None = None
    """The entry that it was written from."""
    row: str = ""
    """The history's row that it shows. Empty while its meme is unknown, and then it stays as it is."""
    is_taken_back: bool = False
    """Whether its label was edited in an earlier save, and now reads as it was written."""


@dataclass
class Edits:
    rows: Rows
    table: Table
    identify: Identify | None
    check: Check | None
    _uses: Counter[str] = field(default_factory=Counter)
    _read_now: set[str] = field(default_factory=set)
    _copies: dict[str, dict[tuple[str, str], int]] = field(default_factory=dict)

    def take_in(self) -> list[SavedLine]:
        lines = [SavedLine(read, filled_cells(read.cells)) for read in self.table]
        repeats = Counter(line.cells.get(ENTRY_KEY) for line in lines)
        for line in lines:
            self._settle_meme(line, is_repeated=repeats[line.cells.get(ENTRY_KEY)] > 1)
        for line in sorted((line for line in lines if MEME_KEY in line.cells), key=_order):
            line.base = line.base or self._base_of(line)
            line.row = self._take_edits(line, line.base) if line.base else self._take_new(line)
        return lines

    def _settle_meme(self, line: SavedLine, is_repeated: bool) -> None:
        cells = line.cells
        base = self.rows.by_key.get(cells.get(ENTRY_KEY, ""))
        if base and not self._is_of_another_meme(line, base, is_repeated):
            line.base, cells[MEME_KEY] = base, base.cells[MEME_KEY]
        elif base or not is_meme_key(cells.get(MEME_KEY, "")):
            # A line that was copied to label another meme has the first one's keys and draw.
            copied = (MEME_KEY, ENTRY_KEY, *DRAWING, SAMPLE_KEY) if base else (MEME_KEY, ENTRY_KEY)
            for column in copied:
                cells.pop(column, None)
            line.cells = self._keys_by_name(line) | cells

    def _is_of_another_meme(self, line: SavedLine, base: Entry, is_repeated: bool) -> bool:
        """A spreadsheet garbles an id, or a text. Only a person changes the id and the meme's name or text too."""
        same_id, same_image, same_text = (line.cells.get(column) == base.cells.get(column) for column in NAMING)
        if same_id:
            return False
        if same_image if "image" in base.cells else same_text:
            self._check_id(line, base)
            return False
        found = self.identify and self.identify(line.read, self.table)
        return found[MEME_KEY] != shared_by_copies(base.cells[MEME_KEY]) if found else is_repeated

    def _check_id(self, line: SavedLine, base: Entry) -> None:
        """Stops at a new label that may be meant for the meme of the id, or for that of the other cells."""
        name, label = line.cells.get("id", ""), line.cells.get("label", "")
        if _reads_as(name, base.cells.get("id", "")) or _reads_as(label, base.cells.get("label", "")):
            return
        found = (
            name and self.identify and self.identify(Row(line.read.source, line.read.line, {"id": name}), self.table)
        )
        if found and found[MEME_KEY] != shared_by_copies(base.cells[MEME_KEY]):
            raise line.read.error(
                f"the id is {name!r}, but the other cells are of {base.cells.get('id', '')!r}. Put that id back; or "
                "to label this one, empty all its cells but `id`, `label` and `coder`"
            )

    def _keys_by_name(self, line: SavedLine) -> dict[str, str]:
        has_keys = MEME_KEY in self.table.headings
        if known := self._added_earlier.get(self._name(line.cells)) if has_keys else self._former_bearer(line):
            return {MEME_KEY: known}
        found = self.identify and self.identify(line.read, self.table)
        if not found:
            return {}
        drawn_copies = self._copies.setdefault(found[MEME_KEY], {})
        if "drawn" in line.cells:
            drawn_copies.setdefault((found["id"], found.get("image", "")), len(drawn_copies) + 1)
        number = drawn_copies.get((found["id"], found.get("image", "")), 1)
        return {MEME_KEY: key_of_copy(found[MEME_KEY], number)}

    def _former_bearer(self, line: SavedLine) -> str | None:
        """In a table without the keys, a name means the meme that had it when the table was written."""
        keys = self._keys_with_name.get(self._name(line.cells), [])
        if not keys or ("pool" in line.cells and {"image", "text"} & line.cells.keys()):
            return keys[0] if keys else None
        found = self.identify and self.identify(line.read, self.table)
        memes = set(map(shared_by_copies, keys))
        if found:
            memes.add(found[MEME_KEY])
        if len(memes) > 1:
            raise line.read.error(
                f"several memes have had this name, and only the column `{MEME_KEY}` tells them apart. Move this file "
                "away; the table is then written anew, and you can make your changes in it"
            )
        return keys[0]

    @cached_property
    def _added_earlier(self) -> dict[tuple[str, ...], str]:
        """By name: the memes of lines that were typed into this table, which has not been written anew since."""
        entries = (self.rows.by_key.get(plain_cell(line.cells.get(ENTRY_KEY))) for line in self.table)
        keyed = {entry.row for entry in entries if entry}
        typed = (entry for entry in self.rows.by_key.values() if entry.kind == READ and entry.row not in keyed)
        return {self._name(entry.cells): entry.cells[MEME_KEY] for entry in typed}

    @cached_property
    def _keys_with_name(self) -> dict[tuple[str, ...], list[str]]:
        """The earliest first."""
        keys = defaultdict(list)
        for entry in self.rows.by_key.values():
            keys[self._name(entry.cells)].append(entry.cells[MEME_KEY])
        return keys

    def _name(self, cells: Cells) -> tuple[str, ...]:
        """What tells a line of this table from the others, without the parts that spreadsheets garble."""
        name, image, text, pool = (
            cells.get(column, "") if column in self.table.headings else "" for column in (*NAMING, "pool")
        )
        letters, draw = ascii_letters(text), "".join(filter(str.isdigit, pool))
        return image, letters, draw, "" if draw and (letters or image) else name

    def _base_of(self, line: SavedLine) -> Entry | None:
        """Without its key, a line is taken for the last entry in which its coder said the same."""
        if is_entry_key(line.cells.get(ENTRY_KEY, "")):
            base = self.rows.by_key.get(line.cells[ENTRY_KEY])
            return base if base and base.cells[MEME_KEY] == line.cells[MEME_KEY] else None
        is_added_by_hand = ENTRY_KEY in self.table.headings
        for entry in reversed(self.rows.versions(line.cells[MEME_KEY])):
            if entry.key in self._read_now or entry.kind == DROP or (is_added_by_hand and entry.kind != READ):
                continue
            is_same_vote = entry.cells[MEME_KEY] == line.cells[MEME_KEY]
            is_same_vote = is_same_vote and coder_of(entry.cells) == coder_of(line.cells)
            if is_same_vote and _reads_as(line.cells.get("label", ""), entry.cells.get("label", "")):
                return entry
        return None

    def _take_new(self, line: SavedLine) -> str:
        """A line that was added by hand, or written from another history or none."""
        self._check(line)
        cells = {column: text for column, text in line.cells.items() if column != ENTRY_KEY}
        others = self.rows.of(cells[MEME_KEY])
        if is_waiting(cells) and not user_cells(cells):
            same_draw = [other for other in others if other.cells.get("pool") == cells.get("pool")]
            if same_draw:
                return same_draw[0].row
        rival = self._rival(cells)
        is_older = rival and is_earlier(time_of(cells.get("time", "")), time_of(rival.cells.get("time", "")))
        if rival and (is_older or ("label" in rival.cells and not {"label", "time"} & cells.keys())):
            return rival.row
        key = line.cells.get(ENTRY_KEY, "")
        entry = self._put(READ, cells, key=key if is_entry_key(key) and key not in self.rows.by_key else "")
        self._read_now.add(entry.key)
        self._uses[entry.key] += 1
        self._uses[f"{entry.key} {coder_of(cells)}"] += 1
        return entry.row

    def _take_edits(self, line: SavedLine, base: Entry) -> str:
        edits = self._differences(line, base)
        coder = coder_of({**base.cells, **edits})
        is_original = not self._uses[base.key]
        source = f"{base.key} {coder} {self._uses[f'{base.key} {coder}']}"
        self._uses.update([base.key, f"{base.key} {coder}"])
        # A spreadsheet that stays open saves the same edits again and again.
        earlier = self.rows.last_edit.get(source)
        if is_original and not earlier:
            earlier = self.rows.last_edit.get(f"{base.key} {coder_of(base.cells)} 0")
        fresh = {column: text for column, text in edits.items() if not earlier or earlier.edits.get(column) != text}
        line.is_taken_back = bool(earlier and "label" in earlier.edits and "label" not in edits)
        held = earlier or base
        if fresh or any(line.cells.get(column) != base.cells.get(column) for column in DRAWING):
            self._check(line)
        if not fresh and (is_original or earlier):
            return held.row

        target = self.rows.current.get(held.row) if is_original or earlier else None
        if target and self._is_for(target, held, coder, fresh):
            if coder_of(target.cells) != coder_of(held.cells):
                fresh = {column: text for column, text in fresh.items() if column not in ("coder", "time")}
            entry = self.rows.add(EDIT, {**target.cells, **fresh}, target.row, source=source, edits=edits)
        elif fresh.get("label") or fresh.get("coder") or not (is_original or earlier):
            entry = self._put(EDIT, {**base.cells, "time": "", **edits}, source=source, edits=edits)
        else:
            return held.row
        self._settle_others(entry, is_relabelled="label" in fresh)
        return entry.row

    def _is_for(self, target: Entry, held: Entry, coder: str, fresh: Cells) -> bool:
        """Whether the edits go into the row. They do not, if that would take somebody else's label from them."""
        owner, label = coder_of(target.cells), target.cells.get("label")
        if owner == coder or not {"label", "coder"} & fresh.keys():
            return True
        if owner != coder_of(held.cells):
            return False
        is_signed_now = not owner and label == held.cells.get("label")
        is_cleared = not coder and fresh.get("label") == ""
        return label is None or is_signed_now or is_cleared

    def _differences(self, line: SavedLine, base: Entry) -> dict[str, str]:
        cells, held = line.cells, base.cells
        edits = {}
        for column in cells.keys() | held.keys():
            text, written = cells.get(column, ""), held.get(column, "")
            if text == written or (column in COLUMNS and column not in self.table.headings):
                continue
            if column == "time":
                is_edit = not (text and written)  # Spreadsheets write times in their own way.
            elif column in (*ANSWERING, "drawn"):
                is_edit = not _reads_as(text, written)
            else:
                is_edit = column not in COLUMNS or (column in DRAWING and "pool" not in held)
            if is_edit:
                edits[column] = text
        if edits.get("coder") == "" and "label" in held and "label" not in edits:
            del edits["coder"]  # Unsigned, two coders' labels would count as one.
        return edits

    def _put(self, kind: str, cells: Cells, key: str = "", source: str = "", edits: Cells | None = None) -> Entry:
        """In place of the coder's earlier row for that meme or of one that waits, or else as a row of its own."""
        waiting = (other for other in self.rows.of(cells[MEME_KEY]) if is_waiting(other.cells))
        same_draw = (other for other in waiting if cells.get("pool") in (None, other.cells.get("pool")))
        replaced = self._rival(cells) or next(same_draw, None)
        if replaced is None:
            return self.rows.add(kind, cells, "", key, source, edits)
        kept = {column: text for column, text in replaced.cells.items() if column not in ANSWERING}
        return self.rows.add(kind, {**kept, **cells, **_names(kept)}, replaced.row, key, source, edits)

    def _rival(self, cells: Cells) -> Entry | None:
        """The same coder's other row. Unsigned rows that come together, or differ in an added column, all stay."""
        for other in self.rows.of(cells[MEME_KEY]):
            if coder_of(other.cells) != coder_of(cells):
                continue
            is_other_draw = "pool" in cells and other.cells.get("pool") not in (None, cells["pool"])
            if is_other_draw and not ("label" in cells and "label" in other.cells):
                continue
            is_apart = other.key in self._read_now or user_cells(other.cells) != user_cells(cells)
            if coder_of(cells) or not is_apart:
                return other
        return None

    def _settle_others(self, entry: Entry, is_relabelled: bool) -> None:
        """A coder has one label for a meme, and the same for its identical copies."""
        label, coder = entry.cells.get("label", ""), coder_of(entry.cells)
        for other in self.rows.of_copies(entry.cells[MEME_KEY]):
            if other is entry or coder_of(other.cells) != coder or other.cells.get("label", "") in ("", label):
                continue
            if other.cells[MEME_KEY] != entry.cells[MEME_KEY]:
                if is_relabelled:
                    self.rows.change(EDIT, other, {"label": label})
            elif coder and label:
                self.rows.change(DROP, other, {})

    def _check(self, line: SavedLine) -> None:
        if self.check:
            self.check(line.read)


def _order(line: SavedLine) -> tuple[bool, bool, float]:
    """Of the lines from one entry, the original comes before its copies. Later answers come after earlier ones."""
    held = line.base.cells if line.base else {}
    is_other_coder = line.base is None or coder_of(line.cells) != coder_of(held)
    is_other_label = line.base is None or line.cells.get("label") != held.get("label")
    return is_other_coder, is_other_label, time_of(line.cells.get("time", "")) or 0


def _names(cells: Cells) -> dict[str, str]:
    return {column: cells[column] for column in NAMING if column in cells}


def _reads_as(text: str, written: str) -> bool:
    """Whether `text` is what a spreadsheet may make of `written`, which includes saving it in a Western encoding."""
    if name_key(text) == name_key(written):
        return True
    garbled = written.encode("cp1252", "replace").decode("cp1252"), written.encode().decode("cp1252", "replace")
    return text in garbled
