"""No test reaches the network or the user's caches: the hub is a folder of small stand-ins.

Heavy imports wait in the fixtures, since parallel workers start only once this file is loaded.
"""

import atexit
import gc
import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import typer.main

if "MEME_TEST_HOME" not in os.environ:  # Parallel workers inherit it.
    os.environ["MEME_TEST_HOME"] = tempfile.mkdtemp(prefix="meme-tests-")
    atexit.register(shutil.rmtree, os.environ["MEME_TEST_HOME"], ignore_errors=True)
HOME = Path(os.environ["MEME_TEST_HOME"])
os.environ |= {
    "HF_HUB_CACHE": str(HOME / "hub"),
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_ETAG_TIMEOUT": "60",
    "OMP_NUM_THREADS": "1",
}

import numpy as np  # noqa: E402
import samples  # noqa: E402
from skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: E402, F401


@pytest.fixture(scope="session")
def hub():
    import checkpoints
    from filelock import FileLock

    with FileLock(HOME / "lock"):
        if not (HOME / "filled").exists():
            checkpoints.fill_hub(HOME / "hub")
            (HOME / "filled").touch()
    return lambda name: checkpoints.snapshot(HOME / "hub", name)


@pytest.fixture(scope="session", autouse=True)
def built_once():
    """What depends on its arguments alone, and would take a sixth of the tests' time to work out for each."""
    import open_clip

    from meme.featurize.reposts import sketches

    find_blobs = sketches._blobs
    blobs_in = cache(lambda pixels, shape: find_blobs(np.frombuffer(pixels, np.uint8).reshape(shape)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sketches, "_blobs", lambda grey: blobs_in(grey.tobytes(), grey.shape))
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        patch.setattr(open_clip.factory, "SimpleTokenizer", cache(open_clip.SimpleTokenizer))
        yield


def pytest_itemcollected(item):
    if "visit" in item.fixturenames:  # It starts a browser.
        item.add_marker("slow")


def pytest_runtest_setup():
    """The engine collects garbage after each network, and going through all of torch's objects takes half a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("MEME_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@dataclass
class Finished:
    status: int
    out: str
    err: str


class Cli:
    """The real entry point, in this process."""

    def __init__(self, capsys, monkeypatch):
        self.capsys, self.monkeypatch = capsys, monkeypatch

    def run(self, *arguments):
        from meme.cli import main

        self.capsys.readouterr()
        self.monkeypatch.setattr(sys, "argv", ["meme", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = self.capsys.readouterr()
        code = stop.value.code
        return Finished(1, out, err + code) if isinstance(code, str) else Finished(code or 0, out, err)

    def __call__(self, *arguments):
        finished = self.run(*arguments, "--json")
        assert finished.status == 0, finished.err
        return json.loads(finished.out)

    def fails(self, *arguments):
        finished = self.run(*arguments)
        assert finished.status in (1, 2), finished.out
        return finished.err + finished.out


@pytest.fixture
def meme(hub, capsys, monkeypatch):
    return Cli(capsys, monkeypatch)


@pytest.fixture
def small_detector(monkeypatch):
    """Faster R-CNN has no small form, so it gets small images. One of the usual size takes a minute in bf16."""
    monkeypatch.setattr("meme.featurize.encoders.frcnn.SIDE", 64)
    monkeypatch.setattr("meme.featurize.encoders.frcnn._PROPOSALS", 40)


@pytest.fixture
def roles(tmp_path):
    return samples.roles_data(tmp_path / "roles")


@pytest.fixture
def table(tmp_path):
    return samples.table_data(tmp_path / "table")


@pytest.fixture
def claims(tmp_path):
    return samples.claims_data(tmp_path / "claims")


@pytest.fixture
def model(meme, roles, tmp_path):
    meme("featurize", roles)
    return Path(meme("train-head", roles, "--out", tmp_path / "runs", "--epochs", 8)["runs"][0]["path"])


@pytest.fixture
def server(monkeypatch):
    from chat_server import serving

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with serving() as running:
        yield running
