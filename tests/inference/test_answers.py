"""What `predict` takes from the user's data, and what of it comes back with the answers."""

import csv
import json
import os
import sys
import zipfile
from pathlib import Path

import pytest
from samples import picture, read_lines, write_lines, write_table


def trained(meme, rows, *options, encoder="text"):
    write_lines(Path("known/train.jsonl"), rows)
    meme("featurize", "known", "--encoder", encoder, *options)
    meme("train-head", "known", "--out", "runs", "--head", "linear", *options)
    return "runs"


def csv_rows(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def of_texts(meme):
    return trained(meme, [{"text": f"{('bad', 'good')[n % 2]} {n}", "label": "ny"[n % 2]} for n in range(20)])


def test_answers_join_back_to_the_table(meme, of_texts):
    header = ["ID", "file_name", "text", "Label", "confidence", "source"]
    write_table(
        Path("new.csv"), [header, ["-abc", "a.png", "bad", "y", "high", "=x"], ["007", "", "good", "?", "", ""]]
    )
    for name in ("a.jsonl", "a.csv", "a.zip"):
        meme("predict", of_texts, "new.csv", "--out", name)
    first, second = read_lines(Path("a.jsonl"))
    ours = {"given_label": "y", "image": "a.png", "file_name": "a.png", "text": "bad", "given_confidence": "high"}
    answer = {name: first[name] for name in ("label", "confidence", "probabilities")}
    assert first == {"id": "-abc", **answer, **ours, "source": "=x"} and second["given_label"] == "?"
    row = csv_rows("a.csv")[0]
    assert list(row) == ["id", "label", "confidence", "p_n", "p_y", *ours, "source"] and row["source"] == "'=x"
    submitted = zipfile.ZipFile("a.zip").read("answer.csv").decode().splitlines()
    assert submitted == ["id,label", f"-abc,{first['label']}", f"007,{second['label']}"]
    assert "is the data itself" in meme.fails("predict", of_texts, "new.csv", "--out", "new.csv", "--overwrite")


def test_predict_says_which_rows_it_takes(meme, of_texts):
    def predict(*options):
        finished = meme.run("predict", of_texts, "data", "--out", "a.jsonl", "--overwrite", *options)
        return [record["id"] for record in read_lines(Path("a.jsonl"))], finished.err

    def add(name, label="y"):
        write_lines(Path(f"data/{name}.jsonl"), [{"id": name, "text": "a", "label": label}])

    add("train", None)
    assert "Answering every row" in predict()[1]
    add("dev_seen")
    ids, said = predict()
    assert ids == ["dev_seen"] and "the val split, and not train" in said
    assert predict("--split", "unlabelled")[0] == ["train"]
    add("test_seen")
    assert predict()[0] == ["test_seen"]
    add("dev_unseen")
    assert "dev_unseen, test_seen. Choose one, as in --split" in predict()[1]
    assert predict("--split", "dev_unseen")[0] == ["dev_unseen"]


def test_several_labels_in_every_format(meme):
    rows = [{"text": f"bad {n}" if n % 2 else f"good {n}", "labels": ["a", "b, c"][: 2 * (n % 2)]} for n in range(20)]
    model = trained(meme, rows)
    counts = [meme("predict", model, "known", "--out", name)["answers"] for name in ("a.jsonl", "a.csv", "a.zip")]
    records = read_lines(Path("a.jsonl"))
    labels = [record["labels"] for record in records]
    assert [record["given_label"] for record in records] == [row["labels"] for row in rows]
    assert [json.loads(row["labels"]) for row in csv_rows("a.csv")] == labels
    zipfile.ZipFile("a.zip").extractall()
    assert [json.loads(row["labels"]) for row in csv_rows("answer.csv")] == labels
    assert counts[0] == {name: sum(name in each for each in labels) for name in ("a", "b, c")}


def test_roles_keep_the_given_roles_and_other_fields(meme, roles, model):
    memes = read_lines(path := roles / "annotations/val.jsonl")
    write_lines(path, [record | {"month": "May"} for record in memes])
    for name in ("a.jsonl", "a.csv"):
        meme("predict", model, path, "--out", name)
    record, row = read_lines(Path("a.jsonl"))[0], csv_rows("a.csv")[0]
    assert record["given_label"]["hero"] == memes[0]["hero"] and record["month"] == row["month"] == "May"
    assert row["entity"] in memes[0][row["given_label"]]
    write_table(Path("aliases.csv"), [["name", "same_as"], ["town", "the old city"]])
    meme("predict", model, path, "--out", "a.html", "--aliases", "aliases.csv")
    assert "the old city" in Path("a.html").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a file name.")
def test_any_file_name_gets_an_answer_and_split_folders_are_honoured(meme):
    for number in range(12):
        picture(Path(f"set/train/{'ab'[number % 2]}/{number}.png"), (200 * (number % 2), 0, 0), number)
    picture(Path(os.fsdecode(b"set/test/caf\xe9.png")), (0, 0, 0), 99)
    meme("featurize", "set", "--encoder", "resnet50")
    meme("train-head", "set", "--out", "runs", "--head", "linear")
    for name in ("a.csv", "a.jsonl", "a.html"):
        assert meme("predict", "runs", "set", "--out", name)["splits"] == ["test"]
    assert [row["image"] for row in csv_rows("a.csv")] == ["test/caf\\xe9.png"]
