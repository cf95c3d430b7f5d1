"""One model's replies to one prompt, in the cache. Each is kept as it came, and is read anew by every command."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
from filelock import FileLock, Timeout

from ..cache import Cache
from ..cache.shard import write_shard
from ..featurize.replies import OUTPUT, description_of
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import digest
from .prompt import VERSION, Prompt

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
    def __init__(self, cache: Cache, model: str, prompt: Prompt) -> None:
        self._cache = cache
        self._description = description_of(model, prompt.digest, VERSION)
        self._fingerprint = digest(self._description["identity"])
        self._store = cache.store(self._fingerprint, OUTPUT)
        self._unjoined = 0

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
            self._store.refresh()
            self._store.compact()
        finally:
            lock.release()

    def add(self, replies: Mapping[bytes, Reply]) -> None:
        """They are on the disk when it returns."""
        entries = [np.frombuffer(json.dumps(vars(reply)).encode(), np.uint8)[:, None] for reply in replies.values()]
        write_shard(self._store.folder, list(replies), entries)
        self._unjoined += len(replies)
        if self._unjoined >= _JOINED_AT:
            self._unjoined = 0
            self._store.refresh()
            small = [shard for shard in self._store.shards if len(shard) < _JOINED_AT]
            if len(small) > 1:
                with suppress(MemeError):  # Only a saving, as `Store.compact` is.
                    self._store.rewrite(small, np.concatenate([shard.keys for shard in small]))
