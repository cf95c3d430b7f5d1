import os
import random
import shutil
import socket
import struct
import subprocess
import time
import zlib
from pathlib import Path

import faults
import numpy as np
import pytest
from samples import FIXTURES, read_lines, table_data, write_table

from meme.artifacts import Run
from meme.cache import Cache, verify_cache
from meme.featurize import featurize, prune_cache
from meme.featurize.reposts import cached as reposts
from meme.inference import load_vectors

pytestmark = pytest.mark.slow

fcntl = pytest.importorskip("fcntl", reason="Windows lacks these signals and limits.")
resource = pytest.importorskip("resource")

KILLS = int(os.environ.get("MEME_KILLS", 3))
RECIPE = """[recipe.classify.steps]
kernel = false
linear = { features = "clip", folds = 0 }
mlp = { features = "clip", folds = 0, epochs = 2 }
"""


def cached_entries(folder="cache"):
    cache = Cache(folder)
    encoders = set(cache.encoders()) - {reposts.FINGERPRINT}
    return sum(len(cache.store(name, output)) for name in encoders for output in cache.outputs(name))


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_command_leaves_nothing_half_done(meme, table, seed):
    """`make stress` runs fifty of these."""
    rng = random.Random(seed)
    Path("a.toml").write_text(RECIPE)
    chain = ["run", table, "--config", "a.toml", "--device", "cpu"]
    meme(*chain, "--out", "unbroken", "--cache", "whole")
    meme("predict", "unbroken", table, "--out", "expected.jsonl", "--cache", "whole")
    arguments, moments = [
        ([*chain, "--out", "out"], 60),
        ([*chain, "--out", "out", "--cache", "whole"], 40),
        (["cache", "merge", "whole"], 12),
        ([*chain, "--out", "out"], 90),
        (["cache", "prune", "--keep", table / "val.csv", "--yes", "--cache", "whole"], 8),
        (["cache", "export", table, "--out", "packed", "--cache", "whole"], 12),
        (["predict", "unbroken", table, "--out", "a.jsonl", "--overwrite"], 12),
    ][seed % 7]
    killed = faults.run(*arguments, fault=rng.choice(["SIGKILL", "SIGKILL", "SIGINT"]), at=rng.randint(1, moments))
    assert killed.returncode != 0 and "Traceback" not in killed.stderr
    assert all(verify_cache(folder)["ok"] for folder in ("cache", "whole", "packed"))
    for run in map(Run, Path().glob("out/runs/[!.]*")):
        assert run.weights() and len(run.held_out().examples) == 90
    kept = cached_entries()
    assert meme("featurize", table, "--device", "cpu")["encoded"] == 192 - kept
    meme(*arguments), meme(*chain, "--out", "out")
    meme("predict", "out", table, "--out", "a.jsonl", "--overwrite")
    for ours, expected in zip(read_lines(Path("a.jsonl")), read_lines(Path("expected.jsonl")), strict=True):
        assert ours["label"] == expected["label"] and ours["confidence"] == pytest.approx(
            expected["confidence"], abs=1e-3
        )


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(meme, table):
    meme("featurize", table, "--encoder", "text")
    finished = faults.run("featurize", table, fault="full", at=20)
    assert finished.returncode == 1 and "No space left" in finished.stderr and "Traceback" not in finished.stderr
    assert verify_cache()["ok"] and 96 < cached_entries() < 96 * 3 and not list(Path().rglob("*.partial"))


def test_two_writers_a_reader_and_prune_share_a_cache(hub, table, tmp_path):
    featurize(table / "val.csv", ["resnet50"])
    expected, large = (
        load_vectors(table / "val.csv", "resnet50", split="val").X,
        table_data(tmp_path / "large", 250, 10, 0),
    )
    writers = [
        subprocess.Popen(faults.command("featurize", large, "--encoder", "resnet50"), stderr=subprocess.DEVNULL)
        for _ in "ab"
    ]
    while any(writer.poll() is None for writer in writers):
        np.testing.assert_array_equal(load_vectors(table / "val.csv", "resnet50", split="val").X, expected)
        prune_cache(lambda plan: True, keep=[table, large])
        time.sleep(0.2)
    assert [writer.returncode for writer in writers] == [0, 0] and verify_cache()["ok"]
    featurize(large, ["resnet50"], cache="alone")
    np.testing.assert_allclose(
        load_vectors(large, "resnet50").X, load_vectors(large, "resnet50", cache="alone").X, atol=0.01
    )


def test_a_read_only_cache_without_locks_serves_every_reader(meme, table, monkeypatch, tmp_path):
    meme("featurize", table)
    moved = shutil.copytree(table, tmp_path / "moved")
    faults.make_read_only(tmp_path / "cache", monkeypatch)
    # HDF5 would refuse to open a file that someone else has locked, if it took locks.
    held = [path.open("rb") for path in tmp_path.glob("cache/*/*/*.h5")]
    assert [fcntl.flock(file, fcntl.LOCK_EX) for file in held] == [None, None]
    assert meme("featurize", moved)["encoded"] == 0
    meme("train-head", moved, "--out", "runs", "--epochs", 1), meme("predict", "runs", moved, "--out", "a.csv")
    assert "Read-only file system" in meme.fails("featurize", moved, "--encoder", "text")


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**29,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    finished = subprocess.run(faults.command(*arguments), capture_output=True, text=True, preexec_fn=cap)
    assert finished.returncode == 1 and "Traceback" not in finished.stderr, finished.stderr
    return finished.stderr


def test_a_huge_line_or_nesting_is_refused_under_a_cap(tmp_path):
    with open("train.jsonl", "wb") as file:
        file.truncate(4 * 2**30)
    assert "line 1: longer than the limit of 16 MiB" in capped("featurize", "train.jsonl")
    for depth in (40, 10**6):
        Path("train.jsonl").write_text('{"text": "a", "x": ' + "[" * depth + "]" * depth + "}")
        assert "line 1: nested deeper than the limit of 32" in capped("featurize", "train.jsonl")


def test_a_huge_image_is_refused_under_a_cap(hub, tmp_path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    for name, side in (("a.png", 11_000), ("b.png", 60_000)):
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
        Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))))
    write_table(tmp_path / "val.csv", [["image", "label"], ["a.png", "x"], ["b.png", "y"]])
    assert (
        capped("featurize", "val.csv", "--encoder", "resnet50", "--device", "cpu").count("limit of 100,000,000 pixels")
        == 2
    )


def test_an_unreachable_hub_is_reported(hub, table):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = os.environ | {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        command = faults.command("featurize", table, "--encoder", "text", "--encoder", "text:nobody/nothing")
        finished = subprocess.run(command, capture_output=True, text=True, env=settings, timeout=90)
    assert finished.returncode == 1 and "Cannot get the checkpoint nobody/nothing" in finished.stderr


def test_format_version_1_opens_whole(meme, tmp_path):
    """Never regenerate these fixtures: they stand for what users have stored."""
    old = shutil.copytree(FIXTURES / "format_1", tmp_path / "old")
    assert meme("cache", "verify", "--cache", old / "cache")["sound"] == 4
    meme("predict", old / "model", old / "data", "--out", "a.jsonl", "--cache", old / "cache")
    for ours, expected in zip(read_lines(Path("a.jsonl")), read_lines(old / "answers.jsonl"), strict=True):
        assert ours["other"] == expected["other"]
        assert all(
            ours["probabilities"][name] == pytest.approx(p, abs=1e-4) for name, p in expected["probabilities"].items()
        )
    assert meme("report", old / "model")["comparison"][0]["cross_fitted"]
    meme("train-head", old / "data", "--out", "runs", "--cache", old / "cache", "--epochs", 1)
    assert len(meme("ensemble", "runs", old / "model", "--out", "new", "--cutoff", 0)["members"]) == 2


def test_a_newer_cache_is_refused_by_name(meme, table, tmp_path):
    meme("featurize", table)
    path = next(tmp_path.glob("cache/*/encoder.json"))
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    assert f"{path} has format version 2" in meme.fails("featurize", table)
