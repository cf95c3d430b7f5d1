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
_ASKED = (
    ASKED_TABLE,
    {"model", "served_as"},
    {"asked_on", "codebook"},
    {"model", "status", "transcription"},
    {"model", "status", "p_*"},
)
_ANSWERS = (
    *_ASKED,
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


def is_asked(table: Table) -> bool:
    """Whether `meme ask` wrote it, though some of its columns may have been tidied away since."""
    columns = _columns(table)
    return any(marks <= columns for marks in _ASKED)


def origin_of(tables: Sequence[Table]) -> str:
    """Who gave their answers, when and to what, if `meme ask` wrote them all: “a model”, asked on… Else nothing."""
    if not all(map(is_asked, tables)) or not (models := _cells(tables, "model")):
        return ""
    days = _cells(tables, "asked_on")
    with suppress(MemeError, NotADateError):  # A spreadsheet saves them in its own way.
        days = [day.isoformat() for day in sorted(set(days_of(days, "asked_on")[0]))]
    when = f" from {days[0]} to {days[-1]}" if len(days) > 1 else "".join(f" on {day}" for day in days)
    served, codebooks = _cells(tables, "served_as"), _cells(tables, "codebook")
    origin = _quoted(models) + (f" (served as {_quoted(served)})" if served not in ([], models) else "")
    how = when + (f" with the codebook {_quoted(codebooks)}" if codebooks else "")
    return f"{origin}, asked{how}" if how else origin


def codebook_versions(table: Table) -> frozenset[str]:
    """A codebook's file may be renamed without changing it."""
    cells = _cells([table], "codebook") if is_asked(table) else []
    return frozenset(cell.rpartition(", ")[2] for cell in cells)


def _cells(tables: Sequence[Table], column: str) -> list[str]:
    cells = (cell for table in tables if table.find(column) for cell in table.values(column))
    return sorted({cell_text(cell).strip() for cell in cells} - {""})


def _quoted(names: Sequence[str]) -> str:
    return first_few(f"“{name}”" for name in names)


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
