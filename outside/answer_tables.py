"""What the cells of a table of answers say, whatever the classes turn out to be."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from ..support import limits
from ..support.errors import MemeError, first_few
from ..tables.label_store.cells import plain_cell
from ..tables.own_output import LEARNED_FROM, is_answers, is_asked
from ..tables.table import Table, cell_list, cell_literal, cell_text, normalise
from ..tasks import Dataset
from .matched import WHOLE_MEME, asks_about_names, models_in

_ANSWER_HEADINGS = ("prediction", "predicted", "predicted_label", "pred", "answer")
"""Beside one of these, `label` is more likely the people's."""
_LABEL_HEADINGS = ("label", "labels", "class", "category", "role", "verdict")
KNOWN_HEADINGS = frozenset({*_ANSWER_HEADINGS, *_LABEL_HEADINGS, "entity", "probabilities"})
_PROBABILITY_HEADING = re.compile(r"(?:p|prob|proba|probability|probabilities)[_ .](.+)", re.IGNORECASE)
_NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_ROUNDING = 1e-4

Labels = tuple[str, ...] | None
"""As written. None is a blank, and an empty tuple says that no label applies."""


@dataclass
class AnswerRows:
    """One row for each answer. A line that lists a meme's entities has several."""

    lines: list[int] = field(default_factory=list)
    """The place of each row's line in the table."""
    entities: list[str | None] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    probabilities: dict[str, np.ndarray] = field(default_factory=dict)
    """By label as written, (rows,), with NaN for a blank."""
    learned_from: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """(rows,): whether the file says that the model was trained on this very meme."""
    columns: list[str] = field(default_factory=list)

    @property
    def has_one_label_each(self) -> bool:
        return not self.probabilities and all(len(labels) == 1 for labels in set(self.labels) if labels is not None)


def read_answer_rows(table: Table, data: Dataset) -> AnswerRows:
    # The data's own columns, which `meme predict` passes on, may have another use for the word.
    may_be_the_datas = (is_answers(table) and not is_asked(table)) or _is_the_data(table, data)
    if len(models := models_in(table)) > 1 and not may_be_the_datas:
        raise MemeError(
            f"{table.source} holds the answers of several models ({first_few(models)}). Save each model's as a file of "
            "its own; or, if `model` means something else, rename that column."
        )
    if asks_about_names(data) and not table.find("entity"):
        rows = _from_lists_of_names(table, data)
    else:
        rows = _from_lines(table, data)
    rows.learned_from = np.zeros(len(rows.lines), bool)
    if table.find(LEARNED_FROM):
        marks = [cell_text(cell).strip().lower() in ("true", "1") for cell in table.values(LEARNED_FROM)]
        rows.learned_from = np.array(marks, bool)[rows.lines]
        rows.columns.append(LEARNED_FROM)
    return rows


def _from_lists_of_names(table: Table, data: Dataset) -> AnswerRows:
    columns = [column for column in map(normalise, data.schema.labels) if table.find(column)]
    if _is_the_data(table, data):
        raise MemeError(f"{table.source} is a part of the data, so its roles are the labels and no model's answers.")
    if not columns:
        raise MemeError(
            f"{table.source} must have a column `entity` beside each answer, or a list of names under each of "
            f"{first_few(data.schema.labels)}. It has: {first_few(table.headings.values(), 12)}."
        )
    rows = AnswerRows(columns=[*columns, *filter(None, [table.find("probabilities")])])
    by_label = []
    for place, line in enumerate(table):
        by_entity = _mapping(line.cells.get("probabilities"), table, place)
        for column in columns:
            cell = line.cells.get(column)
            names = [] if cell in (None, "") else cell_list(cell)
            if names is None:
                raise line.error(f'`{table.headings[column]}` must be a list of names, such as ["a name"]')
            for name in map(cell_text, names):
                rows.lines.append(place)
                rows.entities.append(name)
                rows.labels.append((column,))
                by_label.append(_mapping(by_entity.get(name), table, place))
    rows.probabilities = _by_label(by_label, table, rows.lines)
    return rows


def _from_lines(table: Table, data: Dataset) -> AnswerRows:
    count = len(table.lines)
    rows = AnswerRows(list(range(count)), [WHOLE_MEME] * count, [None] * count)
    if label_column := _label_column(table, data):
        rows.labels = list(map(cache(_labels_in), map(cell_text, table.values(label_column))))
        rows.columns.append(label_column)
    if table.find("probabilities"):
        by_label = [_mapping(cell, table, place) for place, cell in enumerate(table.values("probabilities"))]
        rows.probabilities = _by_label(by_label, table, rows.lines)
        rows.columns.append("probabilities")
    headed_as_classes = () if rows.columns or _is_the_data(table, data) else data.schema.labels
    for label, column in _probability_columns(table, headed_as_classes).items():
        values = _probabilities(table.values(column), table, rows.lines, column)
        # An object that has a number in quotes is read as columns, so a table may have both forms.
        earlier = rows.probabilities.get(label, values)
        rows.probabilities[label] = np.where(np.isnan(earlier), values, earlier)
        rows.columns.append(column)
    if not rows.columns:
        heading = "prediction" if _is_the_data(table, data) else "label"
        raise MemeError(
            f"{table.source} holds no model's answers. Give it a column `{heading}`, or one of probabilities for each "
            f"class, headed p_CLASS. It has: {first_few(table.headings.values(), 12)}."
        )
    if asks_about_names(data):
        rows.entities = list(map(plain_cell, table.values("entity")))
        rows.columns.append("entity")
    return rows


def _is_the_data(table: Table, data: Dataset) -> bool:
    """Its labels are then the people's."""
    return table.path.resolve() in {path.resolve() for path in data.tables if path.suffix == table.path.suffix}


def _label_column(table: Table, data: Dataset) -> str | None:
    if is_answers(table) and table.find("label", "labels"):
        return table.find("label", "labels")
    named = list(map(normalise, data.schema.options.label_columns))
    if _is_the_data(table, data):
        return table.find(*(heading for heading in _ANSWER_HEADINGS if heading not in named))
    return table.find(*_ANSWER_HEADINGS, *(named if len(named) == 1 else ()), *_LABEL_HEADINGS)


def _probability_columns(table: Table, classes: Sequence[str]) -> dict[str, str]:
    """By label: those headed p_CLASS, or else those headed as the `classes` are, if each has one."""
    matches = {column: _PROBABILITY_HEADING.fullmatch(heading) for column, heading in table.headings.items()}
    if prefixed := {match[1]: column for column, match in matches.items() if match}:
        return prefixed
    named = {label: column for label in classes if (column := table.named(label))}
    return named if len(named) == len(classes) else {}


def _labels_in(cell: str) -> Labels:
    entries = cell_list(cell)
    if entries is None:
        return (plain_cell(cell),) if cell.strip() else None
    return tuple(map(plain_cell, entries))


def _mapping(cell: Any, table: Table, place: int) -> dict[str, Any]:
    if cell in (None, ""):
        return {}
    mapping = cell_literal(cell.strip()) if isinstance(cell, str) else cell
    if isinstance(mapping, dict):
        return {cell_text(key): value for key, value in mapping.items()}
    line = table.lines[place][0]
    raise MemeError(f'{table.source}, line {line}: `probabilities` must name each class, as in {{"a class": 0.9}}.')


def _by_label(mappings: Sequence[dict[str, Any]], table: Table, lines: Sequence[int]) -> dict[str, np.ndarray]:
    labels = dict.fromkeys(label for mapping in mappings for label in mapping)
    if len(labels) > limits.CLASSES:
        raise MemeError(f"{table.source} has {len(labels):,} classes, past the limit of {limits.CLASSES:,}.")
    return {
        label: _probabilities([mapping.get(label) for mapping in mappings], table, lines, "probabilities")
        for label in labels
    }


def _probabilities(cells: Sequence[Any], table: Table, lines: Sequence[int], column: str) -> np.ndarray:
    values = np.array(list(map(_number, cells)), np.float64)
    wrong = np.flatnonzero((values < 0) | (values > 1 + _ROUNDING)).tolist()
    if wrong:
        raise MemeError(
            f"{table.source}, line {table.lines[lines[wrong[0]]][0]}: `{table.headings[column]}` holds "
            f"{cell_text(cells[wrong[0]])[:40]!r}, which is no probability. Write numbers from 0 to 1."
        )
    return values.clip(0, 1).astype(np.float32)


def _number(cell: Any) -> float:
    """NaN for a blank, and infinity for what is no number."""
    if isinstance(cell, float | bool):
        return cell
    text = cell_text(cell).strip().lower().replace(",", ".")
    if text in _NO_NUMBER:
        return math.nan
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.inf
