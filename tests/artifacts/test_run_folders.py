"""What a run's identity covers, what a model gives away, and which files `meme` may delete."""

import json
import shutil
from pathlib import Path

import pytest
from pyarrow import parquet
from safetensors.torch import load_file, save_file
from samples import COLOURS, FIXTURES, picture, read_lines, roles_data, write_table

from meme.artifacts import Run, find_runs
from meme.features.signals import Signals
from meme.training import plan

WORDS = "--head", "linear", "--features", "words+signals"


def text_table(path, suffix="", count=40):
    rows = [[f"row{row}", f"day {row} is {('bad', 'good')[row % 2]}{suffix}", "ab"[row % 2]] for row in range(count)]
    write_table(Path(path), [["id", "text", "label"], *rows])
    return path


def trained_path(meme, *arguments):
    return meme("train-head", *arguments, "--out", "runs")["runs"][0]["path"]


def test_whatever_a_model_can_read_is_part_of_a_runs_identity(meme):
    paths = [trained_path(meme, text_table("a.csv", suffix), *WORDS) for suffix in ("", "", "!", " 😀", " 😡")]
    assert paths[0] == paths[1] and len(set(paths)) == 4


def test_so_is_the_code_of_its_features(meme, monkeypatch):
    paths = [trained_path(meme, text_table("a.csv"), *WORDS)]
    monkeypatch.setattr(Signals, "latest_version", 2)
    paths.append(trained_path(meme, "a.csv", *WORDS))
    monkeypatch.setattr(plan, "shared_code", lambda: ["edited"])
    assert len({*paths, trained_path(meme, "a.csv", *WORDS)}) == 3
    monkeypatch.setattr(Signals, "latest_version", 1)
    assert "newer than this meme's" in meme.fails("evaluate", paths[1], "a.csv")


def test_one_encoder_over_two_sources_gives_two_matrices(meme, hub, tmp_path):
    roles = roles_data(tmp_path / "roles", 8, 4, 0)
    for name, scale in (("a", 1), ("b", 0.9)):
        weights = shutil.copytree(hub("timm/vgg16.tv_in1k"), tmp_path / name) / "model.safetensors"
        save_file({key: tensor * scale for key, tensor in load_file(weights).items()}, weights)
    both = [f"visualbert@vgg:{name}" for name in "ab"]
    meme("featurize", roles, "--encoder", both[0], "--encoder", both[1])
    grid = meme("train-head", roles, "--out", "grid", "--head", "linear", "--features", both[0], "--features", both[1])
    alone = trained_path(meme, roles, "--head", "linear", "--features", both[1])
    first, second = (Run(run["path"]).manifest.checksums for run in grid["runs"])
    assert first != second == Run(alone).manifest.checksums


def image_table(folder, first_id=0):
    for number in range(1, 7):
        picture(Path(folder, "images", f"{number}.png"), COLOURS[number % 2], int(folder[-1]) * 10 + number)
    rows = [[first_id + number, f"{number}.png", "ab"[number % 2]] for number in range(1, 7)]
    write_table(Path(folder, "train.csv"), [["id", "image", "label"], *rows])


def test_an_absent_image_is_never_taken_from_another_data_set(meme):
    image_table("week1"), image_table("week2"), image_table("week3", first_id=100)
    shutil.rmtree("week2/images"), shutil.rmtree("week3/images")
    meme("featurize", "week1")
    assert "6 images" in meme.fails("featurize", "week2") and "6 images" in meme.fails(
        "train-head", "week2", "--out", "r"
    )
    meme("cache", "export", "week1", "--out", "packed")
    meme("cache", "merge", "packed", "--cache", "laptop")
    shutil.rmtree("week1/images")
    Path("week1").rename("moved")
    assert meme("train-head", "moved", "--out", "runs", "--head", "linear", "--cache", "laptop")["runs"]
    assert "6 images" in meme.fails("train-head", "week3", "--out", "runs", "--cache", "laptop")


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*") if path.is_file()}


def test_running_again_replaces_nothing_and_overwriting_keeps_the_users_files(meme):
    meme("run", text_table("a.csv"), "--out", "out")
    mine = [
        Path("out/model/notes.txt"),
        Path("out/model/members/0/plots/a.txt"),
        next(Path("out/runs").iterdir()) / "x",
    ]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    before = files_of("out/model") | files_of("out/runs")
    meme("run", "a.csv", "--out", "out")
    assert files_of("out/model") | files_of("out/runs") == before
    own_run = Path(meme("train-head", "a.csv", "--out", "out/runs", *WORDS)["runs"][0]["path"])
    assert "other data" in meme.fails("run", text_table("a.csv", count=50), "--out", "out")
    meme("run", "a.csv", "--out", "out", "--overwrite")
    assert [path.read_text() for path in mine] == ["mine"] * 3 and Run(Path("out/earlier-runs", own_run.name))
    assert {row["examples"] for row in meme("report", "out")["comparison"]} == {50}


def test_a_model_that_was_put_there_is_replaced_only_when_asked(meme):
    meme("run", text_table("a.csv"), "--out", "out")
    meme("ensemble", "out/runs", "--out", "out/model", "--method", "median", "--overwrite")
    assert "another model" in meme.fails("run", "a.csv", "--out", "out")
    assert Run("out/model").manifest.settings["method"] == "median"


@pytest.mark.parametrize("names", [["manifest.json"], ["manifest.json", "weights.safetensors"]])
def test_another_programs_manifest_is_no_model(meme, names):
    trained_path(meme, text_table("a.csv"), *WORDS)
    Path("site/model").mkdir(parents=True)
    for name in [*names, "thesis.tex"]:
        Path("site/model", name).write_text('{"name": "mine"}')
    before = files_of("site")
    assert "not a model" in meme.fails("ensemble", "runs", "--out", "site/model", "--overwrite")
    assert "not a model" in meme.fails("run", "a.csv", "--out", "site", "--overwrite")
    assert files_of("site") == before


def all_text(folder):
    tables = [str(parquet.read_table(path).to_pydict()) for path in Path(folder).rglob("*.parquet")]
    return "".join([*tables, *(path.read_bytes().decode("latin-1") for path in files_of(folder))])


def test_a_model_holds_no_path_and_no_id(meme, hub, tmp_path, monkeypatch):
    encoder = shutil.copytree(hub("sentence-transformers/all-MiniLM-L6-v2"), tmp_path / "nets/mini")
    (tmp_path / "work").mkdir(), monkeypatch.chdir("work")
    data = Path(text_table("a.csv")).absolute()
    meme("featurize", data, "--encoder", f"text:{encoder}")
    meme("train-head", data, "--train", data, "--out", "runs", "--head", "linear", "--features", f"text:{encoder}")
    meme("finetune", "text", data, "--out", "runs", "--model", encoder, "--epochs", 1, "--folds", 2)
    Path(find_runs(["runs"])[0].path, "private.txt").write_text("row17")
    meme("ensemble", "runs", "--out", "model", "--cutoff", 0)
    assert str(tmp_path) not in all_text("model") and "row17" not in all_text("model")
    assert meme("predict", "model", text_table("new.csv", " again"), "--out", "answers.csv")["examples"] == 40


def test_a_report_shows_only_the_data_that_the_model_was_scored_on(meme):
    write_table(Path("a.csv"), [["text", "label"], *([f"day {row}", "ab"[row % 2]] for row in range(40))])
    trained_path(meme, "a.csv", *WORDS)
    meme("report", "runs", "--out", "own.html")
    assert "day 1" in Path("own.html").read_text()
    write_table(Path("a.csv"), [["text", "label"], *([f"secret {row}", "ab"[row % 2]] for row in range(40))])
    assert "--data" in meme.run("report", "runs", "--out", "other.html").err
    assert "secret" not in Path("other.html").read_text()
    assert "lacks examples" in meme.fails("report", "runs", "--out", "third.html", "--data", "a.csv")


def test_every_kind_of_head_of_format_1_gives_its_answers_and_joins_new_runs(meme, tmp_path):
    old = shutil.copytree(FIXTURES / "format_1", tmp_path / "old")
    cached = "--cache", old / "cache"
    meme("ensemble", old / "stacked", "--out", "rewritten", "--no-tune")
    for model in (old / "stacked", Path("rewritten/members/0")):
        meme("predict", model, old / "data", "--out", "a.jsonl", "--overwrite", *cached)
        for ours, expected in zip(read_lines(Path("a.jsonl")), read_lines(old / "stacked.jsonl"), strict=True):
            assert ours["other"] == expected["other"]
            for name, probabilities in expected["probabilities"].items():
                assert ours["probabilities"][name] == pytest.approx(probabilities, abs=1e-4)
    stored = json.loads((old / "stacked/manifest.json").read_text())["scores"]["val"]["score"]
    assert meme("evaluate", old / "stacked", old / "data", *cached)["score"] == pytest.approx(stored)
    assert ".png" in all_text(old / "stacked") and ".png" not in all_text("rewritten")
    assert trained_path(
        meme, old / "data", "--head", "tree", "--features", "lengths", "--stack", old / "stacked", *cached
    )
