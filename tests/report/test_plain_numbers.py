"""What commands print beside a number, so that it is not taken for something else."""

import os
import random
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import ROLES, read_csv, write_lines, write_table
from threadpoolctl import threadpool_limits
from typer.main import get_command

from meme.artifacts import Run, find_runs
from meme.cli import app
from meme.featurize import Corpus
from meme.featurize.defaults import FOR_ANY_LANGUAGE, FOR_ENGLISH
from meme.heads import train_head
from meme.report.chart_data import charts_of
from meme.report.repeating import WITH_OWN_OPTION
from meme.report.subject import Subject

pytestmark = pytest.mark.slow

SIGLIP = "hf-hub:timm/ViT-B-16-SigLIP"


def write_words(path, count, seed=0, telling=0.0):
    """A share `telling` of the texts start with their label."""
    generator, rows = random.Random(seed), [["text", "label"]]
    for _ in range(count):
        label = generator.choice(["calm", "riot"])
        cue = label if generator.random() < telling else generator.choice(["calm", "riot"])
        rows.append([" ".join([cue, *(f"w{generator.randrange(400)}" for _ in range(6))]), label])
    write_table(Path(path), rows)
    return path


def test_repeated_settings_form_a_grid(meme, table):
    meme("featurize", table)
    rates = "--learning-rate", 1e-4, "--learning-rate", 1e-3
    result = meme("train-head", table, "--out", "runs", "--head", "mlp", "--head", "linear", *rates, "--epochs", 2)
    titles = {row["name"] for row in result["comparison"]}
    assert titles == {"Logistic regression", *(f"Neural network, learning rate {rate}" for rate in (0.0001, 0.001))}
    runs = train_head(table, "api", epochs=[1, 2], hidden=(4, 8), dropout=0.1)
    settings = {(run.manifest.settings["epochs"], run.manifest.settings["hidden"]) for run in runs}
    assert settings == {(1, 4), (1, 8), (2, 4), (2, 8)}
    tuned = meme("finetune", "text", table, "--out", "tuned", "--epochs", 1, "--epoch-size", 4, *rates)
    assert len(tuned["comparison"]) == 2


def single_options():
    def below(command, names):
        for name, inner in getattr(command, "commands", {}).items():
            yield from below(inner, (*names, name))
        for option in command.params if names else ():
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                yield names, option.opts[0]

    return list(below(get_command(app), ()))


def test_every_option_that_takes_one_value_is_refused_when_given_twice(meme):
    options = single_options()
    assert len(options) > 300
    for names, option in random.Random(0).sample(options, 40):
        assert f"{option} is given 2 times" in meme.fails(*names, option, 1, f"{option}=2")


def test_the_winner_of_a_grid_on_random_labels_is_not_believed(meme):
    after_choice, best = [], []
    for seed in range(3):
        write_words(f"{seed}/train.csv", 100, seed), write_words(f"{seed}/val.csv", 80, seed + 10)
        rates = [0.01 * 1.3**step for step in range(12)]
        train_head(
            str(seed),
            f"runs{seed}",
            features=["memory+lengths+signals"],
            epochs=1,
            hidden=8,
            learning_rate=rates,
            epoch_size=16,
        )
        first, *others = meme("report", f"runs{seed}", "--card", f"{seed}.md")["comparison"]
        assert all(row["score_after_choice"] is None for row in others)
        assert f"its score is {100 * first['score_after_choice']:.1f}" in Path(f"{seed}.md").read_text()
        after_choice.append(first["score_after_choice"]), best.append(first["mean"])
    assert np.mean(after_choice) < min(0.53, np.mean(best) - 0.02)


def test_a_clear_winner_keeps_its_score_and_an_ensemble_that_it_beats_says_so(meme):
    write_words("posts.csv", 300, telling=0.9)
    rows = meme(
        "train-head", "posts.csv", "--out", "runs", "--head", "linear", "--features", "words", "--features", "lengths"
    )["comparison"]
    assert rows[0]["score_after_choice"] == pytest.approx(rows[0]["mean"], abs=1e-4)
    meme("train-head", "posts.csv", "--out", "runs", "--head", "tree", "--features", "lengths", "--features", "signals")
    worse = "ensemble", "runs", "--out", "model", "--cutoff", 0, "--method", "median", "--overwrite"
    assert (
        meme(*worse)["better_member"] == "Logistic regression on words" and "is clearly better" in meme.run(*worse).out
    )
    assert meme("ensemble", "runs", "--out", "good")["better_member"] is None


def test_p_of_seeds_is_against_the_same_run_as_p(meme):
    write_words("posts.csv", 200, telling=0.9)
    meme("train-head", "posts.csv", "--out", "runs", "--head", "linear", "--features", "words")
    meme(
        "train-head",
        "posts.csv",
        "--out",
        "runs",
        "--features",
        "lengths",
        "--features",
        "signals",
        "--seeds",
        2,
        "--epochs",
        1,
    )
    best, *others = meme("report", "runs")["comparison"]
    assert best["seeds"] == 1 and all(row["p_value"] and row["seed_p_value"] is None for row in others)


def test_every_command_has_one_default_whatever_the_cache_holds(meme, table):
    meme("featurize", table, "--encoder", f"clip:{SIGLIP}")
    assert meme("featurize", table)["encoders"][0]["checkpoint"] == FOR_ENGLISH["clip"]
    meme("featurize", table, "--encoder", f"clip:{SIGLIP}", "--cache", "other")
    meme("run", table, "--out", "out", "--cache", "other"), meme("train-head", table, "--out", "runs", "--epochs", 1)
    encoders = [encoder for run in find_runs(["out", "runs"]) for encoder in run.manifest.encoders]
    assert {encoder.checkpoint for encoder in encoders} == set(FOR_ENGLISH.values())
    assert meme("featurize", table, "--language", "hi")["encoders"][0]["checkpoint"] == FOR_ANY_LANGUAGE["clip"]


def test_a_run_that_other_threads_changed_is_reported_beside_the_first(meme, table):
    meme("featurize", table)
    for threads in (1, 2):
        with threadpool_limits(threads):
            torch.set_num_threads(threads)
            (run,) = train_head(table, f"on{threads}", epochs=1)
        torch.set_num_threads(1)
        assert run.manifest.machine["threads"] == str(threads)
    # So small a network rounds alike on any number of threads.
    manifest = run.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace(f'"score": {run.score}', '"score": 0.125', 1))
    titles = {row["name"] for row in meme("report", "on1", "on2")["comparison"]}
    assert titles == {"Neural network, threads 1", "Neural network, threads 2"}


def repeat_from_card(meme, card, data):
    section = card.partition("## To train it again")[2].partition("## Methods")[0]
    commands, _, config = section.partition("again.toml holds:")
    Path("again.toml").write_text(config)
    for line in re.findall(r"^    (.+)", commands, re.MULTILINE):
        words = shlex.split(line)
        assert words[0] in ("meme", f"OMP_NUM_THREADS={os.environ['OMP_NUM_THREADS']}")
        meme(*(data if word == "DATA" else word for word in words[words.index("meme") + 1 :]))


def weights_in(path):
    run = Run(f"{path}/model") if Path(path, "model").exists() else find_runs([path])[0]
    return [part.manifest.checksums["weights.safetensors"] for part in run.within()], run.score


@pytest.mark.parametrize("kind", ["run", "ensemble", "finetune"])
def test_the_cards_commands_repeat_the_run_in_an_empty_cache(meme, table, kind, monkeypatch):
    if kind == "run":
        Path("a.toml").write_text("[recipe.every-head]\nfolds = 3\n")
        meme("run", table, "--out", "first", "--config", "a.toml", "--metric", "accuracy")
    elif kind == "finetune":
        meme("finetune", "text", table, "--out", "first", "--epochs", 1, "--epoch-size", 4, "--seed", 2)
    else:
        meme("featurize", table, "--encoder", f"clip:{SIGLIP}", "--preprocess", "library")
        meme("train-head", table, "--out", "below", "--head", "linear", "--features", "words", "--folds", 2)
        meme(
            "train-head",
            table,
            "--out",
            "runs",
            "--features",
            "clip+signals",
            "--epochs",
            2,
            "--class-weights",
            "--seed",
            3,
        )
        meme("train-head", table, "--out", "runs", "--head", "kernel", "--features", "clip", "--stack", "below")
        meme("ensemble", "runs", "--out", "first", "--method", "geometric", "--cutoff", 0)
    meme("report", "first/model" if kind == "run" else "first", "--card", "card.md")
    monkeypatch.setenv("MEME_CACHE", "empty")
    repeat_from_card(meme, Path("card.md").read_text(), table)
    assert weights_in("again") == weights_in("first")


@pytest.mark.parametrize(("kind", "command"), [("head", "train-head"), ("finetune", "finetune")])
def test_the_card_knows_which_settings_have_an_option(kind, command):
    from meme.finetune import FAMILIES
    from meme.heads import HEADS

    models = HEADS if kind == "head" else FAMILIES
    settings = {name for model in models.values() for name in model.Settings.model_fields}
    options = {
        flag[2:].replace("-", "_") for option in get_command(app).commands[command].params for flag in option.opts
    }
    assert settings & options == WITH_OWN_OPTION[kind] | WITH_OWN_OPTION["both"]


def test_a_claims_run_ends_on_its_five_way_scores(meme, claims):
    text = meme.run("run", claims, "--out", "out").out
    headings = re.findall(r"^run .*?seeds +(\S.*?f1)", text, re.MULTILINE)
    assert headings == ["3-class weighted-f1", "weighted-f1"]


def test_a_run_is_named_for_the_network_that_it_reads(meme, table, hub):
    copy = shutil.copytree(hub("timm/resnet50.a1_in1k"), "resnet18.a1")
    meme("featurize", table, "--encoder", f"resnet50:{copy}", "--encoder", "resnet50")
    features = "--features", "resnet50:resnet18.a1", "--features", "resnet50"
    rows = meme("train-head", table, "--out", "runs", "--head", "linear", *features)["comparison"]
    assert {row["name"] for row in rows} == {f"Logistic regression on {name}" for name in ("resnet18.a1", "resnet50")}


def test_the_map_of_entities_shows_each_ones_own_labels(meme):
    lines = []
    for number in range(90):
        lists = {role: [] for role in ROLES}
        lists["villain" if number < 10 else "other"].append("government")
        lists["other"] += ["town", "cat"]
        lines.append({"OCR": f"the cat {number}", "image": f"{number}.png", **lists})
    write_lines(Path("roles/annotations/train.jsonl"), lines)
    meme("featurize", "roles", "--encoder", "text")
    (run,) = train_head("roles", "runs", heads=["linear"], features=["text"])
    subject = Subject.alone(run)
    entities = charts_of(subject, [subject.configuration], Corpus.open("roles")).entities
    assert entities.shares[entities.names.index("government")] == pytest.approx([0, 1 / 9, 0, 8 / 9])


def test_predict_says_what_the_threshold_removed_and_when_the_model_only_guesses(meme):
    for name, telling in (("useful", 0.5), ("useless", 0)):
        meme(
            "train-head",
            write_words(f"{name}.csv", 300, telling=telling),
            "--out",
            name,
            "--head",
            "linear",
            "--features",
            "words",
        )
    write_words("new.csv", 100, seed=1)
    assert meme("predict", "useful", "new.csv", "--out", "all.csv")["warning"] is None
    answers = read_csv("all.csv")
    threshold = float(np.median([float(row["confidence"]) for row in answers]))
    command = "predict", "useful", "new.csv", "--out", "sure.csv", "--unsure-below", threshold, "--overwrite"
    for label, counts in meme(*command)["unsure"].items():
        confidences = [float(row["confidence"]) for row in answers if row["label"] == label]
        assert counts == {"removed": sum(value < threshold for value in confidences), "of": len(confidences)}
        assert f"{counts['removed']} of {counts['of']} {label}" in meme.run(*command).out
    assert [row["confidence"] for row in read_csv("sure.csv")] == [row["confidence"] for row in answers]
    assert "better than guessing" in meme.run("predict", "useless", "new.csv", "--out", "guesses.html").out
    assert "better than guessing" in Path("guesses.html").read_text()
