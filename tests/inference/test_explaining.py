"""The passage that decided a claim's verdict."""

from pathlib import Path

import pytest
from samples import read_lines, write_table

NEAR = "the fox walks the fox walks the fox walks and the fox walks."
OPENING = "the day is the day and the town is the town and the day."
VERDICTS = {
    "Refute": "the fox story is a hoax and false and a hoax and false.",
    "Support_Text": "the fox story is a cat and red and a cat and red.",
}


def write_claims(path, documents):
    rows = [(number, "the fox walks", text, label) for number, (text, label) in enumerate(documents)]
    write_table(Path(path), [("id", "claim", "document", "category"), *rows])


@pytest.fixture
def reader(meme):
    """A model that goes by words of denial, which are never in the passage nearest the claim."""
    documents = [
        (f"{OPENING} {NEAR} {verdict} {number}", label) for number in range(12) for label, verdict in VERDICTS.items()
    ]
    write_claims("train.csv", documents)
    meme("featurize", "train.csv", "--encoder", "passages")
    meme("train-head", "train.csv", "--out", "runs", "--head", "linear", "--features", "passages+signals")
    return "runs"


def test_it_is_the_one_whose_loss_changes_the_answer(meme, reader):
    denial = VERDICTS["Refute"]
    write_claims("new.csv", [(f"{OPENING} {NEAR} {denial}", ""), (f"{OPENING}\n{NEAR}", ""), ("", "")])
    meme("predict", reader, "new.csv", "--out", "answers.jsonl", "--explain")
    whole, shortened, empty = read_lines(Path("answers.jsonl"))
    assert (whole["label"], whole["passage"], whole["deciding_passage"]) == ("Refute", NEAR, denial)
    lost = whole["probabilities"]["Refute"] - shortened["probabilities"]["Refute"]
    assert whole["passage_effect"] == pytest.approx(lost, abs=1e-4)
    assert (empty["deciding_passage"], empty["passage_effect"]) == ("", None)

    meme("predict", reader, "new.csv", "--out", "gallery.html")
    assert (
        f"Deciding passage: without it, the answer loses {round(100 * lost)} points" in Path("gallery.html").read_text()
    )
    meme("predict", reader, "new.csv", "--out", "plain.html", "--no-explain")
    assert "Deciding passage" not in Path("plain.html").read_text()
    assert "no place for passages" in meme.fails("predict", reader, "new.csv", "--out", "a.zip", "--explain")


def test_other_tasks_have_none(meme, model, roles):
    assert "for models of claims" in meme.fails("predict", model, roles, "--out", "a.csv", "--explain")
