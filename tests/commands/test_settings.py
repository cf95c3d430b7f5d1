"""Every option and key takes effect or is refused by name."""

import os
from importlib.metadata import version
from pathlib import Path

import pytest
from samples import write_table

from meme.artifacts import Run, find_runs
from meme.heads import HEADS


@pytest.fixture
def skewed():
    rows = [[f"{'word ' * (row % 7)}n{row}", "ab"[row % 5 == 0]] for row in range(60)]
    write_table(Path("skewed.csv"), [["text", "label"], *rows])
    return "skewed.csv"


def config(text):
    Path("a.toml").write_text(text)
    return "--config", "a.toml"


@pytest.mark.parametrize("head", ["mlp", "linear", "kernel", "xgboost", "tree"])
def test_class_weights_change_every_head_that_takes_them(meme, skewed, head):
    short = ["--epochs", 10] * ("epochs" in HEADS[head].Settings.model_fields)
    command = "train-head", skewed, "--out", "runs", "--head", head, "--features", "lengths", *short
    plain, weighted = (Run(meme(*command, *more)["runs"][0]["path"]) for more in ([], ["--class-weights"]))
    assert weighted.held_out().raw[:, 1].mean() > plain.held_out().raw[:, 1].mean()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train-head", "--head", "linear", "--sampler", "macro"], "--sampler is no setting of the linear head"),
        (["train-head", "--head", "tree", "--head", "xgboost", "--hidden", 3], "--hidden is no setting"),
        (["train-head", "--depth", 3], "--depth is no setting of the mlp head"),
        (["train-head", "--folds", 1], "--folds is 1; it must be at least 2"),
        (["train-head", "--learning-rate", "nan"], "--learning-rate is nan"),
        (["train-head", "--set", "hiden=3"], "--hiden is no setting"),
        (["train-head", "--set", "hidden"], "NAME=VALUE"),
        (["train-head", "--features", "cosine"], "needs an encoder"),
        (["finetune", "text", "--image-size", 32], "'image_size'"),
        (["finetune", "ofa", "--features", "clip"], "cannot use `clip`"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(meme, skewed, arguments, message):
    assert message in meme.fails(*arguments, skewed, "--out", "runs")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[recipe.checkpoints]\ntxt = 'x'", "'txt'"),
        ("[recipe.checkpoints]\nfinetune-bert = 'x'", "'bert'"),
        ("[recipe.checkpoints]\ntext = 3", "checkpoints.text is 3"),
        ("[recipe.classify.steps]\nkernal = false", "'kernal'"),
        ("[recipe.roles.steps]\nkernal = false", "'kernal'"),
        ("[recipe.classify.steps]\nliner = { reduce = 8 }", "'liner'"),
        ("[recipe.classify.steps]\nlinear = true", "steps.linear"),
        ("[recipe.classify.steps]\nlinear = { hidden = 8 }", "'hidden'"),
        ("[recipe.classify]\nstep = {}", "step is not a known setting"),
        ("[recipe.classify]\nensemble = { cutof = 1 }", "'cutof'"),
        ("[recipe.every-head]\nfolds = 'three'", "--folds is 'three'"),
        ("[recipe.every-head]\nfold = 3", "--fold is no setting"),
        ("[recipe.every-head]\nseeds = 0", "--seeds is 0"),
        ("[recipe.everyhead]\nfolds = 3", "everyhead is not a known setting"),
        ("recipe = 3", "must be a table"),
        ("[cache.prun]\nyes = true", "'prun'"),
        ("[cache.prune]\nkep = 'a'", "'kep'"),
        ("[predict]\nepochs = 3", "'epochs'"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(meme, skewed, text, message):
    assert message in meme.fails("run", skewed, "--out", "out", *config(text))
    assert not Path("out").exists()


def test_a_number_in_quotes_is_a_number(meme, skewed):
    meme("run", skewed, "--out", "out", *config('[recipe.every-head]\nfolds = "3"'))
    assert {run.manifest.settings["folds"] for run in find_runs(["out/runs"])} == {3}


@pytest.mark.parametrize("table", ["cache.prune", "cache", "prune"])
def test_a_subcommands_table_takes_effect(meme, skewed, table):
    for cache in (os.environ["MEME_CACHE"], "other"):
        meme("featurize", skewed, "--encoder", "text", "--cache", cache)
    meme("cache", "prune", "--encoder", "text", "--yes", *config(f"[{table}]\ncache = 'other'"))
    assert list(Path(os.environ["MEME_CACHE"]).rglob("*.h5")) and not list(Path("other").rglob("*.h5"))


def test_the_version(meme):
    assert meme.run("--version").out == f"meme {version('meme')}\n"


def test_steps_are_dropped_and_added(meme, skewed):
    added = '{ head = "mlp", features = "text", folds = 5, hidden = 8, epochs = 1 }'
    meme(
        "run",
        skewed,
        "--out",
        "out",
        *config(f"[recipe.classify.steps]\nkernel = false\nmlp = {added}"),
    )
    linear, mlp = (run.manifest.settings for run in find_runs(["out/runs"]))
    assert (linear["head"], mlp["head"], mlp["hidden"], mlp["folds"]) == ("linear", "mlp", 8, 5)
