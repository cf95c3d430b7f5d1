import random
import shutil
import zlib

import h5py
import numpy as np
import pytest

from meme.cache import Cache, Store, Writer, merge_caches, verify_cache
from meme.cache.maintenance import prune
from meme.cache.shard import write_shard
from meme.support.errors import MemeError
from meme.support.files import content_key

DESCRIPTION = {"identity": {"family": "text", "precision": "fp32"}, "checkpoints": ["x"], "specs": ["text:x"]}


def key(number):
    return content_key(str(number))


def value(number, ragged=False):
    return np.random.default_rng(number).normal(size=(number % 4, 6) if ragged else 6).astype(np.float16)


def add(folder, numbers, ragged=False):
    Cache(folder).describe("f", DESCRIPTION)
    return write_shard(folder / "f" / "out", [key(n) for n in numbers], [value(n, ragged) for n in numbers])


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_writes_merges_and_prunes_reads_like_a_dictionary(tmp_path, seed):
    rng, ragged, held = random.Random(seed), seed % 2, set()
    add(tmp_path / "a", [0], ragged), held.add(0)
    reader = Store(tmp_path / "a" / "f" / "out")
    for step in range(30):
        numbers = rng.sample(range(60), rng.randint(1, 25))
        action = rng.choice(["write", "write", "write", "merge", "prune", "compact"])
        if action == "write":
            add(tmp_path / "a", numbers, ragged), held.update(numbers)
        elif action == "merge":
            add(tmp_path / str(step), numbers, ragged), held.update(numbers)
            merge_caches([tmp_path / str(step)], tmp_path / "a")
        elif action == "prune":
            prune(Cache(tmp_path / "a"), {("f", "out"): set(map(key, numbers))}, [], lambda plan: True)
            held &= set(numbers)
        else:
            fresh = Store(reader.folder)
            fresh.rewrite(fresh.shards, fresh.keys())
        fresh = Store(reader.folder)
        assert len(fresh) == len(held)
        assert fresh.contains([key(n) for n in range(60)]).tolist() == [n in held for n in range(60)]
        for number, entry in zip(held, reader.read([key(n) for n in held]), strict=True):
            np.testing.assert_array_equal(entry, value(number, ragged))


def test_keys_with_the_same_first_half_are_told_apart(tmp_path):
    keys = [bytes(8) + bytes([n]) * 8 for n in range(4)]
    write_shard(tmp_path, keys[:3], [value(n) for n in range(3)])
    assert Store(tmp_path).contains(keys).tolist() == [True, True, True, False]
    np.testing.assert_array_equal(Store(tmp_path).read(keys[2:3])[0], value(2))


def test_plain_h5py_reads_a_shard(tmp_path):
    with h5py.File(add(tmp_path, [1, 2, 3], ragged=True)) as file:
        assert file.attrs["format_version"] == 1
        assert file["vectors"].dtype == np.float16 and file["vectors"].chunks is None
        assert file["offsets"][()].tolist() == [0, 1, 3, 6]
        assert file["keys"][1].tobytes() == key(2)
        assert file["checksums"][1] == zlib.crc32(key(2) + value(2, True).tobytes())


@pytest.mark.parametrize("whole_file_check", [True, False])
def test_no_flipped_byte_gives_a_wrong_value(tmp_path, monkeypatch, whole_file_check):
    if not whole_file_check:
        monkeypatch.setattr("meme.cache.shard._CHECKED_WHOLE_BYTES", 0)
    path, numbers = add(tmp_path, range(40)), range(40)
    sound = path.read_bytes()
    for place in range(0, len(sound), 29):
        shutil.rmtree(path.parent), path.parent.mkdir()
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :])
        assert verify_cache(tmp_path)["damaged"] == [str(path)]
        store = Store(path.parent)
        store.repair([key(n) for n in numbers])
        for number in (n for n in numbers if store.contains([key(n)])[0]):
            np.testing.assert_array_equal(store.read([key(number)])[0], value(number))


def test_repair_keeps_the_sound_entries(tmp_path):
    path = add(tmp_path, range(10))
    path.write_bytes(path.read_bytes().replace(value(3).tobytes(), value(99).tobytes()))
    verify_cache(tmp_path, repair=True)
    assert Store(path.parent).contains([key(n) for n in range(10)]).tolist() == [n != 3 for n in range(10)]
    assert verify_cache(tmp_path)["ok"]


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e6])
def test_values_that_float16_cannot_hold_are_refused(tmp_path, bad):
    with pytest.raises(MemeError, match="not finite"):
        write_shard(tmp_path, [key(0)], [np.array([bad, 1], np.float32)])
    assert not list(tmp_path.iterdir())


def test_small_shards_are_compacted(tmp_path):
    writer = Writer(tmp_path, seconds=0)
    for number in range(12):
        writer.add(key(number), value(number))
    assert len(list(tmp_path.glob("*.h5"))) == 12
    Store(tmp_path).compact()
    assert len(list(tmp_path.glob("*.h5"))) == 1 and len(Store(tmp_path)) == 12


def test_prune_spares_what_is_written_while_it_asks(tmp_path):
    add(tmp_path, [1, 2])
    prune(Cache(tmp_path), None, ["f"], lambda plan: bool(add(tmp_path, [3])))
    assert Store(tmp_path / "f" / "out").contains([key(1), key(3)]).tolist() == [False, True]


@pytest.mark.parametrize("trick", ["link", "storage", "symlink"])
def test_a_shard_cannot_reach_outside_its_folder(tmp_path, trick):
    outside, path = add(tmp_path / "outside", [1]), add(tmp_path / "a", [1])
    if trick == "symlink":
        path.unlink(), path.symlink_to(outside)
    else:
        with h5py.File(path, "r+") as file:
            del file["vectors"]
            if trick == "link":
                file["vectors"] = h5py.ExternalLink(str(outside), "vectors")
            else:
                (tmp_path / "raw").write_bytes(value(1).tobytes())
                file.create_dataset("vectors", (1, 6), "<f2", external=[(str(tmp_path / "raw"), 0, 12)])
        path.rename(path.with_stem(content_key(path.read_bytes()).hex()))
    store = Store(path.parent)
    assert len(store) == 0 and len(store.damaged) == 1


def test_a_newer_shard_is_refused_and_never_repaired(tmp_path):
    with h5py.File(path := add(tmp_path, [1]), "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(MemeError, match="format version 2"):
        verify_cache(tmp_path, repair=True)
    assert path.exists()
