import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import read_lines, table_data, write_lines, write_table

from meme.artifacts import Run
from meme.ensemble import METHODS, ensemble
from meme.featurize import Corpus
from meme.heads import train_head
from meme.inference import load_model
from meme.support.probability import softmax
from meme.tasks.targets import Targets


@pytest.fixture
def runs(meme, roles):
    meme("featurize", roles)
    return train_head(roles, "runs", heads=["mlp", "linear"], seeds=2, epochs=3, folds=2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_an_ensemble_stands_alone(meme, roles, runs, method):
    result = meme("ensemble", "runs", "--out", "model", "--method", method)
    assert result["validation"]["cross_fitted"] and result["score"] > 0.8
    shutil.rmtree("runs")
    found = meme("evaluate", Path("model").rename("moved"), roles)
    assert found["score"] == result["score"] and found["score_on_all"] > 0.8


@pytest.mark.parametrize(("method", "combine"), [("mean", np.mean), ("median", np.median)])
def test_untuned_methods_are_the_plain_ones(roles, runs, method, combine):
    model = load_model(ensemble(["runs"], "model", method=method, cutoff=0, tune=False).path)
    corpus = Corpus.open(roles, model.featurizer, schema=model.schema).only(["val"])
    expected = combine([load_model(run.path).predict(corpus).raw for run in runs], 0)
    ours = model.predict(corpus).probabilities
    np.testing.assert_allclose(ours, expected / expected.sum(1, keepdims=True), atol=1e-4)


def test_the_cutoff_drops_weak_runs_and_keeps_the_best(roles, runs):
    train_head(roles, "runs", features=["lengths"], epochs=1)
    assert len(ensemble(["runs"], "all", cutoff=0).members) == 5
    assert all("lengths" not in run.manifest.name for run in ensemble(["runs"], "good").members)
    assert ensemble(["runs"], "best", cutoff=1).members


def test_a_stacker_gets_no_credit_for_memorising(meme, tmp_path):
    random = np.random.default_rng(0)
    for split in ("train", "val"):
        rows = [[" ".join(map(str, random.integers(99, size=5))), random.choice(["a", "b"])] for _ in range(200)]
        write_table(tmp_path / f"noise/{split}.csv", [["text", "label"], *rows])
    meme("featurize", "noise", "--encoder", "text")
    train_head("noise", "runs", seeds=8, epochs=1)
    cross_fitted = ensemble(["runs"], "model", method="xgboost", cutoff=0, tune=False).score
    found = meme("evaluate", "model", "noise")
    assert found["score"] == cross_fitted < 0.62 < 0.75 < found["score_on_all"]


def test_greedy_selection_prefers_unlike_members():
    random = np.random.default_rng(0)
    y = random.integers(3, size=3000)
    first, second, useless = (
        softmax(strength * np.eye(3)[y] + random.normal(size=(3000, 3))) for strength in (1.2, 1, 0)
    )
    state = METHODS["greedy"].fit(
        np.stack([first, first * (1 + 1e-9), second, useless]), Targets(np.eye(3, dtype=np.float32)[y]), np.arange(4)
    )
    assert state["kept"].tolist() in ([0, 2], [1, 2])


def test_members_without_folds_can_join_those_with_them(roles, runs):
    train_head(roles, "runs", heads=["kernel"])
    model = ensemble(["runs"], "model", method="geometric", cutoff=0)
    assert len(model.members) == 5 and "oof" not in model.manifest.scores and model.score > 0.8
    assert len(ensemble(["model", "runs"], "nested", cutoff=0).members) == 6


def test_other_data_or_labels_are_refused(meme, roles, runs, tmp_path):
    write_lines(path := roles / "annotations/train.jsonl", read_lines(path)[1:])
    train_head(roles, "fewer", epochs=1)
    assert "different data" in meme.fails("ensemble", "runs", "fewer", "--out", "model")
    train_head(table_data(tmp_path / "table"), "labels", heads=["linear"], features=["words"])
    assert "has the labels" in meme.fails("ensemble", "runs", "labels", "--out", "model")


def test_out_is_never_overwritten_unasked(meme, roles, runs):
    meme("ensemble", "runs", "--out", "model")
    assert "already exists" in meme.fails("ensemble", "runs", "--out", "model", "--method", "median")
    meme("ensemble", "runs", "--out", "model", "--method", "median", "--overwrite")
    assert Run("model").manifest.settings["method"] == "median"
    assert "not a model" in meme.fails("ensemble", "runs", "--out", roles, "--overwrite")
    Path("mine.csv").write_text("mine")
    for command in (
        ["predict", "model", roles],
        ["report", "runs"],
        ["audit", roles],
        ["cache", "export", roles],
        ["run", roles],
        ["demo"],
    ):
        meme.fails(*command, "--out", "mine.csv")
    for command in (["run", roles], ["demo"], ["cache", "export", roles]):
        assert "already" in meme.fails(*command, "--out", roles)
    assert Path("mine.csv").read_text() == "mine"
