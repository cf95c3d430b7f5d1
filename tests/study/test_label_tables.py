"""A labels table through what people do to it, and to its corpus."""

import hashlib
import json
import os
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest
from PIL import Image
from samples import COLOURS, FIXTURES, picture, read_csv, rewrite, write_table

from meme import study
from meme.featurize.corpus import Corpus
from meme.study.labels.labelling import Labelling
from meme.study.memes import Memes
from meme.tables.label_store.files import note_on_other_tables
from meme.tasks import DataOptions, load_dataset

FORMAT_1 = FIXTURES / "labels_1"
TABLE, HISTORY = Path("memes.labels.csv"), Path("memes.labels.history.sqlite")
POSTS = Path("posts.labels.csv")


def write_memes(folder, count, colour, seed=0):
    for number in range(count):
        picture(Path(folder, f"{number}.png"), COLOURS[colour], seed + number, (8, 8))


def colour_of(path):
    red, _, blue = Image.open(path).getpixel((0, 0))
    return "red" if red > blue else "blue"


def fill_in(path=TABLE, label=lambda row: colour_of(row["image"])):
    rewrite(path, [row | {"label": row["label"] or label(row)} for row in read_csv(path)])


def write_posts(numbers, ids=True, name="posts.csv"):
    rows = [["id", "text", "day"], *([f"m{number}", f"post {number}", number // 100] for number in numbers)]
    write_table(Path(name), [row[not ids :] for row in rows])
    return name


def number_of(row):
    return int(row["text"].split()[-1])


def by_parity(row):
    return ("even", "odd")[number_of(row) % 2]


def without_keys(path):
    rewrite(path, [{name: cell for name, cell in row.items() if not name.endswith("_key")} for row in read_csv(path)])
    Path(path).with_suffix(".history.sqlite").unlink()


def page(data="posts.csv", table=POSTS, classes=("even", "odd")):
    labelling = Labelling(Corpus.open(data), table, seed=0)
    labelling.set_classes(classes, False)
    return labelling


def label_on_page(labelling, count, coder="Ann"):
    for _ in range(count):
        draw = labelling.next()
        labelling.answer(draw, [("even", "odd")[draw.row % 2]], coder)
    labelling.keep_in_step(at_once=True)


def test_labels_given_while_suggest_encodes_are_kept(meme, monkeypatch):
    posts, encode = write_posts(range(100)), Memes.vectors

    def label_meanwhile(*arguments, **settings):
        label_on_page(page(), 20)
        return encode(*arguments, **settings)

    monkeypatch.setattr(Memes, "vectors", label_meanwhile)
    assert meme("suggest", posts, "--count", 10)["labelled"] == 20
    rows = read_csv(POSTS)
    assert [bool(row["label"]) for row in rows] == [True] * 20 + [False] * 10
    assert len({row["id"] for row in rows}) == 30


def test_an_old_spreadsheet_keeps_later_labels_and_its_own_edits(meme):
    posts = write_posts(range(100))
    label_on_page(labelling := page(), 10)
    sheet = read_csv(POSTS)
    label_on_page(labelling, 30)
    labelling.answer(
        labelling.pick(number_of(sheet[0])), [wrong := by_parity({"text": f"{number_of(sheet[0]) + 1}"})], "Ann"
    )
    sheet[1]["label"] = ""
    rewrite(POSTS, [row | {"Remark": "hard" * (place == 0)} for place, row in enumerate(sheet)])

    assert len(load_dataset(POSTS).rows("train")) == 39
    rewrite(POSTS, [row | {"Remark": "hard" * (place == 0)} for place, row in enumerate(sheet)])
    result = meme("estimate", posts)
    assert result["labelled"] == 39 and "lacked 31 labels" in result["notes"][0]
    rows = read_csv(POSTS)
    assert (len(rows), rows[0]["label"], rows[0]["Remark"], rows[1]["label"]) == (40, wrong, "hard", "")
    assert not any("lacked" in note for note in meme("estimate", posts)["notes"])


def test_an_old_copy_does_not_undo_an_edit_and_a_note_says_so(meme):
    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 10)
    blank = POSTS.read_bytes()
    fill_in(POSTS, by_parity)
    counts = meme("estimate", posts)["counts"]
    POSTS.write_bytes(blank)
    result = meme("estimate", posts)
    assert result["counts"] == counts and "line 2, 3, 4, 5, 6 and 5 more" in " ".join(result["notes"])


def test_two_coders_copies_of_one_table_both_count(meme):
    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 10)
    blank = read_csv(POSTS)
    for coder, label in (("Ann", "even"), ("Bo", "odd")):
        rewrite(POSTS, [row | {"coder": coder, "label": label} for row in blank])
        result = meme("estimate", posts)
    assert result["counts"] == {"even": 10, "odd": 10} and result["labels_alone"]["odd"]["estimate"] == 0.5


def test_rows_that_are_copied_or_added_by_hand(meme):
    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 4)
    rows = [row | {"label": "a", "coder": "Ann"} for row in read_csv(POSTS)]
    rewrite(POSTS, rows)
    meme("estimate", posts)
    rows = read_csv(POSTS)
    free = sorted(set(range(50)) - set(map(number_of, rows)))
    second_vote = rows[0] | {"coder": "Bo", "label": "b"}
    other_meme = rows[1] | {"id": f"m{free[0]}", "text": f"post {free[0]}", "label": "c"}
    typed = dict.fromkeys(rows[0], "") | {"id": f"m{free[1]}", "label": "d"}
    for _ in range(2):
        rewrite(POSTS, [second_vote, other_meme, typed, *rows])
        result = meme("estimate", posts)
        assert (result["counts"], result["drawn"]) == ({"a": 4, "b": 1, "c": 1, "d": 1}, 4)
        assert len(read_csv(POSTS)) == 7


@pytest.mark.parametrize("has_keys", [True, False])
def test_a_label_does_not_pass_to_a_namesake(meme, has_keys):
    write_memes("memes/telegram", 20, 0), write_memes("memes/reddit", 20, 1, 100)
    meme("suggest", "memes", "--random", "--count", 20)
    fill_in()
    counts = meme("estimate", "memes")["counts"]
    if not has_keys:
        without_keys(TABLE)
    shutil.move("memes/telegram", "away")
    result = meme("estimate", "memes")
    assert (result["counts"], result["gone"]) == ({"blue": counts["blue"]}, counts["red"])
    assert sum(row["label"] == "red" for row in read_csv(TABLE)) == counts["red"]
    shutil.move("away", "memes/telegram")
    assert meme("estimate", "memes")["counts"] == counts


@pytest.mark.parametrize("has_history", [True, False])
def test_labels_follow_renumbered_files_into_estimate_and_training(meme, has_history):
    write_memes("first", 20, 0), write_memes("second", 20, 1, 100)
    pictures = [path.read_bytes() for folder in ("first", "second") for path in sorted(Path(folder).iterdir())]
    shutil.rmtree("first"), shutil.rmtree("second"), Path("memes").mkdir()

    def download(order):
        for number, content in enumerate(order):
            Path(f"memes/{number}.png").write_bytes(content)

    download(pictures)
    meme("suggest", "memes", "--random", "--count", 20)
    fill_in()
    expected = meme("estimate", "memes")["labels_alone"]
    gone = Path(read_csv(TABLE)[0]["image"]).read_bytes()
    if not has_history:
        HISTORY.unlink()
    download(pictures[::-1])
    data = Corpus.open(TABLE).data
    assert [colour_of(image.path) for image in data.images["image"]] == [data.schema.labels[y] for y in data.targets.y]
    assert meme("estimate", "memes")["labels_alone"]["red"] == pytest.approx(expected["red"])
    assert all(colour_of(row["image"]) == row["label"] for row in read_csv(TABLE))

    download([pictures[0] + b"!" if content == gone else content for content in pictures])
    data = Corpus.open(TABLE).data
    assert len(data) == 19
    assert [colour_of(image.path) for image in data.images["image"]] == [data.schema.labels[y] for y in data.targets.y]


@pytest.mark.parametrize("has_keys", [True, False])
def test_labels_stay_with_their_text_when_rows_without_ids_are_deleted(meme, has_keys):
    meme("suggest", write_posts(range(60), ids=False), "--random", "--count", 30)
    fill_in(POSTS, by_parity)
    even = sum(row["label"] == "even" for row in read_csv(POSTS))
    if not has_keys:
        without_keys(POSTS)
    result = meme("estimate", write_posts(range(0, 60, 2), ids=False))
    assert (result["counts"], result["gone"]) == ({"even": even}, 30 - even)


def test_a_transparent_image_is_known_by_its_bytes_alone(meme):
    Path("memes").mkdir()
    image = Image.new("RGBA", (20, 20), (0, 0, 0, 0))
    image.paste((255, 255, 255, 255), (5, 5, 15, 15))
    image.save("memes/light.png")
    for _ in range(2):
        (row,) = meme("suggest", "memes", "--random", "--out", "next.jsonl", "--overwrite")["rows"]
        assert row["meme_key"][1:17] == hashlib.sha256(Path("memes/light.png").read_bytes()).hexdigest()[:16]
    assert Corpus.open("memes").image_keys["image"][0].hex()[:16] != row["meme_key"][1:17]


def test_a_row_whose_image_goes_missing_keeps_its_label_and_its_sample(meme, monkeypatch):
    write_memes("img", 30, 0)
    write_table(Path("posts.csv"), [["image", "text"], *([f"img/{n}.png", f"post {n}"] for n in range(30))])
    meme("suggest", "posts.csv", "--random", "--count", 15)
    fill_in(POSTS, by_parity)
    expected = meme("estimate", "posts.csv")["labels_alone"]
    shutil.rmtree("img")
    monkeypatch.setenv("MEME_CACHE", "another-cache")
    assert meme("estimate", "posts.csv", "--allow-missing-images")["labels_alone"] == expected


def test_identical_copies_are_labelled_once_and_each_counts(meme):
    write_table(Path("posts.csv"), [["id", "text"], *([f"m{n}", f"post {min(n, 11)}"] for n in range(40))])
    rows = meme("suggest", "posts.csv", "--random", "--count", 40)["rows"]
    assert sorted(map(number_of, rows)) == list(range(12))
    fill_in(POSTS, by_parity)
    assert meme("estimate", "posts.csv")["shares"]["odd"] == dict.fromkeys(("estimate", "low", "high"), 34 / 40)
    labelling = page()
    labelling.answer(labelling.pick(39), ["even"], "Ann")
    assert {tuple(labelling.labels_of(row)) for row in range(11, 40)} == {("even",)}
    assert meme("estimate", "posts.csv")["shares"]["odd"]["estimate"] == 5 / 40


def test_a_meme_whose_copies_are_deleted_after_the_draw_does_not_count_for_them(meme):
    texts = [f"post {number}" for number in range(200) for _ in range(9 if number % 2 else 1)]
    write_table(Path("posts.csv"), [["text"], *([text] for text in texts)])
    meme("suggest", "posts.csv", "--random", "--count", 80)
    fill_in(POSTS, by_parity)
    result = meme("estimate", write_posts(range(200), ids=False))
    share = result["labels_alone"]["odd"]
    assert result["counts"]["odd"] > 60 and share["low"] < 0.5 < share["high"]


def test_new_memes_are_uncovered_until_they_have_a_sample_of_their_own(meme):
    def by_day(row):
        return "new" if number_of(row) >= 400 else "old"

    meme("suggest", posts := write_posts(range(300)), "--random", "--count", 60)
    fill_in(POSTS, by_day)
    drawn = set(map(number_of, read_csv(POSTS)))
    swapped = sorted(set(range(200, 300)) - drawn)[:50]
    write_posts([*(number for number in range(300) if number not in swapped), *range(400, 450)])
    result = meme("estimate", posts, "--by", "day", "--out", "shares.html")
    assert result["shares"] is None and result["labels_alone"] is None
    assert (result["covered"]["memes"], result["covered"]["shares"]["old"]["estimate"]) == (250, 1)
    assert [group["shares"]["old"]["estimate"] for group in result["groups"].values()] == [1, 1, 1, None]
    assert "covered part (250 of 300 memes)" in meme.run("estimate", posts, "--out", "shares.csv").out
    assert read_csv("shares.csv")[0]["group"] == "(covered part)" and "covered part" in Path("shares.html").read_text()

    assert set(map(by_day, meme("suggest", posts, "--random", "--count", 20)["rows"])) == {"new"}
    fill_in(POSTS, by_day)
    result = meme("estimate", posts)
    assert result["covered"] is None and result["labels_alone"]["new"]["estimate"] == pytest.approx(50 / 300)
    # 60 of 250 and 20 of 50 are drawn, so it takes 40 more of the old before the new are due.
    later = [by_day(row) for row in meme("suggest", posts, "--random", "--count", 52)["rows"]]
    assert (later.count("old"), later.count("new")) == (50, 2)


def test_without_its_history_a_table_gives_a_share_only_of_the_corpus_it_knows(meme):
    meme("suggest", posts := write_posts(range(100)), "--random", "--count", 30)
    fill_in(POSTS, by_parity)
    meme("suggest", write_posts(range(300)), "--random", "--count", 20)
    fill_in(POSTS, by_parity)
    expected = meme("estimate", posts)["labels_alone"]["odd"]
    Path("posts.labels.history.sqlite").unlink()
    assert meme("estimate", posts)["labels_alone"]["odd"] == pytest.approx(expected)
    assert ".history.sqlite file beside the table" in meme.fails("estimate", write_posts(range(1, 301)))


def test_a_correction_replaces_a_typed_label_whatever_the_order_of_the_rows(meme):
    meme("suggest", posts := write_posts(range(20)), "--random", "--count", 20)
    fill_in(POSTS, lambda _: "even")
    stale = read_csv(POSTS)
    labelling = page()
    for row in range(1, 20, 2):
        labelling.answer(labelling.pick(row), ["odd"], "Ann")
    for rows in (stale, stale[::-1]):
        rewrite(POSTS, rows)
        assert meme("estimate", posts)["counts"] == {"even": 10, "odd": 10}


def test_a_coders_later_row_counts_in_a_table_without_a_history(meme):
    rows = [
        ["m0", "post 0", "old", "ann", "2020-01-01T10:00:00+00:00"],
        ["m0", "post 0", "new", "Ann", "2020-01-01T09:30:00-01:00"],
    ]
    for order in (rows, rows[::-1]):
        heading = ["id", "text", "label", "coder", "time", "drawn", "pool"]
        write_table(Path("mailed.tsv"), [heading, *order, ["m1", "post 1", "other"]], "\t")
        assert meme("estimate", write_posts(range(2)), "--labels", "mailed.tsv")["shares"]["new"]["estimate"] == 0.5
        assert load_dataset("mailed.tsv").schema.labels == ("new", "other")


@pytest.mark.parametrize("has_keys", [True, False])
def test_all_votes_in_label_studios_csv_count_and_tasks_left_out_are_skips(meme, has_keys):
    meme("suggest", posts := write_posts(range(200)), "--random", "--count", 40, "--out", "tasks.csv")
    if not has_keys:
        without_keys("tasks.csv")
    left_out = {0, 10, 11, 12, 13, 39} if has_keys else {9, 10, 11, 12, 13, 14}
    export = []
    for task, row in enumerate(read_csv("tasks.csv")):
        votes = [] if task in left_out else ["bad", "good", "bad" if task % 4 == 0 else "good"]
        export += [row | {"id": task, "annotator": coder, "choice": vote} for coder, vote in enumerate(votes)]
    rewrite("export.csv", export)
    before = Path("export.csv").read_bytes()
    result = meme("estimate", posts, "--labels", "export.csv")
    assert result["labels_alone"]["bad"]["estimate"] == pytest.approx((8 if has_keys else 9) / 34)
    assert "6 of the 40 memes drawn by chance have no label" in " ".join(result["notes"])
    assert Path("export.csv").read_bytes() == before
    assert {len(item.examples[0].votes) for item in load_dataset("export.csv").items} == {3}


def test_a_table_in_another_encoding_leaves_the_data_and_other_scripts_alone(meme):
    write_table(Path("posts.csv"), [["text"], *([f"café привет {number}"] for number in range(20))])
    meme("suggest", "posts.csv", "--random", "--count", 20)
    fill_in(POSTS, lambda row: ("вред", "négligé")[number_of(row) % 2])
    meme("estimate", "posts.csv")
    POSTS.write_bytes(POSTS.read_text("utf-8").encode("cp1252", "replace"))
    assert "--encoding" in meme.fails("estimate", "posts.csv")
    assert meme("estimate", "posts.csv", "--encoding", "cp1252")["counts"] == {"вред": 10, "négligé": 10}
    assert load_dataset("posts.csv", DataOptions(encoding="cp1252")).contexts[0] == "café привет 0"
    assert load_dataset(POSTS).schema.labels == ("négligé", "вред")


@pytest.mark.parametrize("has_keys", [True, False])
def test_ids_that_a_spreadsheet_rounded_stop_nothing(meme, has_keys):
    write_table(Path("posts.csv"), [["id", "text"], *([1245680000000000000 + n, f"post {n}"] for n in range(30))])
    meme("suggest", "posts.csv", "--random", "--count", 20)
    rewrite(POSTS, [row | {"id": "1,24568E+18", "label": by_parity(row)} for row in read_csv(POSTS)], ";")
    if not has_keys:
        POSTS.write_text("".join(line.rsplit(";", 3)[0] + "\n" for line in POSTS.read_text().splitlines()))
        Path("posts.labels.history.sqlite").unlink()
    assert len(set(load_dataset(POSTS).ids)) == 20
    assert meme("estimate", "posts.csv")["labelled"] == 20
    assert all(int(row["id"]) % 100 == number_of(row) for row in read_csv(POSTS))


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_a_private_table_stays_private_and_so_does_its_history(meme):
    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 5)
    POSTS.chmod(0o600)
    meme("suggest", posts, "--random", "--count", 5)
    assert [stat.S_IMODE(path.stat().st_mode) for path in Path().glob("posts.labels.*")] == [0o600, 0o600]


def test_the_result_names_no_folder_of_this_machine(meme, tmp_path):
    meme("suggest", posts := tmp_path / write_posts(range(50)), "--random", "--count", 10)
    rows = [row | {"label": by_parity(row)} for row in read_csv(POSTS)]
    rewrite(POSTS, [rows[0] | {"label": "?"}, *rows[1:], dict.fromkeys(rows[0], "") | {"id": "other", "label": "odd"}])
    result = meme("estimate", posts, "--out", "shares.json")
    assert len(result["notes"]) == 4 and result["labels_from"] == ["posts.labels.csv"]
    assert tmp_path.name not in Path("shares.json").read_text()


def test_a_save_during_a_rewrite_is_not_written_over(meme, monkeypatch):
    write_posts(range(50))
    label_on_page(labelling := page(), 3)
    labelling.answer(labelling.pick(49), ["odd"], "Bo")
    sheet, sync = read_csv(POSTS), os.fsync

    def save_meanwhile(descriptor):
        monkeypatch.setattr(os, "fsync", sync)
        rewrite(POSTS, [sheet[0] | {"label": "typed"}, *sheet[1:]])

    monkeypatch.setattr(os, "fsync", save_meanwhile)
    labelling.keep_in_step(at_once=True)
    rows = read_csv(POSTS)
    assert (len(rows), rows[0]["label"], rows[-1]["coder"]) == (4, "typed", "Bo")


def test_a_table_that_a_spreadsheet_has_locked_stops_no_estimate(meme, monkeypatch):
    def locked(source, target):
        if Path(target).name == POSTS.name:
            raise PermissionError(13, "Permission denied")
        return os.replace(source, target)

    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 10)
    fill_in(POSTS, by_parity)
    monkeypatch.setattr(Path, "replace", locked)
    result = meme("estimate", posts)
    assert result["labelled"] == 10 and "close it there" in result["notes"][0]


def test_a_deleted_table_comes_back_only_if_it_had_labels(meme):
    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 40)
    POSTS.unlink()
    meme("suggest", posts, "--random", "--count", 10)
    assert len(read_csv(POSTS)) == 10
    fill_in(POSTS, by_parity)
    counts = meme("estimate", posts)["counts"]
    POSTS.unlink()
    assert meme("estimate", posts)["counts"] == counts and len(read_csv(POSTS)) == 10


def test_a_history_is_not_rewritten_and_a_newer_or_damaged_one_is_named(meme):
    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 5)
    history = Path("posts.labels.history.sqlite")
    database = sqlite3.connect(history, isolation_level=None)
    with pytest.raises(sqlite3.IntegrityError):
        database.execute("DELETE FROM entries")
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "Upgrade meme" in meme.fails("estimate", posts)
    history.write_text("no database " * 20)
    assert "is damaged" in meme.fails("estimate", posts)


def test_a_history_that_is_removed_under_the_page_is_written_again(meme):
    posts = write_posts(range(50))
    label_on_page(labelling := page(), 5)
    POSTS.unlink(), Path("posts.labels.history.sqlite").unlink()
    labelling.answer(labelling.next(), ["odd"], "Ann")
    assert meme("estimate", write_posts(range(60)))["covered"]["memes"] == 50
    assert meme("estimate", posts)["labelled"] == 6


@pytest.mark.parametrize("data", ["memes", "posts.csv"])
def test_tables_of_format_1_give_the_same(meme, tmp_path, data):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    expected = json.loads(Path("estimates.json").read_text())[data]
    table = Path(f"{Path(data).stem}.labels.csv")
    original, rows = table.read_bytes(), read_csv(table)
    for _ in range(3):
        result = study.estimate(data)
        assert all(result[name] == expected[name] for name in ("labelled", "drawn", "counts"))
        for name, released in expected["labels_alone"].items():
            found = result["labels_alone"][name]
            assert found["estimate"] == pytest.approx(released["estimate"])
            is_wider = found["high"] - found["low"] > released["high"] - released["low"]
            spans_skips = is_wider and found["low"] <= released["low"] and released["high"] <= found["high"]
            assert spans_skips if result["skipped"] else found == pytest.approx(released)
        assert [{name: row[name] for name in rows[0]} for row in read_csv(table)] == rows
        # The spreadsheet that had it open saves it again.
        table.write_bytes(original)


def test_an_open_table_of_format_1_follows_files_that_are_renamed_after_its_first_reading(meme, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    original, expected = TABLE.read_bytes(), meme("estimate", "memes")["labels_alone"]
    for old, new in (("reddit", "other"), ("telegram", "reddit"), ("other", "telegram")):
        Path("memes", old).rename(Path("memes", new))
    TABLE.write_bytes(original)
    assert meme("estimate", "memes")["labels_alone"]["bad"] == pytest.approx(expected["bad"])


def votes(path=POSTS):
    return sorted((row["id"], row["coder"], row["label"]) for row in read_csv(path) if row["label"])


@pytest.mark.parametrize("is_blind", [False, True])
def test_a_second_coder_who_types_over_the_first_takes_no_vote_from_them(meme, is_blind):
    posts = write_posts(range(50))
    label_on_page(page(), 6)
    first = votes()
    if is_blind:
        rewrite(POSTS, [row | {"coder": "Bo", "label": ""} for row in read_csv(POSTS)])
        meme("estimate", posts)
        fill_in(POSTS, lambda row: "odd")
    else:
        rewrite(POSTS, [row | {"coder": "Bo", "label": "odd"} for row in read_csv(POSTS)])
    meme("estimate", posts)
    assert {label for _, _, label in first} == {"even", "odd"}
    assert votes() == sorted(first + [(name, "Bo", "odd") for name, _, _ in first])


def test_a_row_that_is_corrected_and_signed_at_once_or_cleared_whole(meme):
    meme("suggest", posts := write_posts(range(50)), "--random", "--count", 3)
    fill_in(POSTS, lambda row: "even")
    meme("estimate", posts)
    first, second, third = read_csv(POSTS)
    rewrite(POSTS, [first | {"coder": "Ann", "label": "odd"}, second | {"coder": "Ann"}, third])
    meme("estimate", posts)
    assert votes() == sorted([(first["id"], "Ann", "odd"), (second["id"], "Ann", "even"), (third["id"], "", "even")])
    first, second, third = read_csv(POSTS)
    rewrite(POSTS, [first | {"coder": "", "label": ""}, second | {"coder": ""}, third])
    meme("estimate", posts)
    assert votes() == sorted([(second["id"], "Ann", "even"), (third["id"], "", "even")])


def test_a_column_that_was_cleared_by_accident_can_be_had_back(meme):
    posts = write_posts(range(100))
    label_on_page(page(), 30)
    POSTS.chmod(0o600)
    before = votes()
    rewrite(POSTS, [row | {"label": row["label"] * (place < 5)} for place, row in enumerate(read_csv(POSTS))])
    result = meme("estimate", posts)
    (copy,) = Path().glob("posts.labels.before-*.csv")
    assert result["labelled"] == 5 and "removed 25 labels" in result["notes"][0] and copy.name in result["notes"][0]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    shutil.copy(copy, POSTS)
    assert meme("estimate", posts)["labelled"] == 30 and votes() == before


def test_a_table_cut_down_to_names_gives_no_label_to_their_new_bearers(meme):
    write_memes("memes", 20, 0)
    meme("suggest", "memes", "--random", "--count", 8)
    cut_down = [{"id": row["id"], "image": row["image"], "label": "red"} for row in read_csv(TABLE)]
    rewrite(TABLE, cut_down)
    assert meme("estimate", "memes")["drawn"] == 8
    for number in reversed(range(20)):
        Path(f"memes/{number}.png").rename(f"memes/{number + 1}.png")
    rewrite(TABLE, cut_down)
    assert "several memes have had this name" in meme.fails("estimate", "memes")
    TABLE.unlink()
    assert meme("estimate", "memes")["labelled"] == 8


def test_deleting_the_drawn_memes_of_one_class_is_noticed_but_not_deleting_blindly(meme):
    meme("suggest", posts := write_posts(range(400)), "--random", "--count", 40)
    fill_in(POSTS, by_parity)
    drawn_odd = {number_of(row) for row in read_csv(POSTS) if row["label"] == "odd"}
    write_posts(number for number in range(400) if number not in drawn_odd)
    assert any("than chance explains" in note for note in meme("estimate", posts)["notes"])
    write_posts(range(0, 400, 2))
    assert not any("than chance explains" in note for note in meme("estimate", posts)["notes"])


def test_the_table_of_data_that_was_renamed_is_pointed_out(meme):
    meme("suggest", write_posts(range(40), name="other.csv"), "--random", "--count", 5)
    meme("suggest", posts := write_posts(range(40)), "--random", "--count", 5)
    Path(posts).rename("renamed.csv")
    assert note_on_other_tables("renamed.csv").startswith("posts.labels.csv is not read")


@pytest.mark.parametrize("columns", [("label",), ("coder",), ("label", "coder")])
def test_columns_that_were_sorted_alone_can_be_had_back_without_invented_votes(meme, columns):
    meme("suggest", posts := write_posts(range(100)), "--random", "--count", 40)
    signed = [
        row | {"label": by_parity(row), "coder": ("Ann", "Bo")[place % 2]} if place < 30 else row
        for place, row in enumerate(read_csv(POSTS))
    ]
    rewrite(POSTS, signed)
    shares, before, rows = meme("estimate", posts)["shares"], votes(), read_csv(POSTS)
    in_order = sorted(tuple(row[column] for column in columns) for row in rows)
    rewrite(POSTS, [row | dict(zip(columns, cells, strict=True)) for row, cells in zip(rows, in_order, strict=True)])
    meme("estimate", posts)
    assert votes() != before
    (copy,) = Path().glob("posts.labels.before-*.csv")
    shutil.copy(copy, POSTS)
    assert meme("estimate", posts)["shares"] == shares and votes() == before


def test_an_old_copy_beside_its_table_gives_the_correction_in_either_order(meme):
    meme("suggest", posts := write_posts(range(6)), "--random", "--count", 6)
    rewrite(POSTS, [row | {"label": "yes", "coder": "Ann"} for row in read_csv(POSTS)])
    meme("estimate", posts)
    shutil.copy(POSTS, "copy.csv")
    first, *others = read_csv(POSTS)
    rewrite(POSTS, [first | {"label": "no"}, *others])
    for one, other in ((POSTS, "copy.csv"), ("copy.csv", POSTS)):
        assert meme("estimate", posts, "--labels", one, "--labels", other)["counts"] == {"yes": 5, "no": 1}


def test_a_typed_row_keeps_its_meme_when_its_sheet_is_saved_again_after_renumbering(meme):
    write_memes("memes", 6, 0)
    meme("suggest", "memes", "--random", "--count", 2)
    fill_in()
    name = next(f"{n}.png" for n in range(1, 5) if f"{n}.png" not in {row["id"] for row in read_csv(TABLE)})
    sheet = [*read_csv(TABLE), dict.fromkeys(read_csv(TABLE)[0], "") | {"id": name, "label": "typed"}]
    meant = Path("memes", name).read_bytes()
    rewrite(TABLE, sheet)
    meme("estimate", "memes")
    for number in reversed(range(6)):
        Path(f"memes/{number}.png").rename(f"memes/{number + 1}.png")
    rewrite(TABLE, sheet)
    meme("estimate", "memes")
    assert [Path(row["image"]).read_bytes() for row in read_csv(TABLE) if row["label"] == "typed"] == [meant]


def test_a_label_beside_another_memes_id_stops_the_command(meme):
    meme("suggest", posts := write_posts(range(9)), "--random", "--count", 3)
    first, second, third = read_csv(POSTS)
    rewrite(POSTS, [first | {"id": third["id"], "label": "odd"}, second, third])
    assert f"the other cells are of '{first['id']}'" in meme.fails("estimate", posts)


@pytest.mark.parametrize(
    ("blanks", "timed", "skipped"),
    [(range(30, 40), (), 0), ([3, 4, 38, 39], (), 2), ([37, 38, 39], [38], 2), (range(0, 39, 4), (), 10)],
)
def test_a_skip_has_a_time_or_was_passed_over_and_the_interval_spans_it(meme, blanks, timed, skipped):
    meme("suggest", posts := write_posts(range(400)), "--random", "--count", 40)
    rows = read_csv(POSTS)

    def estimate(label_of_blanks, name):
        filled = [row | {"label": by_parity(row)} for row in rows]
        for place in blanks:
            label = label_of_blanks if place in list(blanks)[:skipped] else ""
            filled[place] |= {"label": label, "time": "2027-01-01T10:00:00" * (place in timed)}
        rewrite(name, filled[::-1])
        return meme("estimate", posts, "--labels", name)

    result = estimate("", "blank.csv")
    if_none, if_all = (estimate(label, f"{label}.csv")["labels_alone"]["odd"] for label in ("even", "odd"))
    found = result["labels_alone"]["odd"]
    assert result["skipped"] == skipped and ("Labelling them would narrow" in str(result["notes"])) == bool(skipped)
    assert (found["low"], found["high"]) == pytest.approx((if_none["low"], if_all["high"]), abs=0.003)


def test_the_method_names_a_model_only_if_it_had_weight(meme):
    rows = [[f"m{number}", f"the {('cat is bad', 'dog is good')[number % 2]} {number}"] for number in range(400)]
    write_table(Path("posts.csv"), [["id", "text"], *rows])
    for count, has_weight in ((10, False), (90, True)):
        meme("suggest", "posts.csv", "--random", "--count", count)
        fill_in(POSTS, by_parity)
        result = meme("estimate", "posts.csv")
        assert ("prediction-powered" in result["method"]) == has_weight == (result["shares"] != result["labels_alone"])


def test_a_design_of_the_users_own_that_is_labelled_in_part_or_lacks_a_stratum(meme):
    posts = write_posts(range(600))
    rows = [[f"m{number}", "yes", "weighted", 0.6] for number in range(60)]
    rows += [[f"m{100 + number}", "no" * (number < 5), "weighted", 0.1] for number in range(50)]
    header = ["id", "label", "drawn", "probability"]
    write_table(Path("own.csv"), [header, *rows])
    result = meme("estimate", posts, "--labels", "own.csv")
    assert result["skipped"] == 45 and result["shares"]["yes"]["low"] < 100 / 600
    write_table(Path("one.csv"), [header, *rows[:60]])
    assert "stand for 100, but the corpus has 600" in meme.fails("estimate", posts, "--labels", "one.csv")
