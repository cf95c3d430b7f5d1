"""One immutable HDF5 file of keyed entries. docs/cache.md gives the format."""

import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import h5py
import numpy as np

from ..support.errors import MemeError
from ..support.files import KEY_BYTES, check_format, content_key, file_key, write_atomically

FORMAT_VERSION = 1
SHARD_PATTERN = "[0-9a-f]" * (2 * KEY_BYTES) + ".h5"
"""Any other file in a store's folder is not meme's, and is neither read nor deleted."""
_CHECKED_WHOLE_BYTES = 8 * 2**20


class DamagedShardError(MemeError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"The cache shard {path} is damaged ({cause}). Run `meme featurize` to repair it.")
        self.path = path


def write_shard(folder: Path, keys: Sequence[bytes], entries: Sequence[np.ndarray]) -> Path:
    """Entries are vectors of one width, or matrices of one width and any height."""
    values = np.stack(entries) if entries[0].ndim == 1 else np.concatenate(entries)
    if values.dtype != np.uint8:
        values = storable(values)
    if not np.isfinite(values).all():
        raise MemeError(f"Refusing to store values in {folder} that are not finite in float16.")
    heights = [1 if entry.ndim == 1 else len(entry) for entry in entries]
    offsets = np.concatenate([[0], np.cumsum(heights)]).astype("<i8")
    checksums = [_checksum(key, values[offsets[row] : offsets[row + 1]]) for row, key in enumerate(keys)]
    content = io.BytesIO()
    # Built in memory, so that HDF5 takes no file lock and a full disk is an ordinary error.
    with h5py.File(content, "w", libver=("v110", "v110")) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["keys_checksum"] = zlib.crc32(b"".join(keys))
        file["keys"] = np.frombuffer(b"".join(keys), np.uint8).reshape(-1, KEY_BYTES)
        file["checksums"] = np.array(checksums, "<u4")
        file["vectors"] = values
        if entries[0].ndim == 2:
            file["offsets"] = offsets
    path = folder / f"{content_key(content.getvalue()).hex()}.h5"
    write_atomically(path, content.getbuffer())
    return path


def storable(values: np.ndarray) -> np.ndarray:
    """Float16, in which an overflow shows as infinity."""
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, "<f2")


def _checksum(key: bytes, values: np.ndarray) -> int:
    return zlib.crc32(values.tobytes(), zlib.crc32(key))


class Shard:
    """Holds the keys in memory and reads values on demand, so memory does not grow with the cache."""

    def __init__(self, path: Path, salvage: bool = False) -> None:
        self.path = path
        if path.is_symlink():
            raise DamagedShardError(path, "it is a link")
        self.size = path.stat().st_size
        try:
            with h5py.File(path, "r", locking=False) as file:
                self._read_layout(file, salvage)
        except FileNotFoundError:
            raise
        except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:
            raise DamagedShardError(path, "it is not a whole HDF5 file") from error
        if not salvage and self.size < _CHECKED_WHOLE_BYTES:
            self.check_file()

    def _read_layout(self, file: h5py.File, salvage: bool) -> None:
        check_format(self.path, np.asarray(file.attrs["format_version"]).item(), FORMAT_VERSION)
        self.keys: np.ndarray = self._dataset(file, "keys", "u1")[()]
        self.checksums: np.ndarray = self._dataset(file, "checksums", "<u4")[()]
        vectors = self._dataset(file, "vectors", "<f2", "u1")
        self.dtype = vectors.dtype
        height, self.width = vectors.shape
        self._start = vectors.id.get_offset() or 0
        self.ragged = "offsets" in file
        self.offsets: np.ndarray = self._dataset(file, "offsets", "<i8")[()] if self.ragged else np.arange(height + 1)
        count = len(self.keys)
        shapes = self.keys.shape, self.checksums.shape, self.offsets.shape
        if shapes != ((count, KEY_BYTES), (count,), (count + 1,)):
            raise ValueError("shapes disagree")
        if self.offsets[0] != 0 or self.offsets[-1] != height or (np.diff(self.offsets) < 0).any():
            raise ValueError("offsets are out of order")
        if not salvage and zlib.crc32(self.keys.data) != file.attrs["keys_checksum"]:
            raise DamagedShardError(self.path, "its keys fail their checksum")

    def _dataset(self, file: h5py.File, name: str, *dtypes: str) -> h5py.Dataset:
        """Refuses links and external or virtual storage, which could read any file on the machine."""
        dataset = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
        if not isinstance(dataset, h5py.Dataset) or dataset.dtype not in dtypes or dataset.nbytes > self.size:
            raise ValueError(name)
        if dataset.size and dataset.id.get_offset() is None:
            raise ValueError(name)
        return dataset

    def __len__(self) -> int:
        return len(self.keys)

    def check_file(self) -> None:
        if file_key(self.path).hex() != self.path.stem:
            raise DamagedShardError(self.path, "its bytes do not match its name")

    def read(self, rows: np.ndarray) -> list[np.ndarray]:
        entries = self.read_intact(rows)
        if any(entry is None for entry in entries):
            raise DamagedShardError(self.path, "an entry fails its checksum")
        return entries  # pyright: ignore[reportReturnType]

    def read_intact(self, rows: np.ndarray) -> list[np.ndarray | None]:
        """None stands for an entry that fails its checksum."""
        with self.path.open("rb", buffering=0) as file:
            spans = zip(rows.tolist(), self.offsets[rows].tolist(), self.offsets[rows + 1].tolist(), strict=True)
            return [self._entry(file, *span) for span in spans]

    def _entry(self, file: BinaryIO, row: int, start: int, stop: int) -> np.ndarray | None:
        row_bytes = self.width * self.dtype.itemsize
        file.seek(self._start + start * row_bytes)
        content = file.read((stop - start) * row_bytes)
        if zlib.crc32(content, zlib.crc32(self.keys[row].data)) != self.checksums[row]:
            return None
        values = np.frombuffer(content, self.dtype)
        return values.reshape(-1, self.width) if self.ragged else values
