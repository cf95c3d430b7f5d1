"""Opening a data set with the hash of each image, whether or not the images are on this machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..cache import Cache
from ..cache.hashes import FileHashes, all_records
from ..support.errors import MemeError, first_few
from ..support.files import StrPath, content_key
from ..tasks import DataOptions, Dataset, Schema, load_dataset
from ..tasks.base import ImageRef, Item

_MASKED = [None, None]


def _named_images(items: list[Item]) -> Iterator[tuple[str, ImageRef]]:
    """Each image under a name that is the same on any machine, but not in another data set that has a `1.jpg`."""
    table = content_key("\0".join(sorted({ref.name for item in items for ref in item.images.values() if ref})))
    for item in items:
        text = "\0".join(item.texts.values())
        for ref in filter(None, item.images.values()):
            yield content_key(ref.name, text if text.strip("\0") else table).hex(), ref


@dataclass
class ImageLedger:
    """What is known of a data set's image files. All collections are by path."""

    cache: Cache
    remembers: bool = True
    """False for loose images, which no later stage will ask about."""
    records: dict[Path, FileHashes] = field(default_factory=dict)
    keys: dict[str, bytes] = field(default_factory=dict)
    absent: dict[str, list[tuple[FileHashes, str]]] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)
    """Absent, though other images of the same table are here."""
    masked: set[str] = field(default_factory=set)
    """Absent or unreadable, and an earlier command was told to go on without it."""
    changed: set[str] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)

    def attach(self, data: Dataset) -> Dataset:
        for table, items in data.sources.items():
            record = self.records[table] = FileHashes(self.cache, table)
            absent, present = [], False
            for name, ref in _named_images(items):
                known = record.entries.get(name, _MASKED)[0]
                if (key := record.key(name, ref.path)) is None:
                    self.absent.setdefault(ref.path, []).append((record, name))
                    absent.append(ref.path)
                    continue
                present = True
                self._note(record, ref.path, key)
                if known not in (None, key.hex()):
                    self.changed.add(ref.path)
            self.deleted.update(absent if present else ())
        self._recall()
        return replace(data, file_keys=self.keys)

    def _note(self, record: FileHashes, path: str, key: bytes) -> None:
        if fault := record.entries.get(f"unreadable:{key.hex()}"):
            self.unreadable[path] = fault[0]
            self.masked.update([path] * fault[1])
        else:
            self.keys[path] = key

    def _recall(self) -> None:
        """Takes absent files' hashes from their table's record, else from the newest that knows them."""
        pending = dict(self.absent)
        for entries in self._records_to_search():
            for path, places in list(pending.items()):
                if (known := next((entries[name] for _, name in places if name in entries), None)) is None:
                    continue
                del pending[path]
                if known[0] is None or f"unreadable:{known[0]}" in entries:
                    self.masked.add(path)
                else:
                    self.keys[path] = bytes.fromhex(known[0])
            if not pending:
                return

    def _records_to_search(self) -> Iterator[dict[str, Any]]:
        yield from (record.entries for record in self.records.values())
        yield from all_records(self.cache)

    def mask_absent(self, paths: list[str]) -> None:
        for path in paths:
            self.keys.pop(path, None)
            self.masked.add(path)
            for record, name in self.absent[path]:
                record.entries[name] = _MASKED

    def mark_unreadable(self, faults: dict[bytes, str], allowed: bool) -> None:
        for path, key in list(self.keys.items()):
            if key in faults:
                self.unreadable[path] = faults[key]
                del self.keys[path]
                for record in self.records.values():
                    record.entries[f"unreadable:{key.hex()}"] = [faults[key], False]
        self.masked.update(self.unreadable if allowed else ())
        for record in self.records.values() if allowed else ():
            record.entries |= {
                n: [fault[0], True] for n, fault in record.entries.items() if n.startswith("unreadable:")
            }

    def check_complete(self, data: Dataset) -> None:
        """For stages that encode nothing: each image has a hash, or was masked on purpose."""
        if lacking := [path for path in image_paths(data) if path not in self.keys and path not in self.masked]:
            raise missing_images(data, lacking)

    def portable(self, data: Dataset) -> dict[str, Any]:
        """Record entries for all of `data`, including those recalled from other records."""
        known = {path: [key.hex(), ""] for path, key in self.keys.items()} | dict.fromkeys(self.masked, _MASKED)
        named = (pair for items in data.sources.values() for pair in _named_images(items))
        faults = {n: e for record in self.records.values() for n, e in record.entries.items() if ":" in n}
        return {name: known[ref.path] for name, ref in named if ref.path in known} | faults

    def save(self) -> None:
        for record in self.records.values() if self.remembers else ():
            record.save()


def image_paths(data: Dataset) -> list[str]:
    return list(dict.fromkeys(ref.path for item in data.items for ref in item.images.values() if ref))


def missing_images(data: Dataset, paths: list[str]) -> MemeError:
    has_urls = any(ref.url for item in data.items for ref in item.images.values() if ref)
    fix = f"Run `meme fetch-images {data.path}`" if has_urls else "Put them in place"
    return MemeError(
        f"{len(paths):,} images of {data.path} are missing or unreadable: {first_few(paths)}. "
        f"{fix}, or featurize with --allow-missing-images to go on with them masked."
    )


def open_data(
    path: StrPath, cache: Cache, options: DataOptions | None = None, schema: Schema | None = None
) -> tuple[Dataset, ImageLedger]:
    ledger = ImageLedger(cache)
    return load_dataset(path, options, schema, ledger.attach), ledger
