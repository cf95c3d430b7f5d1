"""The columns of a labels table, and what its cells say."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from ...support.errors import MemeError
from ..columns import USUAL_HEADINGS
from ..label_cells import CellReader
from ..table import Row, cell_text, label_key
from ..writing import unguarded

NAMING = ("id", "image", "text")
ANSWERING = ("label", "coder", "time")
DRAWING = ("drawn", "probability", "pool", "corpus_size")
MEME_KEY, SAMPLE_KEY, ENTRY_KEY = KEYS = ("meme_key", "sample_key", "entry_key")
COLUMNS = (*NAMING, *ANSWERING, *DRAWING, *KEYS)
KNOWN_HEADINGS = {*COLUMNS, *(heading for headings in USUAL_HEADINGS.values() for heading in headings)}
# Label Studio keeps the `coder` that it was given, and names its own in `annotator`.
CODER_COLUMNS = tuple(dict.fromkeys(["annotator", *USUAL_HEADINGS["coder"]]))

Cells = Mapping[str, str]
"""A row by column, as text. A column that it lacks is blank."""

name_key = lru_cache(maxsize=4096)(label_key)
"""Equal for two spellings of one class, or of one coder."""


def plain_cell(value: object) -> str:
    """A cell's text without the apostrophe that keeps a spreadsheet from running it."""
    return unguarded(cell_text(value)).replace("\r\n", "\n").strip()


def filled_cells(cells: Mapping[str, Any]) -> dict[str, str]:
    return {column: text for column, value in cells.items() if (text := plain_cell(value))}


def ascii_letters(text: str) -> str:
    """The part of a text that outlasts a save in any encoding."""
    return "".join(filter(str.isalnum, text.encode("ascii", "ignore").decode().lower()))


def coder_of(cells: Cells) -> str:
    """The `name_key` of the row's coder. Empty for an unsigned row."""
    return name_key(next((cells[column] for column in CODER_COLUMNS if cells.get(column)), ""))


def user_cells(cells: Cells) -> dict[str, str]:
    """Those of the columns that the user added."""
    return {column: text for column, text in cells.items() if text and column not in COLUMNS}


def is_waiting(cells: Cells) -> bool:
    """Whether nobody has labelled or skipped the row, or is named in it."""
    return not any(cells.get(column) for column in ANSWERING) and not coder_of(cells)


def time_of(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp() if text else None
    except ValueError, OverflowError, OSError:
        return None


def is_earlier(time: float | None, other: float | None) -> bool:
    """False unless both are known."""
    return time is not None and other is not None and time < other


def check_label(reader: CellReader, row: Row) -> None:
    """Stops at a label that the reader's codebook does not allow."""
    try:
        if reader.codebook and (names := reader.read(plain_cell(row.cells.get("label")))) is not None:
            reader.check(names)
    except MemeError as error:
        raise row.error(str(error).rstrip(".")) from error


def label_cell(names: Sequence[str], several: bool) -> str:
    return json.dumps(list(names), ensure_ascii=False) if several else names[0]


def now_cell() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
