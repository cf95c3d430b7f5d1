"""What to tell a user whose table lacks labels or text that may be elsewhere."""

from collections.abc import Iterable

from ...support.errors import MemeError, first_few
from ...tables.columns import ColumnChooser
from ...tables.image_files import ImageFinder
from ...tables.joining import shared_columns
from ...tables.layout import shell_quoted
from ...tables.options import DataOptions
from ...tables.table import Table
from .loaded_tables import LoadedTable


def how_to_join(table: Table, other: Table) -> str:
    keys = ", ".join(other.headings[key] for key in shared_columns(table, other))
    return f"To join {other.path.name} on `{keys}`, add --join {shell_quoted(other.path)}."


def check_text_is_not_elsewhere(table: Table, joinable: Iterable[Table], finder: ImageFinder) -> None:
    for other in joinable:
        if ColumnChooser(other, finder).has_text():
            raise MemeError(
                f"{table.source} has no text, but {other.source} has. {how_to_join(table, other)} "
                'To go without text, add --text-column "".'
            )


def ask_about_answers(table: Table) -> str:
    found = f"{table.source} holds a model's answers, which are not taken for labels."
    given = " For people's labels in it, add --label-column given_label." if table.find("given_label") else ""
    return f"{found}{given} To take the answers all the same, add --model-labelled."


def ask_for_label_column(part: LoadedTable, given: DataOptions, joinable: list[Table], finder: ImageFinder) -> str:
    table = part.table
    if table.is_bare:
        return (
            f"{table.path} has images but no labels. Sort them into a folder for each class, "
            "or name their table with --train FILE."
        )
    wanted = f"no column {given.label_columns[0]!r}" if given.label_columns else "no label column"
    if candidates := ColumnChooser(table, finder).label_candidates(part.options):
        choices = f"it could be {first_few(candidates, 12)}"
    else:
        choices = f"its columns are {first_few(table.headings.values(), 12)}"
    question = f"{table.source} has {wanted}. Name one with --label-column; {choices}."
    return f"{question} {how_to_join(table, joinable[0])}" if joinable else question
