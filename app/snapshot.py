"""All that the page can show at one moment. Slow work makes a new snapshot, so a request never sees half of it."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..pages.answer_cards import item_card
from ..pages.cards import Card, Group, unique_keys
from ..support.errors import MemeError
from ..tables.table import cell_text
from ..tasks import Dataset
from ..tasks.items import Item
from ..tasks.memes import caption_field
from .answer_filter import Answers
from .columns import LIST_SEPARATOR, Column, TextFilter, terms_in


class Grouping:
    """The groups of one kind."""

    def __init__(self, groups: Sequence[Group], rows: int) -> None:
        self.groups = groups
        self.place = np.full(rows, -1)
        """(rows,): each row's place in `groups`, or -1."""
        for place, group in enumerate(groups):
            self.place[group.members] = place

    def group_of(self, row: int) -> Group | None:
        return self.groups[self.place[row]] if self.place[row] >= 0 else None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A row is an item of `data`."""

    data: Dataset
    keys: list[str]
    row_of_key: dict[str, int]
    captions: TextFilter
    uncaptioned: int
    names: TextFilter
    """Each row's id and file names, with a NUL on each side of each."""
    columns: dict[str, Column]
    search: Callable[..., np.ndarray] | None = None
    """`SearchIndex.scores`, over the memes that are encoded so far."""
    answers: Answers | None = None
    groupings: dict[str, Grouping] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset) -> Snapshot:
        keys = unique_keys(cell_text(item.id) for item in data.items)
        row_of_key = {key: row for row, key in enumerate(keys)}
        return cls(data, keys, row_of_key, *_captions(data), _names(data), _columns(data))

    def with_texts_of(self, data: Dataset) -> Snapshot:
        captions, uncaptioned = _captions(data)
        return replace(self, data=data, captions=captions, uncaptioned=uncaptioned)

    def __len__(self) -> int:
        return len(self.keys)

    def row(self, key: str) -> int:
        if key not in self.row_of_key:
            raise MemeError(f"This data has no meme with the id {key!r}.")
        return self.row_of_key[key]

    def with_words(self, words: str) -> np.ndarray:
        """(rows,) bool: those whose caption and entities hold every term, and those that have `words` as their name."""
        passes = np.ones(len(self), bool)
        for term in terms_in(words):
            passes &= self.captions.containing(term) | (self.answers.names.containing(term) if self.answers else False)
        return passes | self.names.containing(f"\0{words.strip()}\0")

    def card(self, row: int) -> Card:
        card = item_card(self.data, self.data.items[row])
        card.fields = {name: column.cell(row) for name, column in self.columns.items()} | dict(card.fields)
        if self.answers is None:
            return card
        answered = self.answers.cards[row]
        return replace(card, verdicts=answered.verdicts, probabilities=answered.probabilities, quote=answered.quote)

    def card_json(self, row: int) -> dict[str, Any]:
        card, key = self.card(row), self.keys[row]
        places = [[key, number] if picture.path else None for number, picture in enumerate(card.pictures)]
        groups = [grouping.group_of(row) for grouping in self.groupings.values()]
        return card.to_json(key, places, [group.key for group in groups if group])


def _captions(data: Dataset) -> tuple[TextFilter, int]:
    """With the number of blank ones."""
    caption = caption_field(data)
    captions = [item.texts.get(caption, "") for item in data.items]
    return TextFilter(captions), captions.count("")


def _names(data: Dataset) -> TextFilter:
    """Each also without its folders, and without its suffix too."""

    def forms(name: str) -> list[str]:
        file = posixpath.basename(name.replace("\\", "/"))
        return [name, file, posixpath.splitext(file)[0]]

    names = ([cell_text(item.id), *_image_names(item)] for item in data.items)
    return TextFilter(["\0".join(["", *(form for name in own for form in forms(name)), ""]) for own in names])


def _image_names(item: Item) -> list[str]:
    return [ref.name for ref in item.images.values() if ref]


def _columns(data: Dataset) -> dict[str, Column]:
    """The user's columns, but for those that a card shows anyway, as its id, text or picture."""
    headings = dict.fromkeys(heading for item in data.items for heading in item.cells)
    table = {heading: [_as_text(item.cells.get(heading)) for item in data.items] for heading in headings}
    further = {
        heading: cells for heading, cells in table.items() if not all(map(_is_on_card, cells, data.items, strict=True))
    }
    if len(data.sources) > 1:
        further.setdefault("split", [item.split for item in data.items])
    lists = {heading for item in data.items for heading, cell in item.cells.items() if isinstance(cell, list)}
    return {heading: Column(heading, cells, heading in lists) for heading, cells in further.items()}


def _is_on_card(cell: str, item: Item) -> bool:
    return not cell or cell in (cell_text(item.id), *item.texts.values(), *_image_names(item))


def _as_text(cell: object) -> str:
    if isinstance(cell, list):
        return LIST_SEPARATOR.join(map(cell_text, cell))
    if isinstance(cell, dict | bytes):
        return ""  # An image that a Parquet file holds.
    return cell_text(cell).replace("\r\n", "\n").strip()
