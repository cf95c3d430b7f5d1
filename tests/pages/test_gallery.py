# ruff: noqa: F811
import csv
import random
from collections import Counter
from pathlib import Path

import pytest
from browser import DESKTOP, MARKUP, check_page, chromium, saved_rows, visit  # noqa: F401
from playwright.sync_api import expect
from samples import COLOURS, ROLES, picture, read_lines, write_lines, write_table

from meme.pages.aliases import alias_table, counted_as, read_aliases
from meme.pages.answer_cards import predictions_page
from meme.pages.cards import Card, Group, Picture
from meme.pages.gallery import gallery_page
from meme.support.errors import MemeError
from meme.tasks import load_dataset
from meme.tasks.base import Answer

NAMES = ["virus", "corona virus", "wuhan virus", "Donald Duck", "donald-duck", *(f"owl {n}" for n in range(20))]


def write_gallery(page):
    Path("gallery.html").write_text(page, encoding="utf-8")
    return "gallery.html"


def summary(page):
    rows = [line.split("\t") for line in page.locator("#summary tbody tr").all_inner_texts()]
    return {cells[0].strip(): [int(cell) for cell in cells[1:]] for cells in rows}


@pytest.fixture
def cast(tmp_path):
    """A gallery of 300 memes with an entity each, and the (name, role, confidence) of each."""
    rng = random.Random(0)
    truth = [
        (rng.choice(NAMES[:5] * 8 + NAMES), rng.choice(ROLES), rng.choice([0.3, 0.596, 0.6, 0.9])) for _ in range(300)
    ]
    memes = [{"OCR": f"caption {n}.", "image": f"m{n}.png", "entity_list": [truth[n][0]]} for n in range(300)]
    write_lines(tmp_path / "test.jsonl", memes)
    answers = [Answer(row, name, role, p, {role: p}, {}) for row, (name, role, p) in enumerate(truth)]
    return write_gallery(predictions_page(load_dataset(tmp_path / "test.jsonl"), answers)), truth


def test_the_summary_the_cards_and_the_file_follow_the_filters(cast, visit):
    path, truth = cast
    page = visit(path, DESKTOP, check=False)
    expect(page.locator("#count")).to_have_text("300 memes")
    entities = len({name for name, _, _ in truth}) - 1
    assert f"leaves out {entities - 15} rarer entities" in page.inner_text("#summary")
    assert "not shares" in page.inner_text("#summary") and "meme estimate" in page.inner_text("#summary")

    villains = [(row, p) for row, (name, role, p) in enumerate(truth) if (name, role) == ("virus", "villain")]
    page.get_by_role("link", name=f"{len(villains)}: virus as villain", exact=True).click()
    expect(page.locator("#cards li")).to_have_count(len(villains))
    page.get_by_role("slider", name="Confidence").fill("60")
    sure = [f"m{row}.png" for row, p in villains if p >= 0.6]
    assert any(p == 0.596 for _, p in villains)
    expect(page.locator("#cards li")).to_have_count(len(sure))
    assert summary(page) == {"virus": [0, len(sure), 0, 0]}
    check_page(page)
    assert [(row["id"], row["entity"], row["predicted"]) for row in saved_rows(page)] == [
        (name, "virus", "villain") for name in sure
    ]

    elsewhere = visit(page.url, check=False)
    expect(elsewhere.locator("#cards li")).to_have_count(len(sure))
    page.go_back()
    expect(page.locator("#cards li")).to_have_count(len(villains))
    expect(page.get_by_role("slider")).to_have_value("0")
    page.goto("about:blank"), page.go_back()
    expect(page.locator("#cards li")).to_have_count(len(villains))
    expect(page.get_by_label("Entity, exactly")).to_have_value("virus")


def test_words_find_captions_and_files_and_the_viewer_crosses_pages(cast, visit):
    path, truth = cast
    page = visit(path, DESKTOP, check=False)
    for words, count in (
        ("“CAPTION  29”", 11),
        ("m299.png", 1),
        ("29 caption", 13),
        ("M29", 1),
        ("virus", sum("virus" in row[0] for row in truth)),
    ):
        page.get_by_label("contains").first.fill(words)
        expect(page.locator("#count")).to_contain_text(f"{count} meme")
    page.get_by_role("link", name="Remove filter").click()
    page.get_by_label("Entity, exactly").fill("DONALD duck")
    ducks = Counter(name for name, _, _ in truth if "uck" in name)
    expect(page.locator("#count")).to_have_text(f"{ducks.total()} memes")
    assert set(page.locator("#cards .verdict a").all_inner_texts()) == {"Donald Duck", "donald-duck"}

    page.get_by_role("link", name="Remove filter").click()
    page.locator("#cards a.images").nth(59).press("Enter")
    expect(page.locator("#viewer-title")).to_have_text("m59.png")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer-title")).to_have_text("m60.png")
    page.keyboard.press("Escape")
    expect(page.locator("#page-number")).to_have_text("Page 2 of 5")
    page.wait_for_url("**/page=2")


def test_back_does_not_open_a_closed_meme(cast, visit):
    page = visit(cast[0], DESKTOP, check=False)
    page.get_by_label("Model's answer").first.select_option("hero")
    expect(page.locator("#chips a")).to_have_count(1)
    for place in range(3):
        page.locator("#cards a.images").nth(place).click()
        expect(page.locator("#viewer")).to_be_visible()
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Escape") if place else page.get_by_role("button", name="Close").click()
        page.wait_for_url("**/label=hero")
    page.go_back()
    expect(page.locator("#count")).to_have_text("300 memes")
    expect(page.locator("#viewer")).to_be_hidden()


def test_aliases_count_alike_on_the_page_and_in_its_file(tmp_path, visit):
    names = [["tom"], ["Tom  Cat", "tom"], ["tom cat"], ["dog"]]
    lines = [{"OCR": "It’s here", "image": f"it/{n}.png", "entity_list": own} for n, own in enumerate(names)]
    write_lines(tmp_path / "test.jsonl", lines)
    data = load_dataset(tmp_path / "test.jsonl")
    chances = {"hero": 0.21, "other": 0.51, "victim": 0.28}
    answers = [Answer(row, name, "hero", 0.21, chances, {}) for row, name in enumerate(data.names)]
    page = visit(write_gallery(predictions_page(data, answers, {"tom": "Tom Cat"})), DESKTOP, check=False)
    page.get_by_label("Entity, exactly").fill("TOM")
    expect(page.locator("#count")).to_have_text("3 memes")
    assert summary(page) == {"Tom Cat": [3, 0, 0, 0]}
    rows = saved_rows(page)
    assert [row["entity"] for row in rows] == ["Tom Cat"] * 3 and rows[0]["as_written"] == "tom"
    expect(page.locator("#about")).to_contain_text("need not be the likeliest")
    for words, count in (
        ("png", "Nothing matches"),
        ("here it's", "3 memes"),
        ("it/", "Nothing matches"),
        ("1", "1 meme"),
    ):
        page.get_by_label("contains").first.fill(words)
        expect(page.locator("#count")).to_have_text(count)


def test_markup_stays_text_and_a_long_caption_can_be_read(meme, roles, model, visit):
    path = roles / "annotations/unseen_test.jsonl"
    caption = "=1+1 " + "word " * 300 + MARKUP
    write_lines(path, [line | {"OCR": caption, "entity_list": [MARKUP]} for line in read_lines(path)])
    meme("predict", model, roles, "--out", "gallery.html")
    page = visit("gallery.html")
    assert "not a fact about anyone" in page.inner_text("main") and list(summary(page)) == [MARKUP]
    assert saved_rows(page)[0]["text"] == f"'{caption}"
    page.locator("#cards img").first.click()
    expect(page.locator("#viewer .text")).to_have_text(caption)
    assert page.locator("#viewer img").bounding_box()["width"] > 300
    page.emulate_media(color_scheme="dark")
    check_page(page)


def test_a_claim_shows_both_images_and_its_passage(meme, claims, visit):
    meme("featurize", claims, "--encoder", "passages")
    meme("train-head", claims, "--out", "runs", "--head", "linear")
    meme("predict", "runs", claims, "--out", "gallery.html")
    page = visit("gallery.html")
    card = page.locator("#cards li").first
    assert card.locator("img").count() == 2 and card.locator("blockquote").inner_text()
    assert sum(counts[0] for counts in summary(page).values()) == 5


def test_a_meme_with_several_labels_counts_under_each(visit):
    write_table(Path("memes.csv"), [["id", "text"], ["a", "one"], ["b", "two"], ["c", "three"]])
    chances = {"fear": 0.9, "smear": 0.55}
    labels = [["fear", "smear"], ["fear"], []]
    answers = [Answer(row, "", own, 0.5, chances, {}) for row, own in enumerate(labels)]
    page = visit(write_gallery(predictions_page(load_dataset("memes.csv"), answers)), DESKTOP)
    assert summary(page) == {"fear": [2], "smear": [1], "(none)": [1]}
    assert page.locator("#cards li").first.locator(".verdict").all_inner_texts() == ["fear 90%", "smear 55%"]
    page.get_by_label("Model's answer", exact=False).first.select_option("smear")
    expect(page.locator("#cards li")).to_have_count(1)


def test_groups_open_into_their_members(tmp_path, visit):
    for number in range(4):
        picture(tmp_path / f"{number}.png", COLOURS[number], number)
    cards = [Card(f"m{n}", f"text {n}", [Picture("image", str(tmp_path / f"{n}.png"))]) for n in range(5)]
    groups = [Group("theme", "1", [3, 0, 1], "mask, wear"), Group("theme", "2", [2, 4]), Group("repost", "1", [0, 1])]
    page = visit(write_gallery(gallery_page("Groups", cards, groups=groups)), check=False)
    page.get_by_role("link", name="Themes").click()
    expect(page.locator("#cards li")).to_have_count(2)
    check_page(page)
    saved = [(row["id"], row["theme_name"]) for row in saved_rows(page)]
    assert saved == [("m3", "mask, wear"), ("m0", "mask, wear"), ("m1", "mask, wear"), ("m2", ""), ("m4", "")]
    page.get_by_role("link", name="mask, wear").click()
    expect(page.locator("#cards .text")).to_have_text(["text 3", "text 0", "text 1"])
    assert [(row["theme"], row["repost"]) for row in saved_rows(page)] == [("1", ""), ("1", "1"), ("1", "1")]


def test_a_template_shows_each_wording_once(visit):
    cards = [Card(f"m{n}", f"text {n}") for n in range(5)]
    groups = [Group("template", "1", [0, 1, 2, 4]), Group("repost", "1", [0, 2, 4])]
    page = visit(write_gallery(gallery_page("Groups", cards, groups=groups)), check=False)
    page.get_by_role("link", name="Templates").click()
    page.get_by_role("link", name="2 wordings").click()
    expect(page.locator("#count")).to_have_text("2 wordings")
    expect(page.locator("#cards .text")).to_have_text(["text 0", "text 1"])
    page.get_by_role("link", name="and 2 reposts").click()
    expect(page.locator("#cards .text")).to_have_text(["text 0", "text 2", "text 4"])


def test_a_table_that_is_cut_off_says_so(tmp_path, visit):
    write_lines(tmp_path / "test.jsonl", [{"OCR": "x", "image": "1.png", "entity_list": ["fox"]}])
    answers = [Answer(0, "fox", "a_label_too_long_to_fit_on_a_phone", 1, {}, {})]
    page = visit(write_gallery(predictions_page(load_dataset(tmp_path / "test.jsonl"), answers)), check=False)
    page.wait_for_function("() => getComputedStyle(document.querySelector('.scroll'), ':before').content != 'none'")


def test_names_merge_only_by_spelling_or_by_the_users_word():
    apart = [
        "coronavirus",
        "wuhan coronavirus",
        "president",
        "vice president",
        "the president",
        "c",
        "c++",
        "कम",
        "काम",
    ]
    assert counted_as(apart, {}) == {name: name for name in apart}
    assert set(counted_as(["U.S.", "us", "u s", "us"], {}).values()) == {"us"}

    proposed = list(csv.reader(alias_table(Counter(apart), {}).splitlines()))
    assert proposed[1:] == [
        ["coronavirus", "", "1", "wuhan coronavirus"],
        ["president", "", "1", "vice president; the president"],
    ]
    write_table(Path("aliases.csv"), [*proposed, ["The President", "President"], ["PRESIDENT", "Head of State"]])
    merged = counted_as(apart, read_aliases("aliases.csv"))
    changed = {name: entity for name, entity in merged.items() if name != entity}
    assert changed == {"president": "Head of State", "the president": "Head of State"}


def test_a_rarer_name_is_proposed_for_a_commoner_one_and_never_the_reverse():
    mentions = {"donald trump": 90, "trump": 40, "donald tump": 2, "donadl trump": 1, "people": 50, "old people": 3}
    mentions |= {"iran": 9, "iraq": 4, "covid 19": 30, "covid 20": 1, "covid 18": 1}
    proposed = {row[0]: row[3] for row in csv.reader(alias_table(Counter(mentions), {}).splitlines()[1:])}
    assert proposed == {
        "trump": "donald trump",
        "old people": "people",
        "donald tump": "donald trump",
        "donadl trump": "donald trump; trump",
    }


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["name", "same_as"], ["a", "b"], ["b", "A"]], "circle"),
        ([["name", "same_as"], ["a", "b"], ["A", "c"]], "line 3"),
        ([["name", "alias"], ["a", "b"]], "same_as"),
    ],
)
def test_an_alias_file_that_is_unclear_is_refused(rows, cause):
    write_table(Path("aliases.csv"), rows)
    with pytest.raises(MemeError, match=cause):
        read_aliases("aliases.csv")
