"""A labels table as the data that a command reads."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from posixpath import basename

from ..codebook import Codebook
from ..columns import is_rounded
from ..label_cells import CellReader
from ..options import DataOptions
from ..table import Row, Table
from .cells import MEME_KEY, NAMING, check_label, coder_of, filled_cells, plain_cell, time_of
from .files import has_history
from .store import LabelStore


def as_data(table: Table, options: DataOptions, codebook: Codebook | None) -> Table:
    """With all that its history holds, each coder's last word alone, and one name and id for each meme."""
    if has_history(table.path):
        check = partial(check_label, CellReader(options, codebook=codebook))
        store = LabelStore(table.path, options.encoding, check=check)
        store.read()
        store.write_if_possible()
        table = store.table()
        table.notes += [note.rstrip(".") for note in store.take_notes()]

    lines, columns = [], table.columns
    ids: set[str] = set()
    for rows in _by_meme(table):
        names = {column: rows[-1].cells.get(column) for column in NAMING}
        name, key = (plain_cell(rows[-1].cells.get(column)) for column in ("id", MEME_KEY))
        # A meme that is gone may have left its id to another.
        if key and (not name or name in ids or is_rounded(name)):
            names["id"] = key
        ids.add(name)
        last_words = {coder_of(filled_cells(row.cells)) or place: row for place, row in enumerate(rows)}
        lines += [(row.line, list(map((row.cells | names).get, columns))) for row in last_words.values()]
    return replace(table, lines=sorted(lines, key=lambda line: line[0]))


def _by_meme(table: Table) -> list[list[Row]]:
    """Each meme's rows, the latest last."""
    rows: dict[object, list[Row]] = defaultdict(list)
    for row in sorted(table, key=lambda row: time_of(plain_cell(row.cells.get("time"))) or 0):
        name, image, text, key = (plain_cell(row.cells.get(column)) for column in (*NAMING, MEME_KEY))
        is_named = name and not is_rounded(name)
        rows[key or ((name, basename(image), text) if is_named else row.line)].append(row)
    return list(rows.values())
