"""One rule says which rows are related, and no place that prints a score is flattered by any kind of copy."""

import json
import random
import re
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from drawings import drawn_meme
from samples import FIXTURES, read_csv, read_lines, rewrite, write_table
from sklearn.metrics import f1_score

from meme.artifacts import Run
from meme.featurize import Corpus
from meme.study.labels.labelling import Labelling
from meme.tasks.near_copies import core_text, near_copy_groups, signatures

pytestmark = pytest.mark.slow

FORMAT_2 = FIXTURES / "format_2"
STORIES = 60
ABOVE_CHANCE = 0.7
FLATTERED = 0.8
MEMORISER = "--head", "linear", "--features", "words"


def words(generator, count):
    return " ".join(f"w{generator.randrange(10**5)}" for _ in range(count))


def reworded(generator, text):
    parts = text.split()
    parts[generator.randrange(len(parts))] = words(generator, 1)
    return " ".join(parts)


COPIES = {
    "repeat": lambda generator, text: text.upper() + "!" * generator.randrange(9),
    "retweet": lambda generator, text: f"RT @user{generator.randrange(10**6)}: {' '.join(text.split()[:4])}",
    "link": lambda generator, text: f"{' '.join(text.split()[:4])} https://t.co/{generator.randrange(10**6)}",
    "another word": reworded,
    "cut short": lambda generator, text: (
        f"{' '.join(text.split()[: generator.randrange(13, 36)])} {words(generator, 1)}…"
    ),
    "jpeg": None,
}


def copies_of_stories(kind, count, folder=Path("noise")):
    """`count` rows for each story, all with its arbitrary label. As JPEGs, they have no text."""
    generator, rows = random.Random(0), []
    for story in range(STORIES):
        text, label = words(generator, 36), generator.choice("ab")
        image = drawn_meme(story, f"story {story}") if kind == "jpeg" else None
        for copy in range(count):
            if image:
                (folder / "images").mkdir(parents=True, exist_ok=True)
                image.save(folder / f"images/{story}-{copy}.jpg", quality=95 - 10 * copy)
            rows.append([f"images/{story}-{copy}.jpg" if image else COPIES[kind](generator, text), label])
    return ["image" if kind == "jpeg" else "text", "label"], rows


def features_for(meme, kind, data="noise"):
    if kind != "jpeg":
        return MEMORISER
    meme("featurize", data)
    return "--head", "tree", "--depth", 30, "--features", "clip"


@pytest.mark.parametrize("kind", COPIES)
def test_out_of_fold_no_score_gains_from_copies(meme, kind, monkeypatch):
    header, rows = copies_of_stories(kind, 4)
    write_table(Path("noise/train.csv"), [header, *rows])
    trained = meme("train-head", "noise", "--out", "runs", *features_for(meme, kind))["comparison"][0]
    evaluated = meme("evaluate", "runs", "noise")
    assert trained["groups"] == STORIES and trained["mean"] == evaluated["score"] < ABOVE_CHANCE
    assert meme("run", "noise", "--out", "model")["validation"]["score"] < ABOVE_CHANCE
    audit = meme.run("audit", "noise").out
    assert f"{len(rows)} (100.0%) share" in " ".join(audit.split()) and "Shortcut found" not in audit

    # Without the rule, a leak does show.
    monkeypatch.setattr("meme.training.examples.Corpus.group_keys", property(lambda corpus: np.arange(len(corpus))))
    assert meme("train-head", "noise", "--out", "leaky", *features_for(meme, kind))["runs"][0]["score"] > ABOVE_CHANCE


@pytest.mark.parametrize("kind", COPIES)
def test_the_study_model_gains_nothing_from_copies(meme, kind):
    header, rows = copies_of_stories(kind, 5)
    write_table(Path("noise/posts.csv"), [["id", header[0]], *([row, cells[0]] for row, cells in enumerate(rows))])
    page = Labelling(Corpus.open("noise/posts.csv"), "noise/posts.labels.csv", seed=0)
    page.set_classes(["a", "b"], False)
    for _ in range(150):
        draw = page.next()
        page.answer(draw, [rows[draw.row][1]], "Ann")
    page.keep_in_step(at_once=True)
    page.refit()
    assert page.score().value < ABOVE_CHANCE and page.score().high - page.score().low > 0.22
    result = meme("estimate", "noise/posts.csv")
    ours, alone = (result[name]["a"]["high"] - result[name]["a"]["low"] for name in ("shares", "labels_alone"))
    assert ours > 0.9 * alone


@pytest.mark.parametrize("kind", [kind for kind in COPIES if kind != "repeat"])
def test_run_evaluate_and_the_audit_count_and_score_alike(meme, kind):
    """Half of the stories are in training. Validation and the test split each have another copy of every story."""
    header, rows = copies_of_stories(kind, 3)
    for split, own in (("train", rows[: len(rows) // 2 : 3]), ("val", rows[1::3]), ("test", rows[2::3])):
        write_table(Path(f"noise/{split}.csv"), [header, *own])
    (run,) = meme("train-head", "noise", "--out", "runs", *features_for(meme, kind))["runs"]
    stored = Run(run["path"]).manifest.headline
    val, test = (meme("evaluate", "runs", "noise", "--split", split) for split in ("val", "test"))
    assert stored.related_to_training == val["related_to_training"] == test["related_to_training"] == STORIES // 2
    assert stored.score_on_all == val["held_out_on_all"] and test["held_out_on_all"] == test["score_on_all"]
    assert stored.score == val["score"] and not test["cannot_tell"]

    meme("predict", "runs", "noise", "--out", "answers.csv")
    answers, labels = [row["label"] for row in read_csv("answers.csv")], [label for _, label in rows[2::3]]
    unrelated = slice(STORIES // 2, None)
    assert test["score"] == pytest.approx(f1_score(labels[unrelated], answers[unrelated], average="macro"))
    assert test["score_on_all"] == pytest.approx(f1_score(labels, answers, average="macro"))
    audit = " ".join(meme.run("audit", "noise").out.split())
    assert "30 (50.0%) of the 60 val" in audit and "30 (50.0%) of the 60 test" in audit


def test_where_all_are_related_there_is_no_score_anywhere(meme):
    header, rows = copies_of_stories("retweet", 2)
    write_table(Path("noise/train.csv"), [header, *rows[::2]])
    write_table(Path("noise/val.csv"), [header, *rows[1::2], ["something else", "a"]])
    result = meme("run", "noise", "--out", "out")
    evaluated = meme("evaluate", "out", "noise")
    assert result["validation"]["score"] is evaluated["score"] is None and "only 1 is" in evaluated["no_score"]
    assert evaluated["score_on_all"] > ABOVE_CHANCE and all(row["mean"] is None for row in result["comparison"])
    printed = [meme.run(*command).out for command in (("run", "noise", "--out", "out"), ("evaluate", "out", "noise"))]
    printed += [meme.run("ensemble", "out", "--out", "again").out, meme.run("report", "out", "--plots", "plots").out]
    for text in (*printed, Path("out/model/MODEL_CARD.md").read_text(), Path("out/report.html").read_text()):
        assert "too few" in " ".join(text.split()) and "clearly better than guessing" not in text


def test_a_received_model_says_what_it_cannot_tell_and_holds_no_picture(meme):
    header, rows = copies_of_stories("jpeg", 2)
    write_table(Path("noise/train.csv"), [header, *rows[::2]])
    write_table(Path("noise/new.csv"), [header, *rows[1::2]])
    meme("train-head", "noise/train.csv", "--out", "runs", *features_for(meme, "jpeg", "noise/train.csv"))
    at_home = meme("evaluate", "runs", "noise/new.csv")
    assert (at_home["score"], at_home["related_to_training"], at_home["cannot_tell"]) == (None, STORIES, [])

    elsewhere = "evaluate", "runs", "noise/new.csv", "--cache", "elsewhere"
    assert f"cannot tell reposts of {STORIES} training images" in meme.run(*elsewhere).out
    with_data = "--train", "noise/train.csv", "--test", "noise/new.csv", "--split", "test", "--cache", "elsewhere"
    assert meme("evaluate", "runs", "noise", *with_data)["related_to_training"] == STORIES
    assert next(Path("runs").glob("*/probabilities.parquet")).stat().st_size < 300 * STORIES


def test_a_received_model_knows_near_copies_and_the_users_groups(meme):
    header, rows = copies_of_stories("another word", 2)
    write_table(Path("train.csv"), [[*header, "by"], *([*row, f"p{n}"] for n, row in enumerate(rows[::2]))])
    generator = random.Random(1)
    new = [[*row, f"q{n}"] for n, row in enumerate(rows[1:20:2])]
    new += [[words(generator, 9), "ab"[n % 2], f"p{n + 55}"] for n in range(40)]
    write_table(Path("new.csv"), [[*header, "by"], *new])
    meme("train-head", "train.csv", "--out", "runs", "--group-column", "by", *MEMORISER)
    found = meme("evaluate", "runs", "new.csv", "--cache", "elsewhere")
    assert (found["related_to_training"], found["examples"], found["cannot_tell"]) == (15, 35, [])


@pytest.mark.parametrize("has_val", [False, True])
def test_shared_templates_get_a_score_on_new_ones(meme, has_val):
    generator, rows = random.Random(0), []
    Path("noise/images").mkdir(parents=True)
    for template in range(30):
        for copy in range(5):
            name = f"images/{template}-{copy}.png"
            drawn_meme(template, "".join(generator.choices("ABCDEFGHKMNRSW ", k=14))).save(f"noise/{name}")
            rows.append([name, "ab"[template % 2]])
    write_table(Path("noise/train.csv"), [["image", "label"], *(row for n, row in enumerate(rows) if n % 5 >= has_val)])
    if has_val:
        write_table(Path("noise/val.csv"), [["image", "label"], *rows[::5]])
    found = meme("run", "noise", "--out", "out")["validation"]
    assert found["score"] > FLATTERED and found["score_new_templates"] < ABOVE_CHANCE
    assert meme("evaluate", "out", "noise")["score_new_templates"] == pytest.approx(found["score_new_templates"])
    on_new = f"On new templates, the score is {100 * found['score_new_templates']:.1f}"
    assert on_new in meme.run("evaluate", "out", "noise").out and on_new in Path("out/model/MODEL_CARD.md").read_text()


@pytest.mark.parametrize("placeholder", ["null", "N/A", "[deleted]", "...", "sin texto"])
def test_a_placeholder_relates_nothing(placeholder):
    Path("images").mkdir()
    generator, rows = random.Random(0), []
    for number in range(130):
        drawn_meme(number, "").resize((40, 40)).save(f"images/{number}.png")
        rows.append([f"images/{number}.png", placeholder if number < 12 else words(generator, 3)])
    write_table(Path("posts.csv"), [["image", "text"], *rows])
    assert len(set(Corpus.open("posts.csv").group_keys[:12].tolist())) == 12


def test_a_viral_caption_is_no_placeholder():
    generator, viral = random.Random(0), "they told us to stay at home so we did"
    Path("images").mkdir()
    for number in range(100):
        drawn_meme(number, "").resize((40, 40)).save(f"images/{number}.png")
    rows = [[f"images/{number}.png", viral if number < 18 else words(generator, 3)] for number in range(100)]
    write_table(Path("posts.csv"), [["image", "text"], *rows])
    assert len(set(Corpus.open("posts.csv").groups[:18].tolist())) == 1


def test_the_core_of_a_text():
    wrapped = "RT @a_b: Wash your #hands, via @c https://t.co/x?y=1 #covid #stay_home"
    assert core_text(wrapped) == core_text("wash your") != core_text("Wash your #hands now") == "wash your hands now"
    assert core_text("write to ann@example.org") == "write to ann example org" and core_text("#a #b") == "a b"


@pytest.mark.parametrize("seed", range(3))
def test_near_copies_follow_the_exact_overlap_in_any_order(seed):
    generator = random.Random(seed)
    texts = [words(generator, generator.randrange(8, 40)) for _ in range(60)]
    for text in list(texts):
        for _ in range(generator.randrange(1, 12)):
            text = reworded(generator, text)
        texts.append(text)
    groups = near_copy_groups(signatures(texts))
    pairs = [set(zip(text.split(), text.split()[1:], strict=False)) for text in texts]
    for one, other in combinations(range(len(texts)), 2):
        overlap = len(pairs[one] & pairs[other]) / len(pairs[one] | pairs[other])
        assert 0.4 < overlap < 0.8 or (groups[one] == groups[other]) == (overlap >= 0.8)
    order = np.random.default_rng(seed).permutation(len(texts))
    assert (near_copy_groups(signatures([texts[place] for place in order])) == groups[order]).all()
    assert 5 < len(texts) - len(set(groups.tolist())) < 50


def test_a_model_of_format_2_opens_whole_and_is_scored_by_todays_rule(meme):
    old = shutil.copytree(FORMAT_2, Path("old"))
    released = json.loads((old / "evaluated.json").read_text())
    meme("predict", old / "model", old / "posts", "--out", "answers.jsonl")
    assert read_lines(Path("answers.jsonl")) == read_lines(old / "answers.jsonl")
    evaluated, (reported,) = meme("evaluate", old / "model", old / "posts"), meme("report", old / "model")["comparison"]
    assert evaluated["score"] == reported["mean"] == released["score_unrelated"] != released["score"]
    assert (evaluated["related_to_training"], evaluated["score_on_all"]) == (10, released["score_on_all"])

    meme("train-head", old / "posts", "--out", "runs", "--group-column", "author", "--folds", 2, *MEMORISER)
    joined = meme("ensemble", "runs", old / "model", "--out", "joined")["validation"]
    assert joined["examples"] == meme("evaluate", "joined", old / "posts")["examples"] == 30
    rewrite("new.csv", [row | {"text": re.sub(r"\d", "7", row["text"])} for row in read_csv(old / "posts/val.csv")])
    assert "An older meme" in meme("evaluate", old / "model", "new.csv")["cannot_tell"][0]


def test_a_run_of_format_2_is_scored_on_the_rows_of_a_newer_one_beside_it(meme, monkeypatch):
    old = shutil.copytree(FORMAT_2, Path("old"))
    assert "older meme" in " ".join(meme.run("report", old / "model").out.split())
    # A rule that knows more: texts that open with the same two words.
    monkeypatch.setattr("meme.tasks.near_copies._OPENING_WORDS", 2)
    meme("train-head", old / "posts", "--out", "runs", "--group-column", "author", *MEMORISER)
    rows = meme("report", old / "model", "runs")["comparison"]
    evaluated = meme("evaluate", old / "model", old / "posts")
    assert rows[0]["examples"] == rows[1]["examples"] == evaluated["examples"] < 30 and not evaluated["cannot_tell"]
    assert evaluated["score"] == next(row["mean"] for row in rows if row["name"].startswith("Ensemble"))


def test_what_is_built_on_an_older_runs_folds_keeps_its_warning(meme):
    table = FORMAT_2 / "posts/train.csv"
    words = "--head", "linear", "--features", "words"
    (older,) = meme("train-head", table, "--out", "older", *words)["runs"]
    manifest = Path(older["path"], "manifest.json")
    manifest.write_text(manifest.read_text().replace('"knows_near_copies": true', '"knows_near_copies": false'))
    meme("train-head", table, "--out", "newer", *words, "--class-weights")
    meme("ensemble", "older", "newer", "--out", "joined", "--cutoff", 0)
    meme("train-head", table, "--out", "stacked", *words, "--stack", "older")
    for model, knows in {"newer": True, "joined": False, "stacked": False}.items():
        assert meme("report", model)["comparison"][0]["knows_near_copies"] == knows
        assert meme("evaluate", model, table)["knows_near_copies"] == knows
