"""Gathering the labels of a corpus from its own table and from labels tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...support import limits
from ...support.errors import MemeError, counted, first_few
from ...tables.codebook import Codebook, find_codebook
from ...tables.label_cells import CellReader, check_not_joined
from ...tables.label_store.cells import ENTRY_KEY, MEME_KEY, is_earlier, name_key, plain_cell
from ...tables.label_store.keys import SampleKey
from ...tables.table import Row, Table, cell_text, normalise
from ..statistics.draws import WAYS, Coding, Draw
from .drawn import DrawnMemes
from .label_lines import LabelLine, LabelLineReader
from .label_tables import LabelTables

OWN = "\0own"
"""The coder of a label in the data's own table that names none."""

_Located = list[tuple[Row, int | None]]


def unsigned(table: Path) -> str:
    """The coder of the labels in a table that name none. Two such tables may well be two people's."""
    return f"\0{table}"


@dataclass
class Gathered:
    coding: Coding
    codebook: Codebook | None = None
    waiting: dict[int, None] = field(default_factory=dict)
    """Rows that were drawn, and that nobody has labelled or skipped."""
    only_shown: set[int] = field(default_factory=set)
    """Those of them that the page drew last, and that are in no table yet."""
    own_labels: int = 0
    """How many memes have a label in the data's own table."""
    gone: int = 0
    """How many labelled memes the corpus does not hold."""
    skipped: set[int] = field(default_factory=set)
    """Rows that were drawn by chance, and that a coder passed over."""
    missing: int = 0
    """How many memes were drawn by chance and left out of their table. They count as skipped."""
    singled_out: int = 0
    """How many memes seem to have been deleted from the corpus because they were drawn. They count as skipped."""
    unplaced: list[tuple[Draw, SampleKey | None]] = field(default_factory=list)
    """Draws by chance from a corpus that has changed since, in ways that no history records."""
    notes: list[str] = field(default_factory=list)
    """What was not used, and why."""
    _places: dict[str, int] = field(default_factory=dict)

    def class_of(self, name: str) -> int:
        """A new name adds a class."""
        if (key := name_key(name)) not in self._places:
            if len(self._places) >= limits.CLASSES:
                raise MemeError(f"There are more different labels than the limit of {limits.CLASSES:,}.")
            self._places[key] = len(self.coding.classes)
            self.coding.classes.append(name)
        return self._places[key]


def gather(
    tables: LabelTables, codebook: Codebook | None = None, assume_random: bool = False, is_final: bool = False
) -> Gathered:
    """From `tables` as they were last read. Their own codebook comes before `codebook`, and that before the data's.

    For `assume_random` and `is_final`, see `DrawnMemes.settle`.
    """
    current = tables.current()
    located = list(zip(current, tables.finder.locate(current), strict=True))
    codebook, notes = tables.own_codebook() or codebook, []
    if codebook is None and (codebook := find_codebook(tables.memes.source.data.path)):
        readers = [(LabelLineReader(table, tables.options, [], codebook), lines) for table, lines in located]
        ballots = (ballot for reader, lines in readers for line, _ in lines for ballot in reader.read(line))
        if not codebook.is_about(name for ballot in ballots for name in ballot.names or ()):
            notes.append(f"{codebook.path.name} is not used, since it has none of these labels.")
            codebook = None

    gatherer = _Gatherer(tables, codebook)
    found = gatherer.found
    found.notes += notes
    gatherer.add_own_labels()
    found.own_labels = len(found.coding.votes)
    gatherer.add_own_draws()
    for table, lines in located:
        gatherer.add_table(table, lines)
    coding = found.coding
    if not (codebook or coding.multi_label) and tables.options.multi_label is None and located:
        check_not_joined(coding.classes)
    found.unplaced = gatherer.drawn.settle(coding, assume_random, is_final)
    found.skipped = gatherer.drawn.skipped(coding) - found.only_shown
    found.missing = gatherer.drawn.missing()
    found.singled_out = gatherer.drawn.singled_out()
    has_label = coding.source_of(coding.votes) >= 0
    found.waiting = {row: None for row in found.waiting if row in coding.draws and not has_label[row]}
    return found


class _Gatherer:
    def __init__(self, tables: LabelTables, codebook: Codebook | None) -> None:
        self.tables, self.options, self.data = tables, tables.options, tables.memes.source.data
        several = bool(self.options.multi_label or self.options.label_separator)
        several = codebook.several_given(self.options) if codebook else several
        self.found = Gathered(Coding(len(tables.memes), [], several, copies=tables.keys.copies), codebook)
        if codebook:
            for name in codebook.classes:
                self.found.class_of(name)
        self.drawn = DrawnMemes(tables.frames)
        self._rules = CellReader(self.options, codebook=codebook if tables.is_strict else None)
        self._times: dict[tuple[int, str], float | None] = {}
        self._only_shown = tables.only_shown()

    def add_own_labels(self) -> None:
        data, found, codebook = self.data, self.found, self.found.codebook
        if data.task.query and not data.task.long_context:
            found.notes.append(f"The data's own labels are of each {data.task.query}, not of memes, so are not used.")
            return
        if data.is_bare and not self.options.label_columns:
            if data.schema.labels:
                found.notes.append("Subfolders are labels for training, but here only with --label-column folder.")
            return
        if data.label_question and any(cell_text(item.examples[0].label) for item in data.items):
            raise MemeError(data.label_question)
        if data.model_labelled:
            found.notes.append(
                "The data's own labels are a model's answers. No share or interval allows for its errors."
            )
        if codebook and not codebook.is_about(data.schema.labels):
            found.notes.append(f"The data's own labels are not used, since none is a class of {codebook.path.name}.")
            return
        names = [(codebook and codebook.class_of(name)) or name for name in data.schema.labels]
        if not codebook:
            found.coding.multi_label |= data.schema.multi_label
            for name in names:
                found.class_of(name)
        for row, item in enumerate(data.items):
            for number, vote in enumerate(item.examples[0].votes):
                given = list(dict.fromkeys(names[label] for label in vote.classes))
                self._check(Row(str(data.path), item.line, {}), given)
                found.coding.vote(row, map(found.class_of, given), name_key(vote.coder) or f"{OWN}{number or ''}")

    def add_own_draws(self) -> None:
        """A user may paste the columns of a labels table into their own."""
        data = self.data
        headings = {normalise(heading): heading for heading in data.items[0].cells}
        if "drawn" not in headings:
            return
        sizes = []
        for row, item in enumerate(data.items):
            cells = {name: item.cells.get(key) for name, key in headings.items()}
            line = Row(str(data.path), item.line, cells)
            if cell_text(cells["drawn"]).strip().casefold() in WAYS and (draw := self.drawn.add(line, row)):
                sizes.append(draw.corpus_size or 0)
        if len(sizes) == len(data.items) < max(sizes, default=0):
            raise MemeError(
                f"{data.path} holds {len(sizes):,} memes drawn from a corpus of {max(sizes):,}. "
                "Give that corpus as DATA, and this table with --labels."
            )

    def add_table(self, table: Table, lines: _Located) -> None:
        found, name = self.found, table.path.name
        reader = LabelLineReader(table, self.options, found.coding.classes, found.codebook)
        ballots, outdated = [], self.tables.outdated(table.path)
        for line, row in lines:
            self.drawn.add(line, row, table)
            if line.cells.get(ENTRY_KEY) in outdated:
                continue
            if row is not None and plain_cell(line.cells.get(MEME_KEY)) in self._only_shown and not line.line:
                found.only_shown.add(row)
            ballots += [(ballot, row) for ballot in reader.read(line)]
        self._note_absent(table, [ballot for ballot, row in ballots if row is None], len(ballots))
        present = [(ballot, row) for ballot, row in ballots if row is not None]
        given = sorted((pair for pair in present if pair[0].names is not None), key=lambda pair: pair[0].time or 0)
        if unordered := [ballot.line.line for ballot, row in given if self._contradicts_own(ballot, row)]:
            found.notes.append(
                f"{name}, line {first_few(unordered)}: an earlier table has another label from the same coder, and no "
                "`time` says which is newer. This one counts."
            )
        if replaced := sum(self._vote(ballot, row, table) for ballot, row in given):
            found.notes.append(f"{name} takes the place of {counted(replaced, 'other label')} in the data's own table.")
        if reader.cells.placeholders:
            found.notes.append(f"{name}: read as no label: {first_few(reader.cells.placeholders)}.")

        blank = [pair for pair in present if pair[0].names is None and not pair[0].line.text("time")]
        is_by_hand = not any(line.text("time") for line, _ in lines)
        has_denials = any(not ballot.names for ballot, _ in given) or reader.cells.placeholders
        self._settle_blanks(table, blank, could_be_none=bool(given) and is_by_hand and not has_denials)

    def _note_absent(self, table: Table, absent: Sequence[LabelLine], total: int) -> None:
        keyless = [ballot for ballot in absent if not ballot.line.cells.get(MEME_KEY)]
        if keyless and len(keyless) == total:
            raise MemeError(f"No row of {table.source} is a meme of this data, by its id, image or text.")
        if keyless:
            numbers = first_few(dict.fromkeys(ballot.line.line for ballot in keyless))
            self.found.notes.append(f"{table.path.name}: not in the data, so not used: lines {numbers}.")
        labelled = [ballot.line for ballot in absent if ballot.names is not None]
        gone = {line.cells[MEME_KEY]: line.text("id") for line in labelled if line.cells.get(MEME_KEY)}
        self.found.gone += len(gone) + len({line.line for line in labelled if not line.cells.get(MEME_KEY)})
        if gone:
            self.found.notes.append(
                f"{table.path.name} has labels for {counted(len(gone), 'meme')} whose image or text is no longer in "
                f"the data: {first_few(gone.values(), 3)}. Those labels are kept, and count again if the memes return."
            )

    def _contradicts_own(self, ballot: LabelLine, row: int) -> bool:
        coding = self.found.coding
        earlier, time = coding.votes.get(row, {}).get(ballot.coder), self._times.get((row, ballot.coder))
        if earlier is None or is_earlier(time, ballot.time) or is_earlier(ballot.time, time):
            return False
        return {name_key(coding.classes[label]) for label in earlier} != set(map(name_key, ballot.names or ()))

    def _vote(self, ballot: LabelLine, row: int, table: Table) -> int:
        """Gives how many other labels of the data's own table it replaces."""
        coding, names = self.found.coding, ballot.names or []
        self._check(ballot.line, names)
        if not self.found.codebook and self.options.multi_label is None:
            coding.multi_label |= ballot.is_several
        coder = ballot.coder or unsigned(table.path)
        if is_earlier(ballot.time, self._times.get((row, coder))):
            return 0
        self._times[row, coder] = ballot.time
        coding.vote(row, map(self.found.class_of, names), coder)
        replaced = 0
        for copy in self.tables.keys.rows[self.tables.keys.keys[row]]:
            if (own := coding.votes.get(copy, {}).pop(OWN, None)) is not None:
                coding.votes[copy][coder] = coding.votes[row][coder]
                replaced += own != coding.votes[row][coder]
        return replaced

    def _check(self, line: Row, names: list[str]) -> None:
        try:
            self._rules.check(names)
        except MemeError as error:
            raise line.error(str(error).rstrip(".")) from error
        if len(names) != 1:
            if self.options.multi_label is False:
                raise line.error(f"{len(names)} labels, but --single-label allows just one")
            self.found.coding.multi_label = True

    def _settle_blanks(self, table: Table, blank: list[tuple[LabelLine, int]], could_be_none: bool) -> None:
        """With several labels to a meme, people leave the cell blank both when none applies and when not done."""
        found = self.found
        found.waiting |= dict.fromkeys(row for _, row in blank)
        blank = [
            (ballot, row) for ballot, row in blank if row not in found.coding.votes and row not in found.only_shown
        ]
        if not (found.coding.multi_label and blank):
            return
        if "" in self.options.values("keep_label"):
            for ballot, row in blank:
                found.coding.vote(row, [], ballot.coder or unsigned(table.path))
        elif could_be_none and self.tables.is_strict and "" not in self.options.values("missing_label"):
            raise MemeError(
                f"{table.source} has {len(blank):,} blank labels. Write [] where no label applies. If that is what "
                'all the blanks mean, add --keep-label ""; if they are not labelled yet, --missing-label "".'
            )
