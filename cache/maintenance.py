"""Listing, verifying, merging and pruning caches."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import MemeError
from ..support.files import PARTIAL, StrPath, write_atomically
from . import hashes
from .cache import Cache
from .shard import DamagedShardError
from .store import Store

_ABANDONED_SECONDS = 3600

Needs = Mapping[tuple[str, str], set[bytes]]
"""The keys that are in use, by fingerprint and output."""


def _stores(cache: Cache) -> list[tuple[str, str, Store]]:
    return [(name, output, cache.store(name, output)) for name in cache.encoders() for output in cache.outputs(name)]


def list_cache(cache: StrPath | None = None) -> dict[str, Any]:
    opened = Cache(cache)
    encoders = opened.encoders()
    rows = [
        {
            "fingerprint": fingerprint,
            "encoder": encoders[fingerprint]["identity"]["family"],
            "checkpoint": encoders[fingerprint]["checkpoints"][0],
            "precision": encoders[fingerprint]["identity"]["precision"],
            "output": output,
            "entries": len(store),
            "width": store.width,
            "shards": len(store.shards),
            "bytes": sum(shard.size for shard in store.shards),
        }
        for fingerprint, output, store in _stores(opened)
    ]
    return {"cache": str(opened.folder), "stores": rows}


def _check_files(store: Store) -> None:
    for shard in store.shards:
        try:
            with suppress(FileNotFoundError):
                shard.check_file()
                shard.read(np.arange(len(shard)))
        except DamagedShardError as error:
            store.damaged[shard.path] = error
    store.refresh()


def verify_cache(cache: StrPath | None = None, repair: bool = False) -> dict[str, Any]:
    """Reads every byte of every shard."""
    opened = Cache(cache)
    sound, damaged = 0, []
    for _, _, store in _stores(opened):
        _check_files(store)
        sound += len(store.shards)
        damaged += [str(path) for path in store.damaged]
        if repair:
            store.repair()
    return {"cache": str(opened.folder), "sound": sound, "damaged": damaged, "ok": repair or not damaged}


def merge_caches(sources: Sequence[StrPath], cache: StrPath | None = None) -> dict[str, Any]:
    target, copied = Cache(cache), 0
    for source in map(Cache, sources):
        if not (encoders := source.encoders()):
            raise MemeError(f"{source.folder} is not a cache: it holds no encoder.")
        for fingerprint, output, store in _stores(source):
            _check_files(store)
            if store.damaged:
                raise next(iter(store.damaged.values()))
            target.describe(fingerprint, encoders[fingerprint])
            destination = target.store(fingerprint, output)
            _check_files(destination)
            destination.repair()
            for shard in store.shards:
                if not destination.contains(shard.keys).all():
                    write_atomically(destination.folder / shard.path.name, shard.path.read_bytes())
                    copied += 1
            destination.refresh()
            destination.compact()
        for path in source.child(hashes.FOLDER).glob("*.json"):
            twin = target.child(hashes.FOLDER) / path.name
            if not path.is_symlink() and (not twin.exists() or twin.stat().st_mtime < path.stat().st_mtime):
                write_atomically(twin, path.read_bytes())
    return {"cache": str(target.folder), "copied": copied}


def prune(
    cache: Cache, needs: Needs | None, fingerprints: Sequence[str], confirm: Callable[[list[dict[str, Any]]], bool]
) -> dict[str, Any]:
    """Removes whole encoders, entries outside `needs`, and files that killed writers left, once `confirm` agrees.

    It touches only the shards that it listed, so what others write meanwhile is safe.
    """
    plan: list[dict[str, Any]] = []
    rewrites = []
    for fingerprint, output, store in _stores(cache):
        if fingerprint not in fingerprints and needs is None:
            continue
        needed = set() if fingerprint in fingerprints else (needs or {}).get((fingerprint, output), set())
        for shard in store.shards:
            keep = np.array([key.tobytes() in needed for key in shard.keys])
            if not keep.all():
                rewrites.append((store, shard, shard.keys[keep]))
                freed = round(shard.size * (1 - keep.mean()))
                plan.append({"path": str(shard.path), "entries": int((~keep).sum()), "bytes": freed})
    leftovers = [path for path in cache.folder.rglob(f".*{PARTIAL}") if _abandoned(path)]
    plan += [{"path": str(path), "entries": 0, "bytes": path.lstat().st_size} for path in leftovers]
    if agreed := bool(plan) and confirm(plan):
        for store, shard, keep in rewrites:
            store.rewrite([shard], keep)
        for path in leftovers:
            path.unlink(missing_ok=True)
    return {"cache": str(cache.folder), "plan": plan, "deleted": agreed}


def _abandoned(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.is_file() and time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS
    return False
