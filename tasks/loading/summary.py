"""The lines that say which columns, classes and files a data set was read from."""

import os
import posixpath
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from ...support.errors import counted, first_few
from ...support.images import SUFFIXES
from ...tables.folders import Listing
from ...tables.formats.parquet_files import is_stored
from ...tables.formats.read import is_table
from ...tables.options import DataOptions
from ...tables.read_log import ReadLog
from ...tables.splits import TRAIN, UNLABELLED, VAL
from ...tables.table import Table
from ..base import Schema
from ..items import Item
from .loaded_tables import LoadedTable

_ROLES = ("id", "image", "text", "caption", "label", "coder", "group", "split")


def unused_columns(table: Table, options: DataOptions, fixed: Collection[str]) -> list[str]:
    used = {*fixed, *map(table.named, options.headings)}
    if "text" in used:
        used.update(table.text_sources)
    empty = {name for name in table.columns if name.startswith("unnamed_") and not any(table.values(name))}
    return [name for name in table.columns if name not in used | empty]


def describe_table(part: LoadedTable, log: ReadLog) -> None:
    table, items = part.table, part.items
    splits = Counter(item.split for item in items)
    name = log.name(table.path) + (f", sheet {table.sheet}" if table.sheet else "")
    name = "none; a row for each image" if table.path == log.root else name
    if part.split or part.options.split_column or TRAIN in splits:
        log.add("tables", f"{name}: {', '.join(f'{count:,} {split}' for split, count in splits.items())}")
    else:
        log.add("tables", f"{name}: {len(items):,} without labels")
    if UNLABELLED in splits and len(splits) > 1 and not table.is_bare:
        lines = first_few(item.line for item in items if item.split == UNLABELLED)
        log.add("note", f"{name} has no label in line {lines}; such rows are not learnt from or scored")
    if table.skipped:
        log.add("unused", f"in {name}: {first_few(table.skipped)}")
    for note in table.notes:
        log.add("note", note)


def describe_columns(tables: Iterable[tuple[Table, DataOptions]], fixed: Collection[str], log: ReadLog) -> None:
    used: dict[str, dict[str, None]] = {role: {} for role in (*_ROLES, "also")}
    unused: dict[str, None] = {}
    for table, options in tables:
        for role in _ROLES:
            used[role] |= dict.fromkeys(filter(None, options.values(f"{role}_column")))
        used["also"] |= {heading: None for name, heading in table.headings.items() if name in fixed}
        unused |= {table.headings[name]: None for name in unused_columns(table, options, fixed)}
    parts = [f"{role} {_quoted(headings)}" for role, headings in used.items() if headings]
    lacking = [f"no {role}" for role in ("image", "text", "label") if not used[role] and not fixed]
    log.add("columns", "; ".join(parts + lacking))
    if unused:
        log.add("unused", f"columns that no model reads: {_quoted(unused)}")


def describe_classes(items: list[Item], schema: Schema, log: ReadLog) -> None:
    """Test labels are not even counted."""
    ballots = [example.votes for item in items if item.split in (TRAIN, VAL) for example in item.examples]
    votes = [vote for ballot in ballots for vote in ballot]
    if not votes:
        return
    counts = Counter(place for vote in votes for place in vote.classes)
    places = sorted(range(len(schema.labels)), key=lambda place: -counts[place])
    listed = first_few((f"{schema.labels[place]} ({counts[place]:,})" for place in places), 8)
    if schema.multi_label:
        listed = f"several to a row: {listed}; none of them ({sum(not vote.classes for vote in votes):,})"
    log.add("classes", listed)
    if max(map(len, ballots)) > 1:
        coders = {vote.coder for vote in votes} - {""}
        by = f" by {counted(len(coders), 'coder')}" if coders else ""
        log.add("classes", f"these are {len(votes):,} votes{by} on {counted(sum(map(bool, ballots)), 'meme')}")
    elif schema.options.votes:
        log.add("note", "--votes found no meme with more than one vote")


def describe_images(items: list[Item], log: ReadLog) -> set[str]:
    """Returns the paths that are there."""
    refs = {ref.path: ref for item in items for ref in item.images.values() if ref}
    present = {path for path in refs if os.path.isfile(path)}
    folders = Counter(os.path.dirname(path) for path in refs if path in present)
    places: Counter[str] = Counter()
    for folder, count in folders.items():
        places["the tables" if is_stored(folder) else _folder_name(Path(os.path.normpath(folder)), log)] += count
    parts = [_by_folder(places)] if places else []
    absent = [ref for path, ref in refs.items() if path not in present]
    if unfetched := sum(bool(ref.url) for ref in absent):
        parts.append(f"{counted(unfetched, 'URL')} that `meme fetch-images` has not fetched")
    if len(absent) > unfetched:
        parts.append(f"{len(absent) - unfetched:,} not found")
    if parts:
        log.add("images", "; ".join(parts))
    return {os.path.normpath(path) for path in present}


def describe_leftovers(listing: Listing, used: Collection[str], causes: dict[Path, str], log: ReadLog) -> None:
    left = [name for name in listing.files if os.path.normpath(f"{listing.root}/{name}") not in used]
    sidecars = [name for name in left if name in listing.sidecars]
    tables = [name for name in left if is_table(name) and name not in listing.sidecars]
    images = Counter(posixpath.dirname(name) for name in left if name.lower().endswith(SUFFIXES))
    others = [name for name in left if not is_table(name) and not name.lower().endswith(SUFFIXES)]
    if tables:
        explained = (f"{name} ({cause})" if (cause := causes.get(listing.root / name)) else name for name in tables)
        log.add("unused", f"tables {first_few(explained, 8)}")
    if images:
        places = Counter({_folder_name(listing.root / folder, log): count for folder, count in images.items()})
        log.add("unused", f"images that no row names: {_by_folder(places)}")
    if sidecars:
        log.add("unused", f"JSON files about single images or videos: {first_few(sidecars, 2)}")
    if others:
        log.add("unused", f"skipped files {first_few(others)}")
    if listing.problems:
        log.add("unused", f"skipped {first_few(listing.problems)}")


def _folder_name(folder: Path, log: ReadLog) -> str:
    return "the folder itself" if folder == log.root else f"{log.name(folder)}/"


def _by_folder(counts: Counter[str]) -> str:
    return first_few((f"{count:,} in {folder}" for folder, count in counts.most_common()), 6)


def _quoted(headings: Iterable[str]) -> str:
    return first_few((f"`{heading}`" for heading in headings), 12)
