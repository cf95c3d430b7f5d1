"""The cache folder: one subfolder for each encoder fingerprint, and records of which file had which hash."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ..support.errors import MemeError
from ..support.files import StrPath, check_format, read_json, write_json
from .shard import FORMAT_VERSION
from .store import Store

DESCRIPTION = "encoder.json"
GRAPHS = "int8"
"""The subfolder of the default cache that holds models converted to int8."""


def default_folder() -> Path:
    if chosen := os.environ.get("MEME_CACHE"):
        return Path(chosen)
    return user_cache_path("meme", appauthor=False, opinion=False)


class Cache:
    def __init__(self, folder: StrPath | None = None) -> None:
        self.folder = Path(folder or default_folder()).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise MemeError(f"The cache {self.folder} is a file. Pass a folder as --cache.")
        self._stores: dict[tuple[str, str], Store] = {}

    def child(self, name: str) -> Path:
        path = self.folder / name
        if not re.fullmatch(r"[\w-]+", name) or path.is_symlink():
            raise MemeError(f"{path} could lead outside the cache. Remove it.")
        return path

    def store(self, fingerprint: str, output: str) -> Store:
        if (fingerprint, output) not in self._stores:
            self._stores[fingerprint, output] = Store(self.child(fingerprint) / output)
        return self._stores[fingerprint, output]

    def outputs(self, fingerprint: str) -> list[str]:
        return sorted(path.name for path in self.child(fingerprint).iterdir() if path.is_dir())

    def encoders(self) -> dict[str, dict[str, Any]]:
        """Each fingerprint with its description, the most recently added first."""
        paths = sorted(self.folder.glob(f"*/{DESCRIPTION}"), key=lambda path: -path.lstat().st_mtime_ns)
        return {self.child(path.parent.name).name: read_record(path) for path in paths}

    def describe(self, fingerprint: str, description: dict[str, Any]) -> None:
        """Adds the description's names and commits to those under which the fingerprint is known."""
        path = self.child(fingerprint) / DESCRIPTION
        known = read_record(path) if path.exists() else {}
        merged = known | description
        for key in ("checkpoints", "specs"):
            merged[key] = list(dict.fromkeys(known.get(key, []) + description[key]))
        merged["revisions"] = description.get("revisions", {}) | known.get("revisions", {})
        if any(known.get(key) != merged[key] for key in ("checkpoints", "specs")):
            write_record(path, merged)
        elif merged["revisions"] != known.get("revisions", {}):
            with suppress(MemeError):  # A read-only cache serves as well without the commit.
                write_record(path, merged)


def read_record(path: Path) -> dict[str, Any]:
    if path.is_symlink():
        raise MemeError(f"{path} is a link, which could lead outside the cache. Remove it.")
    record = read_json(path)
    check_format(path, record.get("format_version"), FORMAT_VERSION)
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_json(path, {"format_version": FORMAT_VERSION} | record)
