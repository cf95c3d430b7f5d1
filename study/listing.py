"""Writing a list of memes as a table or as a gallery."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..pages.cards import Card, Picture
from ..support.errors import MemeError
from ..support.files import StrPath, check_apart
from ..tables.label_store.files import check_output
from ..tables.table import cell_text
from ..tables.writing import TABLES
from .memes import Memes

LISTINGS = (*TABLES, ".html")
_MOST_IN_A_PAGE = 20_000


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


def card(memes: Memes, item: int, fields: Mapping[str, str]) -> Card:
    ref = memes.images[item]
    pictures = [Picture("image", ref.path)] if ref else []
    return Card(cell_text(memes.source.data.items[item].id), memes.captions[item], pictures, fields)
