"""A real Ray instance, kept to this machine."""

import os
import subprocess
import sys
import time
from pathlib import Path

import faults
import numpy as np
import psutil
import pytest
from samples import table_data

from meme.cache import verify_cache
from meme.featurize import featurize
from meme.featurize.engine.ray_engine import _start_ray
from meme.inference import load_vectors

pytestmark = pytest.mark.slow


@pytest.fixture
def network(tmp_path, monkeypatch):
    """Mocks the network in every Python process that the test starts. Reads the "processes", or the hosts "refused"."""
    (notes := tmp_path / "notes").mkdir()
    (notes / "refused").touch()
    monkeypatch.setenv("MEME_TEST_NETWORK_NOTES", str(notes))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "no_network"), prepend=os.pathsep)
    check = "import sitecustomize; sitecustomize.refuse_other_hosts"
    subprocess.run([sys.executable, "-c", check], check=True)  # Ray must not start unless the mock is in force.
    return lambda name: set((notes / name).read_text().split())


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


def test_a_local_ray_looks_for_no_route_to_the_outside(home, monkeypatch):
    """Ray's compiled code does that, out of the network mock's reach. So here no Ray starts."""
    import ray

    routes, seen = [], {}
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr("ray._private.services.node_ip_address_from_perspective", routes.append)
    monkeypatch.setattr(ray, "init", lambda *_, **__: seen.update(os.environ, ip=ray.util.get_node_ip_address()))
    _start_ray(None)
    assert routes == [] and seen["ip"] == "127.0.0.1"
    assert seen["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == seen["RAY_USAGE_STATS_ENABLED"] == "0"


def test_ray_contacts_nobody_and_gives_the_same_vectors_though_a_worker_is_killed(hub, network, home, tmp_path):
    data, encoders = table_data(tmp_path / "data", 500, 10, 0), ["--encoder", "clip", "--encoder", "resnet50"]
    command = faults.command("featurize", data, *encoders, "--engine", "ray", "--workers", 2, "--device", "cpu")
    with open("log", "w") as log, psutil.Popen(command, stdout=log, stderr=log) as driver:
        while not list(tmp_path.glob("cache/*/*/*.h5")) and driver.poll() is None:
            time.sleep(0.05)
        children = [child.as_dict(["pid", "exe", "cmdline"]) for child in driver.children(recursive=True)]
        pythons = {str(child["pid"]) for child in children if child["exe"] == psutil.Process().exe()}
        workers = [psutil.Process(child["pid"]) for child in children if "_Worker" in str(child["cmdline"])]
        assert len(workers) == 2, Path("log").read_text()
        max(workers, key=lambda worker: worker.memory_info().rss).kill()
        assert driver.wait(240) == 0, Path("log").read_text()
    assert len(pythons) > len(workers) and pythons <= network("processes")
    assert network("refused") == set()
    assert list(home.glob("*ray*")) == []
    featurize(data, ["clip", "resnet50"], cache="plain", device="cpu")
    ours, plain = (load_vectors(data, "clip+resnet50", cache=name).X for name in ("cache", "plain"))
    np.testing.assert_allclose(ours, plain, atol=0.01, rtol=2e-3)
    assert verify_cache()["ok"]
