"""Which line of a table of answers goes to which row of the data."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import claims_data, picture, write_lines, write_table

from meme.featurize import Corpus
from meme.support.errors import MemeError
from meme.tasks import DataOptions

CLASSES = ["a", "b", "c"]


def data_of(rows, header=("id", "image", "text"), name="data.csv"):
    """Each row gets its own picture, unless that file is there already."""
    for seed, row in enumerate(rows):
        if "image" in header and not (image := Path(name).parent / row[header.index("image")]).exists():
            picture(image, (200, 30, 30), seed)
    write_table(Path(name), [[*header, "label"], *([*row, CLASSES[place % 3]] for place, row in enumerate(rows))])
    return name


def answers_for(data, rows=None, name="answers.csv"):
    """Each example's answer, or None."""
    if rows:
        write_table(Path(name), rows)
    corpus = Corpus.open(data, answers=name)
    (source,) = corpus.outside.answers.values()
    found = source.by_class(corpus.data)
    return [found.classes.labels[row.argmax()] if row.any() else None for row in found.chosen]


THREE = [["7", "img/x.png", "the cat sleeps"], ["8", "img/y.png", "a dog barks"], ["9", "img/z.png", "no bird sings"]]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("id", ["7", "8", "9"]),
        ("ID", ["7", " 8", "9 "]),
        ("id", ["7.0", "8.0", "9.0"]),
        ("image", ["img/x.png", "img/y.png", "img/z.png"]),
        ("File Name", ["x.png", "Y.PNG", "z.jpg"]),
        ("image", ["/home/ann/memes/img/x.png", "C:\\memes\\img\\y.png", "./img/z.png"]),
        ("text", ["The cat  sleeps", "A DOG BARKS", "no bird\nsings"]),
    ],
)
def test_one_column_is_enough_in_any_order(heading, names):
    rows = [[heading, "label"], [names[2], "a"], [names[0], "c"], [names[1], "b"]]
    assert answers_for(data_of(THREE), rows) == ["c", "b", "a"]


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_thinned_and_padded_tables_give_each_row_its_own_answer(seed):
    """Few pictures and few captions, so that only the two together tell the memes apart."""
    rng = random.Random(seed)
    memes = [[f"img/{image}.png", f"word{text}"] for image in range(5) for text in range(6)]
    answer = {tuple(meme): rng.choice(CLASSES) for meme in memes}
    in_data, in_file = rng.sample(memes, 20), rng.sample(memes, 20)
    rows = [["id", "image", "text", "label"], *([place, *meme, answer[*meme]] for place, meme in enumerate(in_file))]
    expected = [answer[*meme] if meme in in_file else None for meme in in_data]
    assert answers_for(data_of(in_data, ("image", "text")), rows) == expected


def test_a_transcription_need_not_equal_the_datas_text():
    rows = [["image", "text", "label"], ["img/y.png", "something else entirely", "c"]]
    assert answers_for(data_of(THREE), rows) == [None, "c", None]


def test_an_id_does_not_outweigh_another_picture_or_another_text():
    data = data_of(THREE)
    by_image = [["id", "image", "label"], ["7", "img/y.png", "a"], ["9", "other.png", "b"]]
    assert answers_for(data, by_image) == [None, "a", None]
    by_text = [["id", "text", "label"], ["7", "THE CAT SLEEPS!!", "b"], ["8", "rain in spain", "c"]]
    assert answers_for(data, by_text) == ["b", None, None]


def test_row_numbers_are_not_trusted():
    data = data_of([row[1:] for row in THREE], ("image", "text"))
    with pytest.raises(MemeError, match="row numbers change"):
        answers_for(data, [["id", "label"], [0, "a"], [1, "b"], [2, "c"]])
    with pytest.raises(MemeError, match="their order is not trusted"):
        answers_for(data, [["label", "note"], ["a", "x"], ["b", "y"], ["c", "z"]])


def test_a_file_of_one_name_in_another_folder_is_another_meme():
    data = data_of([["cats/1.png"], ["dogs/1.png"], ["dogs/2.png"]], ("image",))
    rows = [["image", "label"], ["all/dogs/1.png", "c"], ["birds/2.png", "a"]]
    assert answers_for(data, rows) == [None, "c", None]
    with pytest.raises(MemeError, match=r"image '1\.png' fits 2 different rows"):
        answers_for(data, [["image", "label"], ["1.png", "c"]])


def test_an_accent_may_stand_apart_from_its_letter():
    data = data_of([["é", "img/é.png", "café"], ["b", "img/b.png", "tea"]])
    for heading, name in {"id": "e\u0301", "image": "img/e\u0301.png", "text": "cafe\u0301"}.items():
        assert answers_for(data, [[heading, "label"], [name, "b"]]) == ["b", None]


def test_a_renamed_image_is_found_by_its_bytes():
    data = data_of(THREE)
    Path("sent").mkdir()
    shutil.copy("img/z.png", "sent/0001.png")
    assert answers_for(data, [["image", "label"], ["0001.png", "b"]], "sent/answers.csv") == [None, None, "b"]


def test_splits_that_number_their_rows_alike_need_another_column():
    data = claims_data(Path("claims"), 3, 2, 0)
    with pytest.raises(MemeError, match=r"id '1' fits 2 different rows.*`split`"):
        answers_for(data, [["id", "label"], ["1", "Refute"]])
    found = answers_for(data, [["id", "split", "label"], ["1", "Validation", "Refute"]])
    assert found == [None, None, None, None, "Refute"]


def test_answers_for_other_data_are_refused_with_an_example_of_each():
    with pytest.raises(MemeError, match=r"No line of.*image 'q\.png'.*image 'img/x\.png'"):
        answers_for(data_of(THREE), [["image", "label"], ["q.png", "a"]])


def test_a_table_of_answers_in_the_datas_folder_is_not_taken_for_labels():
    for seed in range(3):
        picture(Path(f"memes/{seed}.png"), (9, 9, 200), seed)
    write_table(Path("memes/answers.csv"), [["image", "label"], ["0.png", "a"], ["2.png", "b"]])
    data = Corpus.open("memes", answers="memes/answers.csv").data
    assert data.is_bare and len(data) == 3 and not data.targets.labelled.any()

    rows = [["image", "label", "p_a", "p_b"], ["0.png", "a", 0.9, 0.1], ["2.png", "b", 0.3, 0.7]]
    write_table(Path("memes/answers.csv"), rows)
    assert not Corpus.open("memes").data.targets.labelled.any()
    assert Corpus.open("memes", options=DataOptions(label_column="label")).data.targets.labelled.sum() == 2


@pytest.mark.parametrize("as_lists", [True, False])
def test_entities_go_by_name_and_strangers_are_counted(as_lists):
    lists = {"hero": ["Zed"], "villain": ["ann"], "victim": [], "other": ["bob"]}
    data = Path("roles")
    write_lines(Path("roles/train.jsonl"), [{"OCR": "words", "image": "1.png", **lists}])
    if as_lists:
        name = "answers.jsonl"
        write_lines(Path(name), [{"image": "1.png", "victim": ["zed", "nobody"], "hero": ["Ann "], "other": None}])
    else:
        name = "answers.csv"
        lines = [["1.png", "zed", "Victim"], ["1.png", "nobody", "victim"], ["1.png", "Ann ", "hero"]]
        write_table(Path(name), [["image", "entity", "label"], *lines])
    assert answers_for(data, name=name) == ["hero", None, "victim"]
    corpus = Corpus.open(data, answers=name)
    counts = corpus.outside.answers["answers"].by_class(corpus.data).counts
    assert counts == {"answered": 2, "unanswered": 1, "outside_classes": 0, "learned_from": 0, "unknown": 1}


def test_vectors_go_by_name_in_any_table_and_by_order_in_npy():
    import pyarrow.parquet

    data = data_of(THREE)
    vectors = np.array([[1, 2.5], [np.nan, np.nan], [-3, 0.25]])
    np.save("v.npy", vectors)
    write_table(Path("v.csv"), [["id", "vector"], [9, "[-3, 0.25]"], [8, ""], [7, "[ 1.\n 2.5]"]])
    write_lines(Path("v.jsonl"), [{"id": 9, "embedding": [-3, 0.25]}, {"id": 7, "embedding": [1, 2.5]}])
    columns = {"image": ["z.png", None, "y.png", "x.png"], "Vector": [[-3, 0.25], [5, 5], None, [1, 2.5]]}
    pyarrow.parquet.write_table(pyarrow.table(columns), "v.parquet")
    for name in ("v.npy", "v.csv", "v.jsonl", "v.parquet"):
        corpus = Corpus.open(data, vectors=name)
        found = corpus.outside.vectors["v"].by_column(corpus.data)["vector"]
        assert (found.index >= 0).tolist() == [True, False, True]
        assert found.vectors(np.array([0, 2])).tolist() == [[1, 2.5], [-3, 0.25]]


def test_a_npy_follows_the_tables_order_whatever_the_splits():
    rows = [["one", "val"], ["two", "train"], ["three", "test"], ["four", "train"]]
    np.save("v.npy", np.arange(4.0)[:, None])
    corpus = Corpus.open(data_of(rows, ("text", "split")), vectors="v.npy").only(["train"])
    found = corpus.outside.vectors["v"].by_column(corpus.data)["vector"]
    assert found.vectors(np.arange(2)).tolist() == [[1], [3]]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (np.zeros((2, 4)), "has 2 rows, but .* has 3 memes"),
        (np.zeros(3), r"shape \(3,\)"),
        (np.array([[0, 1], [np.inf, 1], [0, 1]]), "vector 2 has a number that is infinite"),
        (np.array([[{}], [{}], [{}]]), r"no \.npy file of numbers"),
        ([["id", "vector"], [7, "[1, 2]"], [8, "[1]"]], "line 3: `vector` has 1 numbers"),
        ([["id", "vector"], [7, "[0.1 ... 0.2]"]], "line 2: `vector` must be a whole list"),
        ([["id", "size"], [7, 1]], "holds no vectors"),
    ],
)
def test_bad_vectors_are_refused(content, error):
    name = "v.csv" if isinstance(content, list) else "v.npy"
    write_table(Path(name), content) if name == "v.csv" else np.save(name, content)
    with pytest.raises(MemeError, match=error):
        Corpus.open(data_of(THREE), vectors=name)


def shares_of(rows, data=None, name="answers.csv"):
    write_lines(Path(name), rows) if name.endswith("l") else write_table(Path(name), rows)
    corpus = Corpus.open(data or data_of(THREE), answers=name)
    return corpus.outside.answers["answers"].by_class(corpus.data)


@pytest.mark.parametrize(
    "rows",
    [
        [["id", "p_a", "p_b", "p_c"], [7, 0.2, 0.7, 0.1]],
        [["id", "P_C", "p_b", "p_a"], [7, "0,1", "70%", " 0.2"]],
        [["id", "probabilities"], [7, "{'a': 0.2, 'b': 0.7, 'c': 0.1}"]],
        [["id", "a", "b", "c"], [7, 0.1, 0.35, 0.05]],
        [["id", "label", "prob_a", "prob_b"], [7, "B", 0.2, 0.7]],
        [["id", "probabilities"], [7, json.dumps({"c": 0.1, "b": 0.7, "a": 0.2})]],
    ],
)
def test_probabilities_as_people_write_them(rows):
    found = shares_of(rows)
    assert found.shares[0] == pytest.approx([0.2, 0.7, 0.1])
    assert found.chosen.tolist() == [[False, True, False], [False] * 3, [False] * 3]


def test_probabilities_in_quotes_beside_plain_ones():
    rows = [{"id": 7, "probabilities": {"a": "0.5", "b": 0.5}}, {"id": 8, "probabilities": {"a": 0.25, "c": 0.75}}]
    assert shares_of(rows, name="answers.jsonl").shares[:2].tolist() == [[0.5, 0.5, 0], [0.25, 0, 0.75]]


@pytest.mark.parametrize("cell", ["85", "-2.3", "high"])
def test_what_is_no_probability_is_refused(cell):
    with pytest.raises(MemeError, match=f"line 3: `p_a` holds '{cell}'"):
        shares_of([["id", "p_a"], [7, 0.5], [8, cell]])


def test_blanks_and_answers_outside_the_classes_are_absent_and_counted():
    found = shares_of([["id", "label", "p_a"], [7, "I cannot help", 0.9], [8, "", ""], [9, "C.", ""], [10, "a", ""]])
    assert np.isnan(found.shares[:2]).all() and found.shares[2].tolist() == [0, 0, 1]
    assert str(found) == (
        "1 of 3 examples answered; 1 unanswered; 1 outside the classes; 1 unknown to the data; "
        "left out as no class: 'I cannot help'"
    )


def test_a_retry_fills_a_blank_and_answers_that_differ_count_in_equal_parts():
    found = shares_of([["id", "label"], [7, "refused"], [7, "b"], [8, "a"], [8, "c"]])
    assert found.votes[:2].tolist() == [[0, 1, 0], [0.5, 0, 0.5]]
    assert found.counts["outside_classes"] == 0 and "1 with several answers that differ" in str(found)


def test_several_labels_and_none():
    labelled = [{"id": 1, "text": "x", "labels": ["a", "b"]}, {"id": 2, "text": "y", "labels": []}]
    write_lines(Path("data.jsonl"), [*labelled, {"id": 3, "text": "z", "labels": ["c"]}])
    rows = [{"id": 1, "labels": "c; a"}, {"id": 2, "labels": []}, {"id": 3, "labels": None}]
    found = shares_of(rows, "data.jsonl", "answers.jsonl")
    assert found.votes[:2].tolist() == [[1, 0, 1], [0, 0, 0]] and found.answered.tolist() == [True, True, False]


@pytest.mark.parametrize(
    "rows",
    [
        [{"id": 1, "labels": "a"}, {"id": 2, "labels": "b"}, {"id": 1, "labels": "c"}, {"id": 1, "labels": "made up"}],
        [{"id": 1, "labels": ["a", "made up", "c"]}, {"id": 2, "labels": ["b"]}],
    ],
)
def test_several_labels_on_several_lines_or_beside_a_strange_one(rows):
    labelled = [{"id": 1, "text": "x", "labels": ["a", "b"]}, {"id": 2, "text": "y", "labels": ["c"]}]
    write_lines(Path("data.jsonl"), labelled)
    found = shares_of(rows, "data.jsonl", "answers.jsonl")
    assert found.votes.tolist() == [[1, 0, 1], [0, 1, 0]] and found.strange_labels == ["made up"]


def test_two_models_in_one_table_are_not_blended():
    with pytest.raises(MemeError, match=r"several models \(big, small\)"):
        shares_of([["id", "label", "model"], [7, "a", "small"], [7, "b", "big"]])


def test_moved_images_are_followed_by_their_ids_or_else_named():
    data = data_of(THREE)
    assert answers_for(data, [["id", "image", "label"], [8, "old/y.png", "c"]]) == [None, "c", None]
    with pytest.raises(MemeError, match="leave the folders out"):
        answers_for(data, [["image", "label"], ["old/y.png", "c"]])


def test_a_class_that_the_codebook_renamed_keeps_its_answers():
    Path("data.codebook.toml").write_text('[classes]\na = ""\nb = ""\nc = ""\n[renamed]\nold = "b"\n')
    assert shares_of([["id", "label"], [9, "old"]]).votes[2].tolist() == [0, 1, 0]


def test_the_peoples_labels_are_never_read_as_answers():
    data = data_of(THREE)
    with pytest.raises(MemeError, match="holds no model's answers"):
        answers_for(data, name=data)
    assert answers_for(data, [["id", "label", "prediction"], [7, "a", "c"]]) == ["c", None, None]


def test_files_for_different_memes_are_one_models_and_others_are_told_apart():
    data = data_of(THREE)
    for name, ids in {"first.csv": [7, 8], "rest.csv": [9], "rival.csv": [7, 8, 9], "more/rival.csv": [7, 8]}.items():
        write_table(Path(name), [["id", "label"], *([each, "a"] for each in ids)])

    def sets(*files):
        return {name: len(each.files) for name, each in Corpus.open(data, answers=files).outside.answers.items()}

    assert sets("first.csv", "rival.csv", "rest.csv") == {"first": 2, "rival": 1}
    assert sets("x=first.csv", "y=rest.csv") == {"x": 1, "y": 1}
    with pytest.raises(MemeError, match=r"both called “rival”.*NAME=FILE"):
        sets("rival.csv", "more/rival.csv")
