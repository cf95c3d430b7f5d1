"""The rows of a data set: items, their examples and their images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

from ..tables.table import ImageRef

NOTHING: Mapping[str, Any] = MappingProxyType({})
"""One empty mapping, which a million rows can share."""


class Vote(NamedTuple):
    """One coder's labels for one example."""

    classes: tuple[int, ...]
    """Places in the labels of the task or table, before any view. Just one, unless the data is multi-label."""
    coder: str = ""


@dataclass(slots=True)
class Example:
    """What gets one answer. An item (a meme, a table row) has one example, several, or none."""

    id: str
    label: Any
    """As the table has it."""
    texts: Mapping[str, str] = field(default_factory=lambda: NOTHING)
    name: str = ""
    """The query as the user wrote it, where that is part of the answer."""
    votes: tuple[Vote, ...] = ()
    """Empty without a label. An ordinary label is a single vote."""


@dataclass(slots=True)
class Item:
    id: Any
    line: int
    texts: dict[str, str]
    images: Mapping[str, ImageRef | None]
    examples: list[Example]
    split: str = ""
    cells: Mapping[str, Any] = field(default_factory=lambda: NOTHING)
    """The user's own row, by heading."""
    group: str = ""
    """Items with the same value stay together in folds. Empty for none."""
    read_by_ocr: tuple[str, ...] = ()
    """The text fields that the table left empty."""
    position: int = -1
    """Its place in the whole data, once answers or vectors from elsewhere are matched to that."""
