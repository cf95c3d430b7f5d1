# ruff: noqa: F811
import csv
import json
import random
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from browser import DESKTOP, MARKUP, PHONE, check_page, chromium, saved_rows, visit  # noqa: F401
from drawings import CAPTIONS, drawn_meme, save_all
from page_client import Client
from playwright.sync_api import expect
from samples import COLOURS, picture, write_table

from meme.app import open_page
from meme.app.columns import Column

pytestmark = pytest.mark.slow

COUNT = 70


@pytest.fixture
def memes(tmp_path, hub):
    """Red and blue memes in turn, with no labels. The first has a copy, and the second's image is missing."""
    rows = [["id", "image", "text", "source", "likes", "posted"]]
    for n in range(COUNT):
        if n != 1:
            picture(tmp_path / "img" / f"{n}.png", COLOURS[n % 2], n % (COUNT - 2))
        text = f"the cat walks {n % (COUNT - 2)}" + MARKUP * (n == 3)
        rows.append([f"m{n}", f"img/{n}.png", text, ["web", MARKUP, ""][n % 3], n, f"2020-03-{n % 28 + 1:02} 10:00"])
    write_table(tmp_path / "memes.csv", rows)
    return tmp_path / "memes.csv"


def colour_of(key):
    return ["red", "blue"][int(key[1:]) % 2]


def labels_in(path):
    with open(path, encoding="utf-8", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def test_the_page_is_usable_before_anything_is_encoded_and_fills_in(meme, memes, visit):
    with open_page(memes) as served:
        page = visit(served.address, DESKTOP, check=False)
        expect(page.locator("#count")).to_have_text(f"{COUNT} memes")
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.get_by_label("source", exact=False).first.select_option(MARKUP)
        page.get_by_label("likes from").fill("10")
        page.get_by_label("posted to").fill("2020-03-14")
        wanted = [f"m{n}" for n in range(COUNT) if n % 3 == 1 and n >= 10 and n % 28 < 14]
        expect(page.locator("#cards li")).to_have_count(len(wanted))
        assert [row["id"] for row in saved_rows(page)] == wanted

        page.goto(f"{served.address}#/q=the+cat&top=60")
        expect(page.locator("#about")).to_contain_text("as soon as")
        served.prepare()
        expect(page.locator("#count")).to_have_text("The nearest 60 memes")
        expect(page.get_by_role("progressbar")).to_be_hidden()
        expect(page.locator("#failures")).to_contain_text("1.png")
        found = meme("search", memes, "the cat", "--top", 60, "--allow-missing-images")["results"]
        assert [row["id"] for row in saved_rows(page)] == [row["id"] for row in found]

        page.goto(f"{served.address}#/meme=m0")
        page.get_by_role("link", name="More like this").click()
        expect(page.locator("#cards li").nth(1)).to_contain_text(f"m{COUNT - 2}")
        page.get_by_role("link", name="Reposts").click()
        page.locator(".group a").first.click()
        expect(page.locator("#cards li")).to_have_count(2)
        page.reload()
        expect(page.locator("#cards li")).to_have_count(2)
        check_page(page)
        page.close()


def test_the_page_says_why_nothing_is_shown_and_keeps_nothing_stale(memes, visit):
    with open_page(memes) as served:
        page = visit(f"{served.address}#/q=cat", DESKTOP, check=False)
        expect(page.locator("#count")).to_have_text("Not encoded yet")
        page.goto(f"{served.address}#/meme=m0")
        page.get_by_role("link", name="More like this").focus()
        served.prepare()
        expect(page.get_by_role("progressbar", include_hidden=True)).to_be_hidden()
        page.keyboard.press("ArrowRight")
        expect(page.locator("#viewer-title")).to_have_text("m1")

        page.get_by_role("link", name="More like this").click()
        page.get_by_label("How many results").select_option("60")
        expect(page.locator("#count")).to_have_text("The nearest 60 memes")
        expect(page.locator("#chips")).to_contain_text("like m1")
        page.get_by_label("Search pictures").fill("cat")
        page.keyboard.press("Enter")
        expect(page.locator("#chips a")).to_have_text(["“cat” ×"])

        page.goto(f"{served.address}#/from.source=1")
        expect(page.locator("#count")).to_contain_text("the request failed")
        expect(page.locator("#cards li")).to_have_count(0)
        assert all("400" in problem for problem in visit.problems)
        page.close()
        visit.problems.clear()


def test_tiles_count_no_slice_of_a_search_and_are_saved_with_their_names(memes):
    with open_page(memes) as served:
        served.prepare()
        client, view = Client(served.address), {"tab": "theme", "q": "the cat", "top": 5, "from.likes": 10}
        tiles = client.ask("select", **view)["groups"]
        opened = [client.ask("select", **view | {"tab": "", "top": 0, "group": tile["key"]})["total"] for tile in tiles]
        saved = list(csv.DictReader(client.get("table", **view)[1].decode().splitlines()))
    assert [tile["matching"] for tile in tiles] == opened and sum(opened) > 5
    names = [(tile["key"], tile["words"]) for tile in tiles for _ in range(tile["matching"])]
    assert [(f"theme {row['theme']}", row["theme_name"]) for row in saved] == names


def test_a_template_is_served_with_each_wording_once(hub):
    first = drawn_meme(1, CAPTIONS[0])
    save_all(Path("data"), {"a": first, "b": drawn_meme(1, CAPTIONS[1]), "c": first.resize((200, 187))})
    write_table(
        Path("data/t.csv"), [["image", "text"], *zip(["a.jpg", "b.jpg", "c.jpg"], CAPTIONS[:2] * 2, strict=False)]
    )
    with open_page("data/t.csv") as served:
        served.prepare()
        client = Client(served.address)
        (tile,) = client.ask("select", tab="template")["groups"]
        cards = client.ask("select", group=tile["key"])["cards"]
    assert (tile["size"], tile["matching"]) == (2, 2)
    assert [card.get("folded") for card in cards] == [{"key": "repost 1", "count": 1}, None]


def test_words_are_looked_for_in_captions_and_only_a_whole_name_finds_a_file(hub):
    captions = ["Don’t wear a MASK", "mask? don't", "a virus", ""]
    write_table(
        Path("t.csv"), [["image", "text"], *([f"virus/virus_{n}.png", text] for n, text in enumerate(captions))]
    )
    with open_page("t.csv") as served:

        def found(words):
            return [int(card["id"]) for card in Client(served.address).ask("select", words=words)["cards"]]

        assert found("virus") == [2] and found("Virus_3") == found("virus/virus_3.png") == [3]
        assert found("mask don't") == found("don’t") == [0, 1] and found('"a mask"') == [0]
    picture(Path("bare/1.png"), COLOURS[0], 0)
    with open_page("bare") as served:
        shown = Client(served.address).ask("select", words="mask")
    assert shown["whyEmpty"] == "No captions have been read" and "--ocr" in shown["note"]


def test_labelling_by_keyboard_in_two_tabs(memes, visit):
    before = memes.read_bytes()
    with open_page(memes) as served:
        page = visit(f"{served.address}#/tab=label", PHONE, check=False)
        page.get_by_label("Classes").fill(f"red\n{MARKUP}")
        page.get_by_label("Your name").fill("Ada")
        page.keyboard.press("Enter")

        def press(tab, key):
            shown = tab.locator("#session-id").inner_text()
            tab.keyboard.press(key)
            expect(tab.locator("#session-id")).not_to_have_text(shown)
            return shown

        first = press(page, "1")
        assert {"label": "red", "coder": "Ada", "drawn": "random"}.items() <= labels_in(served.labels)[first].items()
        second = press(page, "u")
        assert page.inner_text("#session-id") == first and not labels_in(served.labels)[first]["label"]
        page.reload()
        assert press(page, "2") == first
        other = visit(page.url, DESKTOP, check=False)
        third = press(other, "1")
        assert press(page, "s") == second != third
        found = {key: row["label"] for key, row in labels_in(served.labels).items()}
        assert found == {first: MARKUP, second: "", third: "red"}
        check_page(page)

        other.goto(f"{served.address}#/mine=red")
        other.get_by_role("link", name=f"image of {third}", exact=True).click()  # Its copy may be listed too.
        other.get_by_role("link", name="Label it").click()
        expect(other.locator("#session-id")).to_have_text(third)
        other.keyboard.press("2")
        expect(other.locator("#saved")).to_contain_text(MARKUP)
        page.close(), other.close()
    assert labels_in(served.labels)[third]["label"] == MARKUP and memes.read_bytes() == before


def test_several_labels_or_none_and_the_classes_outlast_a_restart(memes, visit):
    with open_page(memes) as served:
        Client(served.address).set_up(["fear", "smear", "slogan"], multi_label=True)
        page = visit(f"{served.address}#/tab=label", DESKTOP, check=False)
        page.get_by_label("Your name").fill("Bo")
        page.keyboard.press("Enter")
        expect(page.locator("#classes button")).to_have_count(3)
        for key in ("3", "1", "2", "1", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#saved")).to_contain_text("Saved")
        page.keyboard.press("Enter")
        expect(page.locator("#saved")).to_contain_text("none apply")
        page.close()
    assert [sorted(json.loads(row["label"])) for row in labels_in(served.labels).values()] == [["slogan", "smear"], []]
    with open_page(memes) as served:
        setup = Client(served.address).tell("show")["setup"]
    assert setup == {"classes": ["fear", "smear", "slogan"], "multi_label": True}


def test_the_model_learns_behind_the_labels_and_others_read_them(meme, memes):
    with open_page(memes) as served:
        served.prepare()
        client = Client(served.address)
        state = client.set_up()
        for goal in (24, 36):
            while sum(count for _, count in state["counts"]) < goal:
                assert state["drawn"] == "suggested" or not state["guess"]
                state = client.answer(state, [colour_of(state["card"]["key"])])
            for _ in range(600):
                if (scores := client.ask("status")["scores"]) and scores[-1]["labelled"] == goal:
                    break
                time.sleep(0.05)
    rows = labels_in(served.labels).values()
    assert scores[-1]["labelled"] == 36 and scores[-1]["rows"] == sum(row["drawn"] != "suggested" for row in rows) < 36
    assert scores[-1]["low"] < scores[-1]["high"] and scores[-1]["value"] > 0.8
    assert set(meme("estimate", memes, "--allow-missing-images")["shares"]) == {"red", "blue"}
    meme("featurize", served.labels, "--allow-missing-images")
    assert meme("train-head", served.labels, "--out", "runs", "--head", "linear")["runs"][0]["score"] > 0.8


def test_a_tab_cannot_overwrite_a_label_that_it_has_not_seen(memes):
    with open_page(memes) as served:
        client = Client(served.address)
        client.set_up()
        one, other = client.tell("show", "a", key="m4"), client.tell("show", "b", key="m4")
        client.answer(one, ["red"], "a")
        refused = client.answer(other, ["blue"], "b")
        assert "Not saved" in refused["message"] and labels_in(served.labels)["m4"]["label"] == "red"
        client.answer(refused, ["blue"], "b")
        assert labels_in(served.labels)["m4"]["label"] == "blue"
        client.tell("undo", "b")
        assert labels_in(served.labels)["m4"]["label"] == "red"


def test_only_the_printed_address_is_answered(memes):
    with open_page(memes) as served:
        client = Client(served.address)
        token, port = client.address.query, client.address.port
        assert client.address.hostname == "127.0.0.1"
        for path in ("/", "/select", "/picture?key=m0&field=0&size=small", "/?token=", f"/?{token}x", "/?token=%C3%A9"):
            assert client.request(path)[0] == 403
        assert client.request(f"/?{token}", headers={"Host": f"localhost:{port}"})[0] == 200
        assert client.request(f"/?{token}", headers={"Host": f"elsewhere.invalid:{port}"})[0] == 403
        for origin in ("null", "http://elsewhere.invalid", f"https://127.0.0.1:{port}"):
            assert client.request(f"/label/show?{token}", {"tab": "a"}, {"Origin": origin})[0] == 403

        picture(Path("private.png"), COLOURS[2], 0)
        assert client.get("picture", key="m0", field=0, size="large")[1].startswith(b"\xff\xd8")
        assert client.get("picture", key="private.png", field=0, size="large")[0] == 400
        assert client.get("private.png")[0] == 404
        for view, cause in (({"least": "x"}, b"least"), ({"is.sauce": "web"}, b"source"), ({"from.source": 1}, b"1")):
            status, message = client.get("select", **view)
            assert status == 400 and cause in message


def test_what_cannot_be_served_is_refused_at_once(meme, memes):
    assert "will not change it" in meme.fails("open", memes, "--labels", memes)
    assert "--model" in meme.fails("open", memes, "--aliases", memes)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in meme.fails("open", memes, "--port", taken.getsockname()[1])


def test_a_killed_command_has_lost_no_label(memes):
    program = [sys.executable, "-c", "from meme.cli import main; main()", "open", memes, "--json"]
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as process:
        try:
            started = json.loads(process.stdout.readline())
            client = Client(started["address"])
            state, given = client.set_up(), {}
            for _ in range(3):
                key = state["card"]["key"]
                state, given[key] = client.answer(state, [colour_of(key)]), colour_of(key)
        finally:
            process.kill()
    assert {key: row["label"] for key, row in labels_in(started["labels"]).items()} == given


def test_the_served_page_and_the_gallery_agree_on_a_models_answers(meme, roles, model, visit):
    write_table(Path("aliases.csv"), [["name", "same_as"], ["cat", "Pets"], ["dog", "Pets"]])
    data = roles / "annotations/train.jsonl"
    meme("predict", model, data, "--out", "gallery.html", "--aliases", "aliases.csv")
    with open_page(data, model=model, aliases="aliases.csv") as served:
        served.prepare()
        pages = [visit(place, DESKTOP, check=False) for place in ("gallery.html", served.address)]
        for view in (
            "least=5",
            "entity=pets",
            "entity=Dog",
            "words=owl+%22the+o%22",
            "label=other&least=40&words=the+owl",
        ):
            shown = []
            for page in pages:
                page.goto(f"{page.url.partition('#')[0]}#/{view}")
                expect(page.locator("#chips a")).to_have_count(view.count("="))
                expect(page.locator("#cards")).to_have_attribute("aria-busy", "false")
                expect(page.locator("#summary tbody tr").first).to_be_visible()
                rows = [[row[name] for name in ("id", "entity", "predicted")] for row in saved_rows(page)]
                shown.append((page.inner_text("#summary"), page.inner_text("#count"), rows))
            assert shown[0] == shown[1]
        pages[1].close()


def test_a_filter_on_numbers_agrees_with_python():
    rng = random.Random(0)
    cells = [rng.choice(["", str(rng.randrange(-50, 200)), f"{rng.random():.2f}"]) for _ in range(300)]
    column = Column("likes", cells)
    for bound in ("-3", "0.5", "20", "100"):
        assert column.passing("from", bound).tolist() == [bool(c) and float(c) >= float(bound) for c in cells]
        assert column.passing("to", bound).tolist() == [bool(c) and float(c) <= float(bound) for c in cells]


def test_a_placeholder_spoils_no_range_and_long_ids_stay_text():
    likes = Column("likes", [*map(str, range(20)), "NA", "n/a"])
    days = Column("posted", [*(f"2020-03-{day:02}" for day in range(1, 21)), "NA"])
    assert (likes.to_json()["kind"], likes.passing("to", "4").sum()) == ("number", 5)
    assert (days.to_json()["kind"], days.passing("to", "2020-03-04").sum()) == ("date", 4)
    ids = Column("tweet", [str(1240000000000000000 + n) for n in range(20)])
    assert (ids.to_json()["kind"], ids.passing("has", "1240000000000000001").sum()) == ("text", 1)


def test_a_column_of_lists_is_filtered_by_any_one_value():
    column = Column("tags", ["fear; smear", "smear", "", "fearless"], holds_lists=True)
    assert column.to_json()["choices"] == [("(blank)", 1), ("fear", 1), ("fearless", 1), ("smear", 2)]
    assert column.passing("is", "fear").tolist() == [True, False, False, False]


def test_a_folder_of_bare_images_gets_a_models_answers(meme, table):
    meme("featurize", table)
    model = meme("train-head", table, "--out", "runs", "--head", "linear", "--features", "clip-image")["runs"][0][
        "path"
    ]
    for n in range(4):
        picture(Path(f"bare/{n}.png"), COLOURS[n // 3], n)
    with open_page("bare", model=model) as served:
        served.prepare()
        client = Client(served.address)
        assert not client.ask("status")["failures"]
        assert [card["id"] for card in client.ask("select", label="not harmful")["cards"]] == ["3.png"]
        assert client.set_up()["setup"]["classes"] == ["red", "blue"]
