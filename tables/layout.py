"""Which of a folder's tables and sheets are the data, and for which split."""

import os
import posixpath
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..support.errors import MemeError, check_choice, first_few
from ..support.files import StrPath
from ..support.images import is_image_file
from .columns import USUAL_HEADINGS
from .folders import Listing, list_folder
from .formats.json_files import NotATableError
from .formats.read import SUFFIXES, is_table, read_tables, table_stem
from .id_lists import IdList, read_id_lists
from .image_files import TABLE_FOLDERS
from .image_folders import table_of_images
from .joining import is_copy, is_joinable, shared_columns
from .options import DataOptions
from .own_output import has_class_probabilities, is_answers, is_own_output
from .read_log import ReadLog
from .splits import SPLITS, TEST, TRAIN, VAL, split_in, split_of_folder, stage_of
from .table import Table, normalise

_SHARD = re.compile(r"[-_]\d+-of-\d+.*|^(part[-_])?\d+$")
_OWN_OUTPUT = "it looks like meme's own output"
_ANSWERS = "it looks like a model's answers; if its labels are people's, add --label-column label"
_TEXT_SUFFIXES = (".txt", ".lst", ".list", ".json", ".yaml", ".yml", ".csv", ".tsv")
_MOST_TEXT_FILES = 50
"""A folder with more has one for each meme, and none of them is a table."""


class Content(IntEnum):
    """How surely a table holds memes."""

    NOTHING = 0
    PROSE = 1
    MEMES = 2


class SplitTable(NamedTuple):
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

    @property
    def is_text(self) -> bool:
        return self.path.suffix.lower() == ".txt"


@dataclass
class FolderLayout:
    path: Path
    listing: Listing
    options: DataOptions
    known: Collection[str]
    judge: Callable[[Table], Content]
    log: ReadLog
    causes: dict[Path, str] = field(default_factory=dict)
    """Why a table was left."""
    id_lists: list[IdList] = field(default_factory=list)
    """Those that may divide a table, once `sources` has run."""
    _read: dict[Path, list[Table]] = field(default_factory=dict)
    _faults: list[MemeError] = field(default_factory=list)

    def sources(self) -> list[SplitTable]:
        """Training tables first."""
        named = [(self.locate(file), split) for split in (TRAIN, VAL, TEST) for file in self.options.values(split)]
        taken = {path for path, _ in named} | {self.locate(file) for file in self.options.values("join")}
        self.id_lists = self._find_id_lists(named, taken)
        named = [(path, split) for path, split in named if not self._is_id_list(path)]
        stages = {split for _, split in named}
        if self.path.is_dir():
            named += self._discover(taken, stages)
        elif self.path not in taken:
            named.append((self.path, SPLITS.get(normalise(_SHARD.sub("", table_stem(self.path))), "")))
        sources = [source for path, split in named for source in self._open(path, split, is_given=path in taken)]
        with_table = {stage_of(source.split) for source in sources}
        self.id_lists = [each for each in self.id_lists if each.is_given or stage_of(each.split) not in with_table]
        if self.options.sheet and not any(source.table.sheet for source in sources):
            raise MemeError(f"--sheet is for workbooks, and {self.path} is read from none.")
        return sorted(sources, key=lambda source: ["", TRAIN, VAL, TEST].index(stage_of(source.split)))

    def locate(self, written: StrPath) -> Path:
        """A path from the working folder, else from the data's."""
        places = (Path(os.path.abspath(folder / Path(written).expanduser())) for folder in (Path(), self.log.root))
        if found := next((place for place in places if place.exists()), None):
            return found
        raise MemeError(f"{written} does not exist, neither here nor in {self.log.root}.")

    def tables_in(self, path: Path) -> list[Table]:
        if path not in self._read:
            self._read[path] = read_tables(path, self.known, self.options.encoding)
        return self._read[path]

    def joinable(self, sources: list[SplitTable]) -> list[Table]:
        """The tables that were left, but have more columns for the first table's rows."""
        taken = {source.table.path for source in sources} | {self.locate(f) for f in self.options.values("join")}
        spare = (file.path for file in self._files() if file.path not in taken and self._content(file.path) is not None)
        ours = sources[0].table
        others = (path for path in spare if _without_format(path) != _without_format(ours.path))
        return [table for path in others for table in self.tables_in(path) if is_joinable(ours, table)]

    def unread_split_files(self, table: Path) -> list[Path]:
        """Text files that are named for a split or for splits, but that are no table of memes."""
        names = (name for name in self.listing.files if name.lower().endswith(_TEXT_SUFFIXES))
        paths = [self.path / name for name in names if _names_splits(name) and name not in self.listing.sidecars]
        joined = set(map(self.locate, self.options.values("join")))
        paths = [path for path in paths if path != table and path not in joined][:_MOST_TEXT_FILES]
        return [path for path in paths if not is_table(path.name) or self._may_be_list(path)]

    def _may_be_list(self, path: Path) -> bool:
        content = self._content(path)
        if content is None:
            return self.causes[path] not in (_OWN_OUTPUT, _ANSWERS)
        return content == Content.NOTHING or len(self.tables_in(path)[0].columns) <= 2

    def _find_id_lists(self, named: list[tuple[Path, str]], taken: set[Path]) -> list[IdList]:
        given = [each._replace(is_given=True) for path, split in named for each in self._id_lists_in(path, split)]
        files = [file for file in self._possible_tables if file.path not in taken]
        files = [file for file in files if _names_splits(file.name) or file.name.isalpha()]  # Not `train/7.txt`.
        found = [(file, each) for file in files for each in self._id_lists_in(file.path, file.split)]
        # As with tables, `train.txt` wins over `trainval.txt`, and an option over both.
        exact = {each.split for file, each in found if file.is_exact}
        best = [each for file, each in found if file.is_exact or each.split not in exact]
        return given + [each for each in best if stage_of(each.split) not in {other.split for other in given}]

    def _id_lists_in(self, path: Path, split: str) -> list[IdList]:
        """A CSV file that names images under a heading is a table of one column."""
        lists = read_id_lists(path, split, self.known)
        if lists and path.suffix.lower() in (".csv", ".tsv") and self._content(path):
            has_heading = not re.search(r"\d", self.tables_in(path)[0].columns[0])
            return [] if has_heading else lists
        return lists

    def _is_id_list(self, path: Path) -> bool:
        return any(each.path == path for each in self.id_lists)

    def _files(self) -> list[_File]:
        """The folder's tables."""
        files = (file for file in self._possible_tables if not self._is_id_list(file.path))
        return [file for file in files if not file.is_text or self._holds_memes(file.path)]

    @cached_property
    def _possible_tables(self) -> list[_File]:
        names = self.listing.files if self.path.is_dir() else []
        texts = [name for name in names if name.lower().endswith(".txt")]
        texts_in = Counter(map(posixpath.dirname, texts))
        few_texts = {name for name in texts if texts_in[posixpath.dirname(name)] <= _MOST_TEXT_FILES}
        few_texts.update(filter(_names_splits, texts))
        files = []
        for name in names:
            if (is_table(name) and name not in self.listing.sidecars) or name in few_texts:
                folder = posixpath.dirname(name)
                stem = _SHARD.sub("", table_stem(Path(name)))
                parts = (part for part in folder.split("/") if part and not split_in(part))
                site = tuple(part for part in parts if part.lower() not in TABLE_FOLDERS)
                files.append(_File(self.path / name, stem, split_in(stem) or split_of_folder(folder), site))
        return files

    def _holds_memes(self, path: Path) -> bool:
        """Data sets are published as `posts.txt`, but most text files are notes."""
        try:
            table = self.tables_in(path)[0]
        except MemeError:
            return False
        is_grid = len(table.columns) > 1 and sum(len(cells) > 1 for _, cells in table.lines) > len(table.lines) / 2
        has_labels = table.find(*USUAL_HEADINGS["label"]) or any(map(table.named, self.options.label_columns))
        return is_grid and self.judge(table) >= (Content.PROSE if has_labels else Content.MEMES)

    def _content(self, path: Path) -> Content | None:
        """None for a file that cannot be read, or that `meme` wrote."""
        try:
            tables = self.tables_in(path)
        except MemeError as error:
            self.causes[path] = "not a table" if isinstance(error, NotATableError) else "cannot be read"
            if not isinstance(error, NotATableError):
                self._faults.append(error)
            return None
        is_asked_for = any(map(tables[0].named, self.options.label_columns)) and not is_answers(tables[0])
        if is_own_output(tables[0]) and not is_asked_for:
            self.causes[path] = _OWN_OUTPUT
            return None
        if has_class_probabilities(tables[0]) and not is_asked_for:
            self.causes[path] = _ANSWERS
            return None
        return max(map(self.judge, tables))

    def _discover(self, taken: set[Path], stages: set[str]) -> list[tuple[Path, str]]:
        files = [file for file in self._files() if file.path not in taken]
        by_split = self._by_split([file for file in files if file.split and stage_of(file.split) not in stages])
        if stages or any(split == TRAIN for _, split in by_split):
            return [(file.path, split) for file, split in by_split]
        others = self._best([file for file in files if not file.split and not file.is_text])
        # A README that lists the columns can look like a table.
        if not any(self._content(file.path) == Content.MEMES for file in others):
            others += self._best([file for file in files if not file.split and file.is_text])
        if not by_split:
            return self._without_splits(others, files)
        is_sure = any(file.is_exact for file, _ in by_split)
        if others and not is_sure and len(others[0].site) < len(by_split[0][0].site):
            return self._without_splits(others, files)
        if others:
            self.log.label_question = (
                f"No table in {self.path} is named for training. "
                f"If {self.log.name(others[0].path)} is, add --train {shell_quoted(others[0].path)}."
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
            best = ([file for file in each if file.is_exact] or self._best(each) for each in rivals.values())
            kept = map(self._without_copies, best)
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
                    f"Choose one, as in {option} {shell_quoted(file.path)}; repeat {option} to read several."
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
        best = self._without_copies(best)
        if len({_table_of(file) for file in best}) > 1:
            raise self._several(best)
        return [(file.path, "") for file in best]

    def _without_copies(self, files: list[_File]) -> list[_File]:
        """A table that is saved in two formats is read once."""
        kept: list[_File] = []
        for file in files:
            namesakes = (other for other in kept if _without_format(other.path) == _without_format(file.path))
            if original := next((other for other in namesakes if self._are_copies(other.path, file.path)), None):
                self.causes[file.path] = f"the same as {original.path.name}"
            else:
                kept.append(file)
        return kept

    def _are_copies(self, path: Path, other: Path) -> bool:
        if self._content(path) is None or self._content(other) is None:
            return False
        ours, theirs = ([table for table in self.tables_in(each) if self.judge(table)] for each in (path, other))
        return len(ours) == len(theirs) > 0 and all(map(is_copy, ours, theirs, strict=True))

    def _images_are_the_data(self, best: list[_File]) -> bool:
        """A short table of prose among many images is a code book or a list of sources."""
        if any(self._content(file.path) == Content.MEMES for file in best):
            return False
        return len(self.listing.images) > sum(len(self.tables_in(file.path)[0].lines) for file in best)

    def _several(self, files: list[_File]) -> MemeError:
        first, second = (self.tables_in(file.path)[0] for file in files[:2])
        found = f"{self.path} has several tables: {self._names(files)}."
        if _without_format(first.path) == _without_format(second.path):
            return MemeError(f"{found} They share a name, but differ. Give the right one in place of the folder.")
        if is_joinable(first, second) and is_joinable(second, first):
            keys = ", ".join(first.headings[key] for key in shared_columns(first, second))
            return MemeError(
                f"{found} To join them on `{keys}`, "
                f"add --train {shell_quoted(first.path)} --join {shell_quoted(second.path)}. "
                "To read just one, give it in place of the folder."
            )
        return MemeError(f"{found} Give one in place of the folder, or name them with --train, --val and --test.")

    def _open(self, path: Path, split: str, is_given: bool) -> list[SplitTable]:
        if path.is_dir():
            listing = self.listing if path == self.listing.root else list_folder(path)
            return [SplitTable(table_of_images(listing, has_splits=split in ("", TRAIN)), split)]
        if not is_table(path.name) and is_image_file(str(path)):
            return [SplitTable(table_of_images(Listing(path.parent, [path.name]), path=path), split)]
        if not is_table(path.name) and not is_given and path.suffix.lower() != ".txt":
            raise MemeError(f"{path} is no table and no image. Tables end in {', '.join(SUFFIXES[:8])} or .csv.gz.")
        tables = self.tables_in(path)
        chosen = (
            self._sheets(tables, split) if len(tables) > 1 or self.options.sheet else [SplitTable(tables[0], split)]
        )
        left = [table.sheet for table in tables if not any(table is source.table for source in chosen)]
        left += [f"{name} (hidden)" for name in tables[0].hidden_sheets]
        if left:
            self.log.add("unused", f"sheets of {self.log.name(path)}: {first_few(left)}")
        return chosen

    def _sheets(self, tables: list[Table], split: str) -> list[SplitTable]:
        by_name = {table.sheet: table for table in tables}
        if self.options.sheet and tables[0].sheet:
            return [
                SplitTable(by_name[check_choice(f"sheet of {tables[0].path}:", self.options.sheet, by_name)], split)
            ]
        best = max(map(self.judge, tables))
        tables = [table for table in tables if self.judge(table) == best]
        named = [SplitTable(table, split_in(table.sheet)) for table in tables if split_in(table.sheet)]
        if len(named) > 1 and len({source.split for source in named}) == len(named):
            return named
        if len(tables) > 1 and best:
            raise MemeError(
                f"{tables[0].path} has several sheets of data: {first_few(table.sheet for table in tables)}. "
                f'Choose one, as in --sheet "{tables[0].sheet}", or call them train, val and test.'
            )
        return [SplitTable(tables[0], split)]

    def _names(self, files: Iterable[_File]) -> str:
        return first_few((self.log.name(file.path) for file in files), 10)


def _table_of(file: _File) -> object:
    """Equal for the shards of one table."""
    return (file.path.parent, file.name, file.path.suffix) if file.name != table_stem(file.path) else file.path


def _names_splits(name: str) -> bool:
    stem = Path(name).stem
    return bool(split_in(stem)) or "split" in stem.lower()


def _without_format(path: Path) -> Path:
    return path.with_name(table_stem(path))


def shell_quoted(path: Path) -> str:
    return f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
