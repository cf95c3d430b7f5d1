"""Where labels are kept, and keeping other output off them."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...support.errors import MemeError, first_few
from ...support.files import StrPath, check_apart, check_output_file
from ..columns import filled_columns, usual_label_columns
from ..formats.delimited import LABELS_TABLE
from ..formats.read import is_table, read_table, table_stem
from ..own_output import is_answers, is_own_output
from ..table import Table
from .cells import KNOWN_HEADINGS
from .history import History, history_path
from .rows import Rows

_DEFAULT_ENDING = ".labels.csv"
_LARGEST_CHECKED = 2**26
"""Bytes. A larger file is vectors or answers, or has a history, and reading it would take long."""


def default_labels_path(data: StrPath) -> Path:
    """Beside the data: `memes.labels.csv` for the folder `memes` or the table `memes.csv`."""
    path = Path(os.path.abspath(Path(data).expanduser()))
    return path.parent / f"{path.name if path.is_dir() else table_stem(path)}{_DEFAULT_ENDING}"


def note_on_other_tables(data: StrPath) -> str:
    """For data that has no labels table: those beside it that may be its own, from before it was renamed."""
    default = default_labels_path(data)
    beside = sorted(default.parent.iterdir())
    stems = {path.name if path.is_dir() else table_stem(path) for path in beside}
    stems.discard(default.name.removesuffix(_DEFAULT_ENDING))
    tables = (path.name for path in beside if is_table(path.name) and table_stem(path).endswith(".labels"))
    others = [name for name in tables if name.rpartition(".labels")[0] not in stems]
    return f"{first_few(others, 3)} is not read. If it has this data's labels, give it with --labels." if others else ""


def has_history(path: Path) -> bool:
    return path.suffix.lower() == ".csv" and history_path(path.resolve()).is_file()


def read_labels(path: Path, encoding: str | None = None, advice: str = "") -> Table:
    """The table as it was saved, without its history. `advice` is for one that holds a model's answers."""
    if not path.is_file():
        raise MemeError(f"There is no labels table at {path}.")
    table = read_table(path, KNOWN_HEADINGS, encoding)
    if is_answers(table):
        advice = advice or "If a person has checked every row, keep just its `id`, `image`, `text` and `label`."
        raise MemeError(f"{path} holds a model's answers, which are not labels. {advice}")
    return table


def is_labels_table(table: Table) -> bool:
    """Whether it has the columns of one that `meme` wrote."""
    return table.headings.keys() >= {"id", "label", *LABELS_TABLE} and not is_answers(table)


def holds_labels(path: Path) -> bool:
    """Whether people's labels are in this table or in its history."""
    if has_history(path):
        history = History(path.resolve())
        history.catch_up()
        if any("label" in entry.cells for entry in Rows(history.entries).current.values()):
            return True
    if not path.is_file() or not is_table(path.name) or path.stat().st_size > _LARGEST_CHECKED:
        return False
    try:
        # Any bytes are text in Latin-1, and only the headings matter.
        table = read_table(path, KNOWN_HEADINGS, "latin-1")
    except MemeError:
        return False
    if (is_own_output(table) or table.find("vector")) and not is_labels_table(table):
        return False
    return bool(filled_columns(table, [*usual_label_columns(table), "hero", "villain", "victim"]))


def check_no_labels(path: Path) -> None:
    if holds_labels(path):
        raise MemeError(f"{path} holds people's labels, which even --overwrite does not replace. Name another file.")


def check_output(path: Path, overwrite: bool, suffixes: tuple[str, ...]) -> None:
    """For any file that a command writes, other than a labels table."""
    if path.name.lower().endswith(_DEFAULT_ENDING) or has_history(path):
        raise MemeError(f"{path} is kept for people's labels, even with --overwrite. Name another file.")
    check_output_file(path, overwrite, suffixes)


def check_spared(out: StrPath | None, tables: Iterable[StrPath]) -> None:
    """Even --overwrite replaces neither the `tables` of a command's data, nor anybody's labels."""
    if out is not None:
        check_apart(out, tables)
        check_no_labels(Path(out).expanduser())
