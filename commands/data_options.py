"""The options of every command that reads DATA."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

_METRICS = "macro-f1, weighted-f1, micro-f1, accuracy, balanced-accuracy, auroc or average-precision."


def option(kind: Any, text: str, *flags: str, **settings: Any) -> Any:
    return Annotated[kind, Option(*flags, help=text, **settings)]


def _shown_under(panel: str, options: dict[str, tuple[Any, ...]]) -> dict[str, tuple[Any, None]]:
    """Each of `options` is a type, a help text and any flags."""
    return {name: (option(kind | None, *rest, rich_help_panel=panel), None) for name, (kind, *rest) in options.items()}


_FILES = {
    "train": (list[Path], "The training table, if its name does not say so. Repeatable."),
    "val": (list[Path], "The validation table. Repeatable."),
    "test": (list[Path], "The test table. Repeatable."),
    "join": (list[Path], "A table with more columns for the same rows, matched on the headings they share."),
    "images": (Path, "The folder that holds the images."),
    "sheet": (str, "The workbook's sheet."),
    "encoding": (str, "The tables' encoding, such as cp1252 or gbk, if it is not Unicode."),
    "task": (str, "classify, roles or claims. By default it follows from the columns."),
}
_COLUMNS = {
    **{f"{name}_column": (str, f'The {name} column; "" for none.') for name in ("id", "image", "text", "caption")},
    "split_column": (str, 'The column that says train, val or test; "" for none.'),
    "group_column": (str, "Rows with the same value in this column stay together in folds."),
    "ocr": (bool, "Read empty text fields from the images.", "--ocr"),
    "language": (str, "The language of the text in the images."),
}
_LABELS = {
    "label_column": (list[str], "The label column. Repeat it for a 0/1 column for each label."),
    "label_separator": (str, 'What stands between several labels in one cell, such as ",".'),
    "label_position": (int, "Take just this entry of each list of labels; 1 is the first."),
    "multi_label": (bool, "Whether a row can have several labels.", "--multi-label/--single-label"),
    "votes": (bool, "Repeated rows, a list's entries or several label columns are coders' votes.", "--votes"),
    "coder_column": (str, "The column that says whose vote a row is."),
    "missing_label": (list[str], "A value that stands for no label, as NA and ? do. Repeatable."),
    "keep_label": (list[str], "A value such as NA that is a class after all. Repeatable."),
    "model_labelled": (bool, "Take a model's answers as the labels.", "--model-labelled"),
    "metric": (str, _METRICS),
}
DATA_OPTIONS = (
    _shown_under("Reading data: files", _FILES)
    | _shown_under("Reading data: columns", _COLUMNS)
    | _shown_under("Reading data: labels", _LABELS)
)
"""By parameter name: its annotation and its default."""


def data_options(values: dict[str, Any]) -> Any:
    """The `DataOptions` for the values of `DATA_OPTIONS`."""
    from ..tables.options import DataOptions

    return DataOptions(**values)
