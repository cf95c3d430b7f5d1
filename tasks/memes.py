"""A data set seen as memes: one picture and one caption for each item, whatever its task asks about it."""

from dataclasses import replace

from ..tables.table import ImageRef
from . import Dataset
from .items import Example, Item


def caption_field(data: Dataset) -> str:
    """A claim stands for its row, and the document that it is checked against does not."""
    return (data.task.long_context and data.task.query) or data.task.context


def first_image(item: Item) -> ImageRef | None:
    return next(iter(item.images.values()), None)


def as_memes(data: Dataset) -> Dataset:
    """The same items, each with the fields `image` and `text` and exactly one example, even if it had none."""
    caption, examples = caption_field(data), [Example("", None)]
    items = [
        Item(
            item.id,
            item.line,
            {"text": item.texts.get(caption, "")},
            {"image": first_image(item)},
            examples,
            group=item.group,
        )
        for item in data.items
    ]
    return replace(data, items=items)
