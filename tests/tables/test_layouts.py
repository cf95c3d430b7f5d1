"""Folders as data sets are published: which tables, columns and images are read, and what is said of the rest."""

import gzip
import json
import os
import shlex
import unicodedata
from pathlib import Path

import openpyxl
import pyarrow
import pytest
import xlwt
from pyarrow import parquet
from samples import picture, write_lines, write_table

from meme.support.errors import MemeError
from meme.tasks import DataOptions, load_dataset


def read(path, **options):
    return load_dataset(path, DataOptions(**options))


def rows(first, count=4, image="{}.png"):
    return [[image.format(n), f"a line about thing {n}", ("up", "down")[n % 2]] for n in range(first, first + count)]


def table(path, first=0, count=4, header=("image", "text", "label"), image="{}.png"):
    write_table(path, [header, *rows(first, count, image)])


def pictures(folder, numbers, name="{}.png"):
    for number in numbers:
        picture(folder / name.format(number), (9, 9, 9), number, (4, 4))


def sizes(data):
    return {split: len(data.rows(split)) for split in data.split_names}


def files(data, root):
    return [Path(ref.path).relative_to(root).as_posix() for ref in data.images["image"]]


@pytest.mark.parametrize(
    "names",
    [
        ("Train.csv", "validate.csv", "TESTING.csv"),
        ("lists/Training_set.csv", "lists/memesDev2.csv", "lists/x-test-public.csv"),
        ("train/metadata.csv", "valid/_classes.csv", "test/metadata.csv"),
        ("train.csv", "val/val.csv", "a/../test_set/list.csv"),
        ("training_set_3.txt", "dev_set_3.txt", "test_set_3.txt"),
        ("deep/er/trainset.csv", "deep/er/validation.csv", "deep/er/dev_unlabeled.csv"),
    ],
)
def test_a_word_in_a_file_or_folder_name_gives_the_split(tmp_path, names):
    for name, count in zip(names, (6, 4, 2), strict=True):
        table(Path(os.path.normpath(tmp_path / name)), 10 * count, count)
    assert sizes(read(tmp_path)) == {"train": 6, "val": 4, "test": 2}


def test_everything_that_is_left_is_named(meme, tmp_path):
    data = tmp_path / "data"
    write_table(data / "train.csv", [["image", "text", "class", "mood"], *[[*row, "x"] for row in rows(0)]])
    table(data / "target_train.csv"), table(data / "old" / "val.csv")
    pictures(data / "images", range(5))
    (data / "clip.mp4").write_bytes(b"video")
    said = meme.run("fetch-images", data).err
    assert "train.csv: 4 train" in said and "label `class`" in said and "down (2), up (2)" in said
    assert "4 in images/" in said
    unused = said.partition("unused")[2]
    assert all(name in unused for name in ("`mood`", "target_train.csv", "old/val.csv", "1 in images/", "clip.mp4"))


def test_rival_tables_are_asked_about_and_the_printed_option_settles_it(meme, tmp_path):
    data = tmp_path / "my data"
    table(data / "a_train.csv", count=6), table(data / "b_train.csv"), table(data / "test.csv", 20, 2)
    message = meme.fails("fetch-images", data)
    assert "a_train.csv, b_train.csv" in message
    option = shlex.split(message.partition("as in ")[2].partition(";")[0])
    assert "a_train.csv: 6 train" in meme.run("fetch-images", data, *option).err
    assert sizes(read(data, train=["a_train.csv", "b_train.csv"])) == {"train": 10, "test": 2}


def test_equal_ids_of_two_tables_are_told_apart(tmp_path):
    for name in ("a.csv", "b.csv"):
        table(tmp_path / name, count=2, header=("id", "text", "label"), image="{}")
    assert read(tmp_path, train=["a.csv", "b.csv"]).ids == ["a.csv/0", "a.csv/1", "b.csv/0", "b.csv/1"]


def test_a_table_beside_a_test_table_is_not_trained_on_by_guess(tmp_path):
    table(tmp_path / "all.csv"), table(tmp_path / "test.csv", 2, 2)
    assert "--train" in read(tmp_path).label_question and sizes(read(tmp_path)) == {"test": 2}
    assert sizes(read(tmp_path, train="all.csv")) == {"train": 4, "test": 2}


def test_a_lone_table_with_test_in_its_name_is_trained_on(tmp_path):
    table(tmp_path / "my_test_run.csv")
    assert sizes(read(tmp_path)) == sizes(read(tmp_path / "my_test_run.csv")) == {"train": 4}


def test_the_split_column_is_honoured_in_a_training_table(meme, tmp_path):
    def write(name, *splits):
        lines = [[*row, split] for row, split in zip(rows(0), splits, strict=True)]
        write_table(tmp_path / name, [["image", "text", "label", "split"], *lines])
        return tmp_path / name

    assert read(write("train.csv", "TRAIN-EN", "", "Test", "dev")).splits.tolist() == ["train", "train", "test", "val"]
    for word in ("eval", "trian"):
        assert f"line 4: unknown split '{word}'" in meme.fails("fetch-images", write("train.csv", "", "", word, ""))
    assert sizes(read(tmp_path / "train.csv", split_column="")) == {"train": 4}
    assert "this is the test table" in meme.fails("fetch-images", write("test.csv", "test", "train", "", ""))


def test_one_table_is_divided_by_the_folders_of_its_images(tmp_path):
    lines = rows(0, image="train/{}.png") + rows(4, 2, "test/a/{}.png")
    write_table(tmp_path / "metadata.csv", [["file_name", "text", "label"], *lines])
    assert sizes(read(tmp_path)) == {"train": 4, "test": 2} and sizes(read(tmp_path, split_column="")) == {"train": 6}


def test_a_table_without_a_header_is_refused(meme, tmp_path):
    write_table(tmp_path / "train.csv", rows(0))
    assert "has no header" in meme.fails("fetch-images", tmp_path / "train.csv")


def test_row_numbers_do_not_claim_the_images_of_a_neighbouring_table(tmp_path, capsys):
    table(tmp_path / "memes.csv"), pictures(tmp_path / "images", range(4))
    table(tmp_path / "posts.csv", header=("id", "text", "label"), image="{}")
    assert not read(tmp_path / "posts.csv").images and '--image-column "id"' in capsys.readouterr().err


def test_a_split_column_is_found_by_its_cells(tmp_path):
    lines = [[*row, part] for row, part in zip(rows(0), ("train", "train", "test", "train"), strict=True)]
    write_table(tmp_path / "a.csv", [["image", "text", "label", "Subset"], *lines])
    assert sizes(read(tmp_path)) == {"train": 3, "test": 1}


@pytest.mark.parametrize("heading", ["Text Transcription", "Captions", "wording"])
def test_the_one_column_of_prose_and_the_one_that_names_images_are_taken(tmp_path, heading):
    lines = [[*row, "2024-01-01 10:00", "https://a.example/post/1"] for row in rows(0)]
    write_table(tmp_path / "a.csv", [["name", heading, "label", "when", "link"], *lines])
    data = read(tmp_path)
    assert data.contexts[1] == "a line about thing 1" and data.images["image"][1].name == "1.png"


def test_facts_about_a_meme_are_not_taken_for_its_text(tmp_path):
    lines = [[image, label, f"very {label}", f"Ann B. Cole{image[0]}"] for image, _, label in rows(0)]
    write_table(tmp_path / "a.csv", [["image", "label", "label_text", "author"], *lines])
    assert not read(tmp_path).texts


def test_fields_within_an_object_are_columns(tmp_path):
    write_lines(tmp_path / "a.jsonl", [{"post": {"text": text, "lang": "en"}, "label": y} for _, text, y in rows(0)])
    data = read(tmp_path, group_column="post.lang")
    assert data.contexts[0] == "a line about thing 0" and data.items[0].group == "en"


def test_prose_without_spaces_is_prose(tmp_path):
    write_table(tmp_path / "a.csv", [["内容", "label"], *[[f"今天的天气{word}极了", word] for word in "好坏冷热"]])
    assert read(tmp_path).contexts[0] == "今天的天气好极了"


@pytest.mark.parametrize("headings", [("seen", "fixed"), ("notes",)])
def test_text_that_is_in_doubt_is_asked_about(meme, tmp_path, headings):
    lines = [[image, label, *[text] * len(headings)] for image, text, label in rows(0)]
    write_table(tmp_path / "a.csv", [["image", "label", *headings], *lines])
    message = meme.fails("fetch-images", tmp_path / "a.csv")
    assert "--text-column" in message and all(f"`{heading}`" in message for heading in headings)
    assert read(tmp_path, text_column=headings[-1]).contexts[0] == "a line about thing 0"
    assert not read(tmp_path, text_column="").texts


def test_a_test_table_may_have_other_headings_but_gets_no_passed_over_label(tmp_path):
    write_table(tmp_path / "train.csv", [["image", "fixed", "label", "category"], *[[*row, "up"] for row in rows(0)]])
    table(tmp_path / "test.csv", 9, 2, ("file", "corrected", "category"))
    test = read(tmp_path, text_column="fixed").only(["test"])
    assert test.contexts[0] == "a line about thing 9" and test.targets.y.tolist() == [-1, -1]


def test_ids_that_name_image_files_come_before_urls_but_labels_never_do(tmp_path):
    pictures(tmp_path / "resized", [0, 1, *range(70, 76)], "{}.jpg")
    posts = {n: {"img_url": f"https://a.example/{n}x.jpg", "text": "a b", "vote": n % 2} for n in range(70, 76)}
    (tmp_path / "posts.json").write_text(json.dumps(posts))
    assert files(read(tmp_path), tmp_path) == [f"resized/{n}.jpg" for n in range(70, 76)]


def test_a_column_called_victim_is_no_reason_for_the_roles_task(tmp_path):
    write_table(tmp_path / "a.csv", [["image", "text", "label", "victim"], *[[*row, "a cat"] for row in rows(0)]])
    assert read(tmp_path).task.name == "classify"


def test_without_a_label_column_the_candidates_are_listed(tmp_path):
    table(tmp_path / "a.csv", header=("image", "text", "mood"), count=8)
    assert "--label-column; it could be `mood` (up, down)." in read(tmp_path).label_question
    assert not read(tmp_path, label_column="mood").label_question


@pytest.mark.parametrize("names", [("marks.csv", "words.csv"), ("train.csv", "ocr.csv")])
def test_text_in_a_second_table_is_asked_about_and_joined(meme, tmp_path, names):
    data = tmp_path / "data"
    write_table(data / names[0], [["file_name", "label"], *[[row[0], row[2]] for row in rows(0)]])
    write_table(data / names[1], [["file_name", "text"], *[row[:2] for row in reversed(rows(0))]])
    message = meme.fails("fetch-images", data)
    assert all(part in message for part in (*names, "on `file_name`", "--join"))
    joined = read(data, train=names[0], join=names[1])
    assert joined.contexts == [row[1] for row in rows(0)] and joined.targets.y.tolist() == [1, 0, 1, 0]


def test_each_split_gets_its_own_images_of_the_same_name(tmp_path):
    table(tmp_path / "train.csv"), table(tmp_path / "test.csv", count=2)
    pictures(tmp_path / "images", range(4)), pictures(tmp_path / "test_pics", range(2))
    assert files(read(tmp_path), tmp_path)[3:] == ["images/3.png", "test_pics/0.png", "test_pics/1.png"]


@pytest.mark.parametrize(
    ("present", "absent", "folder"),
    [("train.csv", "test.csv", "train_images"), ("a/train.csv", "b/train.csv", "a/pics")],
)
def test_an_absent_image_is_not_taken_from_another_table(tmp_path, capsys, present, absent, folder):
    table(tmp_path / present), table(tmp_path / absent), pictures(tmp_path / folder, range(4))
    assert [os.path.exists(ref.path) for ref in read(tmp_path).images["image"]] == [True] * 4 + [False] * 4
    assert "4 not found" in capsys.readouterr().err


def test_validation_images_may_lie_among_the_training_images(tmp_path):
    table(tmp_path / "train.csv"), table(tmp_path / "val.csv", 4, 2), pictures(tmp_path / "train_images", range(6))
    assert files(read(tmp_path), tmp_path)[-1] == "train_images/5.png"


def test_images_may_be_spread_over_folders_but_two_full_sets_are_asked_about(meme, tmp_path):
    data = tmp_path / "data"
    table(data / "a.csv"), pictures(data / "x", [0, 2]), pictures(data / "y" / "z", [1, 3])
    assert files(read(data), data) == ["x/0.png", "y/z/1.png", "x/2.png", "y/z/3.png"]
    pictures(data / "large", range(4)), pictures(data / "small", range(4))
    assert "--images" in meme.fails("fetch-images", data)
    assert files(read(data, images="small"), data)[0] == "small/0.png"


@pytest.mark.parametrize("written", ["C:\\Users\\a\\memes\\{}.png", "/content/drive/{}.png", "data/pics/{}.png"])
def test_paths_from_another_computer_find_their_files(tmp_path, written):
    table(tmp_path / "data" / "a.csv", image=written), pictures(tmp_path / "data" / "pics", range(4))
    assert files(read(tmp_path / "data"), tmp_path)[2] == "data/pics/2.png"


def test_a_folder_in_the_name_is_not_dropped_by_guess(tmp_path, capsys):
    table(tmp_path / "a.csv", image="week2/{}.png"), pictures(tmp_path / "week1", range(4))
    assert files(read(tmp_path), tmp_path)[0] == "week2/0.png" and "--images" in capsys.readouterr().err
    assert files(read(tmp_path, images=tmp_path / "week1"), tmp_path)[0] == "week1/0.png"


def test_names_match_across_case_unicode_form_and_extension_if_one_file_fits(tmp_path):
    decomposed = unicodedata.normalize("NFD", "café.png")
    for name in ("a.PNG", decomposed, "7.jpg", "8.v2.png"):
        picture(tmp_path / "images" / name, (0, 0, 0), 0)
    write_table(tmp_path / "a.csv", [["image"], ["A.png"], ["café.png"], ["7"], ["8.v2"]])
    assert all(os.path.isfile(ref.path) for ref in read(tmp_path).images["image"])
    picture(tmp_path / "images" / "7.png", (0, 0, 0), 0)
    with pytest.raises(MemeError, match=r"'7' could be images/7\.jpg or images/7\.png"):
        read(tmp_path)


def test_class_folders_give_labels_and_splits(tmp_path):
    for folder, numbers in {"Train/cats": [1, 2], "Train/dogs/more": [3], "val/dogs": [4], "test": [5]}.items():
        pictures(tmp_path / "archive" / folder, numbers)
    write_table(tmp_path / "codes.csv", [["class", "meaning"], ["cats", "any sort of cat"], ["dogs", "or of a dog"]])
    data = read(tmp_path)
    assert data.schema.labels == ("cats", "dogs")
    assert sorted(zip(data.splits, data.targets.y, strict=True)) == [
        ("test", -1),
        *[("train", 0)] * 2,
        ("train", 1),
        ("val", 1),
    ]
    assert not read(tmp_path, label_column="").schema.labels


def test_bare_images_are_known_by_content_and_links_are_followed(tmp_path, capsys):
    memes = tmp_path / "memes"
    pictures(memes, [1]), pictures(tmp_path / "elsewhere", [2])
    (memes / "saved.jpg_large").write_bytes((memes / "1.png").read_bytes())
    (memes / "clip.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(40))
    write_table(memes / "answers.csv", [["id", "image", "label", "confidence", "p_a"], ["1", "1.png", "a", 1, 1]])
    for name, target in {
        "linked": tmp_path / "elsewhere",
        "loop": memes,
        "up": tmp_path,
        "gone": tmp_path / "none",
    }.items():
        (memes / name).symlink_to(target)
    data = read(memes)
    assert data.is_bare and data.ids == ["1.png", "linked/2.png", "saved.jpg_large"] and not data.schema.labels
    said = capsys.readouterr().err
    assert all(part in said for part in ("clip.mp4", "answers.csv", "loop/ (a link back", "gone (a link to nothing"))


def test_hugging_face_parquet_with_shards_image_bytes_and_class_names(tmp_path):
    features = {
        "info": {"features": {"image": {"_type": "Image"}, "mood": {"_type": "ClassLabel", "names": ["z", "a"]}}}
    }
    pictures(tmp_path, range(6))
    contents = [(tmp_path / f"{n}.png").read_bytes() for n in range(6)]
    shards = {"train-00000-of-00002": [0, 1], "train-00001-of-00002": [1, 1], "test-00000-of-00001": [-1, -1]}
    (folder := tmp_path / "set" / "data").mkdir(parents=True)
    for place, (name, labels) in enumerate(shards.items()):
        images = [{"bytes": content, "path": "same.png"} for content in contents[2 * place : 2 * place + 2]]
        shard = pyarrow.table({"image": images, "mood": labels}, metadata={"huggingface": json.dumps(features)})
        parquet.write_table(shard, folder / f"{name}.parquet")
    data = read(tmp_path / "set")
    assert (data.ids, data.schema.labels, data.targets.y.tolist()) == (list("012301"), ("a", "z"), [1, 0, 0, 0, -1, -1])
    assert [Path(ref.path).read_bytes() for ref in data.images["image"]] == contents


def test_a_label_studio_json_export(tmp_path):
    def annotation(coder, choice, **rest):
        return {"completed_by": coder, "result": [{"from_name": "tone", "value": {"choices": [choice]}}], **rest}

    done = [
        [annotation(1, "mean"), annotation(2, "kind")],
        [annotation(1, "kind")],
        [annotation(1, "x", was_cancelled=1)],
    ]
    names = ["/data/upload/3/0a1b2c3d-0.png", "/data/upload/3/99ffee00-1.png", "/data/local-files/?d=2.png"]
    tasks = [{"id": n + 7, "data": {"image": names[n]}, "annotations": done[n]} for n in range(3)]
    (tmp_path / "project-3.json").write_text(json.dumps(tasks))
    pictures(tmp_path / "uploads", range(3))
    data = read(tmp_path)
    assert data.ids == ["7", "8", "9"] and files(data, tmp_path) == [f"uploads/{n}.png" for n in range(3)]
    assert data.targets.shares[:2].tolist() == [[0.5, 0.5], [1, 0]] and sizes(data) == {"train": 2, "test": 1}


RECORDS = [{"id": f"k{n}", "text": f"word {n}", "label": "ab"[n % 2]} for n in range(3)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"version": 1, "annotations": RECORDS})),
        ("a.json", json.dumps({r["id"]: {"text": r["text"], "label": r["label"]} for r in RECORDS})),
        ("a.json", json.dumps({key: dict(enumerate(r[key] for r in RECORDS)) for key in RECORDS[0]})),
        ("a.json", json.dumps({key: [r[key] for r in RECORDS] for key in RECORDS[0]})),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.txt", json.dumps(RECORDS)),
        ("a.jsonl.gz", "\n".join(map(json.dumps, RECORDS))),
        ("a.csv.gz", "id,text,label\nk0,word 0,a\nk1,word 1,b\nk2,word 2,a\n"),
    ],
)
def test_json_of_any_shape_and_packed_tables(tmp_path, name, text):
    content = text.encode("utf-8-sig")
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    data = read(tmp_path / name)
    assert (data.ids, data.contexts[2], data.targets.y.tolist()) == (["k0", "k1", "k2"], "word 2", [0, 1, 0])


def workbook(path, sheets, hidden=()):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        for name, lines in sheets.items():
            sheet = book.add_sheet(name)
            sheet.visibility = int(name in hidden)
            for line, cells in enumerate(lines):
                for place, cell in enumerate(cells):
                    sheet.write(line, place, cell)
    else:
        book = openpyxl.Workbook()
        for name, lines in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for cells in lines:
                sheet.append(cells)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", [".xlsx", ".xls"])
def test_sheets(tmp_path, capsys, suffix):
    def sheet(first, count):
        return [["id", "text", "label"], *[[n, f"word {n}", n % 2] for n in range(first, first + count)]]

    path, notes = tmp_path / f"a{suffix}", [["code", "meaning"], [0, "not so very mean"], [1, "mean in some way"]]
    data = read(workbook(path, {"draft": sheet(9, 5), "codes": notes, "final": sheet(0, 2)}, hidden=["draft"]))
    assert [item.id for item in data.items] == [0, 1] and data.schema.spellings == (0, 1)
    assert "codes, draft (hidden)" in capsys.readouterr().err
    splits = {"Test": sheet(0, 1), "Train set": sheet(1, 4), "val": sheet(5, 2)}
    assert sizes(read(workbook(path, splits))) == {"train": 4, "val": 2, "test": 1}
    with pytest.raises(MemeError, match=r"May, June.*--sheet"):
        read(workbook(path, {"May": sheet(0, 2), "June": sheet(2, 3)}))
    assert read(path, sheet="June").ids == ["2", "3", "4"]


def test_column_options_take_effect_on_roles_and_claims_or_are_refused(meme, tmp_path):
    lists = {"hero": ["al"], "villain": [], "victim": [], "other": []}
    write_lines(
        roles := tmp_path / "roles.jsonl", [{"OCR": "x", "fixed": "y", "image": "a.png", "b": "b.png", **lists}]
    )
    data = read(roles, text_column="fixed", image_column="b")
    assert (data.task.name, data.contexts, data.ids) == ("roles", ["y"], ["b.png#al#1"])
    header = ["no", "claim", "document", "Category", "checked"]
    write_table(claims := tmp_path / "claims.csv", [header, ["n1", "c", "d", "Refute", "Support_Text"]])
    data = read(claims, id_column="no", label_column="checked")
    assert (data.task.name, data.ids, data.targets.y.tolist()) == ("claims", ["n1"], [1])
    assert read(claims, task="classify", text_column="claim").schema.labels == ("Refute",)
    for path, *option in [
        (roles, "--text-column", "OCRR"),
        (roles, "--caption-column", "none"),
        (roles, "--id-column", "b"),
        (roles, "--label-separator", ","),
        (claims, "--image-column", "no"),
        (claims, "--caption-column", "no"),
        (claims, "--id-column", "none"),
        (claims, "--label-column", "Category", "--label-column", "checked"),
        (claims, "--task", "claims", "--text-column", "claim"),
    ]:
        assert option[-2] in meme.fails("fetch-images", path, *option)


def test_a_model_remembers_no_path_and_nothing_that_only_locates_files(tmp_path):
    table(tmp_path / "a.csv", header=("image", "wording", "mood")), pictures(tmp_path / "pics", range(4))
    given = {"train": tmp_path / "a.csv", "images": tmp_path / "pics", "encoding": "cp1252", "label_column": "mood"}
    schema = read(tmp_path, **given).schema
    assert schema.options == DataOptions(text_column="wording", label_column="mood")
    write_table(tmp_path / "new.csv", [["image", "other words", "wording"], ["1.png", "a b c d", "e f g h"]])
    assert load_dataset(tmp_path / "new.csv", schema=schema).contexts == ["e f g h"]
    write_table(tmp_path / "new.csv", [["image", "text"], ["1.png", "i"]])
    assert load_dataset(tmp_path / "new.csv", schema=schema).contexts == ["i"]
