"""From a path to a checked data set."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ...support.console import say
from ...support.errors import MemeError, check_choice, first_few
from ...support.files import StrPath
from ...tables.codebook import Codebook, find_codebook
from ...tables.columns import USUAL_HEADINGS, ColumnChooser, ColumnError
from ...tables.folders import Listing, list_folder
from ...tables.formats.read import is_table
from ...tables.id_lists import read_id_lists
from ...tables.image_cells import with_first_images
from ...tables.image_files import ImageFinder, home_of
from ...tables.joining import Join
from ...tables.label_store.as_data import as_data
from ...tables.label_store.files import has_history, is_labels_table
from ...tables.layout import Content, FolderLayout, SplitTable
from ...tables.options import DataOptions
from ...tables.own_output import holds_answers, origin_of
from ...tables.read_log import ReadLog
from ...tables.sidecars import add_sidecars
from ...tables.splits import TEST, TRAIN, UNLABELLED, VAL, split_in, stage_of
from ...tables.table import Table, normalise
from ..base import DEVELOPMENT, Dataset, Schema, Task
from ..catalog import TASKS
from ..classify import Classify
from ..items import Item
from ..metrics import METRICS
from . import hints, summary
from .labels import Labeller
from .loaded_tables import LoadedTable, check_labels_not_renamed, check_same_inputs, tell_ids_apart
from .rows import attach_images, attach_rows, check_ids
from .splitting import check_other_split_files, split_by_image_folders, split_by_lists
from .votes import gather_votes, note_conflicts

_DEPTH_BESIDE_A_TABLE = 2
"""A lone table may lie in a home folder, which is not to be searched whole."""


def load_dataset(
    path: StrPath,
    options: DataOptions | None = None,
    schema: Schema | None = None,
    quiet: bool = False,
    passed_over: Collection[Path] = (),
) -> Dataset:
    """Reads `path`, with a model's labels if `schema` is given, and says what it used and what it left.

    `passed_over` are files that are no part of a folder's data, though they may lie in it.
    """
    path = Path(os.path.abspath(Path(path).expanduser()))
    if not path.exists():
        raise MemeError(f"{path} does not exist.")
    loader = _Loader(path, options or DataOptions(), schema, passed_over)
    data = loader.load()
    if not quiet:
        say(loader.describe(data))
    return data.viewed(schema.view if schema else None)


def attach_labels(
    task: Task,
    tables: Sequence[tuple[str, list[Item]]],
    options: DataOptions,
    given: Schema | None,
    log: ReadLog,
    codebook: Codebook | None = None,
) -> Schema:
    """Settles the classes, gives each labelled example its votes, and keeps the others out of training."""
    metric = check_choice("metric", options.metric or task.metric, METRICS)
    schema = Schema(task.name, task.labels or (), task.labels or (), metric, None, options.remembered())
    if given and not task.labels:
        schema = replace(schema, labels=given.labels, spellings=given.spellings, multi_label=given.multi_label)
    schema = Labeller(schema, bool(task.labels or given), given is not None, log, codebook).attach(tables)
    if schema.multi_label and not options.metric:
        # Macro-F1 over many rare labels is mostly noise.
        schema = replace(schema, metric=given.metric if given else "micro-f1")
    for _, items in tables:
        for item in items:
            is_labelled = all(example.votes for example in item.examples)
            if not item.split:
                item.split = TRAIN if is_labelled else TEST
            elif item.split in DEVELOPMENT and not is_labelled and not given:
                item.split = UNLABELLED
    return schema


class _Loader:
    def __init__(self, path: Path, given: DataOptions, schema: Schema | None, passed_over: Collection[Path]) -> None:
        self.path, self.given, self.schema = path, given, schema
        self.remembered = schema.options if schema else DataOptions()
        self.options = self.remembered.updated(given)
        self.log = ReadLog(path if path.is_dir() else path.parent)
        self.listing = list_folder(path) if path.is_dir() else Listing(path.parent)
        self.listing.leave_out(passed_over)
        self.known = {name for task in TASKS.values() for name in task.columns}
        known = self.known | set(map(normalise, self.options.headings))
        self.layout = FolderLayout(path, self.listing, self.options, known, self._judge, self.log)
        if given.images:
            self.given = replace(given, images=self.layout.locate(given.images))
        self.finder = self._finder()
        self.codebook = find_codebook(path)
        joined = (self.layout.tables_in(self.layout.locate(file))[0] for file in given.values("join"))
        self.joins = [Join(self._current(table)) for table in joined]
        self.parts: list[LoadedTable] = []
        self.sidecars: list[Path] = []
        self.id_lists: list[Path] = []

    def load(self) -> Dataset:
        sources = self._sources()
        task = self._task(sources)
        for table, split in sources:
            try:
                self.parts.append(self._read(task, table, split))
            except ColumnError as error:
                if not self.parts and not self._judge(table) and (others := self.layout.joinable(sources)):
                    raise MemeError(f"{error} {hints.how_to_join(table, others[0])}") from error
                # A test table is no reason not to train.
                if self.schema or not self.parts or stage_of(split) != TEST:
                    raise
                self.layout.causes[table.path] = str(error).removeprefix(table.source).strip(": .")
        self._check(sources)
        tell_ids_apart(self.parts, self.log)
        tables = [(part.table.source, part.items) for part in self.parts]
        codebook = None if task.labels else self.codebook
        schema = attach_labels(task, tables, self._to_remember(), self.schema, self.log, codebook)
        by_file: dict[Path, list[Item]] = {}
        for part in self.parts:
            has_sheets = sum(other.table.path == part.table.path for other in self.parts) > 1
            by_file[Path(f"{part.table.path}#{part.table.sheet}") if has_sheets else part.table.path] = part.items
        items = [item for part in self.parts for item in part.items]
        question = self.log.label_question or self._ask(task, sources)
        is_bare = all(part.table.is_bare for part in self.parts)
        files = tuple(self._files_read())
        data = Dataset(task, schema, self.path, items, by_file, question, is_bare, files, self._model_labelled())
        return replace(
            data,
            has_sidecar_text=bool(self.sidecars and self.parts[0].options.text_column),
            has_row_numbers=any(part.options.id_column == "" for part in self.parts),
        )

    def _current(self, table: Table) -> Table:
        if not (is_labels_table(table) or has_history(table.path)):
            return table
        own_codebook = find_codebook(table.path)
        self.codebook = own_codebook or self.codebook
        return as_data(table, self.options, own_codebook)

    def _files_read(self) -> list[Path]:
        tables = [*(part.table for part in self.parts), *(join.other for join in self.joins)]
        return [*(table.path for table in tables), *self.id_lists, *self.sidecars]

    def describe(self, data: Dataset) -> str:
        log = self.log
        for part in self.parts:
            summary.describe_table(part, log)
        for join in self.joins:
            join.describe(log)
        summary.describe_columns(((part.table, part.options) for part in self.parts), data.task.fixed_columns, log)
        summary.describe_classes(data.items, data.schema, log)
        used = summary.describe_images(data.items, log) | set(map(str, data.tables))
        summary.describe_leftovers(self.listing, used, self.layout.causes, log)
        if self.given.images and not data.images:
            log.add("unused", "--images, since no column names images")
        if self.given.label_columns and not any(part.options.label_columns for part in self.parts):
            log.add("unused", f"--label-column {first_few(self.given.label_columns)}, which no table has")
        if data.is_bare and self.parts[0].options.label_columns == ("folder",) and not self.schema:
            log.add("note", 'the subfolders are taken for classes (if they are not, add --label-column "")')
        for hint in self.finder.hints:
            log.add("unused", hint)
        note_conflicts([item for item in data.items if item.split in DEVELOPMENT], log)
        if log.label_question and not self.schema:
            log.add("note", log.label_question)
        return log.text(f"Read {self.path} ({data.task.name}):")

    def _finder(self) -> ImageFinder:
        if self.given.images:
            folder = Path(self.given.images)
            if not folder.is_dir():
                raise MemeError(f"--images must be a folder, but {folder} is a file.")
            return ImageFinder(list_folder(folder), is_named=True)
        home = home_of(self.log.root)
        if home == self.path:
            return ImageFinder(self.listing)
        listing = list_folder(home, _DEPTH_BESIDE_A_TABLE)
        return ImageFinder(listing, is_shared=sum(map(is_table, listing.files)) > 1)

    def _judge(self, table: Table) -> Content:
        if any(task.recognises(table, self.options) for task in TASKS.values()):
            return Content.MEMES
        chooser = ColumnChooser(table, self.finder)
        if chooser.has_images():
            return Content.MEMES
        return Content.PROSE if chooser.prose(DataOptions()) else Content.NOTHING

    def _sources(self) -> list[SplitTable]:
        sources = []
        for saved, split in self.layout.sources():
            table = self._current(saved)
            if not table.lines and stage_of(split) != TEST:
                raise MemeError(f"{table.source} is empty: the {split or 'only'} split has no rows. Add rows to it.")
            if not table.lines:
                self.layout.causes[table.path] = "no rows"
                continue
            for join in self.joins:
                table = join.apply(table)
            sources.append(SplitTable(table, split))
        if not sources:
            raise MemeError(f"{self.path} has no rows.")
        return sources

    def _task(self, sources: list[SplitTable]) -> Task:
        plain = TASKS[Classify.name]
        wanted = self.schema.task if self.schema else self.given.task
        if self.given.task not in (None, wanted):
            raise MemeError(f"--task is {self.given.task}, but this is a {wanted} model. Drop --task.")
        task = TASKS[check_choice("task", wanted, TASKS)] if wanted else None
        if task and (self.given.task == plain.name or all(table.is_bare for table, _ in sources)):
            return task
        for table, _ in sources:
            options = self.options if task in (None, plain) else DataOptions()
            found = next((each for each in TASKS.values() if each != plain and each.recognises(table, options)), plain)
            if task and task != found:
                raise MemeError(f"{table.source} holds {found.name} data, but {task.name} data is expected here.")
            task = found
        return task or plain

    def _read(self, task: Task, table: Table, split: str) -> LoadedTable:
        chooser = self._chooser(task, table, split)
        if not task.query and not is_labels_table(table):
            chooser, sidecars = add_sidecars(chooser, self.known)
            self.sidecars += sidecars
        table, options = chooser.table, task.choose_columns(chooser)
        if table.is_bare and task.query:
            # Each has one empty query, until the images are read.
            items = [task.bare_item(ref.name, ref, "", [""]) for ref in table.values("image")]
        else:
            fixed = task.fixed_columns.intersection(task.ocr_fields.values())
            columns = filter(None, map(table.named, [options.image_column, *sorted(fixed)]))
            items = list(task.read(with_first_images(table, columns, self.finder), split, options))
        attach_rows(items, table, split, options)
        if holds_answers(table, options) and not self._takes_answers:
            self._drop_answers(table, items)
        if split in ("", TRAIN) and not options.split_column and self.options.split_column is None:
            self._divide(items, table, split, options)
        attach_images(items, table, self.finder)
        items = gather_votes(items, options, bool(self.given.votes or self.given.coder_column), table.source)
        check_ids(items, table, options)
        return LoadedTable(table, split, options, items)

    def _divide(self, items: list[Item], table: Table, split: str, options: DataOptions) -> None:
        """Gives the rows the splits that lists of ids or the images' folders name."""
        lists = self.layout.id_lists
        if lists and split_by_lists(items, table, options, lists, self.log):
            self.id_lists += [each.path for each in lists]
        elif not (split or table.is_bare) and split_by_image_folders(items):
            self.log.add("note", 'the splits are those of the images\' folders (if not, add --split-column "")')
        elif not (split or self.schema) and options.label_columns:
            self._check_no_splits_are_missed(items, table)

    def _check_no_splits_are_missed(self, items: list[Item], table: Table) -> None:
        if self.path.is_dir():
            check_other_split_files(items, table, self.layout.unread_split_files(table.path))
            return
        beside = (self.finder.listing.root / name for name in self.finder.listing.files if name.endswith(".txt"))
        for path in beside:
            if read_id_lists(path, split_in(path.stem), self.known):
                self.log.add("unused", f"{self.log.name(path)}; if it lists a split, give the folder as DATA")

    @property
    def _takes_answers(self) -> bool:
        """A model's answers are labels only where the user says so, or names their column."""
        return bool(self.given.model_labelled or self.given.label_columns)

    def _model_labelled(self) -> dict[str, str]:
        parts = [part for part in self.parts if self._takes_answers and holds_answers(part.table, part.options)]
        if self.given.model_labelled and not parts:  # Another program's answers look like people's labels.
            parts = self.parts
        tables_of: dict[str, list[Table]] = {}
        for part in parts:
            self.log.add("note", f"the labels of {self.log.name(part.table.path)} are a model's answers")
            for split in {item.split for item in part.items}:
                tables_of.setdefault(split, []).append(part.table)
        return {split: origin_of(tables) for split, tables in sorted(tables_of.items())}

    def _drop_answers(self, table: Table, items: list[Item]) -> None:
        for item in items:
            for example in item.examples:
                example.label = None
        self.log.label_question = hints.ask_about_answers(table)

    def _chooser(self, task: Task, table: Table, split: str) -> ColumnChooser:
        if not self.parts:
            return ColumnChooser(table, self.finder, split, self.given, self.remembered)
        first, given = self.parts[0], self.given
        preferred = self.options.updated(
            DataOptions(text_column=first.options.text_column or None, image_column=first.options.image_column or None)
        )
        # Tables are often published with other headings for the test split, and without its coders.
        optional = ["split_column"]
        if stage_of(split) == TEST:
            optional += ["text_column", "image_column", "caption_column", "group_column", "coder_column"]
        given = replace(given, **dict.fromkeys(optional))
        passed_over = summary.unused_columns(first.table, first.options, task.fixed_columns)
        return ColumnChooser(table, self.finder, split, given, preferred, passed_over)

    def _check(self, sources: list[SplitTable]) -> None:
        first = self.parts[0]
        for each in self.layout.id_lists:
            if each.is_given and each.path not in self.id_lists:
                raise MemeError(
                    f"{each.path} is a list of ids, but there is no table for it to divide: that takes one for all "
                    "rows, with no split column. Name a table in its place."
                )
        for part in self.parts[1:]:
            if part.split == VAL:
                check_same_inputs(first, part)
            if part.split == VAL and not self.schema:
                check_labels_not_renamed(first, part)
        found_no_text = first.options.text_column == "" and self.options.text_column is None
        if found_no_text and not self.options.ocr and not self.schema:
            hints.check_text_is_not_elsewhere(first.table, self.layout.joinable(sources), self.finder)

    def _to_remember(self) -> DataOptions:
        """An unusual heading that was taken for the text is looked for again in new data."""
        text = self.parts[0].options.text_column
        is_usual = normalise(text) in ("", *USUAL_HEADINGS["text"], *USUAL_HEADINGS["caption"])
        return self.options if is_usual or self.schema else replace(self.options, text_column=text)

    def _ask(self, task: Task, sources: list[SplitTable]) -> str:
        """Why there are no labels to learn from, or for a model none to score. Empty if there are."""
        first = self.parts[0]
        labelled = {item.split for part in self.parts for item in part.items if any(e.votes for e in item.examples)}
        if TRAIN in labelled or (labelled and self.schema):
            return ""
        if not first.options.label_columns and not task.labels:
            return hints.ask_for_label_column(first, self.given, self.layout.joinable(sources), self.finder)
        if labelled:
            return f"{self.path} has no labelled training examples. Name the training table with --train FILE."
        return f"{first.table.source} has no label{' that the model knows' if self.schema else ''} in any row."
