"""From the names in a table to image files."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ..support.errors import MemeError, first_few
from ..support.files import content_key
from ..support.images import SUFFIXES
from .folders import Listing
from .formats.label_studio import OriginalNames, local_path
from .formats.read import is_table
from .splits import TRAIN, split_in, split_of_folder, stage_of
from .table import ImageRef

FETCHED = "images-fetched"
_URL = re.compile(r"(?:https?|s3|gs|ftp)://[^/?#]*([^?#]*)", re.IGNORECASE)
_ABSOLUTE = re.compile(r"/|~/|[A-Za-z]:/|\.\./|file:/")
TABLE_FOLDERS = ("annotations", "annotation", "labels", "splits")

_Held = dict[str, list[str]]
"""For each name, the files of one folder that fit it best."""


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def url_path(text: str) -> str:
    match = _URL.match(text)
    return unquote(match[1]) if match else text


def home_of(folder: Path) -> Path:
    """The folder of the data set whose tables are in `folder`."""
    return folder.parent if folder.name.lower() in TABLE_FOLDERS else folder


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class ImageFinder:
    """Looks in the usual places, and then through a listing. Ask for the training split first.

    Folders are paths from the listing's root that end in a slash; the root is "".
    """

    def __init__(self, listing: Listing, is_named: bool = False, is_shared: bool = False) -> None:
        self.listing = listing
        self.is_named = is_named
        """Whether the user named the listing's root, with --images."""
        self.is_shared = is_shared
        """Whether the folder also serves tables that are not being read."""
        self.stage_of_file: dict[str, str] = {}
        self.hints: list[str] = []
        self._original_name = OriginalNames(listing.files)

    def find(self, names: Iterable[str], table: Path, split: str) -> dict[str, ImageRef]:
        """A reference for each name, also for one whose file is missing."""
        written = {name: name if is_url(name) else name.replace("\\", "/") for name in names}
        local = [name for name in written.values() if self.is_named or not is_url(name)]
        found = self._locate(local, table, split)
        for path in found.values():
            self.stage_of_file.setdefault(path, stage_of(split))
        if local and not found:
            self._hint_at_namesakes(local)
        return {cell: self._reference(name, found.get(name), table) for cell, name in written.items()}

    @cached_property
    def has_images(self) -> bool:
        return any(file.lower().endswith(SUFFIXES) for file in self.listing.files)

    def has_file(self, name: str) -> bool:
        return bool(self._fits(name))

    def holds(self, names: list[str], table: Path) -> bool:
        """Whether most of the names are those of image files."""
        holders = self._holders({name: name for name in names}, table, "")
        fits = ((name, files[0]) for held in holders.values() for name, files in held.items())
        return len({name for name, file in fits if file.lower().endswith(SUFFIXES)}) > len(names) / 2

    def _locate(self, names: list[str], table: Path, split: str) -> dict[str, str]:
        """The path of each name that has a file."""
        stage, places = stage_of(split), self._usual_places(table)
        exact = {name: path for name in names if (path := self._first_file(places, name))}
        if len(exact) == len(names) and stage not in self._stages_with_folders:
            return exact
        for searched in self._ways_to_search(names):
            holders = self._holders(searched, table, stage)
            if holders or exact:
                return exact | self._choose(holders, table, stage)
        return {}

    def _first_file(self, places: list[Path], name: str) -> str | None:
        """The listing saves asking the disk, but knows neither `../` nor hidden folders."""
        for place in places:
            if (path := f"{place}{os.sep}{name}") in self._listed:
                return path
        return next((path for place in places if os.path.isfile(path := str(place / name))), None)

    @cached_property
    def _listed(self) -> set[str]:
        return {f"{self.listing.root}{os.sep}{file}" for file in self.listing.files}

    def _usual_places(self, table: Path) -> list[Path]:
        if self.is_named:
            return [self.listing.root]
        home = home_of(table.parent)
        return list(dict.fromkeys([table.parent, table.parent / "images", home / "images", home]))

    def _reference(self, name: str, path: str | None, table: Path) -> ImageRef:
        if path:
            return ImageRef(name, path, name if is_url(name) else "")
        home = self.listing.root if self.is_named else home_of(table.parent)
        if not is_url(name):
            folder = home if self.is_named or home == table.parent else home / "images"
            return ImageRef(name, str(folder / name))
        suffix = posixpath.splitext(url_path(name))[1].lower()
        file = content_key(name).hex() + (suffix if suffix in SUFFIXES else ".jpg")
        return ImageRef(name, str(home / FETCHED / file), name)

    def _ways_to_search(self, names: list[str]) -> Iterator[dict[str, str]]:
        """The names as they are, then without the leading folders that they all have from another computer."""
        are_served = any(local_path(name) != name for name in names)  # Only some would fit as they are written.
        spellings = [self._original_name] if are_served else [url_path, self._original_name]
        for spell in spellings:
            searched = {name: posixpath.normpath(spell(name)) for name in names}
            may_shorten = self.is_named or all(_ABSOLUTE.match(name) for name in names)
            if len(set(searched.values())) < len({posixpath.normpath(name) for name in names}):
                continue  # These names differ in what was cut off.
            while searched:
                yield searched
                heads = {text.partition("/")[0] if "/" in text else None for text in searched.values()}
                if len(heads) > 1 or None in heads or not (may_shorten or heads == {self.listing.root.name}):
                    break
                searched = {name: text.partition("/")[2] for name, text in searched.items()}

    @cached_property
    def _files_by_name(self) -> dict[str, list[str]]:
        """By the folded last part of the path, and for images also by that without its extension."""
        files = defaultdict(list)
        for file in self.listing.files:
            name = _fold(file.rpartition("/")[2])
            files[name].append(file)
            if name.endswith(SUFFIXES):
                files[name.rpartition(".")[0]].append(file)
        return files

    @cached_property
    def _stages_with_folders(self) -> set[str]:
        folders = {file.rpartition("/")[0] for file in self.listing.files}
        return {stage_of(split_of_folder(folder)) for folder in folders} - {""}

    @cached_property
    def _homes(self) -> set[Path]:
        """Folders that have a table. A JSON file counts only with a split's name: many describe just one image."""
        tables = (Path(file) for file in self.listing.files if is_table(file))
        data = (table for table in tables if table.suffix.lower() != ".json" or split_in(table.stem))
        return {home_of(self.listing.root / table.parent) for table in data}

    def _holders(self, searched: dict[str, str], table: Path, stage: str) -> dict[str, _Held]:
        """Each folder from which some of the names lead to a file that this table may use."""
        holders: dict[str, _Held] = defaultdict(dict)
        for name, text in searched.items():
            for folder, files in self._fits(text).items():
                holders[folder][name] = files
        return {folder: held for folder, held in holders.items() if not self._is_foreign(folder, held, table, stage)}

    def _fits(self, name: str) -> dict[str, list[str]]:
        """By folder: the file of this very name, else those that differ in case or form, else in extension."""
        parts, folded = name.count("/") + 1, _fold(name)
        ranked: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for file in self._files_by_name.get(folded.rpartition("/")[2], ()):
            tail = "/".join(file.split("/")[-parts:])
            matches = [tail == name, _fold(tail) == folded, _fold(tail).rpartition(".")[0] == folded]
            if any(matches):
                ranked[file.removesuffix(tail)].append((matches.index(True), file))
        return {folder: [file for rank, file in fits if rank == min(fits)[0]] for folder, fits in ranked.items()}

    def _is_foreign(self, folder: str, held: _Held, table: Path, stage: str) -> bool:
        """Whether the files belong to another table or split, which may well have a `1.png` of its own."""
        path = self.listing.root / folder
        if path in self._usual_places(table):
            return False
        others = (home for home in self._homes if not table.is_relative_to(home))
        if not self.is_named and any(path.is_relative_to(home) for home in others):
            return True
        theirs = stage_of(split_of_folder(folder))
        if not stage or theirs in ("", stage):
            return False
        # Validation rows are often cut from the training table, and their images stay in its folder.
        files = (str(self.listing.root / file) for fits in held.values() for file in fits)
        return stage == TRAIN or any(self.stage_of_file.get(file) == theirs for file in files)

    def _choose(self, holders: dict[str, _Held], table: Path, stage: str) -> dict[str, str]:
        """Images may be spread over folders. A folder that repeats the names of a better one is another set."""
        places = self._usual_places(table)

        def rank(folder: str) -> tuple[bool, int]:
            path = self.listing.root / folder
            is_for_split = bool(stage) and stage_of(split_of_folder(folder)) == stage
            return is_for_split, len(places) - places.index(path) if path in places else 0

        folder_of: dict[str, str] = {}
        for folder in sorted(holders, key=lambda folder: (rank(folder), len(holders[folder])), reverse=True):
            held = holders[folder]
            better = next((folder_of[name] for name in held if name in folder_of), None)
            if better is None:
                folder_of |= dict.fromkeys(held, folder)
            elif rank(better) == rank(folder) and not held.keys() < holders[better].keys():
                first, second = (self.listing.root / rival for rival in sorted([better, folder]))
                raise MemeError(
                    f"Both {first} and {second} hold images that {table.name} names. "
                    "Choose one with --images DIR, or write each image's folder into the table."
                )
        return {name: self._only_file(name, holders[folder][name], table) for name, folder in folder_of.items()}

    def _only_file(self, name: str, files: list[str], table: Path) -> str:
        if len(files) > 1:
            raise MemeError(f"{table}: the image {name!r} could be {' or '.join(files)}. Write its name in full.")
        return str(self.listing.root / files[0])

    def _hint_at_namesakes(self, names: list[str]) -> None:
        folders = Counter(folder for name in names[:100] for folder in self._fits(posixpath.basename(name)))
        if folders:
            listed = first_few((self.listing.root / folder for folder, _ in folders.most_common()), 2)
            self.hints.append(
                f"files with the missing images' names in {listed} (if they are the same, add --images DIR)"
            )
