"""Label cells: spellings, placeholders, several labels and coders' votes."""

import json
import random
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image
from samples import write_lines, write_table

from meme.support.errors import MemeError
from meme.tasks import DataOptions, Schema, load_dataset
from meme.tasks.loading.from_records import dataset_from_records


def read(path, **options):
    return load_dataset(path, DataOptions(**options))


def labelled(path, labels, headings=("label",)):
    cells = [label if isinstance(label, tuple) else (label,) for label in labels]
    if path.suffix == ".jsonl":
        write_lines(path, [{"text": f"t{n}", **dict(zip(headings, row, strict=True))} for n, row in enumerate(cells)])
    else:
        write_table(path, [["text", *headings], *[[f"t{n}", *row] for n, row in enumerate(cells)]])
    return path


def names(data):
    """Each example's labels, or None."""
    chosen = [[label for label, has in zip(data.schema.labels, row, strict=True) if has] for row in data.targets.truth]
    return [labels if has else None for labels, has in zip(chosen, data.targets.labelled, strict=True)]


def test_a_number_is_one_class_however_it_is_written(tmp_path):
    data = read(labelled(tmp_path / "a.csv", ["1.0", "+1", "1", "0.00", "0", "-1", "−1", "1.1", "1.10"]))
    assert data.schema.labels == ("-1", "0", "1", "1.1", "1.10") and data.targets.y.tolist() == [
        2,
        2,
        2,
        1,
        1,
        0,
        0,
        3,
        4,
    ]


@pytest.mark.parametrize("placeholder", ["NA", "NaN", "n/a", "#DIV/0!", "#N/A", "#NAME?", "?", "-", "null", "<NA>"])
def test_a_placeholder_is_no_class_and_is_named(tmp_path, capsys, placeholder):
    path = labelled(tmp_path / "train.csv", ["none", "some", placeholder, ""])
    data = read(path)
    assert data.schema.labels == ("none", "some") and data.splits.tolist()[2:] == ["unlabelled"] * 2
    said = capsys.readouterr().err
    assert f"{placeholder} (1)" in said and "no label in line 4, 5" in said
    kept = read(path, keep_label=placeholder, missing_label="some")
    assert names(kept) == [["none"], None, [placeholder], None]


def test_a_model_answers_rows_whatever_their_label_cells_hold(tmp_path):
    schema = read(labelled(tmp_path / "train.csv", ["a", "b"])).schema
    data = load_dataset(labelled(tmp_path / "val.jsonl", ["?", "todo", "B", ["a", "b"], {"x": 1}]), schema=schema)
    assert data.targets.y.tolist() == [-1, -1, 1, -1, -1] and set(data.splits) == {"val"}


SETS = [["irony"], ["irony", "slur"], [], ["slur"]]


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [
        ("a.jsonl", SETS, {}),
        ("a.csv", list(map(json.dumps, SETS)), {}),
        ("a.csv", list(map(str, SETS)), {}),
        ("a.csv", [str(np.array(labels)) for labels in SETS], {}),
        ("a.csv", ["irony", '{"choices": ["slur", "irony"]}', "[]", "slur"], {}),
        ("a.csv", ["irony", "SLUR; irony;", "", "slur"], {"label_separator": ";"}),
        ("a.csv", [(1, 0), ("1.0", "TRUE"), (0, 0), ("", "yes")], {"label_column": ["irony", "slur"]}),
        ("a.csv", [("x", ""), ("x", "X"), ("", ""), ("", "x")], {"label_column": ["irony", "slur"]}),
    ],
)
def test_every_way_to_write_several_labels_reads_alike(tmp_path, name, cells, options):
    data = read(labelled(tmp_path / name, cells, options.get("label_column", ["label"])), **options)
    assert data.schema.multi_label and names(data) == SETS and data.schema.metric == "micro-f1"
    assert Schema.from_json(json.loads(json.dumps(asdict(data.schema)))) == data.schema


def test_no_label_differs_from_none_of_the_labels(tmp_path):
    assert names(read(labelled(tmp_path / "a.jsonl", [["a", "b"], [], None]))) == [["a", "b"], [], None]
    path = labelled(tmp_path / "b.csv", [(1, 1), (0, 0), ("", ""), (1, "NA")], "ab")
    assert names(read(path, label_column=["a", "b"])) == [["a", "b"], [], None, None]
    path = labelled(tmp_path / "c.csv", ["a|b", "", "", ""])
    assert "--missing-label" in read(path, label_separator="|").label_question
    assert names(read(path, label_separator="|", missing_label=""))[1] is None
    assert names(read(path, label_separator="|", keep_label=""))[1] == []


def test_joined_cells_are_asked_about_but_a_comma_in_a_name_is_not(tmp_path):
    path = labelled(tmp_path / "a.csv", ["irony", "slur, irony", "slur"])
    assert '--label-separator ","' in read(path).label_question and not read(path).schema.labels
    assert len(read(path, multi_label=False).schema.labels) == 3
    assert len(read(labelled(path, ["yes", "yes, clearly", "no", "calling/labelling"])).schema.labels) == 4


def test_one_position_of_a_list(meme, tmp_path):
    path = labelled(tmp_path / "a.jsonl", [["bad", "person"], ["fine"], ["bad", "group"]])
    assert names(read(path, label_position=1)) == [["bad"], ["fine"], ["bad"]]
    assert names(read(path, label_position=2)) == [["person"], None, ["group"]]
    assert "no lists" in meme.fails("fetch-images", labelled(path, ["a", "b"]), "--label-position", 1)


def test_test_labels_shape_nothing(tmp_path):
    labelled(tmp_path / "train.jsonl", [["a"], ["b"]]), labelled(tmp_path / "test.jsonl", [["a", "c"], ["b", "b"]])
    schema = read(tmp_path).schema
    assert (schema.labels, schema.multi_label) == (("a", "b"), False)


def test_a_second_label_column_that_is_not_0_or_1_is_refused(meme, tmp_path):
    path = labelled(tmp_path / "a.csv", [(1, "sport"), (0, "film")], ["hateful", "topic"])
    message = meme.fails("fetch-images", path, "--label-column", "hateful", "--label-column", "topic")
    assert "line 2: `topic` holds 'sport'" in message


@pytest.mark.parametrize("seed", range(3))
def test_every_way_to_write_votes_gives_the_same_shares(tmp_path, seed):
    rng = random.Random(seed)
    votes = [rng.choices(["no", "yes"], k=3) for _ in range(8)]
    long = [(meme, coder, vote) for meme, row in enumerate(votes) for coder, vote in zip("abc", row, strict=True)]
    rng.shuffle(long)

    def rows(name, headings):
        cells = [{"id": m, "text": f"t{m}", "coder": c, "who": c + " " * (m % 2), "label": v} for m, c, v in long]
        write_table(tmp_path / name, [headings, *[[row[heading] for heading in headings] for row in cells]])
        return tmp_path / name

    write_table(tmp_path / "memes.csv", [["id", "text"], *[[meme, f"t{meme}"] for meme in range(8)]])
    with_coders = [
        read(rows("a.csv", ["id", "text", "coder", "label"])),
        read(rows("b.csv", ["text", "who", "label"]), coder_column="who"),
        read(tmp_path / "memes.csv", join=rows("c.csv", ["id", "coder", "label"])),
        read(labelled(tmp_path / "d.csv", map(tuple, votes), "abc"), label_column=list("abc"), votes=True),
        read(labelled(tmp_path / "e.jsonl", [(row, list("abc")) for row in votes], ["label", "by"]), coder_column="by"),
    ]
    without = [
        read(labelled(tmp_path / "f.jsonl", votes), votes=True),
        read(rows("g.csv", ["text", "label"]), votes=True),
        read(rows("h.csv", ["id", "text", "label"]), votes=True),
    ]
    for data in with_coders + without:
        shares = dict(zip(data.contexts, data.targets.shares[:, 1].tolist(), strict=True))
        assert len(data) == 8 and shares == pytest.approx(
            {f"t{n}": row.count("yes") / 3 for n, row in enumerate(votes)}
        )
    for data in with_coders:
        cast = {(item.texts["text"], v.coder, v.classes) for item in data.items for v in item.examples[0].votes}
        assert cast == {(f"t{meme}", coder, (int(vote == "yes"),)) for meme, coder, vote in long}
    assert "--votes" in read(tmp_path / "f.jsonl").label_question
    with pytest.raises(MemeError, match=r"repeats line.*--votes"):
        read(tmp_path / "h.csv")


def test_votes_on_several_labels(tmp_path):
    data = read(labelled(tmp_path / "a.jsonl", [[["a", "b"], ["a"], [], ["-"]]]), votes=True)
    assert data.schema.multi_label and data.targets.shares[0].tolist() == pytest.approx([2 / 3, 1 / 3])


def test_conflicting_rows_are_named(tmp_path, capsys):
    write_table(tmp_path / "a.csv", [["text", "label"], ["x", "a"], ["y", "b"], ["y", "b"], ["x", "b"]])
    assert len(read(tmp_path)) == 4
    assert "conflicting labels for 1 repeated meme (lines 2 and 5)" in capsys.readouterr().err


def test_the_group_column(meme, tmp_path):
    path = labelled(tmp_path / "a.jsonl", [("a", 7), ("b", 7.0), ("a", None)], ["label", "Source post"])
    assert [item.group for item in read(path, group_column="source_post").items] == ["7", "7", ""]
    assert "--group-column" in meme.fails("fetch-images", path, "--group-column", "sauce")


def test_records_in_memory():
    records = [{"text": "a", "image": Image.new("RGB", (2, 2))}, {"text": "b", "image": None}, {"text": "c"}]
    data = dataset_from_records(records, np.array([1, 0, np.nan]))
    assert data.targets.y.tolist() == [1, 0, -1] and data.images["image"][0].content
    assert json.dumps(dataset_from_records(records, np.array([5, 7, 5])).schema.spellings) == "[5, 7]"
    assert names(dataset_from_records(records, [("x", "y"), {"y"}, []])) == [["x", "y"], ["y"], []]
    assert not dataset_from_records(records).targets.labelled.any()
