"""Which of a data set's images a name in another table means."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from ..support.files import file_key
from ..support.images import SUFFIXES
from ..tables.table import ImageRef

FileHashes = Mapping[str, bytes | None]
"""Of the data's images, by path."""

_MOST_PARTS = 4
_MOST_NAMESAKES = 64
"""A name that more files have, as `image.jpg` may, says nothing."""


class ImageNames:
    def __init__(self, refs: Iterable[ImageRef], file_hashes: FileHashes) -> None:
        self._name_of = {ref.path: _as_posix(ref.name) for ref in refs}
        self._file_hashes = file_hashes
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path, name in self._name_of.items():
            self._by_name[name].append(path)

    def content(self, path: str) -> bytes | str:
        """Equal for identical files."""
        return self._file_hashes.get(path) or path

    def paths(self, written: str, folder: Path) -> list[str]:
        """By its name, or else by the bytes of the file that it names from `folder`."""
        name = _as_posix(written)
        found = self._by_name.get(name) or self._ending_alike(name) or self._with_same_bytes(folder / written)
        return found if len(found) <= _MOST_NAMESAKES else []

    def _ending_alike(self, name: str) -> list[str]:
        """Those whose paths share the longest ending with it, where no folder says that it is another file."""
        endings = _endings(name)
        for ending in endings:
            found = self._by_ending.get(ending, [])
            if len(found) > _MOST_NAMESAKES:
                return []
            if ending != endings[0] and "/" not in ending:
                found = [path for path in found if _endings(self._name_of[path]) == [ending]]
            if found:
                suffix = posixpath.splitext(name)[1].lower()
                return [path for path in found if path.lower().endswith(suffix)] or found
        return []

    def _with_same_bytes(self, path: Path) -> list[str]:
        try:
            return self._by_content.get(file_key(path), []) if path.is_file() else []
        except OSError, ValueError:
            return []

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path, name in self._name_of.items():
            for ending in {*_endings(_as_posix(path)), *_endings(name)}:
                found[ending].append(path)
        return found

    @cached_property
    def _by_content(self) -> dict[bytes | str, list[str]]:
        found = defaultdict(list)
        for path in self._name_of:
            found[self.content(path)].append(path)
        return found


def have_one_name(first: str, second: str) -> bool:
    """Whatever their folders and suffixes."""
    return _endings(_as_posix(first))[-1:] == _endings(_as_posix(second))[-1:]


def _as_posix(path: str) -> str:
    """macOS writes an accent apart from its letter."""
    return unicodedata.normalize("NFC", path).replace("\\", "/")


def _endings(path: str) -> list[str]:
    """The longest first, in lower case and without the suffix, since images are often saved again."""
    stem, suffix = posixpath.splitext(path.lower())
    parts = (stem if suffix in SUFFIXES else stem + suffix).split("/")
    parts = [part for part in parts if part not in ("", ".", "..")][-_MOST_PARTS:]
    return ["/".join(parts[start:]) for start in range(len(parts))]
