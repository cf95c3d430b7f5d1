"""Gathering the labels of a corpus from its own table and from labels tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..support import limits
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import StrPath
from ..tasks import DataOptions
from ..tasks.reading.columns import USUAL_HEADINGS
from ..tasks.reading.label_cells import CellReader, Ticks, check_not_joined
from ..tasks.schema import label_key
from ..tasks.tables import Row, Table, cell_list, cell_text, normalise
from .labels import default_labels_path, plain_cell, read_draw, read_labels
from .memes import Memes
from .row_finder import RowFinder
from .sampling.draws import WAYS, Coding

_OWN = "\0own"
"""The coder of a label in the data's own table that names none."""

Tables = StrPath | Sequence[StrPath]


def labels_tables(data: StrPath, labels: Tables) -> list[Path]:
    """Those named, or else the data's default one if it exists."""
    named = labels if isinstance(labels, Sequence) and not isinstance(labels, str) else [labels]
    paths = {Path(path).expanduser().resolve(): Path(path).expanduser() for path in named}
    default = default_labels_path(data)
    if not default.is_file() or default.resolve() in paths:
        return list(paths.values())
    say(f"{default} is not read, since --labels names other tables." if paths else f"Reading the labels in {default}.")
    return list(paths.values()) or [default]


def coder_key(coder: str, table: Path) -> str:
    """Two tables that name no coder may well be two people's."""
    return coder or f"\0{table}"


@dataclass
class Gathered:
    coding: Coding
    waiting: list[int] = field(default_factory=list)
    """Rows that were drawn, and that nobody has labelled or skipped."""
    notes: list[str] = field(default_factory=list)
    """What was not used, and why."""

    def class_of(self, name: str) -> int:
        """A new name adds a class."""
        keys = self._places
        if (key := label_key(name)) not in keys:
            if len(keys) >= limits.CLASSES:
                raise MemeError(f"There are more different labels than the limit of {limits.CLASSES:,}.")
            keys[key] = len(self.coding.classes)
            self.coding.classes.append(name)
        return keys[key]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {label_key(name): place for place, name in enumerate(self.coding.classes)}


@dataclass(eq=False)
class Gatherer:
    """It can read the tables again and again as they grow."""

    memes: Memes
    options: DataOptions
    """As the user gave them, before the data's own columns were filled in."""

    def gather(self, paths: Sequence[Path], classes: Sequence[str] = (), multi_label: bool = False) -> Gathered:
        """`classes` come first, and those that the tables name follow."""
        is_multi_label = multi_label or bool(self.options.multi_label or self.options.label_separator)
        found = Gathered(Coding(len(self.memes), [], is_multi_label))
        for name in classes:
            found.class_of(name)
        self._add_own_labels(found)
        self._add_own_draws(found)
        tables = [read_labels(path, self.options.encoding) for path in paths]
        for table in tables:
            self._add_table(found, table)
        if not found.coding.multi_label and self.options.multi_label is None and tables:
            check_not_joined(found.coding.classes)
        found.waiting = [row for row in dict.fromkeys(found.waiting) if row not in found.coding.votes]
        return found

    def _add_own_labels(self, found: Gathered) -> None:
        data = self.memes.source.data
        if data.task.query and not data.task.long_context:
            found.notes.append(f"The data's own labels are of each {data.task.query}, not of memes, so are not used.")
            return
        if data.is_bare and not self.options.label_columns:
            if data.schema.labels:
                found.notes.append("The subfolders are not taken for labels here. To take them: --label-column folder")
            return
        if data.label_question and any(cell_text(item.examples[0].label) for item in data.items):
            raise MemeError(data.label_question)
        found.coding.multi_label |= data.schema.multi_label
        places = [found.class_of(name) for name in data.schema.labels]
        for row, item in enumerate(data.items):
            for number, vote in enumerate(item.examples[0].votes):
                coder = vote.coder or f"{_OWN}{number or ''}"
                found.coding.vote(row, [places[label] for label in vote.classes], coder)

    def _add_own_draws(self, found: Gathered) -> None:
        """A user may paste the columns of a labels table into their own."""
        data = self.memes.source.data
        headings = {normalise(heading): heading for heading in data.items[0].cells}
        if "drawn" not in headings:
            return
        for row, item in enumerate(data.items):
            cells = Row(str(data.path), item.line, {name: item.cells.get(key) for name, key in headings.items()})
            if cell_text(cells.cells["drawn"]).strip().casefold() in WAYS and (draw := read_draw(cells, row)):
                found.coding.record(draw)
        sizes = [draw.corpus_size or 0 for draw in found.coding.draws.values()]
        if len(sizes) == len(data.items) < max(sizes, default=0):
            raise MemeError(
                f"{data.path} holds {len(sizes):,} memes drawn from a corpus of {max(sizes):,}. "
                "Give that corpus as DATA, and this table with --labels."
            )

    def _add_table(self, found: Gathered, table: Table) -> None:
        columns = self._label_columns(table)
        coder_column = table.named(self.options.coder_column) or table.find(*USUAL_HEADINGS["coder"])
        reader = CellReader(self.options, found.coding.classes)
        unmatched, blank, denials, replaced = [], [], 0, 0
        for cells in table:
            if (row := self._finder.find(cells, table)) is None:
                unmatched.append(cells.line)
                continue
            if draw := read_draw(cells, row):
                found.coding.record(draw)
            names = self._names(cells, columns, reader, found.coding)
            coder = coder_key(plain_cell(cells.cells.get(coder_column or "")), table.path)
            if names is None:
                if not cells.text("time"):
                    blank.append((row, coder))
                continue
            denials += not names
            own = found.coding.votes.get(row, {}).pop(_OWN, None)
            found.coding.vote(row, map(found.class_of, names), coder)
            replaced += own not in (None, found.coding.votes[row][coder])
        if unmatched and len(unmatched) == len(table.lines):
            raise MemeError(f"No row of {table.source} is a meme of this data, by its id, image or text.")
        if unmatched:
            found.notes.append(f"{table.source}: not in the data, so not used: lines {first_few(unmatched)}.")
        if replaced:
            found.notes.append(f"{table.source} takes the place of {replaced:,} other labels in the data's own table.")
        if reader.placeholders:
            found.notes.append(f"{table.source}: read as no label: {first_few(reader.placeholders)}.")
        is_begun = len(blank) + len(unmatched) < len(table.lines)
        self._settle_blanks(found, table, blank, could_be_none=is_begun and not denials and not reader.placeholders)

    def _label_columns(self, table: Table) -> dict[str, str]:
        """From heading to name."""
        if not table.lines:
            return {}
        named = {heading: table.named(heading) for heading in self.options.label_columns}
        if named and all(named.values()):
            return {heading: column for heading, column in named.items() if column}
        # Label Studio keeps the blank `label` that it was given, and puts its answers beside it.
        usual = [name for name in (*USUAL_HEADINGS["label"], *table.label_columns, "choice") if name in table.columns]
        filled = [name for name in usual if any(map(cell_text, table.values(name)))]
        if not usual:
            columns = first_few(table.headings.values(), 12)
            raise MemeError(f"{table.source} has no `label` column, only {columns}. Name it with --label-column.")
        return {"label": (filled or usual)[0]}

    def _names(self, cells: Row, columns: dict[str, str], reader: CellReader, coding: Coding) -> list[str] | None:
        values = {heading: cells.cells.get(column) for heading, column in columns.items()}
        cell = Ticks(values) if len(values) > 1 else next(iter(values.values()))
        try:
            names = reader.read(cell)
        except MemeError as error:
            raise cells.error(str(error).rstrip(".")) from error
        if names is None:
            return None
        # Label Studio's JSON gives even a single choice as a list, but no CSV does.
        is_written_list = isinstance(cell, str) and cell_list(cell) is not None
        if self.options.multi_label is False and len(names) != 1:
            raise cells.error(f"{len(names)} labels, but --single-label allows just one")
        if self.options.multi_label is None and (len(names) != 1 or is_written_list or isinstance(cell, Ticks)):
            coding.multi_label = True
        return [plain_cell(name) for name in names]

    def _settle_blanks(self, found: Gathered, table: Table, blank: list[tuple[int, str]], could_be_none: bool) -> None:
        """With several labels to a meme, people leave the cell blank both when none applies and when not done."""
        blank = [(row, coder) for row, coder in blank if row not in found.coding.votes]
        if found.coding.multi_label and "" in self.options.values("keep_label"):
            for row, coder in blank:
                found.coding.vote(row, [], coder)
            return
        is_by_hand = not any(cells.text("time") for cells in table)
        is_open = could_be_none and is_by_hand and "" not in self.options.values("missing_label")
        if found.coding.multi_label and blank and is_open:
            raise MemeError(
                f"{table.source} has {len(blank):,} blank labels. Write [] where no label applies. If that is what "
                'all the blanks mean, add --keep-label ""; if they are not labelled yet, --missing-label "".'
            )
        found.waiting += [row for row, _ in blank if row in found.coding.draws]

    @cached_property
    def _finder(self) -> RowFinder:
        return RowFinder(self.memes, self.options)
