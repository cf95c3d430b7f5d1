"""Listing, verifying, merging and pruning caches."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import MemeError
from ..support.files import PARTIAL, StrPath, write_atomically
from . import file_hashes
from .cache import GRAPHS, Cache
from .shard import DamagedShardError
from .store import Store

_ABANDONED_SECONDS = 3600
_PARTIAL_PATTERN = "." + "[0-9a-f]" * 32 + PARTIAL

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
            copied += _merge_store(store, target.store(fingerprint, output))
        _merge_file_records(source, target)
    return {"cache": str(target.folder), "copied": copied}


def _merge_store(source: Store, target: Store) -> int:
    """Copies each shard that holds something new, and returns how many those were."""
    _check_files(target)
    target.repair()
    new_shards = [shard for shard in source.shards if not target.contains(shard.keys).all()]
    for shard in new_shards:
        write_atomically(target.folder / shard.path.name, shard.path.read_bytes())
    target.refresh()
    target.compact()
    return len(new_shards)


def _merge_file_records(source: Cache, target: Cache) -> None:
    for path in source.child(file_hashes.FOLDER).glob("*.json"):
        copy = target.child(file_hashes.FOLDER) / path.name
        if not path.is_symlink() and (not copy.exists() or copy.stat().st_mtime < path.stat().st_mtime):
            write_atomically(copy, path.read_bytes())


def prune(
    cache: Cache, needs: Needs | None, fingerprints: Sequence[str], confirm: Callable[[list[dict[str, Any]]], bool]
) -> dict[str, Any]:
    """Removes whole encoders, entries outside `needs`, and files that killed writers left, once `confirm` agrees.

    It touches only the shards that it listed, so what others write meanwhile is safe.
    """
    plan: list[dict[str, Any]] = []
    rewrites = []
    for fingerprint, output, store in _stores(cache):
        if fingerprint in fingerprints:
            needed = set()
        elif needs is not None:
            needed = needs.get((fingerprint, output), set())
        else:
            continue
        for shard in store.shards:
            keep = np.array([key.tobytes() in needed for key in shard.keys])
            if not keep.all():
                rewrites.append((store, shard, shard.keys[keep]))
                freed = round(shard.size * (1 - keep.mean()))
                plan.append({"path": str(shard.path), "entries": int((~keep).sum()), "bytes": freed})
    leftovers = _leftovers(cache)
    plan += [{"path": str(path), "entries": 0, "bytes": path.lstat().st_size} for path in leftovers]
    if agreed := bool(plan) and confirm(plan):
        for store, shard, keep in rewrites:
            store.rewrite([shard], keep)
        for path in leftovers:
            path.unlink(missing_ok=True)
    return {"cache": str(cache.folder), "plan": plan, "deleted": agreed}


def _leftovers(cache: Cache) -> list[Path]:
    """The temporary files of killed writers, known by their names and by lying where a cache is written."""
    fingerprints = list(cache.encoders())
    if not fingerprints:
        return []
    folders = [cache.child(name) for name in (*fingerprints, file_hashes.FOLDER, GRAPHS)]
    folders += [store.folder for _, _, store in _stores(cache)]
    return [path for folder in folders for path in folder.glob(_PARTIAL_PATTERN) if _abandoned(path)]


def _abandoned(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.is_file() and time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS
    return False
