"""Knowing the tables that `meme` writes, which people save beside their data and may give back to it."""

from .formats.delimited import LABELS_TABLE
from .options import DataOptions
from .table import Table, normalise

LEARNED_FROM = "learned_from"
"""The column of answers that marks the memes on which their model was trained."""
_ANSWERS = (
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
    """Whether `meme predict` wrote it."""
    columns = _columns(table)
    return any(marks <= columns for marks in _ANSWERS)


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
