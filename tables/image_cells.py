"""Cells that name several images, as a post with an album does. The first image stands for the row."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..support.errors import counted
from ..support.images import SUFFIXES
from .folders import MEDIA_SUFFIXES
from .image_files import ImageFinder, is_url, url_path
from .table import ImageRef, Table, cell_list

_MAY_HOLD_SEVERAL = re.compile(r"[\s,;|\[{(]")
_R_OR_SQL_LIST = re.compile(r'c\((".*")\)|\{(.*\.\w+"?)?\}')
_BEFORE_A_URL = re.compile(r"[\s,;|]+(?=https?://)", re.IGNORECASE)
_AFTER_A_NAME = re.compile(
    "(?:" + "|".join(f"(?<={re.escape(suffix)})" for suffix in MEDIA_SUFFIXES) + r")[\s,;|]+", re.IGNORECASE
)
_IDS = re.compile(r"[\w-]+( ?[,;|] ?[\w-]+)+")


def images_in(cell: Any) -> list[Any] | None:
    """The entries of a list, or of joined names or URLs. None for a cell that names just one."""
    if isinstance(cell, str) and not _MAY_HOLD_SEVERAL.search(cell):
        return None
    if (listed := cell_list(cell)) is not None:
        return [_name_in(entry) for entry in listed if entry not in (None, "")]
    if not isinstance(cell, str):
        return None
    text = cell.strip().rstrip(",;|")
    if wrapped := _R_OR_SQL_LIST.fullmatch(text):
        text = (wrapped[1] or wrapped[2] or "").replace('"', "")
    if is_url(text):
        parts = _BEFORE_A_URL.split(text)  # A URL may hold commas of its own.
    elif _IDS.fullmatch(text):
        parts = re.findall(r"[\w-]+", text)
    else:
        parts = _AFTER_A_NAME.split(text)
    return None if parts == [cell.strip()] else parts


def _name_in(entry: Any) -> Any:
    """APIs give each image as an object, with its size and kind."""
    if not isinstance(entry, dict):
        return entry
    names = (value for value in entry.values() if isinstance(value, str))
    return next((name for name in names if url_path(name).lower().endswith(MEDIA_SUFFIXES)), entry.get("url", entry))


def first_image(cell: Any) -> Any:
    """Videos are passed over."""
    entries = images_in(cell)
    if entries is None:
        return cell
    return next((entry for entry in entries if not _is_video(entry)), entries[0] if entries else None)


def _is_video(entry: Any) -> bool:
    name = url_path(entry).lower() if isinstance(entry, str) else ""
    return name.endswith(MEDIA_SUFFIXES) and not name.endswith(SUFFIXES)


def with_first_images(table: Table, columns: Iterable[str], finder: ImageFinder) -> Table:
    """A copy with one image in each cell of these columns. A cell that is a file's very name stays."""
    lines = list(table.lines)
    for column in columns:
        place, albums = table.columns.index(column), 0
        for row, cell in enumerate(table.values(column)):
            entries = None if isinstance(cell, ImageRef) else images_in(cell)
            if entries is None or (isinstance(cell, str) and finder.has_file(cell)):
                continue
            line, cells = lines[row]
            lines[row] = line, [*cells[:place], first_image(cell), *cells[place + 1 :]]
            albums += len(entries) > 1
        if albums:
            heading = table.headings[column]
            table.notes.append(f"`{heading}` names several images in {counted(albums, 'row')}; the first is used")
    return replace(table, lines=lines)
