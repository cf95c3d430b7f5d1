"""Every file below a folder."""

import math
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..support.images import SUFFIXES, is_image_file

MEDIA_SUFFIXES = (*SUFFIXES, ".mp4", ".m4v", ".mov", ".webm", ".gifv", ".m3u8")
_NOT_DATA = ("__MACOSX", "__pycache__", "node_modules", "Thumbs.db", "desktop.ini")
_MARKS_OF_OUTPUT = ({"manifest.json", "probabilities.parquet"}, {"encoder.json"}, {"pyvenv.cfg"})


@dataclass
class Listing:
    """Files by their path from `root`, with forward slashes."""

    root: Path
    files: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Links and folders that lead nowhere, each with the reason."""

    def leave_out(self, paths: Collection[Path]) -> None:
        names, real = {path.name for path in paths}, {path.resolve() for path in paths}
        for name in [name for name in self.files if name.rpartition("/")[2] in names]:
            if (self.root / name).resolve() in real:
                self.files.remove(name)

    @cached_property
    def images(self) -> list[str]:
        return [name for name in self.files if name not in self.sidecars and is_image_file(f"{self.root}/{name}")]

    @cached_property
    def sidecars(self) -> set[str]:
        """JSON files that describe one image or video each, whether or not it is still there."""
        documents = {name for name in self.files if name.endswith(".json")}
        if not documents:
            return documents
        images = (name for name in self.files if name.lower().endswith(SUFFIXES))
        by_stem = documents.intersection(sidecar_names(name)[1] for name in images)
        # One alone may be a table, as `posts.json` is beside its chart `posts.png`.
        described = by_stem if len(by_stem) > 1 else set()
        return described | {name for name in documents if name.removesuffix(".json").lower().endswith(MEDIA_SUFFIXES)}


def sidecar_names(image: str) -> tuple[str, str]:
    return f"{image}.json", f"{image.rpartition('.')[0]}.json"


def list_folder(root: Path, depth: float = math.inf) -> Listing:
    """Goes `depth` folders down. Follows links, and leaves out hidden files, models and caches."""
    listing = Listing(root)
    seen = {above: f"{above}" for above in root.resolve().parents}
    plain, linked = [""], []
    while plain or linked:
        # Links come last, so that a folder which is also linked goes by its own name.
        folder = (plain or linked).pop()
        real = Path(os.path.realpath(root / folder))
        if real in seen:
            listing.problems.append(f"{folder} (a link back to {seen[real] or 'the folder itself'})")
            continue
        seen[real] = folder
        for entry in _entries(listing, folder):
            name = folder + entry.name
            if entry.is_symlink() and not os.path.exists(entry.path):
                listing.problems.append(f"{name} (a link to nothing)")
            elif entry.is_dir() and folder.count("/") < depth:
                (linked if entry.is_symlink() else plain).append(f"{name}/")
            elif entry.is_file():
                listing.files.append(name)
    listing.files.sort()
    return listing


def _entries(listing: Listing, folder: str) -> list[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(listing.root / folder), key=lambda entry: entry.name, reverse=True)
    except OSError as error:
        listing.problems.append(f"{folder or listing.root} ({error.strerror})")
        return []
    names = {entry.name for entry in entries}
    if folder and any(marks <= names for marks in _MARKS_OF_OUTPUT):
        return []
    return [entry for entry in entries if not entry.name.startswith((".", "~$")) and entry.name not in _NOT_DATA]


def printable(name: str) -> str:
    """A file's name as text that any output can hold. A byte that is not UTF-8 is spelt out, as in `caf\\xe9`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
