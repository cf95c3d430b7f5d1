"""How a data set is to be read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from ..support.errors import MemeError, check_at_least
from ..support.files import StrPath

_Files = StrPath | Sequence[StrPath] | None
_LOCATING = ("train", "val", "test", "join", "images", "sheet", "encoding", "task", "model_labelled")
"""These hold for one set of files alone, so no model remembers them."""


@dataclass(frozen=True)
class DataOptions:
    """None leaves a choice to the reader. For a column, "" says that there is none."""

    id_column: str | None = None
    image_column: str | None = None
    text_column: str | None = None
    label_column: str | Sequence[str] | None = None
    """Several are a 0/1 column for each label, or with `votes` a column for each coder."""
    caption_column: str | None = None
    metric: str | None = None
    ocr: bool | None = None
    """Whether to read empty OCR fields from the images."""
    language: str | None = None
    """The language of the text in the images."""
    group_column: str | None = None
    split_column: str | None = None
    coder_column: str | None = None
    votes: bool | None = None
    """Whether repeated rows, the entries of a list, or several label columns are coders' votes."""
    multi_label: bool | None = None
    label_separator: str | None = None
    label_position: int | None = None
    """The one entry of each list that is the label, counted from 1."""
    missing_label: str | Sequence[str] | None = None
    """More values that stand for no label."""
    keep_label: str | Sequence[str] | None = None
    """Values such as NA that are a class after all."""
    train: _Files = None
    val: _Files = None
    test: _Files = None
    join: _Files = None
    """Tables with more columns for the same rows."""
    images: StrPath | None = None
    sheet: str | None = None
    encoding: str | None = None
    task: str | None = None
    model_labelled: bool | None = None
    """Whether a model's answers are to be taken as the labels."""

    def __post_init__(self) -> None:
        # One form for each value, so that options from a command line, a script and a stored model compare equal.
        for option in fields(self):
            value = getattr(self, option.name)
            if isinstance(value, list | tuple):
                object.__setattr__(self, option.name, value[0] if len(value) == 1 else tuple(value) or None)
        check_at_least(1, label_position=self.label_position)
        if self.label_separator == "":
            raise MemeError('--label-separator is empty. Give what stands between two labels, such as ",".')
        if len(set(self.label_columns)) < len(self.label_columns):
            raise MemeError(f"--label-column names a column twice: {', '.join(self.label_columns)}.")

    @property
    def label_columns(self) -> tuple[str, ...]:
        return tuple(filter(None, self.values("label_column")))

    @property
    def headings(self) -> list[str]:
        """All the columns that are named."""
        named = (option.name for option in fields(self) if option.name.endswith("_column"))
        return [heading for name in named for heading in self.values(name) if heading]

    def values(self, name: str) -> tuple[str, ...]:
        """An option that can be repeated."""
        value = getattr(self, name)
        return () if value is None else tuple(map(os.fspath, value if isinstance(value, tuple) else [value]))

    def updated(self, other: DataOptions) -> DataOptions:
        return replace(self, **{name: value for name, value in vars(other).items() if value is not None})

    def remembered(self) -> DataOptions:
        return replace(self, **dict.fromkeys(_LOCATING))
