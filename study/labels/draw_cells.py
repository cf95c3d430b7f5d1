"""A meme and its draw as the cells of a labels table, and back."""

import re
from pathlib import Path
from typing import Any

from ...tables.label_store.cells import MEME_KEY, SAMPLE_KEY
from ...tables.label_store.keys import SampleKey
from ...tables.table import Row
from ...tables.writing import image_cell
from ..memes import Memes
from ..statistics.draws import WAYS, WEIGHTED, Draw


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


def naming_cells(memes: Memes, row: int, folder: Path) -> dict[str, Any]:
    """By which people know the meme, in a table in `folder`."""
    image = memes.images[row]
    return {
        "id": memes.source.data.items[row].id,
        "image": image and image_cell(image, folder, image.path in memes.source.files.absent),
        "text": memes.captions[row],
    }


def drawn_cells(memes: Memes, draw: Draw, folder: Path, key: str, sample: SampleKey | None) -> dict[str, Any]:
    """A row without a label, for a table in `folder`."""
    return {
        **naming_cells(memes, draw.row, folder),
        "label": None,
        "coder": None,
        "time": None,
        "drawn": draw.drawn,
        "probability": draw.probability and float(f"{draw.probability:.6g}"),
        "pool": draw.pool,
        "corpus_size": draw.corpus_size,
        MEME_KEY: key,
        SAMPLE_KEY: sample and str(sample),
    }
