"""The labels table: one row for each meme and coder, with how the meme was drawn."""

import codecs
import json
import os
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..support.errors import MemeError
from ..support.files import StrPath, write_atomically
from ..tasks.reading.columns import USUAL_HEADINGS
from ..tasks.reading.formats import read_table, table_stem
from ..tasks.tables import Row, Table, cell_text, csv_text, unguarded
from .memes import Memes
from .sampling.draws import WAYS, WEIGHTED, Draw

COLUMNS = ("id", "image", "text", "label", "coder", "time", "drawn", "probability", "pool", "corpus_size")
_KNOWN = {*COLUMNS, *(heading for headings in USUAL_HEADINGS.values() for heading in headings)}

Cells = Mapping[str, Any]


def default_labels_path(data: StrPath) -> Path:
    """Beside the data: `memes.labels.csv` for the folder `memes` or the table `memes.csv`."""
    path = Path(os.path.abspath(Path(data).expanduser()))
    return path.parent / f"{path.name if path.is_dir() else table_stem(path)}.labels.csv"


def read_labels(path: Path, encoding: str | None = None) -> Table:
    """`encoding` is the one given for the data. The tables that meme writes are UTF-8 whatever that is."""
    if not path.is_file():
        raise MemeError(f"There is no labels table at {path}.")
    try:
        return read_table(path, _KNOWN)
    except MemeError:
        if not encoding:
            raise
        return read_table(path, _KNOWN, encoding)


def plain_cell(value: object) -> str:
    """A cell's text without the apostrophe that keeps a spreadsheet from running it."""
    return unguarded(cell_text(value)).strip()


def read_draw(cells: Row, row: int) -> Draw | None:
    """None if the table does not say how the meme was drawn."""
    way = cells.text("drawn").casefold()
    if not way:
        return None
    if way not in WAYS:
        raise cells.error(f"`drawn` is {way!r}; it must be one of {', '.join(WAYS)}, or blank")
    probability, pool, corpus_size = _probability(cells), _count(cells, "pool"), _count(cells, "corpus_size")
    if way == WEIGHTED and not (probability and probability <= 1):
        raise cells.error("a `weighted` row needs its `probability`, above 0 and at most 1")
    if pool and pool > (corpus_size or 0):
        raise cells.error("a row with a `pool` needs a `corpus_size` that is no smaller")
    return Draw(row, way, probability, pool, corpus_size)


def _probability(cells: Row) -> float | None:
    """Many countries' spreadsheets write a decimal comma."""
    text = _number_text(cells, "probability", r"\d*[.,]?\d+([eE][-+]?\d\d?)?")
    return float(text.replace(",", ".")) if text else None


def _count(cells: Row, column: str) -> int | None:
    """It may come back as `2,950`, `2.950` or `2950.0`."""
    text = _number_text(cells, column, r"[1-9]\d{0,8}([.,\s']\d{3}){0,3}([.,]00?)?")
    return int(re.sub(r"[.,]00?$|\D", "", text)) if text else None


def _number_text(cells: Row, column: str, pattern: str) -> str:
    """Empty for a blank, also as R and pandas write one."""
    text = cells.text(column)
    if text in ("", "NA", "NaN", "nan"):
        return ""
    if not re.fullmatch(pattern, text):
        raise cells.error(f"`{column}` is {text!r}, which is not a number that it can hold")
    return text


def drawn_cells(memes: Memes, draw: Draw, folder: Path) -> dict[str, Any]:
    """A row without a label, for a table in `folder`."""
    return {
        "id": memes.source.data.items[draw.row].id,
        "image": _image_cell(memes, draw.row, folder),
        "text": memes.captions[draw.row],
        "label": None,
        "coder": None,
        "time": None,
        "drawn": draw.drawn,
        "probability": draw.probability and float(f"{draw.probability:.6g}"),
        "pool": draw.pool,
        "corpus_size": draw.corpus_size,
    }


def _image_cell(memes: Memes, row: int, folder: Path) -> str | None:
    """A path from the table's folder, so that the table can be trained on by itself."""
    image = memes.images[row]
    if image is None or not os.path.isfile(image.path):
        return image and image.name
    path = Path(image.path).parent.resolve() / Path(image.path).name
    folder = folder.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def answer_cells(names: Sequence[str] | None, multi_label: bool, coder: str) -> dict[str, Any]:
    """The cells that a coder fills in. `names` is None for a skip."""
    label = None
    if names is not None:
        label = json.dumps(list(names), ensure_ascii=False) if multi_label else names[0]
    return {"label": label, "coder": coder, "time": datetime.now().astimezone().isoformat(timespec="seconds")}


def check_extendable(path: Path, encoding: str | None = None) -> Table | None:
    """The table that `put_rows` would add to, if there is one yet. A user's own table is never written to."""
    if path.suffix.lower() != ".csv":
        raise MemeError(f"meme adds labels only to a .csv file, which {path} is not. Name another file.")
    if not path.exists() or not path.stat().st_size:
        return None
    table = read_labels(path, encoding)
    if not {"id", "label", "drawn", "pool"} <= set(table.columns):
        raise MemeError(f"{path} is not a labels table that meme wrote, so meme will not change it. Name a new file.")
    if table.skipped:
        raise MemeError(f"To add to {path} would drop {table.skipped[0]}. Remove that, or name a new file.")
    return table


def put_rows(path: Path, rows: Sequence[Cells], encoding: str | None = None) -> None:
    """Adds the rows, each in place of its coder's earlier row for that meme, or of one that waits for a coder.

    They are on disk when this returns. Other processes' rows and the user's added columns are kept.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        table = check_extendable(path, encoding)
        headings = dict(table.headings) if table else {}
        headings |= {column: column for column in COLUMNS if column not in headings}
        kept = [row.cells for row in table or ()]
        places = {_slot(cells): place for place, cells in enumerate(kept)}
        for cells in rows:
            place = places.get(_slot(cells), places.get(_slot({**cells, "label": "", "coder": "", "time": ""})))
            if place is None:
                kept.append(dict(cells))
            else:
                kept[place] |= cells
        text = csv_text([headings.values(), *([cells.get(column) for column in headings] for cells in kept)])
        # Excel needs the mark that it wrote, to know the file for UTF-8 again.
        is_marked = table is not None and path.read_bytes().startswith(codecs.BOM_UTF8)
        write_atomically(path, text.encode("utf-8-sig" if is_marked else "utf-8"))


def _slot(cells: Cells) -> tuple[str, str, str | None]:
    """The meme and its coder, who is None in a row that still waits for one."""
    is_waiting = not any(plain_cell(cells.get(column)) for column in ("label", "coder", "time"))
    coder = None if is_waiting else plain_cell(cells.get("coder"))
    return plain_cell(cells.get("id")), plain_cell(cells.get("image")), coder
