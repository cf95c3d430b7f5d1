"""A grid whose runs are trained in several processes."""

import os

import numpy as np
import pytest
import torch

from meme.heads import train_head
from meme.heads.mlp import Mlp
from meme.support.device import usable_cores
from meme.support.errors import MemeError
from meme.support.workers import can_fork

pytestmark = pytest.mark.skipif(
    not can_fork() or usable_cores() < 2 or torch.cuda.device_count() > 0, reason="No process would be forked."
)


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


def test_each_run_is_what_it_would_be_alone(meme, table, two_threads, monkeypatch):
    meme("featurize", table)
    (alone,) = train_head(table, "alone", first_seed=2, epochs=3)
    fit = Mlp.fit

    def fit_and_sign(head, *arguments):
        fit(head, *arguments)
        head.notes = str(os.getpid())

    monkeypatch.setattr(Mlp, "fit", fit_and_sign)
    runs = train_head(table, "grid", seeds=4, epochs=3)
    assert [run.manifest.seed for run in runs] == [0, 1, 2, 3]
    assert [run.manifest.notes == str(os.getpid()) for run in runs] == [True, False, False, False]
    np.testing.assert_allclose(runs[2].held_out().raw, alone.held_out().raw, atol=1e-4)


def test_a_workers_error_reaches_the_user(meme, table, two_threads, monkeypatch):
    meme("featurize", table)
    fit = Mlp.fit

    def fail_on_one_seed(head, inputs, targets, seed, search):
        if seed == 2:
            raise MemeError("Training diverged.")
        fit(head, inputs, targets, seed, search)

    monkeypatch.setattr(Mlp, "fit", fail_on_one_seed)
    assert "Training diverged." in meme.fails("train-head", table, "--out", "grid", "--seeds", 4, "--epochs", 1)
