"""What is known of a data set's image files: their keys, and which are absent, unreadable or masked."""

from dataclasses import dataclass, field
from typing import Any

from ...cache import Cache
from ...support.console import say
from ...support.errors import MemeError, first_few
from ...support.files import content_key
from ...support.images import UnreadableImageError, decode_image, image_key, read_image_bytes
from ...tables.table import ImageRef
from ...tasks import Dataset
from .records import DECODER_VERSION, FILE_HASH, MASKED, UNREADABLE, ImageRecord, TableImages, file_hash_of


@dataclass(eq=False)
class ImageFiles:
    """All collections are by path."""

    cache: Cache
    remembers: bool = True
    """False for images that no later command will ask about."""
    records: list[ImageRecord] = field(default_factory=list)
    keys: dict[str, bytes] = field(default_factory=dict)
    file_hashes: dict[str, bytes | None] = field(default_factory=dict)
    """Of the bytes alone, also where an image is masked or cannot be decoded."""
    absent: dict[str, list[tuple[ImageRecord, str]]] = field(default_factory=dict)
    """Not on this machine, though a record may know their keys. Each has its entries' names."""
    deleted: set[str] = field(default_factory=set)
    """Absent, though they were here, or most of the images that came with them are."""
    excused: set[str] = field(default_factory=set)
    """Absent or unreadable, and a command was told to go on without them."""
    changed: set[str] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Each with the cause."""
    _to_retry: dict[str, bytes] = field(default_factory=dict)
    """Keys of images that an older decoder found unreadable."""
    key_changes: int = 0
    has_named_missing: bool = False
    _has_named_recalled: bool = False

    @classmethod
    def of(cls, data: Dataset, cache: Cache, remembers: bool = True) -> ImageFiles:
        files = cls(cache, remembers)
        for table, items in data.sources.items():
            files._add_table(ImageRecord(cache, table, TableImages(items)))
        return files

    @staticmethod
    def refs(data: Dataset) -> list[ImageRef]:
        """Each image of `data` once."""
        return list({ref.path: ref for item in data.items for ref in item.images.values() if ref}.values())

    def _add_table(self, record: ImageRecord) -> None:
        self.records.append(record)
        absent = []
        for name, ref in record.images.named:
            recorded = record.entries.get(name, MASKED)[0]
            key = record.key(name, ref.path) if ref.content is None else image_key(ref.content)
            if key is None:
                absent.append((name, ref.path))
                self.absent.setdefault(ref.path, []).append((record, name))
                continue
            if recorded not in (None, key.hex()):
                self.changed.add(ref.path)
            self._add_present(record, ref.path, key)
            self.file_hashes[ref.path] = content_key(ref.content) if ref.content else file_hash_of(key, record.entries)
        if not absent:
            return
        stand_ins = record.stand_ins()
        self._recall(absent, stand_ins)
        if len(absent) < len(record.images.named):
            self.deleted.update(_deleted(absent, record, stand_ins))

    def _add_present(self, record: ImageRecord, path: str, key: bytes) -> None:
        fault = record.entries.get(UNREADABLE + key.hex())
        if fault is None:
            self.keys[path] = key
            return
        self.unreadable[path], was_excused, *decoder = fault
        if decoder != [DECODER_VERSION]:
            self._to_retry[path] = key
        if was_excused:
            self.excused.add(path)

    def _recall(self, absent: list[tuple[str, str]], records: list[dict[str, Any]]) -> None:
        """Takes the keys of absent files, given by entry name and path, from the first record that knows them."""
        for name, path in absent:
            entries = next((entries for entries in records if name in entries), None)
            if entries is None or path in self.keys:
                continue
            key = entries[name][0]
            if key is None or UNREADABLE + key in entries:
                self.excused.add(path)
            else:
                self.keys[path] = bytes.fromhex(key)
            self.file_hashes[path] = key and file_hash_of(bytes.fromhex(key), entries)

    def settle_missing(self, data: Dataset, allowed: bool, remember: bool = False) -> None:
        """Stops at missing images, or masks them. With `remember`, an earlier command's permission still holds."""
        absent = [ref.path for ref in self.refs(data) if ref.path in self.absent]
        missing = [path for path in absent if path not in self.keys or (path in self.deleted and not remember)]
        unexcused = [path for path in missing if not (remember and path in self.excused)]
        if unexcused and not allowed:
            raise self._missing(data, unexcused)
        if not remember:
            self.excused -= set(self.unreadable)
            self._retry_unreadable()
        if len(absent) > len(missing) and not self._has_named_recalled:
            say(f"{len(absent) - len(missing):,} images were not found, but the cache knows them.")
            self._has_named_recalled = True
        if missing:
            say(f"{len(missing):,} images are missing and masked: {first_few(missing, 3)}")
            self.has_named_missing = True
        for path in missing:
            self._mask(path)
            self.excused.add(path)
            for record, name in self.absent[path]:
                record.entries[name] = MASKED

    def _retry_unreadable(self) -> None:
        while self._to_retry:
            path, key = self._to_retry.popitem()
            del self.unreadable[path]
            self.keys[path] = key
            self.key_changes += 1
            for record in self.records:
                record.entries.pop(UNREADABLE + key.hex(), None)

    def mark_unreadable(self, faults: dict[bytes, str], allowed: bool) -> None:
        """`faults` gives the cause for each key."""
        for path, key in [(path, key) for path, key in self.keys.items() if key in faults]:
            self.unreadable[path] = faults[key]
            self._mask(path)
            for record in self.records:
                record.entries[UNREADABLE + key.hex()] = [faults[key], False, DECODER_VERSION]
        if not allowed:
            return
        self.excused.update(self.unreadable)
        for record in self.records:
            for name in [name for name in record.entries if name.startswith(UNREADABLE)]:
                cause, _, *decoder = record.entries[name]
                record.entries[name] = [cause, True, *decoder]

    def _mask(self, path: str) -> None:
        if self.keys.pop(path, None):
            self.key_changes += 1

    def report_unreadable(self, data: Dataset, allowed: bool) -> None:
        paths = [ref.path for ref in self.refs(data) if ref.path in self.unreadable]
        faults = [f"{path} ({self.unreadable[path]})" for path in paths]
        if not allowed and not self.excused.issuperset(paths):
            raise MemeError(
                f"{len(faults):,} images cannot be read: {first_few(faults, 20)}. The rest are encoded. "
                "Replace these, or pass --allow-missing-images to go on with them masked."
            )
        if faults:
            say(f"{len(faults):,} images cannot be read and are masked: {first_few(faults, 20)}")

    def check_complete(self, data: Dataset) -> None:
        """For stages that encode nothing: each image has a key, or was masked on purpose."""
        lacking = [ref.path for ref in self.refs(data) if ref.path not in self.keys and ref.path not in self.excused]
        if lacking:
            raise self._missing(data, lacking)

    def check_pixels(self, data: Dataset, allowed: bool) -> None:
        """For a model that reads the images themselves: finds the bad ones now, not in the middle of training."""
        refs = [ref for ref in self.refs(data) if ref.path in self.keys]
        if elsewhere := [ref.path for ref in refs if ref.path in self.absent]:
            raise MemeError(
                f"This model reads the images themselves, and {len(elsewhere):,} are missing: {first_few(elsewhere)}."
            )
        faults = {}
        for ref in refs:
            try:
                decode_image(read_image_bytes(ref.source))
            except UnreadableImageError as error:
                faults[self.keys[ref.path]] = str(error)
        self.mark_unreadable(faults, allowed)
        self.save()
        self.report_unreadable(data, allowed)

    def _missing(self, data: Dataset, paths: list[str]) -> MemeError:
        if any(ref.url for ref in self.refs(data)):
            fix = f"Run `meme fetch-images {data.path}`"
        else:
            fix = "Put them in place, name their folder with --images"
        return MemeError(
            f"{len(paths):,} images of {data.path} are missing or unreadable: {first_few(paths)}. "
            f"{fix}, or featurize with --allow-missing-images to go on with them masked."
        )

    def portable(self) -> dict[str, Any]:
        """A record of all the tables for an exported cache, with the keys that were recalled too."""
        known = {path: [key.hex(), ""] for path, key in self.keys.items()} | dict.fromkeys(self.excused, MASKED)
        entries = {}
        for record in self.records:
            entries |= {name: known[ref.path] for name, ref in record.images.named if ref.path in known}
            entries |= {
                name: entry for name, entry in record.entries.items() if name.startswith((UNREADABLE, FILE_HASH))
            }
        return {"entries": entries, "tables": [record.images.rows_digest for record in self.records]}

    def save(self) -> None:
        if self.remembers:
            for record in self.records:
                record.save()


def _deleted(absent: list[tuple[str, str]], record: ImageRecord, stand_ins: list[dict[str, Any]]) -> list[str]:
    """A few new images beside a cache that came without its images do not show that those were deleted."""
    travelled = {name for entries in stand_ins if entries is not record.entries for name in entries}
    elsewhere = {name for name, _ in absent if name in travelled and name not in record.entries}
    came_without_images = len(elsewhere) > sum(name in travelled for name, _ in record.images.named) / 2
    return [path for name, path in absent if not (came_without_images and name in elsewhere)]
