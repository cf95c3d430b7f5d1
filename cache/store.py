"""The shards of one output of one encoder, read as a dictionary from key to array."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import KEY_BYTES
from .shard import SHARD_PATTERN, DamagedShardError, Shard, write_shard

SHARD_BYTES = 128 * 2**20
SHARD_SECONDS = 30
_SMALL_SHARDS = 8
_READ_BYTES = 8 * 2**20

Keys = Sequence[bytes] | np.ndarray


def key_array(keys: Keys) -> np.ndarray:
    """Keys as rows of two 64-bit numbers, which sort and compare quickly."""
    content = keys.tobytes() if isinstance(keys, np.ndarray) else b"".join(keys)
    return np.frombuffer(content, np.uint64).reshape(-1, KEY_BYTES // 8)


class Entries(ABC):
    """What a reader of cached outputs needs."""

    @property
    @abstractmethod
    def shards(self) -> list[Shard]: ...

    @abstractmethod
    def contains(self, keys: Keys) -> np.ndarray: ...

    @abstractmethod
    def read(self, keys: Keys) -> list[np.ndarray]: ...

    @property
    def width(self) -> int:
        return self.shards[0].width if self.shards else 0

    def stream(self, keys: Keys) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """Keys and their entries, a few megabytes at a time."""
        wanted = key_array(keys)
        entry_bytes = max((shard.size // max(len(shard), 1) for shard in self.shards), default=1)
        step = max(1, _READ_BYTES // entry_bytes)
        for start in range(0, len(wanted), step):
            yield wanted[start : start + step], self.read(wanted[start : start + step])


class Store(Entries):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shards: list[Shard] = []
        self.damaged: dict[Path, DamagedShardError] = {}
        self.refresh()

    @property
    def shards(self) -> list[Shard]:
        return self._shards

    def refresh(self) -> None:
        """Picks up what other processes wrote or removed."""
        if self.folder.is_symlink():
            raise MemeError(f"{self.folder} is a link, which could lead outside the cache. Remove it.")
        opened = {shard.path: shard for shard in self.shards}
        while True:
            paths = sorted(self.folder.glob(SHARD_PATTERN))
            self.damaged = {path: error for path, error in self.damaged.items() if path in paths}
            try:
                for path in paths:
                    if path not in opened and path not in self.damaged:
                        opened[path] = Shard(path)
            except FileNotFoundError:
                continue  # Compacted since the listing; its successor is there by now.
            except DamagedShardError as error:
                self.damaged[error.path] = error
                continue
            break
        self._shards = [opened[path] for path in paths if path not in self.damaged]
        self._starts = np.cumsum([0, *map(len, self.shards)])
        self._keys = key_array(np.concatenate([shard.keys for shard in self.shards]) if self.shards else [])
        self._order = np.argsort(self._keys[:, 0])
        self._sorted = self._keys[self._order, 0]

    def __len__(self) -> int:
        return len(self.keys())

    def keys(self) -> np.ndarray:
        return self._keys[self._find(self._keys) == np.arange(len(self._keys))]

    def _find(self, keys: Keys) -> np.ndarray:
        """(keys,): each key's place among all shards' entries, or -1.

        The index is sorted by a key's first half alone, so the loop walks on through entries that share it.
        """
        wanted = key_array(keys)
        found = np.full(len(wanted), -1)
        pending, place = np.arange(len(wanted)), np.searchsorted(self._sorted, wanted[:, 0])
        while len(pending):
            alike = place < len(self._sorted)
            alike[alike] = self._sorted[place[alike]] == wanted[pending[alike], 0]
            pending, place = pending[alike], place[alike]
            hit = self._keys[self._order[place], 1] == wanted[pending, 1]
            found[pending[hit]] = self._order[place[hit]]
            pending, place = pending[~hit], place[~hit] + 1
        return found

    def contains(self, keys: Keys) -> np.ndarray:
        return self._find(keys) >= 0

    def read(self, keys: Keys) -> list[np.ndarray]:
        """Checks the checksum of each entry that it returns."""
        places = self._find(keys)
        if (places < 0).any():
            self.refresh()
            places = self._find(keys)
        if absent := int((places < 0).sum()):
            lacking = MemeError(f"{self.folder} lacks {absent:,} entries. Run `meme featurize` on this data.")
            raise next(iter(self.damaged.values()), lacking)
        entries: list[np.ndarray] = [np.empty(0)] * len(places)
        owners = np.searchsorted(self._starts, places, side="right") - 1
        try:
            for owner in np.unique(owners):
                slots = np.flatnonzero(owners == owner)
                rows = places[slots] - self._starts[owner]
                for slot, entry in zip(slots, self.shards[owner].read(rows), strict=True):
                    entries[slot] = entry
        except FileNotFoundError:
            self.refresh()
            return self.read(keys)
        except DamagedShardError as error:
            self.damaged[error.path] = error
            self.refresh()
            return self.read(keys)
        return entries

    def repair(self, keys: Keys = ()) -> None:
        """Checks the entries of `keys`, and replaces each damaged shard with those of its entries that are sound."""
        while True:
            wanted = key_array(keys)[self.contains(keys)]
            try:
                for _ in self.stream(wanted):
                    pass
                break
            except MemeError:
                if self.contains(wanted).all():
                    raise
        if not self.damaged:
            return
        for path in self.damaged:
            say(f"Repairing the damaged cache shard {path}")
            if self._salvage(path) != path:
                path.unlink(missing_ok=True)
        self.damaged, self._shards = {}, []
        self.refresh()

    def _salvage(self, path: Path) -> Path | None:
        try:
            shard = Shard(path, salvage=True)
        except DamagedShardError, FileNotFoundError:
            return None
        entries = enumerate(shard.read_intact(np.arange(len(shard))))
        sound = {shard.keys[row].tobytes(): entry for row, entry in entries if entry is not None}
        return write_shard(self.folder, list(sound), list(sound.values())) if sound else None

    def compact(self) -> None:
        small = [shard for shard in self.shards if shard.size < SHARD_BYTES // 2]
        if len(small) > _SMALL_SHARDS:
            # Only a saving: a full disk, a prune beside it or a shard that is in use leaves small shards as they are.
            with suppress(MemeError):
                self.rewrite(small, key_array(np.concatenate([shard.keys for shard in small])))

    def rewrite(self, shards: Sequence[Shard], keep: np.ndarray) -> None:
        """Replaces `shards` with new ones that hold `keep`. The new files come first, so a kill loses nothing."""
        written = self.copy_to(self.folder, keep)
        in_use = []
        for path in [shard.path for shard in shards if shard.path not in written]:
            try:
                path.unlink(missing_ok=True)
            except PermissionError:  # Windows deletes no file that a program has open.
                in_use.append(path)
        self.refresh()
        if in_use:
            raise MemeError(f"Cannot delete {first_few(in_use)}. Close the programs that read it, and try again.")

    def copy_to(self, folder: Path, keys: Keys) -> list[Path]:
        wanted = key_array(keys)
        _, in_stored_order = np.unique(self._find(wanted), return_index=True)
        wanted = wanted[in_stored_order]
        writer = Writer(folder, seconds=float("inf"))
        for chunk, entries in self.stream(wanted):
            for key, entry in zip(chunk, entries, strict=True):
                writer.add(key.tobytes(), entry)
        writer.flush()
        return writer.written


class Writer:
    """Buffers entries, and writes a shard every half minute or when one is full."""

    def __init__(self, folder: Path, seconds: float | None = None) -> None:
        self.folder = folder
        self.seconds = SHARD_SECONDS if seconds is None else seconds
        self.written: list[Path] = []
        self._entries: dict[bytes, np.ndarray] = {}
        self._bytes, self._since = 0, time.monotonic()

    def add(self, key: bytes, entry: np.ndarray) -> None:
        self._entries[key] = entry
        self._bytes += entry.nbytes
        if self._bytes >= SHARD_BYTES or time.monotonic() - self._since >= self.seconds:
            self.flush()

    def flush(self) -> None:
        entries, self._entries = self._entries, {}
        if entries:
            self.written.append(write_shard(self.folder, list(entries), list(entries.values())))
        self._bytes, self._since = 0, time.monotonic()
