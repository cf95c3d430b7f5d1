"""Settling a data set's classes, and giving each labelled example its votes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...support import limits
from ...support.errors import MemeError, counted, first_few
from ...tables.codebook import Codebook
from ...tables.label_cells import (
    CellReader,
    Checkboxes,
    LabelQuestion,
    check_not_joined,
    check_not_votes,
    has_zero,
    is_blank,
)
from ...tables.read_log import ReadLog
from ...tables.splits import TRAIN, VAL
from ...tables.table import cell_list, cell_text, label_key
from ..base import Schema
from ..items import Example, Item, Vote
from .votes import Ballot, Ballots

_LEARNT_FROM = ("", TRAIN, VAL)


class _Mark(NamedTuple):
    """One coder's labels for one example."""

    names: list[Any]
    coder: str
    example: Example
    item: Item
    source: str


@dataclass
class Labeller:
    schema: Schema
    is_fixed: bool
    """Whether the schema's classes are given, by a task or a model."""
    for_model: bool
    """A model answers rows whatever their labels are, so none is refused."""
    log: ReadLog
    codebook: Codebook | None = None

    def attach(self, tables: Sequence[tuple[str, list[Item]]]) -> Schema:
        """`tables` has each table's name and items. An item's split is still "" if nothing names it."""
        reader = CellReader(self.schema.options, self.schema.labels, self.codebook)
        try:
            marks = [mark for source, items in tables for mark in self._marks(source, items, reader)]
            if self.codebook and not self.for_model:
                if not self.codebook.is_about(cell_text(name) for mark in marks for name in mark.names):
                    self.log.add("unused", f"{self.codebook.path.name}, which has none of these labels")
                    return replace(self, codebook=None).attach(tables)
                self._check_against_codebook(marks, reader)
            if not self.is_fixed:
                self._settle(marks)
            self._cast(marks)
        except LabelQuestion as question:
            self.log.label_question = f"{question.place or tables[0][0]}: {question}"
        if reader.placeholders:
            found = first_few(f"{text} ({count:,})" for text, count in reader.placeholders.most_common())
            self.log.add("note", f"read as no label: {found}. --keep-label makes such a value a class")
        for _, items in tables:
            for item in items:
                for example in item.examples:
                    example.label = _as_written(example.label, reader)
        return self.schema

    def _marks(self, source: str, items: list[Item], reader: CellReader) -> Iterator[_Mark]:
        by_split: dict[str, list[tuple[Item, Example, Ballot]]] = defaultdict(list)
        for item in items:
            for example in item.examples:
                ballots = example.label if isinstance(example.label, Ballots) else [Ballot(example.label)]
                by_split[item.split] += [(item, example, ballot) for ballot in ballots]
        for split, rows in by_split.items():
            blank_is_none = self._blank_is_none([ballot.cell for _, _, ballot in rows], split)
            for item, example, (cell, coder) in rows:
                try:
                    names = [] if blank_is_none and is_blank(cell) else reader.read(cell)
                except MemeError as error:
                    if split not in _LEARNT_FROM or self.for_model:
                        continue
                    if isinstance(error, LabelQuestion):
                        raise
                    raise MemeError(f"{source}, line {item.line}: {error}") from error
                if names is not None:
                    yield _Mark(names, coder, example, item, source)

    def _check_against_codebook(self, marks: list[_Mark], reader: CellReader) -> None:
        for mark in marks:
            try:
                if mark.item.split in _LEARNT_FROM:
                    reader.check(mark.names)
            except MemeError as error:
                raise LabelQuestion(str(error), f"{mark.source}, line {mark.item.line}") from error

    def _blank_is_none(self, cells: list[Any], split: str) -> bool:
        """Where labels are joined or ticked, people leave a row blank if none applies."""
        options = self.schema.options
        can_be_several = options.label_separator or options.multi_label or isinstance(cells[0], Checkboxes)
        if not can_be_several or options.label_position or "" in options.values("missing_label"):
            return False
        blanks = sum(map(is_blank, cells))
        if blanks in (0, len(cells)) or any(map(has_zero, cells)):
            return False
        if not split and blanks > len(cells) / 2 and "" not in options.values("keep_label"):
            raise LabelQuestion(
                f'{blanks:,} of {len(cells):,} rows are blank. If they are not labelled yet, add --missing-label ""; '
                'if no label applies to them, add --keep-label "".'
            )
        self.log.add("note", 'a blank row has none of the labels (if it is not labelled yet: --missing-label "")')
        return True

    def _settle(self, marks: list[_Mark]) -> None:
        """Test labels count only where there are no others."""
        known = [mark for mark in marks if mark.item.split in _LEARNT_FROM] or marks
        multi_label = self._is_multi_label(known)
        # A rare one of many labels may well be in the validation split alone.
        training = known if multi_label else [mark for mark in known if mark.item.split != VAL] or known
        columns = self.schema.options.label_columns
        ticked = columns if any(isinstance(_first_cell(mark.example), Checkboxes) for mark in known[:1]) else ()
        spellings = _spellings([*ticked, *(name for mark in training for name in mark.names)])
        if len(spellings) > limits.CLASSES:
            raise MemeError(
                f"{marks[0].source} has {len(spellings):,} different labels, past the limit of {limits.CLASSES:,}. "
                "Check --label-column."
            )
        labels = tuple(map(cell_text, spellings))
        self.schema = replace(self.schema, labels=labels, spellings=spellings, multi_label=multi_label)

    def _is_multi_label(self, marks: list[_Mark]) -> bool:
        options = self.schema.options
        if self.codebook:
            self.log.add("classes", f"as {self.codebook.path.name} has them")
            return self.codebook.several_given(options)
        cells = [_first_cell(mark.example) for mark in marks]
        if options.label_position:
            if marks and not options.label_separator and all(cell_list(cell) is None for cell in cells):
                raise MemeError(f"--label-position takes one entry of a list, but {marks[0].source} has no lists.")
            return False
        several = next((mark for mark in marks if len(mark.names) != 1), None)
        if options.multi_label is False and several:
            raise MemeError(
                f"{several.source}, line {several.item.line}: {counted(len(several.names), 'label')}, "
                "but --single-label allows just one. Drop it, or add --label-position 1."
            )
        if options.multi_label is False:
            return False
        if options.label_separator or any(isinstance(cell, Checkboxes) for cell in cells):
            return True
        if several and not options.multi_label:
            check_not_votes([mark.names for mark in marks])
        if all(cell_list(cell) is None for cell in cells):
            check_not_joined(dict.fromkeys(cell_text(name) for mark in marks for name in mark.names))
        return bool(several or options.multi_label)

    def _cast(self, marks: list[_Mark]) -> None:
        by_key = {label_key(label): place for place, label in enumerate(self.schema.labels)}
        # A model from before 1 and 1.0 were one class may have both.
        places: dict[str, int | None] = {label: place for place, label in enumerate(self.schema.labels)}
        shared: dict[tuple[Vote, ...], tuple[Vote, ...]] = {}
        unknown: Counter[str] = Counter()
        for mark in marks:
            classes = set()
            for name in map(cell_text, mark.names):
                if name not in places:
                    places[name] = by_key.get(label_key(name))
                if (place := places[name]) is None:
                    self._check_spared(name, mark)
                    unknown[name] += 1
                else:
                    classes.add(place)
            is_placeholder = bool(mark.names) and not classes
            if not is_placeholder and (self.schema.multi_label or len(mark.names) == 1):
                votes = (*mark.example.votes, Vote(tuple(sorted(classes)), mark.coder))
                mark.example.votes = shared.setdefault(votes, votes)
        if unknown:
            found = first_few(f"{name} ({count:,})" for name, count in unknown.most_common())
            self.log.add("unused", f"labels that training does not have: {found}")

    def _check_spared(self, name: str, mark: _Mark) -> None:
        """Test tables often hold a placeholder, and must not stop training."""
        if mark.item.split in _LEARNT_FROM and not self.for_model:
            raise MemeError(
                f"{mark.source}, line {mark.item.line}: unknown label {name!r}. The labels are "
                f"{first_few(self.schema.labels, 12)}; correct it, or add it to the training table. "
                f'If it stands for no label, add --missing-label "{name}".'
            )


def _first_cell(example: Example) -> Any:
    return example.label[0].cell if isinstance(example.label, Ballots) else example.label


def _spellings(names: list[Any]) -> tuple[Any, ...]:
    """The commonest spelling of each label; of equally common ones, the shortest."""
    counts = Counter((cell_text(name), type(name).__name__, name) for name in names)
    spellings: dict[str, Any] = {}
    plainest_first = sorted(counts, key=lambda entry: (len(entry[0]), entry[0].isupper(), entry[:2]))
    for text, _, name in sorted(plainest_first, key=lambda entry: -counts[entry]):
        spellings.setdefault(label_key(text), name)
    return tuple(spellings[key] for key in sorted(spellings))


def _as_written(label: Any, reader: CellReader) -> Any:
    """Votes become a list of cells, and ticks a list of headings."""
    if isinstance(label, Ballots):
        cells = [_as_written(ballot.cell, reader) for ballot in label]
        return cells[0] if len(cells) == 1 else cells or None
    if not isinstance(label, Checkboxes):
        return label
    try:
        return reader.read(label)
    except MemeError:
        return None
