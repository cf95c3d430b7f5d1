# ruff: noqa: F811
"""The codebook, and each browser's coder."""

import shutil
import tomllib
from pathlib import Path

import pytest
from browser import DESKTOP, check_page, chromium, visit  # noqa: F401
from page_client import Client
from playwright.sync_api import expect
from samples import COLOURS, FIXTURES, picture, read_csv, rewrite, write_table

from meme.app import open_page
from meme.tasks import load_dataset

TABLE, CODEBOOK = Path("posts.labels.csv"), Path("posts.codebook.toml")


@pytest.fixture
def posts(hub):
    write_table(Path("posts.csv"), [["id", "text"], *([f"m{number}", f"the cat {number}"] for number in range(30))])
    return "posts.csv"


def give(client, labels):
    state = client.tell("show")
    for label in labels:
        state = client.answer(state, [label] if isinstance(label, str) else label)
    return state


def given():
    return [(row["coder"], row["label"]) for row in read_csv(TABLE) if row["label"]]


@pytest.mark.parametrize("classes", [("N/A", "-", "?"), ("race", "gender", "race/gender"), ("=1+1", 'a "b"', "ü, ß")])
def test_whatever_the_page_takes_for_a_class_is_one_for_every_command(meme, posts, classes):
    with open_page(posts) as served:
        (client := Client(served.address)).set_up(classes)
        give(client, classes * 4)
    assert meme("estimate", posts)["counts"] == dict.fromkeys(classes, 4)
    assert sorted(load_dataset(TABLE).schema.labels) == sorted(classes)
    with open_page(posts) as served:
        assert Client(served.address).tell("show")["setup"] == {"classes": list(classes), "multi_label": False}


def test_classes_are_renamed_and_merged_in_every_table(meme, posts):
    CODEBOOK.write_text(
        '# Ours\nquestion = "Why?"\n[classes]\nharmfull = "It hurts."\nnasty = ""\nfine = "Not." # so\n'
    )
    write_table(Path("other.csv"), [["id", "label"], ["m0", "harmfull"], ["m1", "Nasty"]])
    with open_page(posts) as served:
        give(client := Client(served.address), ["harmfull", "nasty", "fine"])
        sheet = read_csv(TABLE)
        status, message = client.post("setup", setup={"classes": ["harmful", "fine"]}, renamed={"harmfull": "harmful"})
        assert status == 400 and b"nasty" in message
        client.set_up(["fine", "harmful"], renamed={"harmfull": "harmful", "nasty": "harmful"})
        give(Client(served.address, "Bo"), ["nasty"])
    assert given() == [("Ada", "harmful"), ("Ada", "harmful"), ("Ada", "fine"), ("Bo", "harmful")]
    codebook = tomllib.loads(text := CODEBOOK.read_text())
    assert (codebook["question"], codebook["classes"]) == ("Why?", {"fine": "Not.", "harmful": "It hurts."})
    assert "# Ours" in text and "# so" in text
    rewrite(TABLE, [*sheet[:2], sheet[2] | {"label": "nasty"}])
    assert meme("estimate", posts)["counts"] == {"fine": 0, "harmful": 4}
    assert meme("estimate", posts, "--labels", "other.csv", "--assume-random")["counts"] == {"fine": 0, "harmful": 2}


def test_several_can_be_unticked_once_each_label_has_one_class(meme, posts):
    with open_page(posts) as served:
        (client := Client(served.address)).set_up(["a", "b"], multi_label=True)
        give(client, [["a"], ["a", "b"]])
        status, message = client.post("setup", setup={"classes": ["a", "b"]})
        assert status == 400 and f"to {read_csv(TABLE)[1]['id']}." in message.decode()
        client.answer(client.tell("undo"), ["b"])
        assert client.set_up(["a", "b"])["setup"]["multi_label"] is False
    assert [label for _, label in given()] == ["a", "b"] and not meme("estimate", posts)["multi_label"]


def test_a_label_outside_the_codebook_is_named_and_can_be_taken_back(meme, posts):
    CODEBOOK.write_text('[classes]\nbad = ""\ngood = ""\n')
    meme("suggest", posts, "--random", "--count", 4)
    rewrite(TABLE, [row | {"label": "BAD"} for row in read_csv(TABLE)])
    assert meme("estimate", posts)["counts"] == {"bad": 4, "good": 0}
    sheet = read_csv(TABLE)
    rewrite(TABLE, [*sheet[:3], sheet[3] | {"label": "goood"}])
    for command in (("estimate", posts), ("run", TABLE, "--out", "model")):
        assert "line 5: 'goood' is not a class of posts.codebook.toml" in meme.fails(*command)
    rewrite(TABLE, sheet)
    assert meme("estimate", posts)["counts"] == {"bad": 4, "good": 0}
    assert "contradicts" in meme.fails("estimate", posts, "--multi-label")


def test_the_codebook_reaches_the_datas_own_labels_but_not_another_question(meme, posts):
    CODEBOOK.write_text('[classes]\n"N/A" = ""\ngood = ""\n[renamed]\nfine = "good"\n')
    write_table(Path("irony.csv"), [["id", "label"], ["m0", "ironic"], ["m1", "plain"]])
    result = meme("estimate", posts, "--labels", "irony.csv", "--assume-random")
    assert result["counts"] == {"ironic": 1, "plain": 1} and "is not used" in result["notes"][0]
    write_table(Path(posts), [["text", "label"], ["one", "n/a"], ["two", "fine"], ["three", "Good"]])
    data = load_dataset(posts)
    assert (data.schema.labels, data.targets.y.tolist()) == (("good", "N/A"), [1, 0, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[classes]\nnot harmful = ''", "not valid TOML"),
        ("several = 'no'\n[classes]\na = ''", "true or false"),
        ("classes = ['a', 'b']", "each line must read"),
        ("multi = true\n[classes]\na = ''", "unknown key `multi`"),
        ("question = 'Why?'", "has no class"),
        ("[classes]\na = ''\nA = ''", "are one class"),
        ("[classes]\na = ''\n[renamed]\nb = 'c'", "not under [classes]"),
    ],
)
def test_a_faulty_codebook_is_refused_with_the_cause(meme, posts, text, cause):
    CODEBOOK.write_text(text)
    assert cause in meme.fails("estimate", posts)


def test_the_classes_of_a_table_of_format_1_are_offered_in_their_order(hub, tmp_path):
    shutil.copytree(FIXTURES / "labels_1", tmp_path, dirs_exist_ok=True)
    with open_page("posts.csv") as served:
        setup = Client(served.address).tell("show")["setup"]
    assert setup == {"classes": ["smear", "fear", "slogan"], "multi_label": True}


def test_a_form_that_is_out_of_date_does_not_replace_the_classes(posts):
    with open_page(posts) as served:
        ann, bo = Client(served.address, "Ann"), Client(served.address, "Bo")
        before = bo.tell("show")["setup"]
        ann.set_up(["a", "b"], before=before)
        assert bo.set_up(["c", "d"], before=before)["setup"]["classes"] == ["a", "b"]


def test_one_coder_cannot_undo_or_replace_anothers_answer(meme, posts):
    with open_page(posts) as served:
        ann, bo = Client(served.address, "Ann"), Client(served.address, "Bo")
        ann.set_up(["a", "b"])
        ann.answer(ann.tell("show", key="m3"), ["a"])
        bo.answer(bo.tell("show", key="m3"), ["b"])
        bo.tell("undo")
        assert given() == [("Ann", "a")]
        ann.coder = "ANN "
        ann.answer(ann.tell("show", key="m3"), ["b"])
        assert given() == [("ANN", "b")]
        ann.coder = "Cy"
        assert "nothing to undo" in ann.tell("undo")["message"]
        ann.coder = ""
        assert ann.post("answer", key="m3", labels=["a"], before=None)[0] == 400


def test_two_browsers_keep_their_coders_and_one_renames_a_class(posts, chromium, visit):
    def press(page, key):
        shown = page.inner_text("#session-id")
        page.keyboard.press(key)
        expect(page.locator("#session-id")).not_to_have_text(shown)

    with open_page(posts) as served, chromium.new_context() as elsewhere:
        ann = visit(f"{served.address}#/tab=label", DESKTOP, check=False)
        ann.get_by_label("Classes").fill("harmfull\nfine")
        ann.get_by_label("Your name").fill("Ann")
        ann.keyboard.press("Enter")
        press(ann, "1")
        (bo := elsewhere.new_page()).goto(ann.url)
        expect(bo.get_by_label("Your name")).to_have_value("")
        expect(bo.get_by_label("Classes")).to_be_hidden()
        bo.get_by_label("Your name").fill("Bo")
        bo.keyboard.press("Enter")
        press(bo, "2"), press(ann, "2")
        ann.reload()
        expect(ann.locator("#coder")).to_have_text("Ann"), expect(bo.locator("#coder")).to_have_text("Bo")

        ann.get_by_role("button", name="Change classes").click()
        ann.get_by_label("Classes").fill("harmful\nfine")
        expect(ann.get_by_label("“harmfull” (1 label) becomes")).to_have_value("harmful")
        check_page(ann)
        ann.get_by_role("button", name="Save classes").click()
        expect(ann.locator("#classes")).not_to_contain_text("harmfull")
        expect(bo.locator("#classes")).not_to_contain_text("harmfull")
        press(bo, "1")
        ann.close(), bo.close()
    assert sorted(given()) == [("Ann", "fine"), ("Ann", "harmful"), ("Bo", "fine"), ("Bo", "harmful")]


def test_an_answer_under_a_former_name_counts_for_its_class(posts):
    with open_page(posts) as served:
        ann, bo = Client(served.address, "Ann"), Client(served.address, "Bo")
        ann.set_up(["harmfull", "fine"])
        shown = bo.tell("show")
        ann.set_up(["harmful", "fine"], renamed={"harmfull": "harmful"})
        bo.answer(shown, ["harmfull"])
        assert given() == [("Bo", "harmful")]


def test_a_former_name_is_given_only_back_to_its_class(posts):
    with open_page(posts) as served:
        ann = Client(served.address, "Ann")
        ann.set_up(["a", "b"])
        give(ann, ["a", "b"])
        ann.set_up(["c", "b"], renamed={"a": "c"})
        status, cause = ann.post("setup", setup={"classes": ["c", "b", "A"]})
        assert status == 400 and b"former name of 'c'" in cause
        ann.set_up(["a", "b"], renamed={"c": "a"})
        assert given() == [("Ann", "a"), ("Ann", "b")]


def test_new_classes_beside_the_datas_own_labels_are_another_question(meme, hub, visit):
    rows = [[f"m{number}", f"the cat {number}", ("bad", "good", "")[number % 3]] for number in range(30)]
    write_table(Path("posts.csv"), [["id", "text", "label"], *rows])
    with open_page("posts.csv", labels="irony.csv") as served:
        page = visit(f"{served.address}#/tab=label", DESKTOP, check=False)
        page.get_by_label("Classes").fill("ironic\nplain")
        page.get_by_label("Your name").fill("Ann")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="ironic").click()
        expect(page.locator("#labelled")).to_have_text("1 label")
        page.close()
    assert meme("estimate", "posts.csv", "--labels", "irony.csv")["counts"] == {"ironic": 1, "plain": 0}


def test_keys_that_somebody_else_moved_wait_and_a_faulty_codebook_is_shown(posts, visit):
    with open_page(posts) as served:
        bo = Client(served.address, "Bo")
        bo.set_up(["first", "second"])
        page = visit(f"{served.address}#/tab=label", DESKTOP, check=False)
        page.get_by_label("Your name").fill("Ann")
        page.keyboard.press("Enter")
        expect(page.locator("#coder")).to_have_text("Ann")
        bo.set_up(["new", "first", "second"])
        expect(page.locator("#new-classes")).to_be_visible()
        page.keyboard.press("1")
        page.get_by_role("button", name="Use the new keys").click()
        page.keyboard.press("2")
        expect(page.locator("#labelled")).to_have_text("1 label")
        CODEBOOK.write_text("[classes")
        expect(page.locator("#failures")).to_contain_text("not valid TOML")
        expect(page.locator("#failures")).to_be_in_viewport()
        page.close()
    assert given() == [("Ann", "first")]


def test_a_file_that_is_replaced_under_the_page_is_not_shown_for_the_meme_that_it_was(hub):
    for number in range(3):
        picture(Path(f"memes/{number}.png"), COLOURS[0], number, (8, 8))
    with open_page("memes") as served:
        ann = Client(served.address, "Ann")
        ann.set_up(["a", "b"])
        assert ann.tell("show", key="0.png")["card"]
        shutil.copy("memes/2.png", "memes/1.png")
        state = ann.tell("show", key="1.png")
        assert "card" not in state and "moved or changed" in state["obstacle"]


def test_a_colleagues_renaming_leaves_the_ticks(posts, visit):
    with open_page(posts) as served:
        bo = Client(served.address, "Bo")
        bo.set_up(["irony", "slur", "threat"], multi_label=True)
        page = visit(f"{served.address}#/tab=label", DESKTOP, check=False)
        page.get_by_label("Your name").fill("Ann")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="irony").click()
        bo.set_up(["irony", "slur", "violence"], multi_label=True, renamed={"threat": "violence"})
        expect(page.locator("#classes")).to_contain_text("violence")
        page.keyboard.press("2"), page.keyboard.press("Enter")
        expect(page.locator("#saved")).to_contain_text("Saved")
        page.close()
    assert given() == [("Ann", '["irony", "slur"]')]
