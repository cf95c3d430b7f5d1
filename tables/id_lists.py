"""Splits that are published as lists of ids, beside one table for all rows."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ..support.errors import MemeError
from ..support.images import SUFFIXES
from .formats.text_files import read_text
from .splits import split_in
from .table import normalise

_PEEKED_BYTES = 400
_JSON_START = re.compile(r'\s*(\{\s*"[^"]+"\s*:\s*)?\[\s*["\d]')
_ID = re.compile(r"[^\s,;|]+")
_NUMBERED_IMAGE = re.compile(r"(?:(?<=\.\w{3})|(?<=\.\w{4})) \d+$")
"""A class's number after an image's name, as lists for Caffe have it."""


class IdList(NamedTuple):
    path: Path
    split: str
    ids: list[str]
    is_given: bool = False
    """Whether an option names it."""


def read_id_lists(path: Path, split: str, known: Collection[str]) -> list[IdList]:
    """Empty for any other file. A list has an id a line or is a JSON array; a JSON object has one for each split."""
    suffix = path.suffix.lower()
    is_named_so = split or (suffix == ".json" and "split" in path.stem.lower())
    if not is_named_so or suffix not in (".txt", ".csv", ".tsv", ".json") or not path.is_file():
        return []
    with path.open(errors="replace") as file:
        start = file.read(_PEEKED_BYTES)
    try:
        if suffix == ".json":
            return _in_json(path, split) if _JSON_START.match(start.removeprefix("\ufeff")) else []
        if re.match(r"[^\n#]*[,;\t|]", start):
            return []
        lines = [_NUMBERED_IMAGE.sub("", line.strip(' "')) for line in read_text(path).splitlines()]
        lines = [line for line in lines if line and not line.startswith("#")]
    except MemeError, ValueError, RecursionError:
        return []
    ids = lines[1:] if lines and normalise(lines[0]) in known else lines
    return [IdList(path, split, ids)] if ids and all(map(_is_id, ids)) else []


def _in_json(path: Path, split: str) -> list[IdList]:
    document = json.loads(read_text(path))
    named = [(split, document)] if isinstance(document, list) else [(split_in(k), v) for k, v in document.items()]
    if not all(name and isinstance(ids, list) and all(map(_is_id, ids)) for name, ids in named):
        return []
    return [IdList(path, name, list(map(str, ids))) for name, ids in named]


def _is_id(entry: object) -> bool:
    if isinstance(entry, str):
        return bool(_ID.fullmatch(entry)) or entry.lower().endswith(SUFFIXES)
    return isinstance(entry, int)
