"""The JSON file that a downloader leaves beside each image. Its fields are more columns for that image's row."""

import html
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..support.errors import counted
from .columns import USUAL_HEADINGS, ColumnChooser
from .folders import sidecar_names
from .formats.json_files import Record, read_record, table_from_records
from .image_cells import first_image
from .options import DataOptions
from .table import ImageRef, Table, cell_text, normalise

_TEXT_FIELDS = ("text", "content", "caption", "title", "description", "body")
"""Each site has its own word for a post's text, and one folder may hold several sites' posts."""


def add_sidecars(chooser: ColumnChooser, known: Collection[str]) -> tuple[ColumnChooser, list[Path]]:
    """The chooser of a wider table, if this one has no text and its images have sidecars, and the files read."""
    table, finder = chooser.table, chooser.finder
    if not (table.is_bare or finder.listing.sidecars) or chooser.has_text():
        return chooser, []
    heading = chooser.choose("image", lambda: chooser.image(DataOptions()))
    if not (column := table.named(heading)):
        return chooser, []
    cells = map(first_image, table.values(column))
    images = [cell if isinstance(cell, ImageRef) else cell_text(cell).strip() for cell in cells]
    found = finder.find((name for name in images if name and isinstance(name, str)), table.path, chooser.split)
    refs = [image if isinstance(image, ImageRef) else found.get(image) for image in images]
    sidecars = _find_sidecars([ref and ref.path for ref in refs])
    if not any(sidecars):
        return chooser, []
    has_labels = table.label_columns or table.find(*USUAL_HEADINGS["label"])
    wider = _with_fields(table, sidecars, known if has_labels else set(known) - {"label"})
    preferred = replace(chooser.preferred, image_column=heading)
    return replace(chooser, table=wider, preferred=preferred), [path for path in sidecars if path]


def _find_sidecars(images: Sequence[str | None]) -> list[Path | None]:
    """For each image's path, that of its sidecar."""

    @cache
    def names_in(folder: str) -> set[str]:
        return set(os.listdir(folder)) if os.path.isdir(folder) else set()

    def find(image: str) -> Path | None:
        folder, name = os.path.split(image)
        return next((Path(folder, each) for each in sidecar_names(name) if each in names_in(folder)), None)

    return [find(image) if image else None for image in images]


def _with_fields(table: Table, sidecars: Sequence[Path | None], taken: Collection[str]) -> Table:
    """`sidecars` has one for each row. A field with a `taken` name goes by `sidecar.NAME`.

    A post's `id` or `category` is not a meme's: an album's images share the first, and the second is the site.
    """
    kept = [name for name in table.columns if name != "text"]  # If it has that column, it is blank or unwanted.
    taken = {*taken, *kept}

    @cache
    def heading_of(name: str) -> str:
        return f"sidecar.{name}" if normalise(name) in taken else name

    text_fields: dict[str, None] = {}
    records = []
    for row, path in enumerate(sidecars):
        record = {name: value for name, value in read_record(path).items() if _is_plain(value)} if path else {}
        fields: Record = {}
        if text_field := _text_field(record):
            text_fields[text_field] = None
            fields["text"] = _without_markup(record[text_field])
        fields |= {heading_of(name): value for name, value in record.items()}
        records.append((row, fields))
    added = table_from_records(table.path, records)
    cells_of = dict(added.lines)
    lines = [(row.line, [*map(row.cells.get, kept), *cells_of.get(place, ())]) for place, row in enumerate(table)]
    note = f"{sum(map(bool, sidecars)):,} of {counted(len(sidecars), 'row')} have a JSON file beside the image"
    if text_fields:
        with_text = sum("text" in fields for _, fields in records)
        note += f"; the column `text` has the {' or '.join(f'`{name}`' for name in text_fields)} of {with_text:,}"
    sources = [normalise(heading_of(name)) for name in text_fields]
    headings = {name: table.headings[name] for name in kept} | added.headings
    return replace(table, headings=headings, lines=lines, text_sources=sources, notes=[*table.notes, note])


def _text_field(record: Record) -> str | None:
    return next((name for name in _TEXT_FIELDS if isinstance(record.get(name), str) and record[name].strip()), None)


def _without_markup(text: str) -> str:
    """Tumblr and Mastodon give a post as HTML."""
    if not re.match(r"\s*<(p|div|h\d|figure|blockquote)\b", text):
        return text
    in_lines = re.sub(r"<(/p|br ?/?|/div|/h\d)>", "\n", text)
    return html.unescape(re.sub(r"<[^<>]*>", "", in_lines)).strip()


def _is_plain(value: Any) -> bool:
    """Lists of previews or comments fit no cell, and would take most of the memory."""
    if isinstance(value, list):
        return not any(isinstance(entry, (dict, list)) for entry in value)
    return not isinstance(value, dict)
