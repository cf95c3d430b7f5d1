"""Which file had which hash, so that unchanged files are not read again and absent ones need not be."""

import os
import stat
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..support.errors import MemeError
from ..support.files import NewerFormatError, digest, file_key
from .cache import Cache, read_record, write_record

FOLDER = "files"
_SETTLED_SECONDS = 0.05
_CTIME_IS_CREATION = sys.platform == "win32"
_SAMPLED_BYTES = 4096


def signature(path: Path | str) -> str | None:
    """Changes when the file does, even if its modification time is put back. None if there is no file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        # Windows does not report when a file last changed, so there a sample of its bytes stands in for that.
        change = _sample_checksum(path, status.st_size) if _CTIME_IS_CREATION else status.st_ctime_ns
    except OSError, ValueError:
        return None
    changed_at = status.st_mtime if _CTIME_IS_CREATION else status.st_ctime
    # A file written within the file system's last tick could change again and keep its times.
    tick = 2 if status.st_mtime_ns % 10**9 == 0 else _SETTLED_SECONDS
    if time.time() - changed_at < tick:
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}-{change}-{status.st_ino}"


def _sample_checksum(path: Path | str, size: int) -> int:
    checksum = 0
    with open(path, "rb") as file:
        for start in (0, size // 2, max(0, size - _SAMPLED_BYTES)):
            file.seek(start)
            checksum = zlib.crc32(file.read(_SAMPLED_BYTES), checksum)
    return checksum


class FileHashes:
    """The record of one checkpoint's files: name -> [hash or None, signature]."""

    def __init__(self, cache: Cache, owner: Path) -> None:
        self.path = cache.child(FOLDER) / f"{digest(str(owner.resolve()))}.json"
        self.entries = read_file_record(self.path).get("entries", {})
        self._saved = dict(self.entries)

    def key(self, name: str, path: Path | str) -> bytes | None:
        """The hash of the file's bytes now, or None if it cannot be read."""
        if (current := signature(path)) is None:
            return None
        known, seen = self.entries.get(name, (None, None))
        if known and current and current == seen:
            return bytes.fromhex(known)
        try:
            key = file_key(Path(path))
        except OSError:
            return None
        self.entries[name] = [key.hex(), current]
        return key

    def save(self) -> None:
        """A read-only cache stays as it is: the record only saves time there."""
        if self.entries != self._saved:
            with suppress(MemeError):
                write_record(self.path, {"entries": self.entries})
            self._saved = dict(self.entries)


def read_file_record(path: Path) -> dict[str, Any]:
    try:
        return {"entries": {}} | read_record(path)
    except NewerFormatError:
        raise
    except FileNotFoundError, MemeError:
        return {}  # The files themselves can rebuild it.
