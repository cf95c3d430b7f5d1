"""The digest of a checkpoint: a hash of the files that its loader reads, and of no others."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

from ...cache import Cache
from ...cache.file_hashes import FileHashes
from ...support.checkpoints.layouts import EVERY_FILE, TRANSFORMERS, CheckpointLayout, file_names
from ...support.files import digest
from ..catalog import split_architecture

_MOST_UNREAD_FILES = 12
_FIRST_RELEASE_DIGESTS = {
    "d995edb30ed8c3627483": "3c14ae92d0c384c8c18e",
    "7a933c9553b2fc904a0a": "ad71bdbf4464dd6c4910",
}
"""MiniLM and flan-T5-large, whose former digests cannot be worked out from a copy that lacks the unread files."""


def weights_digest(cache: Cache, checkpoint: str, location: Path) -> str:
    """For a checkpoint that transformers reads."""
    return next(valid_digests(cache, checkpoint, location, TRANSFORMERS))


def valid_digests(
    cache: Cache, checkpoint: str, location: Path, layout: CheckpointLayout, other_files: Sequence[Path] = ()
) -> Iterator[str]:
    """Today's digest, then those that the first release may have stored for the same model.

    That release also hashed whichever unread files lay beside the model, so each choice of those is tried.
    """
    architecture, _ = split_architecture(checkpoint)
    names = file_names(location) if location.is_dir() else ["."]
    read = layout.files_read(names) if location.is_dir() else names
    read_hashes = _hashes(cache, location, read)
    for file in other_files:
        read_hashes += _hashes(cache, file.parent, [file.name])

    def digest_with(unread_hashes: Iterable[str]) -> str:
        return digest([architecture, sorted([*read_hashes, *unread_hashes])])

    current = digest_with([])
    yield current
    if current in _FIRST_RELEASE_DIGESTS:
        yield _FIRST_RELEASE_DIGESTS[current]
    unread = _hashes(cache, location, [name for name in EVERY_FILE.files_read(names) if name not in read])
    fewest = 1 if len(unread) <= _MOST_UNREAD_FILES else len(unread)
    for count in range(len(unread), fewest - 1, -1):
        yield from map(digest_with, combinations(unread, count))


def _hashes(cache: Cache, location: Path, names: list[str]) -> list[str]:
    record = FileHashes(cache, location)
    keys = [record.key(name, location / name) or b"" for name in names]
    record.save()
    return [key.hex() for key in keys]
