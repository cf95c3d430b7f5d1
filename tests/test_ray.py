"""A real Ray instance, kept to this machine."""

import time
from pathlib import Path

import faults
import numpy as np
import psutil
import pytest
from samples import table_data

from meme.cache import verify_cache
from meme.featurize import featurize
from meme.inference import load_vectors


@pytest.fixture(autouse=True)
def on_loopback(tmp_path, monkeypatch):
    """Ray asks the clouds' metadata services where it is, even with usage reports off, unless it finds this file."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


def test_ray_gives_the_same_vectors_though_a_worker_is_killed(hub, tmp_path):
    data, encoders = table_data(tmp_path / "data", 900, 10, 0), ["--encoder", "clip", "--encoder", "resnet50"]
    command = faults.command("featurize", data, *encoders, "--engine", "ray", "--workers", 2, "--device", "cpu")
    with open("log", "w") as log, psutil.Popen(command, stdout=log, stderr=log) as driver:
        while not list(tmp_path.glob("cache/*/*/*.h5")) and driver.poll() is None:
            time.sleep(0.05)
        workers = [child for child in driver.children(recursive=True) if "_Worker" in " ".join(child.cmdline())]
        assert len(workers) == 2, Path("log").read_text()
        max(workers, key=lambda worker: worker.memory_info().rss).kill()
        assert driver.wait(240) == 0, Path("log").read_text()
    featurize(data, ["clip", "resnet50"], cache="plain", device="cpu")
    ours, plain = (load_vectors(data, "clip+resnet50", cache=name).X for name in ("cache", "plain"))
    np.testing.assert_allclose(ours, plain, atol=0.01, rtol=2e-3)
    assert verify_cache()["ok"]
