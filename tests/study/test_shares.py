"""`meme suggest`, `meme estimate`, and the labelling session behind the page."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
from drawings import CAPTIONS, drawn_meme, save_all
from PIL import Image
from samples import ANIMALS, COLOURS, picture, read_csv, rewrite, write_table

from meme import study
from meme.featurize.corpus import Corpus
from meme.study.labels.draw_cells import read_draw
from meme.study.labels.labelling import Labelling
from meme.study.statistics.draws import Draw
from meme.support.errors import MemeError
from meme.tables.table import Row
from meme.tasks import load_dataset
from meme.tasks.breakdown import break_down

SIZE = 120


def label_of(name):
    return "bad" if int(Path(name).stem.lstrip("m")) % 4 == 0 else "good"


def fill_in(path, label=label_of):
    rewrite(path, [row | {"label": label(row["id"])} for row in read_csv(path)])


def write_posts(labelled=0, label=label_of, size=SIZE):
    """A quarter are bad, and their text says so."""
    rows = [["id", "text", "label", "source", "date"]]
    for number in range(size):
        name = f"m{number}"
        text = f"the {ANIMALS[number % 7]} is {label_of(name)} {number}"
        source = "=blog" if number >= 100 else ("forum", "Forum ", "news")[number % 3]
        rows.append([name, text, label(name) if number < labelled else "", source, f"2020-0{1 + number // 40}-15"])
    write_table(Path("posts.csv"), rows)
    return "posts.csv"


def test_from_a_bare_folder_to_an_estimate(meme, tmp_path):
    for number in range(40):
        picture(tmp_path / "memes" / f"month{number % 3}" / f"{number}.png", COLOURS[number % 4 == 0], number)
    assert "meme suggest memes --random" in meme.fails("estimate", "memes")
    for _ in range(2):
        meme("suggest", "memes", "--count", 6)
        fill_in("memes.labels.csv")
    assert "known to be drawn at random" in meme.fails("estimate", "memes", "--assume-random")
    meme("suggest", "memes", "--count", 12, "--random")
    assert "Label the 12" in meme.fails("estimate", "memes")
    fill_in("memes.labels.csv")

    rows = read_csv("memes.labels.csv")
    assert len({row["id"] for row in rows}) == 24
    assert [row["drawn"] for row in rows] == ["suggested"] * 12 + ["random"] * 12
    assert [float(row["probability"]) for row in rows[12:]] == pytest.approx([1 / (28 - n) for n in range(12)], 1e-4)
    result = meme("estimate", "memes", "--by", "folder")
    bad = [row["label"] == "bad" for row in rows]
    assert result["labels_alone"]["bad"]["estimate"] == pytest.approx((sum(bad[:12]) + 28 * sum(bad[12:]) / 12) / 40)
    assert result["shares"]["bad"]["low"] <= 0.25 <= result["shares"]["bad"]["high"]
    assert [group["memes"] for group in result["groups"].values()] == [14, 13, 13]

    alone = load_dataset("memes.labels.csv")
    assert alone.schema.labels == ("bad", "good")
    assert all(Path(image.path).is_file() for image in alone.images["image"])
    assert "corpus of 40" in meme.fails("estimate", "memes.labels.csv")
    meme("suggest", "memes", "--random", "--count", 5, "--out", "memes/more.csv")
    fill_in("memes/more.csv")
    result = meme("estimate", "memes", "--labels", "memes.labels.csv", "--labels", "memes/more.csv")
    assert (result["memes"], result["drawn"]) == (40, 17)


def test_a_repost_of_a_labelled_meme_is_not_suggested(meme, tmp_path):
    images = {name: drawn_meme(seed, CAPTIONS[seed % 3]) for seed, name in enumerate("abc", 1)}
    folder = save_all(tmp_path / "memes", images | {"copy": images["a"].resize((200, 187))})
    write_table(tmp_path / "done.csv", [["image", "label"], [next(folder.glob("a.*")).name, "bad"]])
    rows = meme("suggest", folder, "--labels", "done.csv", "--count", 2, "--out", "next.jsonl")["rows"]
    assert sorted(Path(row["id"]).stem for row in rows) == ["b", "c"]
    assert "will not change it" in meme.fails("suggest", folder, "--labels", "done.csv")


def test_a_table_that_is_mostly_blank_needs_a_word_on_how_it_was_drawn(meme):
    posts = write_posts(labelled=40)
    before = Path(posts).read_bytes()
    assert "--assume-random" in meme.fails("estimate", posts)
    result = meme("estimate", posts, "--assume-random", "--by", "source")
    assert result["labels_alone"]["bad"]["estimate"] == pytest.approx(0.25)
    assert result["shares"] == study.estimate(posts, assume_random=True)["shares"]
    assert {name: group["memes"] for name, group in result["groups"].items()} == {"=blog": 20, "forum": 67, "news": 33}
    assert result["groups"]["=blog"]["shares"]["bad"] == {"estimate": None, "low": 0, "high": 1}
    assert [(pair["group"], pair["minus"]) for pair in result["differences"]] == [("news", "forum")]

    rows = meme("suggest", posts, "--count", 30, "--weighted", "--out", "next.csv")["rows"]
    assert min(int(row["id"][1:]) for row in rows) >= 40
    assert "--labels next.csv" in meme.fails("suggest", posts, "--out", "next.csv")
    assert "the data itself" in meme.fails("suggest", posts, "--out", posts, "--overwrite")
    assert Path(posts).read_bytes() == before

    # The labels go into the user's own table, and the other one says how they were drawn.
    drawn = {row["id"] for row in rows}
    rewrite(posts, [row | {"label": label_of(row["id"])} if row["id"] in drawn else row for row in read_csv(posts)])
    result = meme("estimate", posts, "--labels", "next.csv")
    assert (result["labelled"], result["drawn"]) == (70, 30)
    assert "finite-population correction" in meme.run("estimate", posts, "--labels", "next.csv").out


def test_test_labels_do_not_sway_the_suggestions(meme):
    def suggested(test_label):
        rows = read_csv(write_posts(labelled=60))
        for row in rows[30:60]:
            row["label"] = test_label
        rewrite("posts.csv", [row | {"split": "test" if 30 <= n < 60 else "train"} for n, row in enumerate(rows)])
        return study.suggest("posts.csv", 10, out="next.csv", overwrite=True)["rows"]

    assert suggested("bad") == suggested("good")


@pytest.fixture
def rounds(meme):
    """Suggested memes in `first.csv`, and then random ones in `second.csv`. Gives the arguments that read both."""
    posts = write_posts()
    meme("suggest", posts, "--count", 20, "--out", "first.csv")
    fill_in("first.csv")
    meme("suggest", posts, "--count", 40, "--weighted", "--labels", "first.csv", "--out", "second.csv")
    fill_in("second.csv")
    return posts, "--labels", "first.csv", "--labels", "second.csv"


def test_a_table_gives_the_same_after_a_spreadsheet_or_label_studio(meme, rounds):
    expected = meme("estimate", *rounds)["shares"]
    rows = read_csv("second.csv")
    by_label = sorted(rows, key=lambda row: row["label"])
    typed = [
        {"label": f" {row['label'].upper()}", "probability": row["probability"].replace(".", ",")} for row in by_label
    ]
    rewrite("second.csv", [row | cells | {"My notes": "a; b"} for row, cells in zip(by_label, typed, strict=True)], ";")
    assert meme("estimate", *rounds)["shares"] == expected
    meme("suggest", *rounds, "--count", 2)
    assert [row["My notes"] for row in read_csv("second.csv")] == ["a; b"] * 40 + [""] * 2

    tasks = []
    for number, row in enumerate(rows):
        choice = {"from_name": "harm", "value": {"choices": [row["label"]]}}
        data = row | {"id": f"m{number}", "label": ""}
        tasks.append({"id": number, "data": data, "annotations": [{"completed_by": 1, "result": [choice]}]})
    Path("export.json").write_text(json.dumps(tasks))
    assert meme("estimate", *rounds[:-1], "export.json")["shares"] == expected


@pytest.mark.parametrize("written", ["1000", "1,000", "1.000", "1\xa0000", "1000.0", "1,000.00", 1000.0])
def test_a_count_is_read_however_a_spreadsheet_wrote_it(written):
    cells = {"drawn": "Random", "probability": "NA", "pool": written, "corpus_size": "12,000"}
    assert read_draw(Row("labels.csv", 2, cells), 7) == Draw(7, "random", None, 1000, 12_000)


def test_what_would_bias_the_estimate_stops_it_or_is_said(meme, rounds):
    assert "20 memes" in meme.fails("estimate", "posts.csv", "--labels", "second.csv")
    assert "holds the labels" in meme.fails("estimate", *rounds, "--out", "first.csv", "--overwrite")
    rows = read_csv("second.csv")
    for column, value in (("drawn", "by hand"), ("pool", "many"), ("pool", "999")):
        rewrite("second.csv", [rows[0] | {column: value}, *rows[1:]])
        assert "second.csv, line 2" in meme.fails("estimate", *rounds)

    stranger = rows[0] | {"id": "other", "text": "from elsewhere"}
    rewrite("second.csv", [rows[0] | {"label": ""}, rows[1] | {"label": "goood"}, *rows[2:], stranger])
    notes = " ".join(meme("estimate", *rounds)["notes"])
    assert "1 of the 40 memes drawn by chance have no label" in notes
    assert "not used: lines 42" in notes
    assert "slip for 'good'" in notes
    write_posts(size=SIZE + 30)
    grown = meme("estimate", *rounds)
    assert grown["shares"] is None and grown["covered"]["memes"] == SIZE


def test_a_sample_of_the_users_own_design_is_weighed_by_its_probabilities(meme):
    posts = write_posts()
    bad = [[f"m{number}", "bad", "weighted", 0.5] for number in range(0, 60, 4)]
    good = [[f"m{number}", "good", "weighted", 0.1] for number in range(1, 36, 4)]
    write_table(Path("mine.csv"), [["id", "label", "drawn", "probability"], *bad, *good])
    assert meme("estimate", posts, "--labels", "mine.csv")["labels_alone"]["bad"]["estimate"] == pytest.approx(0.25)


def test_a_corpus_that_is_all_labelled_has_exact_shares_with_ties_split(meme):
    posts = write_posts(size=4)
    votes = ["m0 a bad", "m0 b bad", "m0 c good", "m1 a bad", "m1 b good", "m2 a good", "m3 b good"]
    write_table(Path("posts.labels.csv"), [["id", "coder", "label"], *map(str.split, votes)])
    assert meme("estimate", posts)["shares"]["bad"] == {"estimate": 0.375, "low": 0.375, "high": 0.375}


def test_several_labels_to_a_meme(meme):
    def labels(name):
        number = int(name[1:])
        return json.dumps(["bad"] * (number % 4 == 0) + ["early"] * (number % 10 < 5))

    posts = write_posts(labelled=40, label=labels)
    alone = meme("estimate", posts, "--assume-random")["labels_alone"]
    assert {name: share["estimate"] for name, share in alone.items()} == pytest.approx({"bad": 0.25, "early": 0.5})
    assert "or [] if none applies" in meme.run("suggest", posts, "--count", 10, "--out", "more.csv").out

    meme("suggest", write_posts(), "--count", 40, "--random")
    fill_in("posts.labels.csv", lambda name: "; ".join(json.loads(labels(name))))
    assert "--label-separator" in meme.fails("estimate", posts)
    assert "--keep-label" in meme.fails("estimate", posts, "--label-separator", ";")
    result = meme("estimate", posts, "--label-separator", ";", "--keep-label", "")
    early = sum("early" in row["label"] for row in read_csv("posts.labels.csv"))
    assert result["labels_alone"]["early"]["estimate"] == pytest.approx(early / 40)


def test_the_result_as_a_table_a_plot_and_a_page(meme):
    posts = write_posts(labelled=90, label=lambda name: {"bad": "=<b>$x^$", "good": "good"}[label_of(name)])
    arguments = "estimate", posts, "--assume-random", "--by", "date", "--out"
    result = meme(*arguments, "shares.csv")
    rows = read_csv("shares.csv")
    assert len(rows) == 2 * (1 + 3 + 3)
    assert rows[0]["label"] == "'=<b>$x^$"
    assert (rows[-1]["group"], rows[-1]["minus"]) == ("2020-03", "2020-02")
    later, earlier = (result["groups"][month]["shares"]["good"]["estimate"] for month in ("2020-03", "2020-02"))
    assert float(rows[-1]["estimate"]) == pytest.approx(later - earlier)
    meme(*arguments, "shares.html")
    page = Path("shares.html").read_text()
    assert "=&lt;b&gt;$x^$" in page
    assert "data:image/png" in page
    good = result["shares"]["good"]
    sentence = f"{good['estimate']:.1%} are “good” (95% interval {good['low']:.1%} to {good['high']:.1%})"
    assert page.index(f"<h1>Shares of {Path(posts).name}") < page.index(sentence) < page.index("They rest on")
    assert "Estimated on 20" in page
    meme("estimate", posts, "--assume-random", "--out", "shares.png")
    assert Image.open("shares.png").format == "PNG"


def groups_of(cells, by="when"):
    write_table(Path("dates.csv"), [["text", "When"], *(["some words", cell] for cell in cells)])
    found = break_down(load_dataset("dates.csv"), by)
    return [found.names[group] for group in found.group_of]


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-03-04T23:59:00-05:00", "2020-04-13"],
        ["04/03/2020", "13/04/2020 10:00"],
        ["3/4/20", "4/13/20"],
        ["4.3.2020", "1.4.2020"],
        ["Wed Mar 04 20:19:24 +0000 2020", "13 April 2020"],
        ["1583353164", "1586736000000"],
    ],
)
def test_dates_go_by_month_however_they_are_written(cells):
    assert groups_of([*cells, ""]) == ["2020-03", "2020-04", "(blank)"]


@pytest.mark.parametrize(
    ("cells", "days", "zone"),
    [
        (["2021-05-31T22:15:00-04:00", "2021-06-01T02:15:00Z", "1622513700"], ["06-01"] * 3, "UTC"),
        (["2021-06-01 03:00+0530", "31.5.2021 9:30 pm UTC", "Mon May 31 21:30:00 +0000 2021"], ["05-31"] * 3, "UTC"),
        (
            ["Tue Jun 01 2021 00:30:00 GMT+0200 (Central European Summer Time)", "2021-05-31T22:30Z"],
            ["05-31"] * 2,
            "UTC",
        ),
        (["2021-05-31T22:15:00-04:00", "2021-06-01T01:00:00.5-04:00"], ["05-31", "06-01"], "UTC-04:00"),
        (["2021-01-31 23:00:00 EST", "2021-05-31 23:00:00 EDT"], ["01-31", "05-31"], "EDT and EST"),
    ],
)
def test_one_instant_falls_on_one_day_in_a_zone_that_is_named(cells, days, zone):
    assert groups_of(cells, "when:day") == [f"2021-{day}" for day in days]
    assert break_down(load_dataset("dates.csv"), "when").title == f"month of When ({zone})"


def test_random_instants_fall_on_their_day_in_utc():
    random = np.random.default_rng(0)
    instants = [datetime.fromtimestamp(int(second), UTC) for second in random.integers(1.6e9, 1.61e9, 150)]
    zones = [timezone(timedelta(minutes=15 * int(quarters))) for quarters in random.integers(-48, 57, 150)]
    forms = ["%Y-%m-%dT%H:%M:%S%z", "%a, %d %b %Y %H:%M:%S %z", "%d.%m.%Y %I:%M %p %z"] * 50
    cells = [each.astimezone(zone).strftime(form) for each, zone, form in zip(instants, zones, forms, strict=True)]
    assert groups_of(cells, "when:day") == [str(each.date()) for each in instants]
    with pytest.raises(MemeError, match="mixes the time zones CST, UTC"):
        groups_of(["2021-05-31 23:00 CST", "2021-06-01 05:00 UTC"])


def test_other_periods_and_dates_that_cannot_be_read():
    assert groups_of(["2021-01-01"], "when:week") == ["2020-W53"]
    assert groups_of(["3/4/2020"], "when:value") == ["3/4/2020"]
    with pytest.raises(MemeError, match="day or the month"):
        groups_of(["3/4/2020", "5/6/2020"])
    with pytest.raises(MemeError, match="'spring'"):
        groups_of(["2020-03-04", "2020-03-05", "spring"])
    with pytest.raises(MemeError, match="limit"):
        groups_of(range(300))


def session(several=False):
    labelling = Labelling(Corpus.open("posts.csv"), "posts.labels.csv", seed=0)
    labelling.set_classes(["bad", "good"], several)
    return labelling


def test_a_session_mixes_blind_draws_in_and_resumes_from_its_table(meme):
    write_posts()
    labelling, shown, steps = session(), [], []
    for turn in range(44):
        if turn >= 20 and turn % 4 == 0:
            labelling.refit()
        shown.append(labelling.next())
        steps.append(labelling.answer(shown[-1], [label_of(f"m{shown[-1].row}")], "ann"))
        labelling.keep_in_step()
        assert read_csv("posts.labels.csv")[-1]["id"] == f"m{shown[-1].row}"
    assert [draw.by_chance for draw in shown] == [True] * 20 + [True, False] * 12
    assert all((draw.guess is None) == draw.by_chance for draw in shown)
    assert labelling.score().rows == 30

    labelling.answer(skipped := labelling.next(), None, "ann")
    labelling.undo(steps[0])
    labelling.answer(labelling.pick(shown[1].row), ["BAD"], "ann")
    resumed = session()
    assert resumed.counts() == labelling.counts()
    assert [resumed.labels_of(draw.row) for draw in (shown[0], shown[1], skipped)] == [None, ["bad"], None]
    assert resumed.pick(shown[1].row).pool == SIZE - 1 and resumed.next().row == shown[0].row
    assert len(read_csv("posts.labels.csv")) == 45
    assert meme("estimate", "posts.csv")["drawn"] == 31
    with pytest.raises(MemeError, match="not one of the classes"):
        labelling.answer(shown[0], ["other"], "ann")


def test_a_corrected_label_replaces_the_tables_own_and_stays_in_its_sample(meme):
    write_posts(labelled=40)
    labelling = session()
    assert labelling.labels_of(1) == labelling.replaced_by(1, "ann") == ["good"]
    labelling.answer(labelling.pick(1), ["bad"], "ann")
    assert (labelling.replaced_by(1, "Ann"), labelling.replaced_by(1, "bo")) == (["bad"], None)
    result = meme("estimate", "posts.csv", "--assume-random")
    assert result["labels_alone"]["bad"]["estimate"] == pytest.approx(11 / 40)


def test_sessions_side_by_side_lose_no_label(meme):
    meme("suggest", write_posts(), "--count", 3, "--random")
    waiting = [row["id"] for row in read_csv("posts.labels.csv")]

    def label_ten(coder, labelling):
        for turn in range(10):
            labelling.answer(labelling.next(), ["bad", "good"][: turn % 3], coder)
            labelling.keep_in_step(at_once=True)

    with ThreadPoolExecutor() as threads:
        list(threads.map(label_ten, ("ann", "=bo"), [session(several=True), session(several=True)]))
    rows = [row for row in read_csv("posts.labels.csv") if row["label"]]
    assert sorted(row["coder"] for row in rows) == ["'=bo"] * 10 + ["ann"] * 10
    assert set(waiting) <= {row["id"] for row in rows}
    assert load_dataset("posts.labels.csv").schema.multi_label
    with pytest.raises(MemeError, match="will not change it"):
        Labelling(Corpus.open("posts.csv"), "posts.csv")
