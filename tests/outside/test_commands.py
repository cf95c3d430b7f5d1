"""`--answers` and `--vectors` through the commands. The memes' own words and pictures tell nothing of the label."""

import random
from pathlib import Path

import numpy as np
import pytest
from samples import CATEGORIES, ROLES, claims_data, read_csv, read_lines, roles_data, write_lines, write_table
from sklearn.metrics import f1_score, roc_auc_score

from meme.artifacts import Run
from meme.inference import load_model
from meme.support.errors import MemeError

CLASSES = ["cat", "dog", "owl"]
SIZES = {"train": 150, "val": 90, "test": 30}


@pytest.fixture
def truth():
    """By id, which begins with the split."""
    rng, truth = random.Random(0), {}
    for split, count in SIZES.items():
        own = {f"{split}{number}": rng.choice(CLASSES) for number in range(count)}
        rows = [[name, f"w{rng.random()} v{rng.random()}", label * (split != "test")] for name, label in own.items()]
        write_table(Path(f"data/{split}.csv"), [["id", "text", "label"], *rows])
        truth |= own
    return truth


def write_answers(name, truth, right=0.8, answered=1.0, seed=1):
    rng = random.Random(seed)
    given = {
        key: label if rng.random() < right else rng.choice([other for other in CLASSES if other != label])
        for key, label in truth.items()
        if rng.random() < answered
    }
    write_table(Path(name), [["id", "label"], *rng.sample(list(given.items()), len(given))])
    return given


def of_split(by_id, split):
    return {key: value for key, value in by_id.items() if key.startswith(split)}


def trained(meme, *options, out="runs"):
    return Path(meme("train-head", "data", "--out", out, "--head", "linear", *options)["runs"][0]["path"])


def test_a_file_is_scored_as_scikit_learn_would_with_the_unanswered_as_wrong(meme, truth):
    given, gold = write_answers("a.csv", truth, answered=0.8), of_split(truth, "val")
    result = meme("evaluate", "a.csv", "data")
    both = [key for key in gold if key in given]
    on_all = f1_score(list(gold.values()), [given.get(key, "") for key in gold], labels=CLASSES, average="macro")
    on_answered = f1_score([gold[key] for key in both], [given[key] for key in both], average="macro")
    assert (result["score"], result["on_answered"]["score"]) == pytest.approx((on_all, on_answered))
    assert result["interval"][0] < on_all < result["interval"][1] and on_all < on_answered
    assert (result["counts"]["answered"], result["counts"]["unanswered"]) == (len(both), 90 - len(both))
    assert f"On the {len(both)} that have one, the score is {100 * on_answered:.1f}" in (
        meme.run("evaluate", "a.csv", "data").out
    )


def test_for_a_ranking_metric_an_unanswered_row_ranks_worst(meme):
    rng = np.random.default_rng(0)
    y, p = np.arange(60) % 3 == 0, rng.random(60).round(3)
    rows = [[number, f"w{rng.random()}", "yes" if y[number] else "no"] for number in range(60)]
    write_table(Path("t.csv"), [["id", "text", "label"], *rows])
    write_table(Path("a.csv"), [["id", "p_yes"], *([number, p[number]] for number in range(50))])
    result = meme("evaluate", "a.csv", "t.csv", "--metric", "auroc")
    assert result["on_answered"]["score"] == pytest.approx(roc_auc_score(y[:50], p[:50]))
    assert result["score"] == pytest.approx(roc_auc_score(y, np.r_[p[:50], ~y[50:]]))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
@pytest.mark.parametrize("make", [roles_data, claims_data])
def test_what_predict_writes_scores_as_its_model_does(meme, make, suffix):
    data = make(Path("data"), 20, 20, 0)
    model = trained(meme, "--features", "signals+lengths")
    meme("predict", model, data, "--out", f"a{suffix}")
    result = meme("evaluate", f"a{suffix}", data)
    assert result["counts"]["unanswered"] == 0 and 0 < result["score"] < 1
    assert result["score"] == pytest.approx(meme("evaluate", model, data)["score_on_all"])


def test_three_way_verdicts_are_scored_in_that_view_and_teach_five_ways(meme):
    data = claims_data(Path("data"), 40, 20, 0)
    verdicts = [
        [number, split, CATEGORIES[number % 5].partition("_")[0]]
        for split, count in (("train", 40), ("val", 20))
        for number in range(count)
    ]
    write_table(Path("a.csv"), [["id", "split", "label"], *verdicts])
    result = meme("evaluate", "a.csv", data)
    assert (result["view"], result["score"]) == ("text", 1)
    run = Run(trained(meme, "--features", "answers", "--answers", "a.csv"))
    assert run.manifest.headline.views["text"] == 1 and len(run.manifest.schema.labels) == 5


def test_runs_with_and_without_answers_are_compared_ensembled_and_asked_for(meme, truth):
    given = write_answers("gpt.csv", truth)
    features = ["--features", "answers", "--features", "words"]
    result = meme("train-head", "data", "--out", "runs", "--head", "linear", *features, "--answers", "gpt.csv")
    best, other = result["comparison"]
    assert "“gpt”" in best["name"] and "gpt" not in other["name"]
    assert best["mean"] > 0.7 and other["mean"] < 0.45 and other["p_value"] < 0.05

    meme("ensemble", "runs", "--out", "model", "--cutoff", 0, "--method", "greedy")
    assert "trained with the answers “gpt”" in meme.fails("predict", "model", "data", "--out", "out.csv")
    assert "--answers FILE" in meme.fails("evaluate", "model", "data")
    with pytest.raises(MemeError, match="trained with the answers"):
        load_model("model")([])
    write_table(Path("later.csv"), [["id", "label"], *of_split(given, "test").items()])
    meme("predict", "model", "data", "--out", "out.csv", "--answers", "later.csv")
    assert {row["id"]: row["label"] for row in read_csv("out.csv")} == of_split(given, "test")
    assert "have nothing for the val split" in meme.fails("evaluate", "model", "data", "--answers", "later.csv")
    assert "relies on the answers “gpt”" in meme.run("evaluate", "model", "data", "--answers", "gpt.csv").out
    card = Path("model/MODEL_CARD.md").read_text()
    assert "relies on the answers “gpt”" in card and "--answers gpt=FILE" in card


@pytest.mark.parametrize("learns_from_val", [False, True])
def test_other_answers_for_the_validation_rows_get_no_stored_score(meme, truth, learns_from_val):
    write_answers("a.csv", truth, right=0.9)
    trained(meme, "--answers", "a.csv", "--folds", 3, *["--learn-from-val"] * learns_from_val)
    meme("ensemble", "runs", "--out", "model")
    same = meme("evaluate", "model", "data", "--answers", "a.csv")
    assert (same["with_other_inputs"], same["score"]) == (0, Run(Path("model")).score)

    shifted = {key: CLASSES[CLASSES.index(label) - 1] for key, label in write_answers("a.csv", truth, 0.9).items()}
    write_table(Path("a.csv"), [["id", "label"], *shifted.items()])
    other = meme("evaluate", "model", "data", "--answers", "a.csv")
    assert other["with_other_inputs"] == 90 and other["score_on_all"] < 0.2
    assert other["score"] == (None if learns_from_val else pytest.approx(other["score_on_all"]))


def test_vectors_that_no_longer_line_up_get_no_stored_score(meme, truth):
    vectors = np.eye(3)[[CLASSES.index(label) for label in truth.values()]]
    np.save("v.npy", vectors)
    model = trained(meme, "--vectors", "v.npy")
    assert meme("evaluate", model, "data", "--vectors", "v.npy")["score"] == 1
    np.save("v.npy", np.roll(vectors, 1, axis=0))
    assert meme("evaluate", model, "data", "--vectors", "v.npy")["score"] < 0.5


def test_by_folder_takes_the_images_folders_where_there_is_one_table(meme):
    rows = [[f"{('reddit', 'x')[number // 4]}/{number}.png", CLASSES[number % 2]] for number in range(8)]
    write_table(Path("t.csv"), [["image", "label"], *rows])
    write_table(Path("a.csv"), [["image", "label"], *rows[:4], *([image, "cat"] for image, _ in rows[4:])])
    slices = meme("evaluate", "a.csv", "t.csv", "--by", "folder")["by"]["scores"]
    assert {name: found["wrong"] for name, found in slices.items()} == {"reddit": 0, "x": 2}
    assert meme.run("evaluate", "a.csv", "t.csv", "--by", "folder").out.count("unknown") == 2


def test_an_absent_answer_is_a_mask_and_no_class(meme, truth):
    given = write_answers("a.csv", truth, right=0.95, answered=0.7)
    meme("predict", trained(meme, "--answers", "a.csv"), "data", "--out", "out.csv", "--answers", "a.csv")
    confidence = {row["id"]: float(row["confidence"]) for row in read_csv("out.csv")}
    absent = [value for key, value in confidence.items() if key not in given]
    assert absent and max(absent) < 0.6 and min(confidence[key] for key in of_split(given, "test")) > 0.8


def test_two_models_answers_are_never_told_apart_by_their_order(meme, truth):
    good = write_answers("good.csv", truth, right=0.9)
    write_answers("bad.csv", truth, right=0.33, seed=2)
    model = trained(meme, "--answers", "good.csv", "--answers", "bad.csv")
    Path("good.csv").rename("x.csv")
    Path("bad.csv").rename("y.csv")
    predict = "predict", model, "data", "--out", "out.csv"
    assert "--answers bad=FILE --answers good=FILE" in meme.fails(*predict, "--answers", "x.csv", "--answers", "y.csv")
    meme(*predict, "--answers", "bad=y.csv", "--answers", "good=x.csv")
    assert {row["id"]: row["label"] for row in read_csv("out.csv")} == of_split(good, "test")


def test_other_answers_make_another_run_and_the_same_in_another_order_do_not(meme, truth):
    given = write_answers("a.csv", truth)
    first = trained(meme, "--answers", "a.csv")
    write_table(Path("a.csv"), [["id", "label"], *given.items()])
    assert trained(meme, "--answers", "a.csv") == first
    write_answers("a.csv", truth, seed=5)
    assert trained(meme, "--answers", "a.csv") != first
    assert "both called “a”" in meme.fails("ensemble", "runs", "--out", "model", "--cutoff", 0)


def test_an_option_or_a_feature_without_the_other_is_refused(meme, truth):
    write_answers("a.csv", truth)
    train = "train-head", "data", "--out", "runs", "--head", "linear"
    assert "--features words+answers" in meme.fails(*train, "--features", "words", "--answers", "a.csv")
    assert "--vectors FILE" in meme.fails(*train, "--features", "vectors")
    write_answers("val.csv", of_split(truth, "val"))
    assert "No training example" in meme.fails(*train, "--answers", "val.csv")


@pytest.mark.parametrize(
    ("on_training", "on_validation", "is_suspect"), [(1, 1, True), (0.95, 0.6, True), (0.8, 0.8, False)]
)
def test_answers_that_match_the_labels_too_well_are_named(meme, truth, on_training, on_validation, is_suspect):
    write_answers("train.csv", of_split(truth, "train"), on_training)
    write_answers("val.csv", of_split(truth, "val"), on_validation)
    files = "--answers", "train.csv", "--answers", "val.csv"
    finished = meme.run("train-head", "data", "--out", "runs", "--head", "linear", *files)
    (run,) = map(Run, Path("runs").iterdir())
    assert ("may have seen" in finished.err) == run.manifest.outside[0].may_have_seen_labels == is_suspect


def test_a_models_answers_for_its_own_training_rows_are_marked_and_left_out(meme, truth):
    model = trained(meme, "--features", "words")
    rows = [*read_csv("data/train.csv")[:10], *read_csv("data/val.csv")[:30]]
    write_table(Path("mixed.csv"), [list(rows[0]), *(row.values() for row in rows)])
    meme("predict", model, "mixed.csv", "--out", "a.csv")
    assert [row["learned_from"] for row in read_csv("a.csv")] == ["true"] * 10 + ["false"] * 30
    result = meme("evaluate", "a.csv", "mixed.csv")
    assert (result["examples"], result["counts"]["learned_from"]) == (30, 10)


def test_own_vectors_train_a_head_and_must_keep_their_width(meme, truth):
    rng = np.random.default_rng(0)
    vectors = np.array([np.eye(40)[CLASSES.index(label)] * 6 + rng.normal(size=40) for label in truth.values()])
    np.save("v.npy", vectors)
    model = trained(meme, "--vectors", "v.npy")
    assert Run(model).score > 0.85
    lines = [{"id": key, "vector": vector.tolist()} for key, vector in zip(truth, vectors, strict=True)]
    write_lines(Path("v.jsonl"), lines[::-1])
    for name in ("v.npy", "v.jsonl"):
        meme("predict", model, "data", "--out", f"{name}.csv", "--vectors", name)
    assert read_csv("v.npy.csv") == read_csv("v.jsonl.csv")
    np.save("narrow.npy", vectors[:, :30])
    error = meme.fails("predict", model, "data", "--out", "out.csv", "--vectors", "narrow.npy")
    assert "had 40 numbers in `vector` in training, and have 30 here" in error


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_what_meme_vectors_writes_trains_as_its_encoder_does(meme, table, suffix):
    meme("vectors", table, "--out", f"v{suffix}", "--encoder", "clip-image")
    features = "--features", "vectors", "--features", "clip-image"
    runs = meme("train-head", table, "--out", "runs", "--head", "linear", *features, "--vectors", f"v{suffix}")["runs"]
    own, cached = (Run(Path(run["path"])).held_out().probabilities for run in runs)
    np.testing.assert_allclose(own, cached, atol=1e-3)


def test_run_reads_answers_in_its_preset_and_does_no_worse_than_they_do(meme, truth):
    write_answers("a.csv", truth, right=0.9)
    result = meme("run", "data", "--out", "out", "--answers", "a.csv")
    assert result["validation"]["score"] >= meme("evaluate", "a.csv", "data")["score"] - 1e-9
    write_answers("a.csv", truth, right=0.9, seed=3)
    assert "other answers" in meme.fails("run", "data", "--out", "out", "--answers", "a.csv")
    assert "which go unused" not in meme.run("evaluate", "out", "data", "--answers", "a.csv").err


@pytest.mark.parametrize("right", [0.95, 0.3])
def test_a_head_follows_good_answers_and_overrules_those_that_it_beats(meme, truth, right):
    given = write_answers("a.csv", truth, right, answered=0.9)
    noise = np.random.default_rng(0).normal(size=(len(truth), 30))
    np.save("v.npy", noise + 2 * np.eye(30)[[CLASSES.index(label) for label in truth.values()]])
    files = "--answers", "a.csv", "--vectors", "v.npy"
    model = trained(meme, *files)
    meme("predict", model, "data", "--out", "out.csv", "--split", "val", *files)
    agrees = [row["label"] == given[row["id"]] for row in read_csv("out.csv") if row["id"] in given]
    assert Run(model).manifest.follows == ("a" if right > 0.5 else None)
    assert all(agrees) if right > 0.5 else np.mean(agrees) < 0.5


def test_roles_learn_from_lists_of_names(meme):
    data = roles_data(Path("data"), 40, 20, 0, telling_text=False)
    lines = [line for split in ("train", "val") for line in read_lines(data / f"annotations/{split}.jsonl")]
    # A model that always mistakes one role for the next still tells them apart.
    shifted = [
        {"image": line["image"], **{ROLES[place - 1]: line[role] for place, role in enumerate(ROLES)}} for line in lines
    ]
    write_lines(Path("a.jsonl"), shifted)
    assert meme("evaluate", "a.jsonl", data)["score"] == 0
    assert Run(trained(meme, "--answers", "a.jsonl")).score == 1
