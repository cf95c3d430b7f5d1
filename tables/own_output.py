"""Knowing the tables that `meme` writes, which people save beside their data and may give back to it."""

from collections.abc import Sequence
from contextlib import suppress

from ..support.errors import MemeError, first_few
from .dates import NotADateError, days_of
from .formats.delimited import ASKED_TABLE, LABELS_TABLE
from .options import DataOptions
from .table import Table, cell_text, normalise

LEARNED_FROM = "learned_from"
"""The column of answers that marks the memes on which their model was trained."""
ASKED_ON = "asked_on"
"""The column that marks a table of `meme ask`."""
_ANSWERS = (
    ASKED_TABLE,
    {"confidence", "label", "p_*"},
    {"confidence", "labels", "p_*"},
    {"confidence", "probabilities"},
    {"hero", "villain", "probabilities"},
)
_OTHERS = (
    {"probabilities"},
    {"id", "image", "score"},
    {"repost", "template", "theme"},
    LABELS_TABLE,
    {"url", "path", "cause"},
    {"label", "estimate", "low", "high"},
    {"id", "split", "label", "suggestion", "probability"},
)


def _columns(table: Table) -> set[str]:
    return {"p_*" if name.startswith("p_") else name for name in table.columns}


def is_answers(table: Table) -> bool:
    """Whether `meme predict` or `meme ask` wrote it."""
    columns = _columns(table)
    return any(marks <= columns for marks in _ANSWERS)


def origin_of(tables: Sequence[Table]) -> str:
    """Who gave their answers, when and to what, if `meme ask` wrote them all: “a model”, asked on… Else nothing."""
    if not all(table.find(ASKED_ON) and is_answers(table) for table in tables):
        return ""

    def cells(column: str) -> list[str]:
        return sorted({cell_text(cell).strip() for table in tables for cell in table.values(column)} - {""})

    days = cells(ASKED_ON)
    with suppress(MemeError, NotADateError):  # A spreadsheet saves them in its own way.
        days = [day.isoformat() for day in sorted(set(days_of(days, ASKED_ON)[0]))]
    when = f" from {days[0]} to {days[-1]}" if len(days) > 1 else "".join(f" on {day}" for day in days)
    models, codebooks = (first_few(f"“{cell}”" for cell in cells(column)) for column in ("model", "codebook"))
    return f"{models}, asked{when} with the codebook {codebooks}"


def holds_answers(table: Table, options: DataOptions) -> bool:
    """Whether the labels that these options take from it are a model's. Roles have no label column."""
    if not is_answers(table):
        return False
    columns = {normalise(heading) for heading in options.label_columns}
    return bool(columns & {"label", "labels"}) or not (columns or table.find("confidence"))


def has_class_probabilities(table: Table) -> bool:
    """Whether several of its labels have a column p_LABEL, as another model's answers do."""
    if "p_*" not in _columns(table) or not table.find("label"):
        return False
    return sum(f"p_{label}" in table.headings for label in set(map(normalise, table.values("label", 1000)))) > 1


def is_own_output(table: Table) -> bool:
    columns = _columns(table)
    return any(marks <= columns for marks in (*_ANSWERS, *_OTHERS))
