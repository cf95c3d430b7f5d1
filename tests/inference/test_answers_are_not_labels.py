"""A model's answers are not read as people's labels, and not written over them."""

from pathlib import Path

import pytest
from samples import read_csv, rewrite, write_table


@pytest.fixture
def posts(meme):
    """A table with a trained model in `runs`."""
    rows = [[f"m{number}", f"the cat is {('bad', 'good')[number % 2]} {number}", number % 2] for number in range(40)]
    write_table(Path("train.csv"), [["id", "text", "label"], *rows])
    write_table(Path("posts.csv"), [["id", "text"], *(row[:2] for row in rows)])
    meme("train-head", "train.csv", "--out", "runs", "--head", "linear", "--features", "words")
    return "posts.csv"


@pytest.mark.parametrize("answers", ["answers.csv", "answers.jsonl"])
def test_no_command_takes_answers_for_labels(meme, posts, answers):
    meme("predict", "runs", posts, "--out", answers)
    commands = [
        ("estimate", answers),
        ("estimate", posts, "--labels", answers, "--assume-random"),
        ("suggest", posts, "--labels", answers, "--out", "next.csv"),
        ("run", answers, "--out", "again"),
        ("run", posts, "--join", answers, "--out", "again"),
        ("audit", answers),
        ("evaluate", "runs", answers),
    ]
    for command in commands:
        assert "a model's answers" in meme.fails(*command), command
    assert meme("search", answers, "cat")["results"]
    asked_for = meme("estimate", answers, "--label-column", "label")
    assert "a model's answers" in asked_for["method"] and "exact" not in asked_for["method"]


def test_the_peoples_labels_among_answers_can_be_named(meme, posts):
    meme("predict", "runs", "train.csv", "--out", "answers.csv")
    assert "--label-column given_label" in meme.fails("estimate", "answers.csv")
    assert "exact" in meme("estimate", "answers.csv", "--label-column", "given_label")["method"]


def test_answers_for_roles_are_no_labels(meme, roles, model):
    meme("predict", model, roles, "--out", roles / "answers.jsonl")
    assert "a model's answers" in meme.fails("evaluate", model, roles / "answers.jsonl")
    assert "people's labels" in meme.fails(
        "predict", model, roles / "annotations/val.jsonl", "--out", roles / "annotations/train.jsonl", "--overwrite"
    )


def test_no_output_replaces_labels(meme, posts):
    meme("suggest", posts, "--random", "--count", 10)
    rewrite("mailed.csv", [row | {"label": "bad"} for row in read_csv("posts.labels.csv")])
    commands = [("predict", "runs", posts), ("search", posts, "cat"), ("group", posts), ("vectors", posts)]
    for out in map(Path, ("posts.labels.csv", "mailed.csv", "train.csv")):
        before = out.read_bytes()
        for command in [*commands, *[("suggest", posts)] * (out.name != "posts.labels.csv")]:
            assert "people's labels" in meme.fails(*command, "--out", out, "--overwrite"), command
        assert out.read_bytes() == before
    for command in commands * 2:
        meme(command[0], *command[1:-1], command[-1], "--out", "output.csv", "--overwrite")
