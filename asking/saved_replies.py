"""One model's replies to one prompt, in the cache. Each is kept as it came, and is read anew by every command."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ..cache import Cache
from ..cache.shard import write_shard
from ..featurize.replies import OUTPUT, description_of
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import digest
from .prompt import VERSION, CodebookPrompt

_JOINED_AT = 256
"""Replies are written as they come, so this many small shards are then made one."""


@dataclass(frozen=True)
class Reply:
    text: str
    refusal: str
    finish_reason: str
    probabilities: dict[str, list[float]]
    """By part of the prompt, for each of its choices."""
    tokens_read: int
    tokens_written: int
    day: str
    served_as: str = ""
    """The server's own name for the model."""
    may_be_blind: bool = False
    """Whether the server could not be shown to pass pictures on."""


@dataclass
class Sent:
    """What came of one command's requests, by the key of each meme."""

    replies: dict[bytes, Reply] = field(default_factory=dict)
    failures: dict[bytes, Exception] = field(default_factory=dict)
    trial_tokens: tuple[int, int] = (0, 0)
    """Read and written in trying the server."""


class SavedReplies:
    def __init__(self, cache: Cache, model: str, prompt: CodebookPrompt) -> None:
        self._cache = cache
        self._description = description_of(model, prompt.digest, VERSION)
        self._fingerprint = digest(self._description["identity"])
        self._store = cache.store(self._fingerprint, OUTPUT)
        self._unjoined: dict[bytes, Reply] = {}
        self._small_shards: list[Path] = []

    def read(self, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        """Those that it holds. A damaged one is dropped, and so is asked again."""
        self._store.refresh()
        self._store.repair(keys)
        held = [key for key, is_held in zip(keys, self._store.contains(keys), strict=True) if is_held]
        entries = self._store.read(held)
        return {key: Reply(**json.loads(entry.tobytes())) for key, entry in zip(held, entries, strict=True)}

    @contextmanager
    def adding(self) -> Iterator[None]:
        """For one command at a time, since two would each pay for the same replies."""
        self._cache.describe(self._fingerprint, self._description)
        lock = FileLock(self._cache.child(self._fingerprint) / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say("Another `meme ask` has this model and codebook. Waiting for it, so that no meme is asked twice.")
            lock.acquire()
        try:
            yield
            self._join()
            self._store.refresh()
            self._store.compact()
        finally:
            lock.release()

    def add(self, replies: Mapping[bytes, Reply]) -> None:
        """They are on the disk when it returns."""
        self._small_shards.append(self._write(replies))
        self._unjoined |= replies
        if len(self._unjoined) >= _JOINED_AT:
            self._join()

    def _join(self) -> None:
        """From memory, since opening the small shards again would hold up the requests."""
        if len(self._small_shards) > 1:
            with suppress(MemeError, OSError):  # Only a saving, as `Store.compact` is.
                self._write(self._unjoined)
                for path in self._small_shards:
                    path.unlink(missing_ok=True)
        self._unjoined, self._small_shards = {}, []

    def _write(self, replies: Mapping[bytes, Reply]) -> Path:
        entries = [np.frombuffer(json.dumps(vars(reply)).encode(), np.uint8)[:, None] for reply in replies.values()]
        return write_shard(self._store.folder, list(replies), entries)
