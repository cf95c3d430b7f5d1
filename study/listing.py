"""Writing a list of memes as a table or as a gallery."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..pages.cards import Card, Picture
from ..support.errors import MemeError
from ..support.files import StrPath, atomic_file, check_apart, write_atomically
from ..tables.label_store.files import check_output
from ..tables.table import cell_text, csv_text
from .memes import Memes

TABLES = (".csv", ".jsonl", ".parquet")
LISTINGS = (*TABLES, ".html")
_MOST_IN_A_PAGE = 20_000

Columns = Mapping[str, Sequence[Any]]


def check_out(out: StrPath | None, data: StrPath, overwrite: bool, suffixes: tuple[str, ...] = LISTINGS) -> None:
    """Refuses before any work is done."""
    if out is None:
        return
    check_apart(out, [data])
    check_output(Path(out), overwrite, suffixes)


def is_page(out: StrPath) -> bool:
    return Path(out).suffix.lower() == ".html"


def check_fits(out: StrPath | None, memes: int) -> None:
    if out and is_page(out) and memes > _MOST_IN_A_PAGE:
        raise MemeError(
            f"An .html file holds at most {_MOST_IN_A_PAGE:,} memes, and this one would have {memes:,}. "
            "Write a .csv file, or browse them with `meme open`."
        )


def identities(memes: Memes, items: Sequence[int]) -> dict[str, list[Any]]:
    """The columns that say which memes these are, as the user's own table does."""
    refs = [memes.images[item] for item in items]
    return {"id": [memes.source.data.items[item].id for item in items], "image": [ref and ref.name for ref in refs]}


def records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def card(memes: Memes, item: int, fields: Mapping[str, str]) -> Card:
    ref = memes.images[item]
    pictures = [Picture("image", ref.path)] if ref else []
    return Card(cell_text(memes.source.data.items[item].id), memes.captions[item], pictures, fields)


def write_table(out: Path, columns: Columns) -> None:
    """In the format that the suffix names. None is a blank."""
    suffix = out.suffix.lower()
    if suffix == ".csv":
        write_atomically(out, csv_text([list(columns), *zip(*columns.values(), strict=True)]))
    elif suffix == ".jsonl":
        write_atomically(out, "".join(json.dumps(record, default=str) + "\n" for record in records(columns)))
    else:
        import pyarrow.parquet

        with atomic_file(out) as file:
            pyarrow.parquet.write_table(arrow_table(columns), file)


def arrow_table(columns: Columns) -> Any:
    """A column of mixed types, as a spreadsheet may have, becomes text."""
    import pyarrow

    arrays = {}
    for name, cells in columns.items():
        try:
            arrays[name] = pyarrow.array(cells)
        except (pyarrow.ArrowException, OverflowError):
            arrays[name] = pyarrow.array([None if cell is None else cell_text(cell) for cell in cells])
    return pyarrow.table(arrays)
