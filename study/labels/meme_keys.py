"""Knowing each meme of a corpus by its content: the bytes of its image, and its table's own text."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from ...support.files import file_key
from ...tables.label_store.keys import frame_key, meme_key, missing_image_hash
from ...tables.table import cell_text
from ...tasks.items import Item
from ...tasks.memes import caption_field
from ..memes import Memes


class MemeKeys:
    def __init__(self, memes: Memes) -> None:
        self._memes = memes
        data, hashes = memes.source.data, memes.source.files.file_hashes
        # A claim with another document is another thing to label.
        fields = list(dict.fromkeys([caption_field(data), data.task.context]))
        # Sidecar files come and go with a downloader's settings, and a label must outlast that.
        self.texts = ["" if data.has_sidecar_text else _own_text(item, fields) for item in data.items]
        self.keys: list[str] = []
        self.without_image: set[int] = set()
        """The rows whose image is missing, so that they go by its name."""
        for row, image in enumerate(memes.images):
            image_hash = image and hashes.get(image.path)
            if image and not image_hash:
                self.without_image.add(row)
            self.keys.append(meme_key(image_hash, self.texts[row]) if image_hash else self.by_name(row))

    def by_name(self, row: int) -> str:
        """The key that the meme has while its image is missing. Rows that hold nothing at all go by their ids."""
        image, text = self._memes.images[row], self.texts[row]
        name = image.name if image else "" if text else cell_text(self._memes.source.data.items[row].id)
        return meme_key(missing_image_hash(name), text)

    def is_unchanged(self, row: int) -> bool:
        """Whether the meme's file still has the bytes that its key was made from, if it had any."""
        image, files = self._memes.images[row], self._memes.source.files
        if image is None or image.content or image.path in files.absent or not files.file_hashes.get(image.path):
            return True
        try:
            return file_key(Path(image.path)) == files.file_hashes[image.path]
        except OSError:
            return False

    def recall(self, known: Mapping[str, str]) -> None:
        """Memes whose images are missing get back the keys that they had. `known` goes from `by_name` to those."""
        for row in self.without_image:
            self.keys[row] = known.get(self.by_name(row), self.keys[row])
        for derived in ("rows", "copies", "corpus_key"):
            vars(self).pop(derived, None)

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        """By key: the identical copies that have it."""
        rows = defaultdict(list)
        for row, key in enumerate(self.keys):
            rows[key].append(row)
        return dict(rows)

    @cached_property
    def copies(self) -> np.ndarray:
        """(memes,): the first row with each one's key."""
        return np.array([self.rows[key][0] for key in self.keys])

    @cached_property
    def corpus_key(self) -> str:
        return frame_key(self.keys)


def _own_text(item: Item, fields: list[str]) -> str:
    return "\n".join(item.texts.get(field, "") for field in fields if field not in item.read_by_ocr).strip()
