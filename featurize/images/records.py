"""The cache's records of a table's images, and when another table's record may stand in for them.

A record that was written in this very cache for another table is never used: that is another data set. One that has
travelled from another cache may be this table's, moved to a machine without its images.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...cache import Cache
from ...cache.cache import write_record
from ...cache.file_hashes import FOLDER, read_file_record, signature
from ...support.errors import MemeError
from ...support.files import content_key, digest
from ...support.images import UnreadableImageError, image_key, read_image_bytes
from ...tables.table import ImageRef, cell_text
from ...tasks.items import Item

MASKED = [None, None]
"""The entry of an image that the user agreed to go on without."""
UNREADABLE = "unreadable:"
"""Starts the name of an entry [cause, whether masked, decoder version], which ends with the image's key."""
FILE_HASH = "file:"
"""Starts the name of an entry [hash of the bytes or None, ""], which ends with a key that is not that hash."""
DECODER_VERSION = "4"
"""Raised with any change to `image_key` or to what can be decoded, so that remembered results are made again."""


@dataclass
class TableImages:
    """One table's images, under names that are the same on any machine."""

    items: list[Item]

    @cached_property
    def named(self) -> list[tuple[str, ImageRef]]:
        all_names = content_key("\0".join(sorted({ref.name for _, ref in self._refs()})))
        return [(content_key(ref.name, _text_of(item) or all_names).hex(), ref) for item, ref in self._refs()]

    @cached_property
    def rows_digest(self) -> str:
        return digest(sorted((cell_text(item.id), ref.name) for item, ref in self._refs()))

    @cached_property
    def told_by_texts(self) -> bool:
        """Whether the texts tell these images from another table's `1.png` and `2.png`."""
        texts = {_text_of(item) for item, _ in self._refs()} - {""}
        return len(texts) > max(1, len({id(item) for item, _ in self._refs()}) / 2)

    def _refs(self) -> Iterator[tuple[Item, ImageRef]]:
        return ((item, ref) for item in self.items for ref in item.images.values() if ref)


def _text_of(item: Item) -> str:
    text = "\0".join(item.texts.values())
    return text if text.strip("\0") else ""


class ImageRecord:
    """The record that belongs to one table's path. An entry is [key or None, the file's signature]."""

    def __init__(self, cache: Cache, table: Path, images: TableImages) -> None:
        self.cache, self.images = cache, images
        self.path = cache.child(FOLDER) / f"{digest(str(table.resolve()))}.json"
        stored = read_file_record(self.path)
        self.entries: dict[str, Any] = stored.get("entries", {})
        self._saved = dict(self.entries)
        self._tables = stored.get("tables")

    def key(self, name: str, path: str) -> bytes | None:
        """The key of the file as it is now, or None if there is none. An unchanged file is not read again."""
        current = signature(path)
        if current is None:
            return None
        current = current and f"{current}-{DECODER_VERSION}"
        known, seen = self.entries.get(name, MASKED)
        if known and current and current == seen:
            return bytes.fromhex(known)
        try:
            content = read_image_bytes(path)
            key, file_hash = image_key(content), content_key(content)
        except UnreadableImageError:
            key, file_hash = content_key("unreadable", path, current), None  # Decoding it then names the cause.
        self.entries[name] = [key.hex(), current]
        if file_hash != key:
            self.entries[FILE_HASH + key.hex()] = [file_hash and file_hash.hex(), ""]
        return key

    def stand_ins(self) -> list[dict[str, Any]]:
        """The entries from which the keys of absent images may be taken, the most trusted first."""
        same_rows = self.images.told_by_texts or self._tables in (None, [self.images.rows_digest])
        own = [self.entries] if same_rows else []
        paths = sorted(self.cache.child(FOLDER).glob("*.json"), key=lambda path: -path.lstat().st_mtime_ns)
        others = [read_file_record(path) for path in paths if path != self.path]
        fitting = [record["entries"] for record in others if record and self._may_borrow(record)]
        if not self.images.told_by_texts and self._disagree(fitting):
            return own
        return own + fitting

    def _may_borrow(self, record: dict[str, Any]) -> bool:
        if record.get("home") == _home(self.cache):
            return False
        if self.images.told_by_texts:
            return True
        if "tables" in record:
            return self.images.rows_digest in record["tables"]
        # The first release did not say where a record came from, but its exports hold no signature.
        return not any(entry[1] for name, entry in record["entries"].items() if not name.startswith(UNREADABLE))

    def _disagree(self, records: list[dict[str, Any]]) -> bool:
        for name, _ in self.images.named:
            keys = {entries[name][0] for entries in (self.entries, *records) if name in entries}
            if len(keys - {None}) > 1:
                return True
        return False

    def save(self) -> None:
        """A read-only cache stays as it is: the record only saves time there."""
        if self.entries != self._saved:
            record = {"entries": self.entries, "home": _home(self.cache), "tables": [self.images.rows_digest]}
            with suppress(MemeError):
                write_record(self.path, record)
            self._saved = dict(self.entries)


def file_hash_of(key: bytes, entries: dict[str, Any]) -> bytes | None:
    """The hash of the bytes of the image with this key, which no change to the decoder alters."""
    known = entries.get(FILE_HASH + key.hex(), [key.hex()])[0]
    return known and bytes.fromhex(known)


def _home(cache: Cache) -> str:
    return digest(str(cache.folder.resolve()))
