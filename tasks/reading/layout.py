"""Which of a folder's tables and sheets are the data, and for which split."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ...support.errors import MemeError, check_choice, first_few
from ...support.files import StrPath
from ...support.images import is_image_file
from ..options import DataOptions
from ..tables import Table, normalise
from .account import Account
from .folders import Listing, list_folder
from .formats import SUFFIXES, is_table, read_tables, table_stem
from .image_files import TABLE_FOLDERS
from .image_folders import table_of_images
from .joining import is_joinable, shared_columns
from .json_files import NotATableError
from .own_output import is_answers, is_own_output
from .splits import SPLITS, TEST, TRAIN, VAL, split_in, split_of_folder, stage_of

_SHARD = re.compile(r"[-_]\d+-of-\d+.*|^(part[-_])?\d+$")


class Content(IntEnum):
    """How surely a table holds memes."""

    NOTHING = 0
    PROSE = 1
    MEMES = 2


class Source(NamedTuple):
    table: Table
    split: str


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    """Its stem, without the numbers of a shard."""
    split: str
    site: tuple[str, ...]
    """The folders above it, other than those that only hold tables or name a split."""

    @property
    def is_exact(self) -> bool:
        return normalise(self.name) in SPLITS


@dataclass
class Layout:
    path: Path
    listing: Listing
    options: DataOptions
    known: Collection[str]
    judge: Callable[[Table], Content]
    account: Account
    causes: dict[Path, str] = field(default_factory=dict)
    """Why a table was left."""
    _read: dict[Path, list[Table]] = field(default_factory=dict)
    _faults: list[MemeError] = field(default_factory=list)

    def sources(self) -> list[Source]:
        """Training tables first."""
        named = [(self.locate(file), split) for split in (TRAIN, VAL, TEST) for file in self.options.values(split)]
        taken = {path for path, _ in named} | {self.locate(file) for file in self.options.values("join")}
        stages = {split for _, split in named}
        if self.path.is_dir():
            named += self._discover(taken, stages)
        elif self.path not in taken:
            named.append((self.path, SPLITS.get(normalise(_SHARD.sub("", table_stem(self.path))), "")))
        sources = [source for path, split in named for source in self._open(path, split, is_given=path in taken)]
        if self.options.sheet and not any(source.table.sheet for source in sources):
            raise MemeError(f"--sheet is for workbooks, and {self.path} is read from none.")
        return sorted(sources, key=lambda source: ["", TRAIN, VAL, TEST].index(stage_of(source.split)))

    def locate(self, written: StrPath) -> Path:
        """A path from the working folder, else from the data's."""
        places = (Path(os.path.abspath(folder / Path(written).expanduser())) for folder in (Path(), self.account.root))
        if found := next((place for place in places if place.exists()), None):
            return found
        raise MemeError(f"{written} does not exist, neither here nor in {self.account.root}.")

    def tables_in(self, path: Path) -> list[Table]:
        if path not in self._read:
            self._read[path] = read_tables(path, self.known, self.options.encoding)
        return self._read[path]

    def joinable(self, sources: list[Source]) -> list[Table]:
        """The tables that were left, but have more columns for the first table's rows."""
        taken = {source.table.path for source in sources} | {self.locate(f) for f in self.options.values("join")}
        spare = (file.path for file in self._files() if file.path not in taken and self._content(file.path) is not None)
        return [table for path in spare for table in self.tables_in(path) if is_joinable(sources[0].table, table)]

    def _files(self) -> list[_File]:
        files = []
        for name in filter(self._may_be_table, self.listing.files if self.path.is_dir() else ()):
            folder = name.rpartition("/")[0]
            stem = _SHARD.sub("", table_stem(Path(name)))
            site = [
                part for part in folder.split("/") if part and not split_in(part) and part.lower() not in TABLE_FOLDERS
            ]
            files.append(_File(self.path / name, stem, split_in(stem) or split_of_folder(folder), tuple(site)))
        return files

    def _may_be_table(self, name: str) -> bool:
        """Shared tasks publish `training_set.txt`, but most text files are notes or lists of ids."""
        if not name.lower().endswith(".txt") or not split_in(Path(name).stem):
            return is_table(name)
        try:
            table = self.tables_in(self.path / name)[0]
        except MemeError:
            return False
        return len(table.columns) > 1 and self.judge(table) == Content.MEMES

    def _content(self, path: Path) -> Content | None:
        """None for a file that cannot be read, or that `meme` wrote."""
        try:
            tables = self.tables_in(path)
        except MemeError as error:
            self.causes[path] = "not a table" if isinstance(error, NotATableError) else "cannot be read"
            self._faults += [] if isinstance(error, NotATableError) else [error]
            return None
        is_asked_for = any(map(tables[0].named, self.options.label_columns)) and not is_answers(tables[0])
        if is_own_output(tables[0]) and not is_asked_for:
            self.causes[path] = "it looks like meme's own output"
            return None
        return max(map(self.judge, tables))

    def _discover(self, taken: set[Path], stages: set[str]) -> list[tuple[Path, str]]:
        files = [file for file in self._files() if file.path not in taken]
        by_split = self._by_split([file for file in files if file.split and stage_of(file.split) not in stages])
        if stages or any(split == TRAIN for _, split in by_split):
            return [(file.path, split) for file, split in by_split]
        others = self._best([file for file in files if not file.split])
        if not by_split:
            return self._without_splits(others, files)
        is_sure = any(file.is_exact for file, _ in by_split)
        if others and not is_sure and len(others[0].site) < len(by_split[0][0].site):
            return self._without_splits(others, files)
        if others:
            self.account.label_question = (
                f"No table in {self.path} is named for training. "
                f"If {self.account.name(others[0].path)} is, add --train {quoted(others[0].path)}."
            )
        # Alone, `my_test_data.csv` is no test split.
        is_alone = len(by_split) == 1 and not others and not is_sure
        return [(file.path, "" if is_alone else split) for file, split in by_split]

    def _by_split(self, files: list[_File]) -> list[tuple[_File, str]]:
        """The tables nearest the top. A split's very name wins over a longer one with its word."""
        for depth in sorted({len(file.site) for file in files}):
            rivals: dict[tuple[object, str], list[_File]] = defaultdict(list)
            for file in files:
                if len(file.site) == depth:
                    rivals[file.site, stage_of(file.split)].append(file)
            kept = [[file for file in each if file.is_exact] or self._best(each) for each in rivals.values()]
            if chosen := [pair for each in kept for pair in self._one_for_each_split(each)]:
                return chosen
        return []

    def _one_for_each_split(self, files: list[_File]) -> list[tuple[_File, str]]:
        """Shards are one table. Test tables that differ in name are a split each."""
        tables: dict[str, set[object]] = defaultdict(set)
        for file in files:
            tables[file.split].add(_table_of(file))
        chosen = []
        for file in files:
            rivals = [other for other in files if other.split == file.split]
            if len(tables[file.split]) == 1:
                chosen.append((file, file.split))
            elif file.split == TEST and len({other.name for other in rivals}) == len(tables[TEST]):
                chosen.append((file, normalise(file.name)))
            else:
                option = f"--{stage_of(file.split)}"
                raise MemeError(
                    f"{self.path} has several tables for the `{file.split}` split: {self._names(rivals)}. "
                    f"Choose one, as in {option} {quoted(file.path)}; repeat {option} to read several."
                )
        return chosen

    def _best(self, files: list[_File]) -> list[_File]:
        """Those nearest the top that hold memes, else prose."""
        for depth in sorted({len(file.site) for file in files}):
            content = {file: self._content(file.path) or Content.NOTHING for file in files if len(file.site) == depth}
            if best := max(content.values()):
                return [file for file in content if content[file] == best]
        return []

    def _without_splits(self, best: list[_File], files: list[_File]) -> list[tuple[Path, str]]:
        if not best and self._faults:
            raise self._faults[0]
        if self._images_are_the_data(best):
            return [(self.path, "")]
        best = best or [file for file in files if self.causes.get(file.path) != "not a table"]
        if not best:
            raise MemeError(
                f"{self.path} holds no table and no image. Tables end in {', '.join(SUFFIXES[:8])} or .csv.gz; "
                "name any other with --train FILE."
            )
        if len({_table_of(file) for file in best}) > 1:
            raise self._several(best)
        return [(file.path, "") for file in best]

    def _images_are_the_data(self, best: list[_File]) -> bool:
        """A short table of prose among many images is a code book or a list of sources."""
        if any(self._content(file.path) == Content.MEMES for file in best):
            return False
        return len(self.listing.images) > sum(len(self.tables_in(file.path)[0].lines) for file in best)

    def _several(self, files: list[_File]) -> MemeError:
        first, second = (self.tables_in(file.path)[0] for file in files[:2])
        found = f"{self.path} has several tables: {self._names(files)}."
        if is_joinable(first, second) and is_joinable(second, first):
            keys = ", ".join(first.headings[key] for key in shared_columns(first, second))
            return MemeError(
                f"{found} To join them on `{keys}`, add --train {quoted(first.path)} --join {quoted(second.path)}. "
                "To read just one, give it in place of the folder."
            )
        return MemeError(f"{found} Give one in place of the folder, or name them with --train, --val and --test.")

    def _open(self, path: Path, split: str, is_given: bool) -> list[Source]:
        if path.is_dir():
            listing = self.listing if path == self.listing.root else list_folder(path)
            return [Source(table_of_images(listing, has_splits=split in ("", TRAIN)), split)]
        if not is_table(path.name) and is_image_file(str(path)):
            return [Source(table_of_images(Listing(path.parent, [path.name]), path=path), split)]
        if not is_table(path.name) and not is_given and path.suffix.lower() != ".txt":
            raise MemeError(f"{path} is no table and no image. Tables end in {', '.join(SUFFIXES[:8])} or .csv.gz.")
        tables = self.tables_in(path)
        chosen = self._sheets(tables, split) if len(tables) > 1 or self.options.sheet else [Source(tables[0], split)]
        left = [table.sheet for table in tables if not any(table is source.table for source in chosen)]
        left += [f"{name} (hidden)" for name in tables[0].hidden_sheets]
        if left:
            self.account.add("unused", f"sheets of {self.account.name(path)}: {first_few(left)}")
        return chosen

    def _sheets(self, tables: list[Table], split: str) -> list[Source]:
        by_name = {table.sheet: table for table in tables}
        if self.options.sheet and tables[0].sheet:
            return [Source(by_name[check_choice(f"sheet of {tables[0].path}:", self.options.sheet, by_name)], split)]
        best = max(map(self.judge, tables))
        tables = [table for table in tables if self.judge(table) == best]
        named = [Source(table, split_in(table.sheet)) for table in tables if split_in(table.sheet)]
        if len(named) > 1 and len({source.split for source in named}) == len(named):
            return named
        if len(tables) > 1 and best:
            raise MemeError(
                f"{tables[0].path} has several sheets of data: {first_few(table.sheet for table in tables)}. "
                f'Choose one, as in --sheet "{tables[0].sheet}", or call them train, val and test.'
            )
        return [Source(tables[0], split)]

    def _names(self, files: Iterable[_File]) -> str:
        return first_few((self.account.name(file.path) for file in files), 10)


def _table_of(file: _File) -> object:
    """Equal for the shards of one table."""
    return (file.path.parent, file.name, file.path.suffix) if file.name != table_stem(file.path) else file.path


def quoted(path: Path) -> str:
    return f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
