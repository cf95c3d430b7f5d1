# ruff: noqa: F811
import csv
from pathlib import Path

import numpy as np
import pytest
from browser import DESKTOP, MARKUP, chromium, visit  # noqa: F401
from drawings import CAPTIONS, drawn_meme
from samples import ROLES, read_lines, write_lines, write_table
from sklearn.metrics import cohen_kappa_score

from meme.workflow.audit import audit

pytestmark = pytest.mark.slow


def audited(meme, *arguments):
    """The findings by title, and the tables by title, first cell and heading."""
    found = meme("audit", *arguments)
    tables = {
        table["title"]: {row[0]: dict(zip(table["header"], row, strict=True)) for row in table["rows"]}
        for table in found["tables"]
    }
    return found["findings"], tables


def test_a_planted_shortcut_a_leak_and_missing_images(meme, roles, visit):
    for split in ("train", "val"):
        path = roles / f"annotations/{split}.jsonl"
        named = [r | {role: [role + MARKUP] * bool(r[role]) for role in ROLES} for r in read_lines(path)]
        write_lines(path, [r | {"OCR": f"number {r['image']}"} for r in named])
    write_lines(path, read_lines(path) + read_lines(roles / "annotations/train.jsonl")[3:4])
    for number in range(5, 37):
        (roles / f"images/{number}.png").unlink()
    findings, tables = audited(meme, roles, "--out", "audit.html")

    assert tables["Shortcuts"]["entity only"]["macro-f1"] == "100.0"
    assert findings["Shortcuts"].startswith("Shortcut found") and "“entity only” scores 100.0" in findings["Shortcuts"]
    assert "text only" not in findings["Shortcuts"]
    assert tables["Duplicates across splits"]["val in train"]["same in all"] == "1 (3.0%)"
    assert findings["Duplicates across splits"].startswith("Leak found: 1 (3.0%) of the 33 val memes")
    assert tables["Missing images"]["train"]["memes lacking an image"] == "32 (50.0%)"
    assert tables["Class balance"]["hero"]["train examples"].startswith("16 (")
    assert findings["Shortcuts"] in visit("audit.html").inner_text(".findings")


def test_claims_have_no_shortcut_and_their_means_are_explained(meme, claims, visit):
    findings, tables = audited(meme, claims, "--out", "audit.html")
    assert set(tables["Shortcuts"]) >= {"claim only", "claim with its image"}
    assert float(tables["Shortcuts"]["claim only"]["weighted-f1"]) < 50 and "“claim" not in findings["Shortcuts"]
    means = tables["Means by class"]
    assert float(means["Support_Multimodal"]["image similarity"]) > float(means["Support_Text"]["image similarity"])
    assert means["Support_Text"]["word overlap"] == "1.00"
    assert "Word overlap is the share" in visit("audit.html", DESKTOP).inner_text("main")


def test_the_audit_encodes_only_what_a_run_needs(meme, table):
    meme("run", table, "--out", "out")
    assert Path("out/model/MODEL_CARD.md").is_file()

    def cached():
        return {
            (store["fingerprint"], store["output"], store["entries"])
            for store in meme("cache", "list")["stores"]
            if store["encoder"] != "reposts"
        }

    before = cached()
    findings, tables = audited(meme, table)
    assert cached() == before
    assert "does not read images" in meme.fails("audit", table, "--image-encoder", "text")
    assert tables["Shortcuts"]["text only"]["macro-f1"] == "100.0"
    assert findings["Duplicates across splits"].startswith("No leak found")


def test_reposts_that_cross_a_split_are_shown(meme, visit):
    rows = [["id", "image", "text", "label", "split"]]
    for number in range(12):
        picture = drawn_meme(number % 11, CAPTIONS[number % 11 % 5])
        picture.resize((240, 224) if number == 11 else picture.size).save(f"{number}.jpg", quality=70)
        rows.append(
            [f"m{number}", f"{number}.jpg", f"text {number}", "ab"[number % 2], "val" if number > 7 else "train"]
        )
    write_table(Path("data.csv"), rows)
    findings, tables = audited(meme, "data.csv", "--out", "audit.html", "--image-encoder", "")
    assert [(name, row["repost of"], row["kind"]) for name, row in tables["Reposts across splits"].items()] == [
        ("m11", "m0", "edited copy")
    ]
    assert [tables["Reposts across splits"]["m11"][column] for column in ("label", "its label")] == ["b", "a"]
    assert findings["Reposts across splits"].startswith("The labels differ in 1 (100.0%) of the 1 pair")
    assert "1 (25.0%) of the 4 val memes" in findings["Duplicates across splits"]
    assert findings["Shortcuts"].endswith("No probe looked at the pictures.")
    assert visit("audit.html").locator(".pairs img").count() == 2

    write_table(Path("data.csv"), [*rows[:-1], [*rows[-1][:-1], "test"]])
    findings, tables = audited(meme, "data.csv", "--image-encoder", "")
    assert "label" not in tables["Reposts across splits"]["m11"] and "Reposts across splits" not in findings


def test_alpha_and_each_coders_agreement(meme):
    """Alpha is 1 - (n - 1) * disagreements / sum of n_c * n_k, over the coincidences of the examples' votes."""
    random = np.random.default_rng(0)
    truth = random.integers(3, size=40)
    votes = {
        "ann": truth,
        "bo": truth,
        "cy": truth,
        "di": np.where(np.arange(40) % 2, truth, random.integers(3, size=40)),
    }
    rows = [[n, f"text {n}", coder, "abc"[own[n]], "train"] for n in range(40) for coder, own in votes.items()]
    rows += [
        [n, f"text {n}", coder, label, "test"]
        for n in range(40, 60)
        for coder, label in zip(votes, "abca", strict=True)
    ]
    write_table(Path("data.csv"), [["id", "text", "coder", "label", "split"], *rows])
    findings, tables = audited(meme, "data.csv", "--image-encoder", "")

    counts = sum(np.eye(3)[own] for own in votes.values())
    disagreements = (4**2 - (counts**2).sum(1)).sum() / (4 - 1)
    alpha = 1 - (160 - 1) * disagreements / (160**2 - (counts.sum(0) ** 2).sum())
    assert float(tables["Coders' agreement"]["(all classes)"]["alpha"]) == pytest.approx(alpha, abs=1e-3)
    assert f"alpha is {alpha:.2f}, from 160 votes on 40 examples" in findings["Coders' agreement"]
    coders = tables["Each coder"]
    assert list(coders) == ["di", "ann", "bo", "cy"] and coders["bo"]["agrees with the others"] == "40 (100.0%)"
    assert float(coders["di"]["kappa"]) == pytest.approx(cohen_kappa_score(votes["di"], truth), abs=1e-3)


def test_planted_label_errors_are_listed_and_nothing_is_edited(meme):
    def write(test_labels):
        rows = [["id", "text", "label", "split"]]
        for n in range(240):
            split, is_flipped = ("train", "train", "val", "test")[n // 2 % 4], n in (8, 21, 49)
            label = test_labels[n % 2] if split == "test" else "ab"[(n + is_flipped) % 2]
            rows.append([f"={n}", f"cue{n % 2} {f'hint{n % 2} ' * (n % 3 > 0 or is_flipped)}n{n}", label, split])
        write_table(Path("data.csv"), rows)
        return Path("data.csv").read_bytes()

    content = write("ab")
    checks = audit("data.csv", review="review.csv", image_encoder="")
    listed = list(csv.DictReader(Path("review.csv").read_text().splitlines()))
    expected = {("'=8", "b", "a"), ("'=21", "a", "b"), ("'=49", "a", "b")}
    assert {(row["id"], row["label"], row["suggestion"]) for row in listed} == expected
    assert "data itself" in meme.fails("audit", "data.csv", "--review", "data.csv", "--overwrite")
    assert Path("data.csv").read_bytes() == content
    write("ba")
    assert audit("data.csv", image_encoder="") == checks


def test_several_labels_with_votes(meme, visit):
    rows = []
    for n in range(90):
        said = [label for label, step in (("fear", 2), ("mockery", 3)) if n % step == 0]
        labels = [] if n == 4 else said
        text = f"{' '.join(said)} n{n}"
        rows += [{"id": n, "text": text, "coder": coder, "labels": labels} for coder in ("ann", "bo")]
        rows.append({"id": n, "text": text, "coder": "cy", "labels": [label for label in labels if label == "fear"]})
    write_lines(Path("data.jsonl"), rows)
    _, tables = audited(meme, "data.jsonl", "--out", "audit.html", "--image-encoder", "")
    assert tables["Coders' agreement"]["fear"]["alpha"] == "1.000"
    assert tables["Coders' agreement"]["mockery"]["unanimous examples"] == "60 (66.7%)"
    assert tables["Each coder"]["cy"]["agrees with the others"] == "150 (83.3%)"
    doubts = [(name, row["suggestion"], row["label"]) for name, row in tables["Likely label errors"].items()]
    assert doubts == [("4", "add", "fear")]
    assert "only one split" in visit("audit.html").inner_text(".findings")


@pytest.mark.parametrize("suffix", ["md", "csv", "tex", "txt", "json"])
def test_random_labels_give_no_shortcut_and_no_suggestion(meme, suffix):
    random = np.random.default_rng(2)
    rows = [[f"w{random.integers(30)} {'n' * random.integers(9)}{n}", "ab"[random.integers(2)]] for n in range(200)]
    write_table(Path("data.csv"), [["text", "label"], *rows])
    _, tables = audited(meme, "data.csv", "--out", f"audit.{suffix}", "--image-encoder", "")
    assert not tables["Likely label errors"] and "image only" not in tables["Shortcuts"]
    assert "No shortcut found" in Path(f"audit.{suffix}").read_text(encoding="utf-8")


def test_a_picture_that_unlike_memes_share_is_shown_and_a_viral_meme_is_not(meme, tmp_path, visit):
    notice, viral = drawn_meme(1, "NO LONGER AVAILABLE"), drawn_meme(2, CAPTIONS[0])
    rows = []
    for number in range(30):
        side = 320 - 20 * (number % 2)
        image = notice.resize((side, side)) if number < 6 else viral if number < 13 else drawn_meme(number, "")
        image.save(tmp_path / f"{number}.png")
        rows.append([f"{number}.png", CAPTIONS[0] if 6 <= number < 13 else f"joke number {number}", "ab"[number % 2]])
    write_table(tmp_path / "posts.csv", [["image", "text", "label"], *rows])
    findings, tables = audited(meme, "posts.csv", "--image-encoder", "", "--out", "audit.html")
    assert {name: row["memes"] for name, row in tables["Pictures that many share"].items()} == {"0.png": "6 (20.0%)"}
    assert "the same picture as 0.png" in findings["Pictures that many share"]
    assert visit("audit.html").locator("li", has_text="in 6 memes").locator("img").count() == 1
