"""A grid whose runs are trained in several processes."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from meme.artifacts.run import find_runs
from meme.heads import train_head
from meme.support.device import usable_cores
from meme.support.workers import can_fork

pytestmark = pytest.mark.slow

# In a process of its own, since what torch has done before decides whether it trains when forked.
GRID = """
import os, sys
from meme.heads import train_head
from meme.heads.mlp import Mlp
from meme.support.errors import MemeError

fit, parent = Mlp.fit, os.getpid()

def fit_and_sign(head, inputs, targets, seed, search):
    if seed == 3:
        raise MemeError("Training diverged.")
    fit(head, inputs, targets, seed, search)
    head.notes = "parent" if os.getpid() == parent else "worker"

Mlp.fit = fit_and_sign
try:
    train_head(sys.argv[1], "grid", seeds=4, epochs=3)
except MemeError as error:
    print(error)
"""


@pytest.mark.skipif(not can_fork() or usable_cores() < 2 or torch.cuda.is_available(), reason="Nothing is forked.")
def test_each_run_is_what_it_would_be_alone_and_an_error_loses_no_other(meme, table):
    meme("featurize", table)
    two_threads = os.environ | {"OMP_NUM_THREADS": "2"}
    finished = subprocess.run([sys.executable, "-c", GRID, table], env=two_threads, capture_output=True, text=True)
    assert finished.stdout == "Training diverged.\n", finished.stderr
    runs = sorted(find_runs(["grid"]), key=lambda run: run.manifest.seed)
    assert [run.manifest.notes for run in runs] == ["parent", "worker", "worker"]
    (alone,) = train_head(table, "alone", first_seed=2, epochs=3)
    np.testing.assert_allclose(runs[2].held_out().raw, alone.held_out().raw, atol=1e-4)
