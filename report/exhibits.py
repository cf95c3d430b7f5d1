"""Memes shown on a page as evidence, each with a few remarks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..pages.answer_cards import shown_text
from ..pages.pictures import thumbnails
from ..tables.table import cell_text
from ..tasks import Dataset
from ..tasks.items import Item


@dataclass
class Exhibit:
    id: str
    text: str
    image_paths: list[str | None]
    remarks: Sequence[str]

    @classmethod
    def of(cls, data: Dataset, item: Item, remarks: Sequence[str]) -> Exhibit:
        paths = [ref.path if ref else None for ref in item.images.values()]
        return cls(cell_text(item.id), shown_text(data, item.texts), paths, remarks)


def pictures_of(exhibits: Iterable[Exhibit]) -> dict[str, str]:
    """By path, each readable image as a data URI."""
    return thumbnails(path for exhibit in exhibits for path in exhibit.image_paths if path)
