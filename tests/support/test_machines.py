"""Other people's machines, as far as stand-ins on this one can show them."""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from samples import table_data

from meme.cache import Store
from meme.cache import file_hashes as hashes
from meme.cache.shard import write_shard
from meme.featurize.encoders.text import Text
from meme.featurize.engine import sweeps
from meme.featurize.engine.ray_resources import Node, WorkerPlan, plan_workers
from meme.support import libraries
from meme.support.console import say_once
from meme.support.device import choose_device
from meme.support.errors import MemeError
from meme.support.files import content_key


def test_the_device_the_work_and_the_wait_come_first(meme, table, monkeypatch):
    clock = itertools.count(step=60)  # The timed batch takes a minute.
    monkeypatch.setattr(sweeps, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    monkeypatch.setattr(Text, "batch_size", {"text": 8})
    lines = meme.run("featurize", table, "--encoder", "text", "--device", "cpu").err.splitlines()
    first = lines.index("Encoding on the CPU (1 thread): 96 texts with text.")
    assert lines[first + 1] == "This will take about 10 minutes."
    assert "Encoding" not in meme.run("featurize", table, "--encoder", "text").err


@pytest.mark.skipif(torch.cuda.is_available() or sys.platform != "linux", reason="It needs a card that is of no use.")
@pytest.mark.parametrize(("cuda", "fix"), [(None, "torch has no CUDA"), ("13.0", "driver 470.82. Update the driver")])
def test_a_card_that_torch_cannot_use_is_named(meme, table, tmp_path, monkeypatch, cuda, fix):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla T4, 470.82'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    say_once.cache_clear()
    assert "Tesla T4" not in meme.run("featurize", table, "--encoder", "text", "--device", "cpu", "--cache", "c").err
    finished = meme.run("featurize", table, "--encoder", "text")
    assert finished.status == 0 and "Tesla T4" in finished.err and fix in finished.err
    assert fix in meme.fails("featurize", table, "--device", "cuda")


def test_threads_keep_to_a_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Read by the same function as a container's quota.
    torch.set_num_threads(8)
    choose_device("cpu")
    assert torch.get_num_threads() == 1


def test_on_macos_xgboost_follows_torch_and_starts_no_threads(monkeypatch):
    events = []
    monkeypatch.setattr(libraries, "sys", SimpleNamespace(platform="darwin"))
    module = SimpleNamespace(set_config=lambda **settings: events.append(settings))
    monkeypatch.setattr(libraries, "import_module", lambda name: events.append(name) or module)
    libraries.import_xgboost()
    assert events == ["torch", "xgboost", {"nthread": 1}]


def test_a_missing_libomp_gets_one_line():
    """XGBoost's own loader fails, as it does on a Mac without libomp."""
    code = (
        "import ctypes, types\n"
        "from meme.support import libraries\n"
        "def load(path): raise OSError('Library not loaded: @rpath/libomp.dylib')\n"
        "import scipy.sparse; ctypes.cdll.LoadLibrary = load\n"
        "import sys; sys.modules |= dict.fromkeys(['sklearn', 'pandas']) | {'torch': types.ModuleType('torch')}\n"
        "libraries.sys = types.SimpleNamespace(platform='darwin')\n"
        "try: libraries.import_xgboost()\n"
        "except libraries.MemeError as error: print(error)\n"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "XGBoost cannot load without an OpenMP runtime. Run `brew install libomp`, and try again.\n"


@pytest.mark.parametrize(
    ("nodes", "device", "workers", "worker_plan"),
    [
        ([{"CPU": 10, "GPU": 1, "accelerator_type:M1-Pro": 1}], "auto", None, WorkerPlan(2, "cpu", 5)),
        ([{"CPU": 10, "GPU": 1, "accelerator_type:M4": 1}], "mps", None, WorkerPlan(1, "mps", 10, 1)),
        ([{"CPU": 64}, {"CPU": 8, "GPU": 2, "accelerator_type:H100": 1}], "auto", None, WorkerPlan(2, "cuda", 4, 1)),
        ([{"CPU": 8, "GPU": 2}], "cuda", 3, WorkerPlan(3, "cuda", 2, 0.5)),
        ([{"CPU": 4}, {"CPU": 2}, {}], "cpu", 1, WorkerPlan(1, "cpu", 4)),
        ([{"CPU": 5}, {"CPU": 1}], "cpu", 2, WorkerPlan(2, "cpu", 2)),
    ],
)
def test_ray_asks_for_what_the_nodes_have(nodes, device, workers, worker_plan):
    assert plan_workers(list(map(Node.from_resources, nodes)), device, workers) == worker_plan


def test_every_ray_worker_finds_room_on_any_cluster():
    random = np.random.default_rng(0)
    for _ in range(500):
        nodes = [Node(int(random.integers(1, 40)), int(random.integers(3))) for _ in range(random.integers(1, 5))]
        worker_plan = plan_workers(nodes, "auto", int(random.integers(12)) or None)
        room = 0
        for node in nodes:
            by_gpus = node.cuda_gpus * (1.0001 // worker_plan.gpus_each) if worker_plan.gpus_each else np.inf
            room += min((node.cpus + 1e-6) // worker_plan.cpus_each, by_gpus)
        assert room >= worker_plan.workers, (nodes, worker_plan)
    with pytest.raises(MemeError, match="has a GPU for --device cuda"):
        plan_workers([Node(8, apple_gpus=1)], "cuda", None)


def test_compaction_goes_on_where_an_open_shard_cannot_be_deleted(tmp_path, monkeypatch):
    keys = [content_key(str(number)) for number in range(12)]
    paths = [write_shard(tmp_path, [key], [np.full(4, number, np.float16)]) for number, key in enumerate(keys)]
    unlink = Path.unlink

    def as_on_windows(path, **settings):
        if path == paths[3]:
            raise PermissionError(13, "The process cannot access the file because it is being used by another process")
        unlink(path, **settings)

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    Store(tmp_path).compact()
    assert len(list(tmp_path.glob("*.h5"))) == 2
    assert [entry[0] for entry in Store(tmp_path).read(keys)] == list(range(12))


def test_a_change_is_seen_where_ctime_is_the_time_of_creation(tmp_path, monkeypatch):
    def stat(path):
        real = os.stat(path)
        fields = {name: getattr(real, name) for name in ("st_mode", "st_size", "st_mtime", "st_mtime_ns", "st_ino")}
        return SimpleNamespace(**fields, st_ctime=0, st_ctime_ns=0)

    monkeypatch.setattr(hashes, "os", SimpleNamespace(stat=stat))
    monkeypatch.setattr(hashes, "_CTIME_IS_CREATION", True)
    path, signatures = tmp_path / "image", []
    for content in (b"one", b"one", b"two"):
        path.write_bytes(content)
        os.utime(path, (1000, 1000))
        signatures.append(hashes.signature(path))
    assert signatures[0] == signatures[1] != signatures[2]
    os.utime(path, (time.time() + 60,) * 2)
    assert hashes.signature(path) == "", "a file that may still be being written vouches for nothing"


def test_prune_and_repair_delete_only_what_meme_wrote(meme, tmp_path):
    def left_behind(folder, name=f".{'0' * 32}.partial"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("half")
        os.utime(folder / name, (0, 0))
        return folder / name

    foreign = [left_behind(tmp_path / "home" / name) for name in ("", "files", "thesis")]
    assert not meme("cache", "prune", "--yes", "--cache", "home")["plan"]
    meme("featurize", table_data(tmp_path / "few", 3, 2, 0), "--encoder", "text")
    store = next(tmp_path.glob("cache/*/text-pooled"))
    foreign += [left_behind(store, ".film.mp4.partial"), left_behind(store, "mine.h5")]
    foreign += [left_behind(tmp_path / "cache" / "downloads")]
    own = [left_behind(folder) for folder in (store, store.parent, tmp_path / "cache" / "files")]
    meme("cache", "verify", "--repair")
    meme("cache", "prune", "--encoder", "text", "--yes")
    assert all(path.exists() for path in foreign) and not any(path.exists() for path in own)


def test_a_model_without_trees_never_imports_xgboost(meme, table):
    meme("featurize", table)
    code = (
        "import sys\n"
        "from meme.heads import train_head; from meme.inference import predict; import meme.workflow.run\n"
        "train_head(sys.argv[1], 'runs', heads=['linear']); predict('runs', sys.argv[1], 'a.csv')\n"
        "assert 'xgboost' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, table], check=True)
