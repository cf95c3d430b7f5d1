"""Decoding for a GPU. Only pinning memory needs one, so the rest runs anywhere."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from samples import picture

from meme.featurize.engine import decoding
from meme.featurize.engine.decoding import Request, decoded_batches
from meme.support.errors import MemeError
from meme.support.images import image_key

CUDA = torch.device("cuda")
forks = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere threads decode.")


def as_it_is(image):
    return torch.from_numpy(np.array(image))


def thumbnail(image):
    return as_it_is(image.resize((8, 8))).float()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "_PROCESSES_FROM_IMAGES", 1)
    random = np.random.default_rng(0)
    paths = [tmp_path / f"{index}.png" for index in range(40)]
    for index, path in enumerate(paths):
        picture(path, (index, 0, 0), index, tuple(random.integers(20, 90, 2).tolist()))
    paths[7].write_bytes(b"no image")
    return {image_key(path.read_bytes()): str(path) for path in paths}


@pytest.mark.parametrize("device", [CUDA, torch.device("cpu")])
@pytest.mark.parametrize("budget", [2**30, 100_000, 1000])
def test_each_image_arrives_once_with_its_own_pixels_within_the_budget(files, monkeypatch, device, budget):
    monkeypatch.setattr(decoding, "BYTES_IN_FLIGHT", budget)
    keys = list(files)
    requests = [Request(as_it_is, set(keys)), Request(thumbnail, set(keys[::2]))]
    batches = list(decoded_batches(list(files.items()), requests, 16, device, cores=3))
    assert sum(batch.count for batch in batches) == 40
    assert [key for batch in batches for key in batch.unreadable] == [keys[7]]
    for place, (transform, wanted) in enumerate(requests):
        arrived = [pair for batch in batches for pair in zip(batch.keys[place], batch.inputs[place], strict=True)]
        assert sorted(key for key, _ in arrived) == sorted(wanted - {keys[7]})
        assert all(torch.equal(pixels, transform(Image.open(files[key]))) for key, pixels in arrived)
    assert max(sum(pixels.nbytes for pixels in batch.inputs[0][:-1]) for batch in batches) <= budget / 2


@forks
def test_a_killed_worker_is_an_error_and_not_a_hang(files):
    with pytest.raises(MemeError, match="worker process was killed"):
        list(decoded_batches(list(files.items()), [Request(lambda image: os._exit(9), set(files))], 4, CUDA, cores=3))


@forks
def test_a_script_needs_no_main_guard_and_no_shared_memory(tmp_path):
    """A limit on the size of files binds shared memory too, as Docker's 64 MB does."""
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, resource, numpy\n"
        "from meme.support.workers import Processes\n"
        "multiprocessing.set_start_method('spawn')\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))\n"
        "workers = Processes(numpy.ones, 2, 2, 2**24, prepare=list)\n"
        "workers.submit(10**6)\n"
        "print(workers.next_result().sum())\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "1000000.0\n"
