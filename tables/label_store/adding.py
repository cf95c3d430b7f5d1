"""What `meme suggest` and the page add to a labels table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .cells import ANSWERING, DRAWING, MEME_KEY, NAMING, SAMPLE_KEY, Cells, coder_of, name_key, now_cell
from .history import Entry
from .rows import ANSWER, DRAW, DROP, SHOW, SKIP, UNDO, Rows


class Change(NamedTuple):
    before: Entry | None
    after: Entry


def add_draws(rows: Rows, draws: Sequence[Cells], by_page: bool = False) -> None:
    """A meme that was suggested and passed over may be drawn again by chance. It keeps its row."""
    for cells in draws:
        unsigned = [entry for entry in rows.of(cells[MEME_KEY]) if not coder_of(entry.cells)]
        if not unsigned:
            rows.add(SHOW if by_page else DRAW, cells)
        else:
            time = unsigned[0].cells.get("time", "") if "label" in unsigned[0].cells else ""
            rows.change(DRAW, unsigned[0], {**dict.fromkeys((*DRAWING, SAMPLE_KEY), ""), **cells, "time": time})


def drop_blank_rows(rows: Rows) -> None:
    """For a round that is drawn anew. A label that is typed into an old copy of the table still counts."""
    for entry in [entry for entry in rows.current.values() if "label" not in entry.cells and entry.kind != SHOW]:
        rows.change(DROP, entry, {})


def add_answer(rows: Rows, meme: Cells, coder: str, label: str, corrects_unsigned: bool) -> list[Change]:
    """`meme` is the row to make if it has none. An empty `label` skips it.

    The answer takes the place of the coder's earlier one, also for identical copies, and with `corrects_unsigned` of
    a label that names no coder.
    """
    answer = {"label": label, "coder": coder, "time": now_cell()}
    kind = ANSWER if label else SKIP
    by_copy: dict[str, list[Entry]] = {}
    for entry in rows.of_copies(meme[MEME_KEY]):
        by_copy.setdefault(entry.cells[MEME_KEY], []).append(entry)
    if not by_copy:
        return [Change(None, rows.add(kind, {**meme, **answer}))]

    changes = []
    for entries in by_copy.values():
        unsigned = [entry for entry in entries if not coder_of(entry.cells)]
        own = [entry for entry in entries if coder_of(entry.cells) == name_key(coder)]
        replaced = own + [entry for entry in unsigned if "label" not in entry.cells or (label and corrects_unsigned)]
        draw = _draw_of(entries)
        if not replaced:
            names = {column: entries[0].cells.get(column, "") for column in (*NAMING, MEME_KEY)}
            changes.append(Change(None, rows.add(kind, {**names, **draw, **answer})))
            continue
        changes += [Change(entry, rows.change(DROP, entry, {})) for entry in replaced[1:]]
        changes.append(Change(replaced[0], rows.change(kind, replaced[0], {**draw, **answer})))
    return changes


def _draw_of(entries: Sequence[Entry]) -> Mapping[str, str]:
    """A draw by chance has a probability, and counts before any other."""
    drawn = max(entries, key=lambda entry: ("probability" in entry.cells, entry.recorded))
    return {column: drawn.cells.get(column, "") for column in (*DRAWING, SAMPLE_KEY)}


def undo_answer(rows: Rows, changes: Sequence[Change]) -> None:
    """Whatever else has changed in those rows since stays."""
    for before, after in reversed(changes):
        now = rows.current.get(after.row)
        if before is None:
            rows.change(DROP, now or after, {})
        elif now is None:
            rows.change(UNDO, before, {})
        else:
            rows.change(UNDO, now, {column: before.cells.get(column, "") for column in ANSWERING})
