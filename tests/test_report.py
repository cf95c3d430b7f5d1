import csv
from pathlib import Path

import pytest
from browser import MARKUP, chromium, visit  # noqa: F401
from samples import read_lines, write_lines, write_table
from scipy import stats

from meme.heads import train_head


def test_the_comparison_in_every_format(meme, roles):
    meme("featurize", roles)
    runs = train_head(roles, "runs", samplers=["micro", "macro"], seeds=3, epochs=1, epoch_size=64)
    best, other = meme("report", "runs", "--out", "a.csv", "--plots", "plots")["comparison"]
    scores = [[run.score for run in runs if run.manifest.name == row["name"]] for row in (best, other)]
    assert other["seed_p_value"] == pytest.approx(
        stats.ttest_ind(*scores, equal_var=False, alternative="greater").pvalue
    )
    assert (
        other["deviation"] == pytest.approx(stats.tstd(scores[1]))
        and best["interval"][0] < best["mean"] < best["interval"][1]
    )
    assert "hero R" in next(csv.reader(Path("a.csv").read_text().splitlines()))
    assert {path.stem for path in Path("plots").iterdir()} == {"confusion", "curves", "samplers", "entities"}
    meme("report", "runs", "--out", "a.tex"), meme("report", "runs", "--out", "a.md")
    assert r"$\pm$" in Path("a.tex").read_text() and r"95\% interval" in Path("a.tex").read_text()
    assert f"| {best['name']} | 3 |" in Path("a.md").read_text()


def test_pages_keep_markup_as_text(meme, roles, visit):
    for path in (roles / "annotations").iterdir():
        more = "entity_list" if "test" in path.name else "victim"
        write_lines(path, [r | {"OCR": r["OCR"] + MARKUP, more: [*r[more], MARKUP]} for r in read_lines(path)])
    meme("featurize", roles), meme("train-head", roles, "--out", "runs", "--epochs", 1, "--epoch-size", 8)
    meme("report", "runs", "--out", "report.html"), meme("predict", "runs", roles, "--out", "gallery.html")
    for name in ("report.html", "gallery.html"):
        page = visit(name)
        assert MARKUP in page.locator(".text").first.inner_text() and "not a fact about anyone" in page.inner_text(
            "main"
        )
        assert page.locator(".cards img").count() > 0
    roles.rename("elsewhere")
    assert "--data" in meme.run("report", "runs", "--out", "without.html").err
    meme("report", "runs", "--out", "found.html", "--data", "elsewhere")
    assert visit("found.html").locator(".cards img").count() > 0


def test_a_claim_shows_both_images_and_its_passage(meme, claims, visit):
    meme("featurize", claims, "--encoder", "passages")
    meme("train-head", claims, "--out", "runs", "--head", "linear"), meme("predict", "runs", claims, "--out", "a.html")
    card = visit("a.html").locator("#cards li").first
    assert card.locator("img").count() == 2 and card.locator("blockquote").inner_text()


def audited(meme, *arguments):
    return {table["title"]: {row[0]: row[1:] for row in table["rows"]} for table in meme("audit", *arguments)["tables"]}


def test_audit_finds_a_planted_shortcut_and_duplicates(meme, roles, visit):
    for split in ("train", "val"):
        memes = read_lines(path := roles / f"annotations/{split}.jsonl")
        write_lines(
            path, [r | {role: [role] * bool(r[role]) for role in ("hero", "villain", "victim", "other")} for r in memes]
        )
    write_lines(path, read_lines(path) + read_lines(roles / "annotations/train.jsonl")[3:4])
    found = audited(meme, roles, "--out", "audit.html")
    assert (
        found["Shortcuts"]["entity only"] == ["100.0"] and found["Duplicates across splits"]["val in train"][0] == "1"
    )
    assert found["Class balance"]["train"][1].startswith("16 (") and "entity only" in visit("audit.html").inner_text(
        "main"
    )


def test_audit_of_claims_and_tables(meme, claims, table):
    found = audited(meme, claims)
    assert (
        set(found["Shortcuts"]) >= {"claim only", "claim with its image"}
        and float(found["Shortcuts"]["claim only"][0]) < 50
    )
    similarity = list(map(float, found["Means by class"]["image similarity"]))
    assert similarity[0] > similarity[1] and "document word overlap" in found["Means by class"]
    assert audited(meme, table)["Shortcuts"]["text only"] == ["100.0"]
    write_table(Path("words.csv"), [["text", "label"], *([f"w{n} {n % 2}", n % 2] for n in range(20))])
    assert "image only" not in audited(meme, "words.csv")["Shortcuts"]
