"""Files as downloaders, chat exports and labelling tools leave them."""

import csv
import gzip
import json
import random
import tracemalloc
from datetime import datetime
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from openpyxl.styles import Font
from pyarrow import parquet
from samples import picture, read_lines, write_lines, write_table

from meme.support.errors import MemeError
from meme.tables.formats import text_files
from meme.tasks import DataOptions, load_dataset
from meme.tasks.breakdown import break_down

DATA = Path("data")


def read(path=DATA, **options):
    return load_dataset(path, DataOptions(**options))


def pictures(*names):
    for number, name in enumerate(names):
        picture(DATA / name, (9 * number, 9, 9), number, (4, 4))


def write_json(name, value):
    (DATA / name).parent.mkdir(parents=True, exist_ok=True)
    (DATA / name).write_text(json.dumps(value))


def write_text(name, *lines):
    (DATA / name).parent.mkdir(parents=True, exist_ok=True)
    (DATA / name).write_text("".join(f"{line}\n" for line in lines))


def files(data):
    return [ref and Path(ref.path).relative_to(DATA.absolute()).as_posix() for ref in data.images["image"]]


def words(number):
    return f"a line about thing {number}"


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (["Picture", "from", "to"], [["1.png", "text", "image"], ["2.png", "both", "none"]]),
        (["No", "Wording", "from", "to"], [[7, words(1), "text", "image"], [8, words(2), "both", "none"]]),
        (["Wording", "from", "to"], [[words(1), "text", "image"], [words(2), "text", "image"]]),
    ],
)
def test_a_row_whose_values_look_like_headings_is_no_header(header, rows):
    for title in ([], [["Round two"]]):
        write_table(DATA / "coded.csv", [*title, header, *rows])
        assert [list(item.cells) for item in read().items] == [header] * 2


def test_a_text_file_that_holds_the_table_comes_before_folder_names():
    names = [f"{event}/{event}_{number}.png" for event in ("fire", "storm") for number in range(3)]
    pictures(*names)
    cells = [Path(name).stem for name in names]
    cells[0] += f",{cells[4]}"
    rows = [f"{words(row)}\t{cell}\t{('true', 'false')[row % 2]}" for row, cell in enumerate(cells)]
    write_text("tweets.txt", "tweet\tpictures\tlabel", *rows)
    write_text("notes.txt", "Collected in spring, by us.", "Ask before you share it, please.")
    data = read()
    assert files(data) == names and set(data.schema.labels) == {"true", "false"}


@pytest.mark.parametrize("count", [3, 60])
def test_a_text_file_for_each_meme_is_no_list_and_hides_no_table(count):
    for number in range(count):
        write_text(f"train/{number}.txt", "tag"), write_text(f"test/{number}.txt", "other")
    posts()
    assert splits() == ["train"] * 8
    write_text("train/train.txt", "text,label", "one,a", "two,b")
    assert read().contexts == ["one", "two"]


def test_a_readme_that_lists_the_columns_is_not_the_table():
    write_table(DATA / "lists" / "posts.csv", [["text", "label"], [words(1), "a"], [words(2), "b"]])
    write_text("README.txt", "image, file name", "text, what it says", "label, what we think")
    assert read().contexts == [words(1), words(2)]


def posts(count=8):
    rows = [[f"p{number}", f"all/{number}.png", words(number), "ab"[number % 2]] for number in range(count)]
    write_table(DATA / "posts.csv", [["post", "image", "text", "label"], *rows])


def splits(**options):
    return [item.split for item in read(**options).items]


LISTED = {"train": [0, 2, 3, 5], "val": [1, 6], "test": [4, 7]}
DIVIDED = ["train", "val", "train", "train", "test", "train", "val", "test"]


@pytest.mark.parametrize(
    ("name", "header", "spelling"),
    [
        ("splits/{}_ids.txt", [], "p{}"),
        ("{}.txt", [], "{}.png"),
        ("meta/{}.txt", [], "all/{}"),
        ("{}.csv", ["id"], "p{}"),
        ("{}list01.txt", ["# name, class"], "all/{}.png 1"),
        ("{}_list.csv", [], "D:\\memes\\all\\{}.png"),
    ],
)
def test_lists_of_ids_divide_the_table(name, header, spelling, capsys):
    posts()
    for split, numbers in LISTED.items():
        write_text(name.format(split), *header, *map(spelling.format, numbers), "")
    assert splits() == DIVIDED
    assert "the splits are those that" in (said := capsys.readouterr().err) and "skipped" not in said
    assert splits(split_column="") == ["train"] * 8


def test_lists_in_json_and_lists_that_are_named():
    posts()
    write_json("splits.json", {split: [f"p{number}" for number in numbers] for split, numbers in LISTED.items()})
    assert splits() == DIVIDED
    (DATA / "splits.json").unlink()
    write_json("test.json", [4, 7])
    assert splits() == ["test" if split == "test" else "train" for split in DIVIDED]
    write_text("fold_a.txt", "0.png", "2.png")
    assert splits(train="fold_a.txt") == ["train", "unlisted", "train", "unlisted", "test", *["unlisted"] * 2, "test"]
    with pytest.raises(MemeError, match=r"fold_a\.txt is a list of ids, but there is no table for it to divide"):
        read(train="fold_a.txt", split_column="")


def test_a_list_takes_validation_rows_from_the_training_table():
    posts()
    (DATA / "posts.csv").rename(DATA / "train.csv")
    write_table(DATA / "test.csv", [["post", "image", "text"], ["p0", "new/0.png", words(9)]])
    write_text("val_ids.txt", "p1", "p6"), write_text("test_ids.txt", "p0")
    assert splits() == [*("val" if split == "val" else "train" for split in DIVIDED), "test"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test_ids.txt", "p4,p6,p7"),
        ("test.lst", "p4\np6\np7"),
        ("test.txt", '"x"\n"1" "4.png"\n"2" "6.png"\n"3" "7.png"'),
        ("splits.yaml", "test:\n  - p4\n  - p6\n  - p7"),
        ("split.json", '{"seed": 1, "folds": {"holdout": ["p4", "p6", "p7"]}}'),
        ("train_test_split.txt", "p4 0\np6 1\np7 0"),
    ],
)
def test_splits_in_any_other_form_are_asked_about(name, content):
    posts()
    write_text("train_notes.txt", "We trained for 3 epochs, and p4 was hard.")
    assert splits() == ["train"] * 8
    write_text(name, content)
    with pytest.raises(MemeError, match=rf'{name} seems to say which rows.*--split-column ""'):
        read()
    assert splits(split_column="") == ["train"] * 8


def test_a_list_beside_a_table_that_is_given_alone_is_named(capsys):
    posts()
    write_text("test_ids.txt", "p4")
    read(DATA / "posts.csv")
    assert "test_ids.txt; if it lists a split, give the folder" in capsys.readouterr().err


def test_a_chats_stickers_do_not_hide_its_photos():
    photos = [{"id": number, "photo": f"photos/{number}.jpg", "text": words(number)} for number in range(5)]
    sticker = {"id": 9, "file": "stickers/a.webp", "file_name": "a.webp", "text": ""}
    write_json("result.json", {"messages": [*photos, sticker]})
    assert files(read()) == [*(f"photos/{number}.jpg" for number in range(5)), None]
    chats = [{"id": chat, "name": "ours", "messages": photos[:2]} for chat in (7, 8)]
    write_json("result.json", {"profile_pictures": [{"photo": "me.jpg"}], "chats": {"list": chats}})
    assert read().ids == ["7/0", "7/1", "8/0", "8/1"]


def test_one_column_of_images_under_a_heading_is_a_table():
    posts()
    write_text("test.csv", "file", "new/1.png", "new/2.png")
    assert [ref.name for ref in read().images["image"]] == ["new/1.png", "new/2.png"]


def test_lists_divide_class_folders():
    pictures(*(f"images/{kind}/{number}.png" for kind in ("cat", "dog") for number in (1, 2)))
    write_text("meta/train.txt", "cat/1", "dog/2"), write_text("meta/test.txt", "cat/2", "dog/1")
    write_text("meta/trainval.txt", "cat/1", "cat/2")
    assert splits() == ["train", "test", "test", "train"]


def test_lists_that_overlap_or_fit_no_column_stop_the_command():
    posts()
    write_text("test_words.txt", "one", "two")
    assert splits() == ["train"] * 8
    write_text("train_words.txt", "three", "four")
    with pytest.raises(MemeError, match=r'no column of .* holds most of them.*--split-column ""'):
        read()
    write_text("test_words.txt", "p1", "p2"), write_text("train_words.txt", "p2", "p3")
    with pytest.raises(MemeError, match=r"'p2' is listed for test .* and for train"):
        read()
    write_table(DATA / "posts.csv", [["id", "text", "label"], *([n, words(n), "ab"[n % 2]] for n in range(1, 6))])
    write_text("test_words.txt", 3, 4), write_text("train_words.txt", 0, 1, 2)
    with pytest.raises(MemeError, match="places of rows"):
        read()


def test_text_in_pieces_is_one_text():
    link = {"type": "link", "text": "example.org"}
    texts = ["plain", ["see ", link, " now"], [link], ["two", "lines"], [{"text": "A", "box": 1}, {"text": "B"}]]
    write_json("chat.json", {"name": "a channel", "messages": [{"text": text} for text in texts]})
    assert read().contexts == ["plain", "see example.org now", "example.org", "two\nlines", "A\nB"]


@pytest.mark.parametrize("heading", ["image", "attachments"])
@pytest.mark.parametrize(
    "join", [",".join, "; ".join, "|".join, " ".join, "\n".join, json.dumps, repr, lambda names: ",".join(names) + ","]
)
def test_the_first_of_several_images_is_used(heading, join, capsys):
    albums = [["a 1.png", "b.png"], ["clip.mp4", "c.PNG", "b.png"], ["d, e.png"], []]
    pictures("a 1.png", "b.png", "c.PNG", "d, e.png")
    write_table(DATA / "posts.csv", [["text", heading], *([words(1), join(album)] for album in albums)])
    data = read()
    assert files(data) == ["a 1.png", "c.PNG", "d, e.png", None]
    assert data.items[0].cells[heading] == join(albums[0])
    assert f"`{heading}` names several images in 2 rows; the first is used" in capsys.readouterr().err


def test_several_images_in_other_formats_and_tasks():
    pictures("a.png", "b.png", "a.png copy.png")
    write_lines(DATA / "a.jsonl", [{"images": ["b.png", "a.png"]}, {"images": "a.png copy.png"}])
    assert files(read(DATA / "a.jsonl")) == ["b.png", "a.png copy.png"]
    cells = ['c("b.png", "a.png")', "{b.png,a.png}", [{"type": "photo", "url": "b.png"}], "{}"]
    write_lines(DATA / "a.jsonl", [{"media": cell} for cell in cells])
    assert files(read(DATA / "a.jsonl")) == ["b.png"] * 3 + [None]
    embedded = [{"bytes": (DATA / name).read_bytes(), "path": name} for name in ("b.png", "a.png")]
    parquet.write_table(pyarrow.table({"photos": [embedded]}), DATA / "a.parquet")
    assert Path(read(DATA / "a.parquet").images["image"][0].path).read_bytes() == embedded[0]["bytes"]
    urls = "https://a.example/w_1,h_2/https://c.example/1.png https://b.example/2.png"
    write_lines(DATA / "claims.jsonl", [{"claim": "c", "document": "d", "document_image": urls}])
    assert read(DATA / "claims.jsonl").images["document_image"][0].url == urls.split()[0]


def label_studio_export(*stored):
    answer = [{"from_name": "choice", "value": {"choices": ["fine"]}}]
    tasks = [
        {"data": {"image": f"/data/upload/3/0a1b2c3d-{name}"}, "annotations": [{"result": answer}]} for name in stored
    ]
    write_json("export.json", tasks)


def test_label_studio_has_stripped_the_names():
    names = ["up/a joke (1).png", "up/it's #2.png", "up/café.png"]
    pictures(*names)
    label_studio_export("a_joke_1.png", "its_2.png", "caf%C3%A9.png")
    assert files(read()) == names
    pictures("up/plain.png")
    served = [f"/data/local-files/?d=memes/up/{name}" for name in ("plain.png", "a%20joke%20(1).png")]
    write_table(DATA / "served.csv", [["image"], *([name] for name in served)])
    assert files(read(DATA / "served.csv")) == ["up/plain.png", names[0]]
    (DATA / "served.csv").unlink()
    pictures("up/a joke 1.png")
    with pytest.raises(MemeError, match=r"could be a joke \(1\).png or a joke 1.png"):
        read()


def downloads(sidecar="{}.png.json"):
    """An album of two, a post from another site, and an image without a sidecar."""
    pictures("1a.png", "1b.png", "2.png", "3.png")
    common = {"category": "site", "filename": "x", "labels": [], "previews": [{"url": "u"}]}
    album = {"id": 1, "content": words(1), "date": "2021-03-04 10:00:00", "author": {"description": words(9)}}
    for name in ("1a", "1b"):
        write_json(sidecar.format(name), common | album)
    write_json(sidecar.format(2), common | {"id": 2, "title": words(2), "date": "2021-04-05 10:00:00"})
    write_json("clip.mp4.json", common | {"content": words(3)})


@pytest.mark.parametrize("sidecar", ["{}.png.json", "{}.json"])
def test_sidecars_are_the_table_of_a_folder(sidecar, capsys):
    downloads(sidecar)
    data = read()
    assert data.ids == files(data) == ["1a.png", "1b.png", "2.png", "3.png"]
    assert data.contexts == [words(1), words(1), words(2), ""]
    months = break_down(data, "date")
    assert [months.names[group] for group in months.group_of] == ["2021-03", "2021-03", "2021-04", "(blank)"]
    assert not data.schema.labels and data.items[0].cells["sidecar.id"] == 1
    said = capsys.readouterr().err
    assert "3 of 4 rows have a JSON file beside the image; the column `text` has the `content` or `title` of 3" in said
    assert "no model reads: `sidecar.category`" in said and "`content`," not in said
    assert "about single images or videos: clip.mp4.json" in said
    assert read(text_column="author.description").contexts[:3] == [words(9), words(9), ""]


def test_sidecars_give_text_only_to_a_table_that_has_none():
    downloads()
    write_table(DATA / "coded.csv", [["photo", "label"], ["2.png", "a"], ["1b", "b"], ["3.png", "b"]])
    data = read()
    assert (data.contexts, data.targets.y.tolist()) == ([words(2), words(1), ""], [0, 1, 1])
    write_table(DATA / "coded.csv", [["image", "text"], ["2.png", "our own"]])
    assert read().contexts == ["our own"]
    assert read(text_column="title").contexts == [words(2)]
    for heading, cell in (("text", ""), ("reason", "it mocks a whole group")):
        write_table(DATA / "coded.csv", [["image", heading, "label"], ["2.png", cell, "a"]])
        assert read().contexts == [words(2)]


def test_a_post_in_html_is_read_as_its_words():
    pictures("1.png", "2.png")
    write_json("1.png.json", {"caption": "", "body": '<p>Q &amp; <a href="x">A</a></p><p>again</p>'})
    write_json("2.png.json", {"caption": "a <b> c"})
    assert read().contexts == ["Q & A\nagain", "a <b> c"]


def test_a_broken_sidecar_is_named():
    downloads()
    write_text("2.png.json", '{"title": ')
    with pytest.raises(MemeError, match=r"2\.png\.json, line 2: not valid JSON"):
        read()


def test_labels_outlast_sidecars_that_come_later(meme):
    pictures("1a.png", "1b.png", "2.png", "3.png")
    meme("suggest", DATA, "--random", "--count", 4)
    with open("data.labels.csv", encoding="utf-8-sig") as table:
        rows = [row | {"label": "a" if row["id"] == "2.png" else "b"} for row in csv.DictReader(table)]
    write_table(Path("data.labels.csv"), [list(rows[0]), *(row.values() for row in rows)])
    before = meme("estimate", DATA)["shares"]
    downloads()
    assert meme("estimate", DATA, "--by", "date")["shares"] == before
    assert [before[label]["estimate"] for label in "ab"] == [0.25, 0.75]


def test_a_model_reads_sidecars_alike_with_and_without_a_table(meme):
    names = [f"{number}.png" for number in range(24)]
    pictures(*names)
    for number, name in enumerate(names):
        write_json(f"{name}.json", {"content": f"a {('good', 'bad')[number % 2]} day {number}" if number else ""})
    write_table(DATA / "coded.csv", [["image", "label"], *([name, "ab"[n % 2]] for n, name in enumerate(names))])
    meme("featurize", DATA, "--encoder", "text")
    meme("train-head", DATA, "--out", "runs", "--features", "text", "--head", "linear")

    def answers(out):
        assert "OCR" not in meme.run("predict", "runs", DATA, "--out", out).err
        return {record["image"]: record["probabilities"] for record in read_lines(Path(out))}

    with_table = answers("first.jsonl")
    (DATA / "coded.csv").unlink()
    assert answers("second.jsonl") == with_table and len(with_table) == 24


def workbook(name, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    DATA.mkdir(exist_ok=True)
    book.save(DATA / name)


@pytest.mark.parametrize("stem", ["posts", "train"])
def test_a_table_in_two_formats_is_read_once(stem, capsys):
    header = ["text", "day", "likes", "seen", "label"]
    saved = [[n, words(n), "2021-03-04", "2.0", "TRUE", "ab"[n]] for n in (0, 1)]
    write_table(DATA / f"{stem}.csv", [["", *header], *saved])
    rows = [[words(n), datetime(2021, 3, 4), 2, True, "ab"[n]] for n in (0, 1)]
    workbook(f"{stem}.xlsx", [header, *rows])
    assert read().contexts == [words(0), words(1)]
    assert f"{stem}.xlsx (the same as {stem}.csv)" in capsys.readouterr().err
    rows[1][-1] = "c"
    for changed in ([header, *rows], [[*header[1:], "text", "note"], *([*row[1:], row[0], "x"] for row in rows)]):
        workbook(f"{stem}.xlsx", changed)
        with pytest.raises(MemeError, match="several tables") as refusal:
            read()
        assert "--join" not in str(refusal.value)


def peak_megabytes(path):
    tracemalloc.start()
    try:
        return read(path), tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "first", "blank", "last"),
    [
        ("a.csv.gz", "text;label\none;a\n", "\n", "two;b\n"),
        ("a.csv.gz", "text,label,,,\none,a,,,\n", ",,,,\n", "two,b,,,\n"),
        ("a.tsv.gz", 'text\tlabel\n"one"\ta\n', "\t\n", "two\tb\n"),
    ],
)
@pytest.mark.slow
def test_blank_lines_take_no_memory(name, first, blank, last):
    Path(name).write_bytes(gzip.compress((blank * 110_000 + first + blank * 100_000 + last).encode()))
    data, megabytes = peak_megabytes(name)
    assert [(item.line, item.texts["text"]) for item in data.items] == [(110_002, "one"), (210_003, "two")]
    assert megabytes < 10


@pytest.mark.slow
def test_far_cells_take_no_memory():
    book = openpyxl.Workbook()
    book.active.append(["text", "label"])
    for row in range(2, 202):
        book.active.append([words(row), "ab"[row % 2]])
        book.active.cell(row, 16_384).font = Font(bold=True)
    book.active.cell(5, 16_384, "a note")
    book.save("wide.xlsx")
    Path("wide.csv").write_text("".join(f"{row}{',' * 16_000}\n" for row in ["text,label", *["one,a", "two,b"] * 100]))
    for name in ("wide.xlsx", "wide.csv"):
        data, megabytes = peak_megabytes(name)
        assert len(data) == 200 and megabytes < 15
    assert read("wide.xlsx").items[3].cells["unnamed_2"] == "a note"


def test_lines_are_split_as_in_one_piece(monkeypatch):
    monkeypatch.setattr(text_files, "_CHARACTERS_AT_ONCE", 3)
    generator = random.Random(0)
    for _ in range(200):
        text = "".join(generator.choices("ab\r\n", k=30))
        assert list(text_files.split_lines(text, "")) == text.splitlines(keepends=True)
