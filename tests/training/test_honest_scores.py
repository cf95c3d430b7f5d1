"""No score that the product prints may flatter, whatever the order and the repeats of the rows."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest
from samples import ANIMALS, ROLES, picture, read_lines, write_lines, write_table
from sklearn.metrics import f1_score

from meme.artifacts import Run, find_runs
from meme.featurize import Corpus
from meme.heads import HEADS, matchpyramid, multimodal
from meme.tasks import TASKS
from meme.tasks.folds import assign_folds
from meme.training import decision
from meme.training.examples import development, examples_of

pytestmark = pytest.mark.slow

STORIES = 60
ABOVE_CHANCE = 0.7
"""Three deviations above a coin's score on this many stories. A leak scores 0.8 and more."""


def noise_rows(folder):
    """Each story has a random label, and rows that repeat its image, its caption or both."""
    rng, rows = random.Random(0), []

    def caption():
        return " ".join([*rng.choices(ANIMALS, k=4), *(f"w{rng.randrange(10**6)}x" for _ in range(3))])

    def image():
        name = f"{len(list(folder.glob('images/*')))}.png"
        picture(folder / "images" / name, [rng.randrange(256) for _ in range(3)], rng.randrange(10**6))
        return name

    for story in range(STORIES):
        label, text, name = rng.random() < 0.5, caption(), image()
        rows += [(story, label, *row) for row in ((text, name), (text, name), (text, image()), (caption(), name))]
    rng.shuffle(rows)
    return rows


def noise_table(folder):
    rows = [[f"images/{name}", text, "ab"[label]] for _, label, text, name in noise_rows(folder)]
    write_table(folder / "train.csv", [["image", "text", "label"], *rows])


def noise_roles(folder):
    lines = []
    for row, (story, label, text, name) in enumerate(noise_rows(folder)):
        (folder / "images" / f"copy{row}.png").write_bytes((folder / "images" / name).read_bytes())
        lists = {role: [f"name{story}"] * (role == ("hero", "other")[label]) for role in ROLES}
        lines.append({"OCR": text, "image": f"copy{row}.png", **lists})
    write_lines(folder / "annotations/train.jsonl", lines)


def noise_claims(folder):
    """A story's claims share their document, and use its words."""
    rows, documents = [["Id", "claim", "claim_image", "document", "document_image", "Category"]], {}
    found = noise_rows(folder)
    for story, _, text, _ in found:
        documents[story] = f"{documents.get(story, '')} {text}."
    for row, (story, label, text, name) in enumerate(found):
        category = ("Insufficient_Text", "Refute")[label]
        rows.append([row, text, f"images/{name}", documents[story], f"images/{name}", category])
    write_table(folder / "train.csv", rows)


NOISE = {"classify": noise_table, "roles": noise_roles, "claims": noise_claims}


def assert_at_chance(meme, out):
    """Every figure of every run, as stored, as reported and as evaluated."""
    runs = find_runs([out])
    figures = [score.score for run in runs for score in run.manifest.scores.values()]
    figures += [row["mean"] for row in meme("report", out)["comparison"]]
    evaluated = meme("evaluate", runs[0].path, "noise")
    assert max(*figures, evaluated["score"]) < ABOVE_CHANCE and evaluated["examples"] == 4 * STORIES
    return evaluated


def test_every_task_has_noise():
    assert set(NOISE) == set(TASKS)


SMALL = """
[recipe.every-head]
folds = 2
"""
PAPER = """
[recipe.every-head]
seeds = 1
folds = 2
[recipe.every-finetune]
seeds = 1
folds = 2
epochs = 1
epoch_size = 4
max_length = 64
[recipe.checkpoints]
clip = "tests/clip"
[recipe.roles]
head-defaults = { hidden = 32, epochs = 3, epoch_size = 256, learning_rate = 0.01 }
[recipe.roles.steps]
"""
WITH_MORE_NETWORKS = ["mlp-short-cycle-all", "mlp-interpolate-all", "attention-all", "visualbert-mlp"]
WITH_MORE_NETWORKS += ["visualbert-attention", "ofa-head", "ofa-seq2seq"]


@pytest.mark.parametrize(
    ("task", "preset"),
    [
        (task, preset)
        for task in NOISE
        for preset in ("quick", "best", "paper")
        if (task, preset) != ("classify", "paper")
    ],
)
def test_every_preset_stays_at_chance_on_random_labels(meme, task, preset):
    NOISE[task](Path("noise"))
    dropped = "".join(f"{name} = false\n" for name in WITH_MORE_NETWORKS)
    Path("a.toml").write_text(PAPER + dropped if preset == "paper" else SMALL)
    result = meme("run", "noise", "--out", "out", "--preset", preset, "--config", "a.toml")
    assert result["validation"]["examples"] == 4 * STORIES and result["validation"]["groups"] <= STORIES
    assert max(result["validation"]["score"], meme("evaluate", "out", "noise")["score"]) < ABOVE_CHANCE
    assert_at_chance(meme, "out")


MEMORISERS = {
    "mlp": ["--features", "clip+memory+neighbours=clip"],
    "attention": ["--features", "clip", "--hidden", 16, "--learning-rate", 0.02, "--epochs", 4],
    "linear": ["--features", "clip+words+memory"],
    "kernel": ["--features", "clip+words"],
    "xgboost": ["--features", "clip+memory+neighbours=clip", "--epochs", 40],
    "tree": ["--features", "clip", "--depth", 30],
    "matchpyramid": ["--epochs", 1, "--epoch-size", 16, "--folds", 2],
    "multimodal": ["--epochs", 1, "--epoch-size", 16, "--folds", 2],
}


@pytest.mark.parametrize("head", HEADS)
def test_every_head_stays_at_chance_on_random_labels(meme, monkeypatch, head):
    # These texts are short, and MatchPyramid would spend its time on a grid of 100 x 1,000 words.
    monkeypatch.setattr(matchpyramid, "_CONTEXT_WORDS", 122)
    for module in (matchpyramid, multimodal):
        monkeypatch.setattr(module, "PYRAMID_WIDTH", 32 * 3)
    matches_texts = head in ("matchpyramid", "multimodal")
    NOISE["claims" if matches_texts else "classify"](Path("noise"))
    meme("featurize", "noise", *(["--encoder", "resnet50"] if matches_texts else ["--tokens"]))
    meme("train-head", "noise", "--out", "runs", "--head", head, *MEMORISERS[head])
    evaluated = assert_at_chance(meme, "runs")
    if head == "tree":
        assert evaluated["score_on_all"] > 0.8  # So a leak would have shown.


def random_words(count, seed, label_of=None):
    rng = random.Random(seed)
    rows = [[" ".join(f"w{rng.randrange(400)}" for _ in range(12)), rng.choice("ab")] for _ in range(count)]
    return [[text, label_of(text) if label_of else label] for text, label in rows]


def test_choosing_among_many_epochs_gains_nothing_on_random_labels(meme):
    write_table(Path("noise/train.csv"), [["text", "label"], *random_words(100, 0)])
    write_table(Path("noise/val.csv"), [["text", "label"], *random_words(60, 1)])
    arguments = "--features", "memory", "--epochs", 30, "--epoch-size", 8, "--learning-rate", 0.3, "--hidden", 8
    runs = [Run(run["path"]) for run in meme("train-head", "noise", "--out", "r", "--seeds", 8, *arguments)["runs"]]
    best_epochs = np.mean([max(epoch.score for epoch in run.manifest.history) for run in runs])
    assert np.mean([run.score for run in runs]) < 0.55 and best_epochs > np.mean([run.score for run in runs]) + 0.04


def test_a_head_that_learned_from_validation_is_not_scored_on_what_it_learned(meme):
    rng = random.Random(0)
    for split in ("train", "val"):
        rows = [[" ".join(rng.choices(ANIMALS, k=9)), rng.choice("ab")] for _ in range(100)]
        write_table(Path(f"noise/{split}.csv"), [["text", "label"], *rows])
    meme("featurize", "noise", "--encoder", "text")
    meme("train-head", "noise", "--out", "below", "--head", "tree", "--features", "lengths")
    stacked = "--head", "tree", "--features", "text", "--stack", "below", "--depth", 30
    trained = meme("train-head", "noise", "--out", "above", *stacked)["runs"][0]["score"]
    found = meme("evaluate", "above", "noise")
    assert found["score"] == trained < 0.65 and found["score_on_all"] > 0.9
    first_line = meme.run("evaluate", "above", "noise").out.splitlines()[0]
    assert f"{100 * trained:.1f} on 100 held-out" in first_line


def test_on_a_grown_table_the_rows_that_were_learned_do_not_count(meme):
    rows = random_words(300, 0)
    write_table(Path("noise/train.csv"), [["text", "label"], *rows[:200]])
    write_table(Path("noise/val.csv"), [["text", "label"], *random_words(40, 1)])
    meme("train-head", "noise", "--out", "runs", "--head", "linear", "--features", "words")
    write_table(Path("grown.csv"), [["label", "caption", "text"], *([label, "x", text] for text, label in rows)])
    found = meme("evaluate", "runs", "grown.csv")
    meme("predict", "runs", "grown.csv", "--out", "a.jsonl")
    answers = [record["label"] for record in read_lines(Path("a.jsonl"))]
    assert found["score"] == pytest.approx(f1_score([label for _, label in rows[200:]], answers[200:], average="macro"))
    assert (found["examples"], found["rows"]) == (100, 300) and found["score_on_all"] > found["score"] + 0.15
    assert meme("evaluate", "runs", "noise", "--split", "train")["score"] is None
    assert "none of them can tell" in meme.run("evaluate", "runs", "noise", "--split", "train").out


def test_without_validation_every_row_is_scored_and_every_label_learned(meme):
    rows = [*random_words(120, 0, lambda text: "ab"[len(text) % 2]), ["unique words here", "c"], ["unique words", "c"]]
    write_table(Path("mine.csv"), [["text", "label"], *rows])
    finished = meme.run("train-head", "mine.csv", "--out", "runs", "--head", "tree", "--features", "lengths")
    (run,) = find_runs(["runs"])
    assert "out of fold" in finished.out and "95% interval" in finished.out
    assert run.manifest.headline.examples == 122 and run.manifest.data.class_counts[2] == 2
    meme("predict", "runs", "mine.csv", "--out", "a.jsonl")
    assert [record["label"] for record in read_lines(Path("a.jsonl"))[-2:]] == ["c", "c"]


def folds_by_text(path):
    corpus = development(Corpus.open(path))
    return dict(zip(corpus.data.contexts, assign_folds(examples_of(corpus).group).tolist(), strict=True))


def test_a_row_keeps_its_fold_as_the_table_grows_and_its_labels_change():
    rows = random_words(300, 0)
    write_table(Path("few.csv"), [["text", "label"], *rows[100:]])
    write_table(Path("more.csv"), [["text", "label"], *([text, "ab"[len(text) % 2]] for text, _ in rows + rows[150:])])
    assert folds_by_text("few.csv").items() <= folds_by_text("more.csv").items()


@pytest.mark.parametrize("data", ["table", "roles"])
def test_no_result_depends_on_the_order_of_the_rows(meme, request, data):
    folder = request.getfixturevalue(data)

    def checksums(out):
        meme("run", folder, "--out", out)
        return [run.manifest.checksums["weights.safetensors"] for run in Run(f"{out}/model").within()]

    before = checksums("before")
    for path in [*folder.glob("*.csv"), *folder.glob("annotations/*")]:
        lines = path.read_text().splitlines(keepends=True)
        header = lines[: path.suffix == ".csv"]
        path.write_text("".join(header + random.Random(0).sample(lines[len(header) :], len(lines) - len(header))))
    assert checksums("after") == before


def test_alternating_labels_do_not_fool_a_sample(meme, monkeypatch):
    monkeypatch.setattr(decision, "_MOST_ROWS", 150)
    monkeypatch.setattr("meme.heads.linear._MOST_NUMBERS", 150)
    rng = random.Random(0)

    def rows(count):
        hints = [("real", "fake")[row % 2 if rng.random() < 0.8 else 1 - row % 2] for row in range(count)]
        return [[f"{hint} n{rng.random()}", ("real", "fake")[row % 2]] for row, hint in enumerate(hints)]

    write_table(Path("news.csv"), [["text", "label"], *rows(298)])
    write_table(Path("new.csv"), [["text", "label"], *rows(300)])
    meme("train-head", "news.csv", "--out", "runs", "--head", "linear", "--features", "words")
    shown = meme("ensemble", "runs", "--out", "model")["score"]
    assert meme("evaluate", "model", "new.csv")["score"] == pytest.approx(shown, abs=0.1) and shown > 0.7


def test_the_groups_of_claims_read_no_label(tmp_path):
    noise_claims(tmp_path / "noise")
    before = Corpus.open(tmp_path / "noise").groups
    path = tmp_path / "noise/train.csv"
    path.write_text(
        path.read_text().replace("Insufficient_Text", "Support_Text").replace("Refute", "Insufficient_Text")
    )
    assert (Corpus.open(tmp_path / "noise").groups == before).all() and before.max() + 1 == STORIES


def test_a_placeholder_caption_unlinks_only_itself(meme):
    noise_table(Path("noise"))
    rows = list(csv.reader(Path("noise/train.csv").read_text().splitlines()))
    write_table(Path("noise/train.csv"), [rows[0], *([image, "no caption", label] for image, _, label in rows[1:])])
    corpus = Corpus.open("noise")
    group_of = {}
    for (image, _, _), group in zip(rows[1:], corpus.groups.tolist(), strict=True):
        assert group_of.setdefault(image, group) == group
    assert len(set(group_of.values())) == len(group_of) == 2 * STORIES


def test_validation_rows_that_share_an_image_with_training_are_flagged(meme, table):
    rows = list(csv.reader((table / "val.csv").read_text().splitlines()))
    for number, row in enumerate(rows[1:5], 1):
        row[1] = f"img/{number}.png"
    write_table(table / "val.csv", rows)
    meme("train-head", table, "--out", "runs", "--head", "linear", "--features", "words")
    assert "Left out: 4 rows related to" in meme.run("evaluate", "runs", table).out
    assert (
        json.loads((find_runs(["runs"])[0].path / "manifest.json").read_text())["scores"]["val"]["related_to_training"]
        == 4
    )


def test_learning_from_validation_changes_the_model_but_not_its_score(meme):
    for seed, split in enumerate(("train", "val")):
        write_table(Path(f"noise/{split}.csv"), [["text", "label"], *random_words(100, seed)])
    command = "train-head", "noise", "--head", "kernel", "--features", "words"
    meme(*command, "--out", "without"), meme(*command, "--out", "with", "--learn-from-val")
    without, learned = (meme("evaluate", name, "noise") for name in ("without", "with"))
    assert learned["score"] == without["score"] and learned["score_on_all"] > without["score_on_all"] + 0.2
