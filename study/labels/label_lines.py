"""What the lines of a labels table say: who gave which labels, and when."""

from collections.abc import Iterator
from typing import NamedTuple

from ...support.errors import MemeError, first_few
from ...tables.codebook import Codebook
from ...tables.columns import answer_columns, filled_columns, usual_label_columns
from ...tables.label_cells import CellReader, Checkboxes
from ...tables.label_store.cells import CODER_COLUMNS, name_key, plain_cell, time_of
from ...tables.table import Row, Table, cell_list
from ...tasks import DataOptions


class LabelLine(NamedTuple):
    line: Row
    names: list[str] | None
    """None for a blank."""
    coder: str
    """Equal for two spellings of a name. Empty if the line names nobody."""
    time: float | None
    is_several: bool
    """Whether the cell is written as for several labels to a meme."""


class _Columns(NamedTuple):
    labels: dict[str, str]
    """From heading to name."""
    coders: list[str]


class LabelLineReader:
    def __init__(self, table: Table, options: DataOptions, classes: list[str], codebook: Codebook | None) -> None:
        self.table, self.options = table, options
        self.cells = CellReader(options, () if codebook else list(classes), codebook)
        self._columns = self._choose_columns() if table.lines else []

    def read(self, line: Row) -> Iterator[LabelLine]:
        """One for each column of labels that is filled, or else one blank."""
        ballots = [self._ballot(line, columns) for columns in self._columns]
        yield from [ballot for ballot in ballots if ballot.names is not None] or ballots[:1]

    def _ballot(self, line: Row, columns: _Columns) -> LabelLine:
        values = {heading: line.cells.get(column) for heading, column in columns.labels.items()}
        cell = Checkboxes(values) if len(values) > 1 else next(iter(values.values()))
        try:
            names = self.cells.read(plain_cell(cell) if isinstance(cell, str) else cell)
        except MemeError as error:
            raise line.error(str(error).rstrip(".")) from error
        # Label Studio's JSON gives even a single choice as a list, but no CSV does.
        is_written_list = isinstance(cell, str) and cell_list(cell) is not None
        is_several = names is not None and (len(names) != 1 or is_written_list or isinstance(cell, Checkboxes))
        coder = next(filter(None, (plain_cell(line.cells.get(column)) for column in columns.coders)), "")
        time = time_of(plain_cell(line.cells.get("time")))
        return LabelLine(line, names and list(map(plain_cell, names)), name_key(coder), time, is_several)

    def _choose_columns(self) -> list[_Columns]:
        table = self.table
        named_coder = table.named(self.options.coder_column)
        coders = [named_coder] if named_coder else list(filter(table.find, CODER_COLUMNS))
        named = {heading: table.named(heading) or "" for heading in self.options.label_columns}
        if named and all(named.values()):
            return [_Columns(named, coders)]
        usual = usual_label_columns(table)
        if not usual:
            columns = first_few(table.headings.values(), 12)
            raise MemeError(f"{table.source} has no `label` column, only {columns}. Name it with --label-column.")
        first = (filled_columns(table, usual) or usual)[0]
        answers = [column for column in filled_columns(table, answer_columns(table)) if column != first]
        if first == "label" and answers and table.find("annotator"):
            # Label Studio keeps the labels that it was given, and puts its own beside them.
            given_by = [column for column in coders if column != "annotator"]
            return [_Columns({"label": first}, given_by), _Columns({"label": answers[0]}, ["annotator"])]
        return [_Columns({"label": first}, coders)]
