"""Finding the lines of another table among a data set's items: by id, image and text, and never by their order."""

import html
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from ..support.errors import MemeError, first_few
from ..support.language import split_words
from ..tables.columns import USUAL_HEADINGS
from ..tables.label_store.cells import plain_cell
from ..tables.splits import split_in
from ..tables.table import ImageRef, Table, cell_text
from ..tasks import Dataset
from ..tasks.items import Item
from ..tasks.memes import caption_field, first_image
from .image_names import FileHashes, ImageNames, have_one_name

NAMING_HEADINGS = frozenset({*USUAL_HEADINGS["id"], *USUAL_HEADINGS["image"], *USUAL_HEADINGS["text"]})
_MOST_ON_A_PICTURE = 64
"""Among more captions of one template, words in common do not single one out."""
_LEAST_SHARED_WORDS = 0.5
"""Of the shorter text's words. A model's transcription seldom equals the data's text."""


class Identity(NamedTuple):
    """What a line or an item says of its meme. An item's `image` is its file's path."""

    id: str
    image: str
    text: str


class Match(NamedTuple):
    items: list[Sequence[int]]
    """For each line, the positions of its items in the data. Identical copies may share a line."""
    columns: list[str]
    """Those of the table that were compared."""


class Candidates(NamedTuple):
    doubt: int
    """0 where id, image and text all agree, and higher as fewer do."""
    items: Sequence[int]


BY_IMAGE, _BY_ID, _BY_TEXT = range(4, 7)
"""The doubts of a fit by one field alone."""


def match(table: Table, data: Dataset, file_hashes: FileHashes) -> Match:
    """Stops where a line fits several different memes, or no line fits any."""
    if not table.lines:
        raise MemeError(f"{table.source} has no rows.")
    matcher = _Matcher(table, data, file_hashes)
    lines = matcher.lines
    items = without_rivals({line: matcher.fit(line) for line in dict.fromkeys(lines)})
    if not any(items.values()):
        raise MemeError(matcher.why_nothing_fits(lines[0]))
    return Match([items[line] for line in lines], matcher.columns)


def without_rivals[Line](fits: Mapping[Line, Candidates]) -> dict[Line, Sequence[int]]:
    """An item takes its surest lines. Of several that share only its picture, say, none is known to be its own."""
    claims = Counter((item, doubt) for doubt, items in fits.values() for item in items)
    least_doubt = dict(sorted(claims, reverse=True))

    def keeps(item: int, doubt: int) -> bool:
        return least_doubt[item] == doubt and (doubt < BY_IMAGE or claims[item, doubt] == 1)

    return {line: [item for item in items if keeps(item, doubt)] for line, (doubt, items) in fits.items()}


class _Matcher:
    def __init__(self, table: Table, data: Dataset, file_hashes: FileHashes) -> None:
        self.table, self.data = table, data
        options = data.schema.options
        self.id_column = table.named(options.id_column) or table.find("id")
        self.image_column = None
        if image_field := next(iter(data.images), None):
            self.image_column = table.named(options.image_column) or table.find(image_field, *USUAL_HEADINGS["image"])
        self.text_columns = _text_columns(table, data)
        # Published splits often number their rows alike.
        repeats_ids = len({cell_text(item.id) for item in data.items}) < len(data.items)
        self.split_column = table.find("split") if repeats_ids and self.id_column else None
        named = [self.id_column, self.split_column, self.image_column, *self.text_columns.values()]
        self.columns = [column for column in named if column]
        if not self.columns:
            raise MemeError(
                f"{table.source} does not say which meme each line is about, and their order is not trusted. Give it a "
                f"column `id`, `image` or `text`, as the data has. It has: {first_few(table.headings.values(), 12)}."
            )

        refs = [first_image(item) for item in data.items]
        self.images = ImageNames(filter(None, refs), file_hashes)
        self.items = [
            Identity(
                self._id(cell_text(item.id).strip(), item.split),
                ref.path if ref else "",
                comparable([item.texts.get(field, "") for field in self.text_columns]),
            )
            for item, ref in zip(data.items, refs, strict=True)
        ]
        self.lines = self._read_lines()
        captions = Counter(image for image, _ in {(line.image, line.text) for line in self.lines})
        self._templates = {image for image, count in captions.items() if count > 1}
        self._paths = cache(lambda image: self.images.paths(image, table.path.parent))
        self._index = cache(self._index_by)

    def _id(self, name: str, split: str) -> str:
        # pandas writes 7 as 7.0 in a column that has a blank.
        name = unicodedata.normalize("NFC", name.removesuffix(".0") if name[:-2].isdecimal() else name)
        return f"{split}: {name}" if name and self.split_column else name

    def _read_lines(self) -> list[Identity]:
        ids, splits, images = map(self._cells, (self.id_column, self.split_column, self.image_column))
        texts = zip(*map(self._cells, list(self.text_columns.values()) or [None]), strict=True)
        split_of = cache(split_in)
        return [
            Identity(self._id(name, split_of(split)), image, comparable(own_texts))
            for name, split, image, own_texts in zip(ids, splits, images, texts, strict=True)
        ]

    def _cells(self, column: str | None) -> list[str]:
        return list(map(_as_text, self.table.values(column))) if column else [""] * len(self.table.lines)

    def fit(self, line: Identity) -> Candidates:
        # A row number holds only while nobody sorts the table, so it never speaks against the text or for itself.
        has_own_id = bool(line.id) and not self.data.has_row_numbers
        by_several = [
            ("id", "image", "text"),
            ("id", "image") if has_own_id or not line.text else (),
            ("image", "text"),
            ("id", "text") if has_own_id or not (line.image and self._paths(line.image)) else (),
        ]
        for doubt, fields in enumerate(by_several):
            if fields and (items := self._sharing(line, *fields)):
                return Candidates(doubt, self._one_meme(line, items, self._content_of))
        if items := self._sharing(line, "image"):
            return Candidates(BY_IMAGE, self._by_image_alone(line, items, has_own_id))
        same_id = self._sharing(line, "id") if has_own_id else []
        if items := [item for item in same_id if self._may_show(line, item) and self._may_say(line, item)]:
            return Candidates(_BY_ID, self._one_meme(line, items, self._content_of))
        items = [item for item in self._sharing(line, "text") if self._may_show(line, item)]
        return Candidates(_BY_TEXT, self._one_meme(line, items, _texts_of))

    def _by_image_alone(self, line: Identity, items: list[int], has_own_id: bool) -> list[int]:
        """A line that has nothing but a picture answers every row that shows it. One that has more must be alike."""
        if not (line.text or line.id):
            return self._one_meme(line, items, self._picture_of)
        if len(items) > _MOST_ON_A_PICTURE:
            return []
        is_template = line.image in self._templates or len({self.items[item].text for item in items}) > 1
        if has_own_id or is_template:
            items = [item for item in items if self._may_say(line, item)]
        if len({_texts_of(self.data.items[item]) for item in items}) > 1:
            return []
        return self._one_meme(line, items, self._content_of)

    def _sharing(self, line: Identity, *fields: str) -> list[int]:
        """The items that agree with the line in all of `fields`."""
        if not all(getattr(line, field) for field in fields):
            return []
        index, key_of = self._index(fields), attrgetter(*fields)
        if "image" not in fields:
            return index.get(key_of(line), [])
        found = [index.get(key_of(Identity(line.id, path, line.text)), []) for path in self._paths(line.image)]
        return found[0] if len(found) == 1 else [item for items in found for item in items]

    def _index_by(self, fields: tuple[str, ...]) -> dict[Hashable, list[int]]:
        index = defaultdict(list)
        for position, key in enumerate(map(attrgetter(*fields), self.items)):
            index[key].append(position)
        return index

    def _may_show(self, line: Identity, item: int) -> bool:
        """For a line whose image, if it has one, is none of the data's. It may have moved to another folder."""
        image = self.items[item].image
        return not (line.image and image) or have_one_name(line.image, image)

    def _may_say(self, line: Identity, item: int) -> bool:
        ours, theirs = set(split_words(self.items[item].text)), set(split_words(line.text))
        return len(ours & theirs) >= _LEAST_SHARED_WORDS * min(len(ours), len(theirs))

    def _picture_of(self, item: Item) -> Hashable:
        ref = first_image(item)
        return ref and self.images.content(ref.path)

    def _content_of(self, item: Item) -> Hashable:
        return _texts_of(item), *(ref and self.images.content(ref.path) for ref in item.images.values())

    def _one_meme(self, line: Identity, positions: list[int], content_of: Callable[[Item], Hashable]) -> list[int]:
        items = [self.data.items[position] for position in positions]
        if len(items) < 2 or len(set(map(content_of, items))) == 1:
            return positions
        rows = first_few((f"line {item.line} of the {item.split} split" for item in items), 3)
        texts = "`claim` and `document`" if self.data.task.long_context else "`text`"
        raise MemeError(
            f"{self.table.source}: the line with {_in_words(line)} fits {len(items):,} different rows of "
            f"{self.data.path} ({rows}). Add a column that tells them apart: `id`, `split`, {texts}, or the image "
            "with its folder."
        )

    def why_nothing_fits(self, line: Identity) -> str:
        if self.data.has_row_numbers and not (line.image or line.text):
            return (
                f"{self.data.path} has no ids of its own, and row numbers change when a table is sorted. "
                f"Give {self.table.source} the `image` or the `text` of each meme."
            )
        namesake = next((item for item in self.items if line.image and have_one_name(line.image, item.image)), None)
        if namesake:
            return (
                f"{self.table.source} is about images in other folders, such as {line.image}, where the data has "
                f"{namesake.image}. If they were only moved, leave the folders out of its image column."
            )
        ref = first_image(self.data.items[0])
        own = self.items[0]._replace(image=ref.name if ref else "")
        return (
            f"No line of {self.table.source} is about a meme of {self.data.path}. Its first line has "
            f"{_in_words(line)}, and the data's first row has {_in_words(own)}."
        )


def _text_columns(table: Table, data: Dataset) -> dict[str, str]:
    """For the data's text fields, the table's columns that hold them."""
    caption = caption_field(data)
    if data.task.long_context:
        found = {caption: table.find(caption), data.task.context: table.find(data.task.context)}
    else:
        found = {caption: table.named(data.schema.options.text_column) or table.find("ocr", *USUAL_HEADINGS["text"])}
    return {field: column for field, column in found.items() if column and field in data.texts}


def _texts_of(item: Item) -> Hashable:
    return comparable(list(item.texts.values()))


def _as_text(cell: Any) -> str:
    return cell.name if isinstance(cell, ImageRef) else plain_cell(cell)


def comparable(texts: Sequence[str]) -> str:
    return " ".join(unicodedata.normalize("NFC", html.unescape(" ".join(texts))).casefold().split())


def _in_words(identity: Identity) -> str:
    return ", ".join(f"{name} {value[:60]!r}" for name, value in identity._asdict().items() if value) or "no name"
