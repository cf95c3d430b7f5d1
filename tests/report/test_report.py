# ruff: noqa: F811
import base64
import csv
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import DESKTOP, MARKUP, check_page, chromium, visit  # noqa: F401
from samples import FIXTURES, read_lines, write_lines, write_table
from scipy import stats
from sklearn import metrics

from meme.artifacts import Run
from meme.heads import HEADS, train_head
from meme.report import model_card, sources
from meme.report.statistics import p_values_against_first
from meme.report.wording import guess_in_words, metric_meaning
from meme.support.checkpoints.published import PUBLISHED
from meme.tasks import Schema
from meme.tasks.metrics import METRICS
from meme.tasks.targets import Targets
from meme.training.guessing import best_guess, shuffled_score
from meme.training.resampling import paired_p, resampled_scores

FORMAT_1 = FIXTURES / "format_1"
WORDS = ["--head", "linear", "--features", "words"]


def noisy_table(path, rows=120, labels=("calm", "angry", "sad")):
    """A word tells the label, but every eighth label is wrong."""
    lines = [["id", "text", "label"]]
    for row in range(rows):
        said = row % len(labels)
        lines.append([f"secret{row}", f"cue{said} private{row}", labels[(said + (row % 8 == 0)) % len(labels)]])
    write_table(Path(path), lines)


def matrix_on(page):
    rows = page.locator(".matrix tbody tr").all()
    return [[int(count) for count in row.locator("td").all_inner_texts()] for row in rows]


def test_the_comparison_in_every_format(meme, roles):
    meme("featurize", roles)
    runs = train_head(roles, "runs", samplers=["micro", "macro"], seeds=3, epochs=2, epoch_size=64)
    best, other = meme("report", "runs", "--out", "a.csv", "--plots", "plots")["comparison"]
    scores = [[run.score for run in runs if str(run.path) in row["runs"]] for row in (best, other)]
    welch = stats.ttest_ind(*scores, equal_var=False, alternative="greater")
    assert other["seed_p_value"] == pytest.approx(welch.pvalue)
    assert other["deviation"] == pytest.approx(stats.tstd(scores[1]))
    assert best["interval"][0] < best["mean"] < best["interval"][1]
    assert {best["name"], other["name"]} == {"Neural network, sampler micro", "Neural network, sampler macro"}

    saved = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert saved[0]["run"] == best["name"] and "hero R" in saved[0]
    charts = {"confusion", "curves", "samplers", "entities"}
    assert {path.name for path in Path("plots").iterdir()} == {f"{c}.{kind}" for c in charts for kind in ("png", "pdf")}
    for pdf in map(Path.read_bytes, Path("plots").glob("*.pdf")):
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf
    assert Path("plots/curves.png").read_bytes().startswith(b"\x89PNG")
    for suffix in ("tex", "md", "html"):
        meme("report", "runs", "--out", f"a.{suffix}")
    assert r"$\pm$" in Path("a.tex").read_text() and "over 3 seeds" in Path("a.tex").read_text()
    assert re.search(rf"\| {best['name']} +\| +3 \|", Path("a.md").read_text())
    page = Path("a.html").read_text()
    assert re.search(r'alt="[^"]* by epoch, for (micro, macro|macro, micro)\.', page)
    assert "the best of 2 runs" in page and "seeds 0, 1 and 2" in page


def test_the_best_of_many_equal_runs_is_seldom_called_better():
    """Setting each run against the one that happened to win would find a difference in most trials."""
    random, false_alarms, naive_alarms = np.random.default_rng(0), 0, 0
    truth = np.eye(2, dtype=bool)[random.integers(2, size=150)]

    def resampled(accuracies):
        answers = [truth ^ (random.random((150, 1)) > accuracy) for accuracy in accuracies]
        scores = np.array([resampled_scores("accuracy", truth, own, own, np.arange(150)) for own in answers])
        return scores[np.argsort(-scores.mean(1))]

    for _ in range(60):
        scores = resampled([0.7] * 8)
        false_alarms += p_values_against_first(scores).min() <= 0.05
        naive_alarms += paired_p(scores[0] - scores[-1]) <= 0.05
    assert false_alarms <= 7 and naive_alarms >= 20
    assert (p_values_against_first(resampled([0.95] + [0.7] * 7))[1:] <= 0.05).all()


def test_guessing_scores_as_in_scikit_learn():
    random = np.random.default_rng(0)
    y, answers = (random.choice(3, 3000, p=shares) for shares in ([0.2, 0.7, 0.1], [0.3, 0.4, 0.3]))
    targets = Targets(np.eye(3, dtype=np.float32)[y])
    schema = Schema("classify", ("a", "b", "c"), ("a", "b", "c"), "macro-f1")
    guess = best_guess("macro-f1", targets, targets.truth)
    assert "“b”" in guess_in_words(guess, schema) and guess.score == pytest.approx(
        metrics.f1_score(y, [1] * 3000, average="macro")
    )
    dealt = np.mean([metrics.f1_score(y, random.permutation(answers), average="macro") for _ in range(20)])
    assert shuffled_score("macro-f1", targets.truth, np.eye(3, dtype=bool)[answers]) == pytest.approx(dealt, abs=0.01)
    assert best_guess("auroc", targets, targets.truth).score == 0.5

    several = Targets((random.random((500, 3)) < [0.5, 0.05, 0.6]).astype(float), multi_label=True)
    guess = best_guess("micro-f1", several, several.truth)
    assert "2 commonest labels, “c” and “a”" in guess_in_words(guess, schema)
    assert guess.score == pytest.approx(metrics.f1_score(several.truth, [[1, 0, 1]] * 500, average="micro"))


def test_the_page_concludes_and_lists_each_mistake_once(meme, visit):
    noisy_table("data.csv")
    meme("train-head", "data.csv", "--out", "runs", *WORDS)
    meme("train-head", "data.csv", "--out", "runs", "--head", "linear", "--features", "lengths")
    best, _ = meme("report", "runs", "--out", "a.html")["comparison"]
    page = visit("a.html", DESKTOP)
    opening = page.inner_text(".summary")
    weakest = min(best["per_class"], key=lambda label: best["per_class"][label]["f1"])
    assert f"macro-F1 is {100 * best['mean']:.1f}" in opening and f"weakest class is “{weakest}”" in opening
    assert "commonest class" in opening and "scores 16.7" in opening and "clearly better than guessing" in opening
    assert "really better than “Logistic regression on lengths”" in opening
    assert matrix_on(page) == Run(best["runs"][0]).manifest.headline.confusion
    assert not page.get_by_role("heading", name="Samplers").count()

    assert sorted(page.locator(".cards .note").all_inner_texts()) == sorted(f"id secret{n}" for n in range(0, 120, 8))
    sureness = [int(re.search(r"(\d+)% likely", remark)[1]) for remark in page.locator(".remark").all_inner_texts()]
    assert sureness == sorted(sureness, reverse=True)
    assert "120 labelled examples" in page.inner_text("#methods") and "5-fold" in page.inner_text("#methods")


def test_a_model_of_random_labels_is_not_called_better_than_guessing(meme):
    """Under macro-F1 it does beat the commonest class."""
    random = np.random.default_rng(1)
    rows = [[f"w{random.integers(40)} w{random.integers(40)} n{n}", "ab"[random.integers(2)]] for n in range(300)]
    write_table(Path("data.csv"), [["text", "label"], *rows])
    (run,) = train_head("data.csv", "runs", heads=["linear"], features=["words"])
    assert run.manifest.headline.interval[0] > 0.36 and "do not show that the model is better" in model_card(run)


def test_pages_keep_markup_as_text(meme, roles, visit):
    for path in (roles / "annotations").iterdir():
        more = "entity_list" if "test" in path.name else "victim"
        write_lines(path, [r | {"OCR": r["OCR"] + MARKUP, more: [*r[more], MARKUP]} for r in read_lines(path)])
    meme("featurize", roles), meme("train-head", roles, "--out", "runs", "--epochs", 2, "--epoch-size", 8)
    roles.rename("elsewhere")
    assert "--data" in meme.run("report", "runs", "--out", "without.html").err
    meme("report", "runs", "--out", "found.html", "--data", "elsewhere")
    page = visit("found.html")
    assert MARKUP in page.locator(".text").first.inner_text() and "not a fact about anyone" in page.inner_text("main")
    ids = page.locator(".cards .note").all_inner_texts()
    assert len(set(ids)) == len(ids) < page.locator(".remark").count()
    page.locator(".enlarge").first.click()
    assert page.locator("#enlarged img").bounding_box()["width"] > 300


def test_several_labels_with_votes_and_a_ranking_metric(meme, visit):
    rows = []
    for meme_id in range(60):
        labels = [label for label, step in (("fear", 2), (MARKUP, 3)) if meme_id % step == 0]
        text = f"{'boo' * (meme_id % 2 == 0)} n{meme_id}"
        rows += [{"id": meme_id, "text": text, "coder": n, "labels": labels if n else ["fear"]} for n in range(3)]
    write_lines(Path("data.jsonl"), rows)
    meme("train-head", "data.jsonl", "--out", "runs", *WORDS, "--metric", "auroc")
    meme("report", "runs", "--out", "a.html", "--card", "card.md", "--plots", "plots")
    page = visit("a.html")
    assert "AUROC is" in page.inner_text(".summary") and "scores 50.0" in page.inner_text(".summary")
    assert sorted(found + missed for found, missed, *_ in matrix_on(page)) == [20, 30]
    assert "shares of their votes" in page.inner_text("#methods")
    assert "<img" not in Path("card.md").read_text().replace(r"\<", "")


def test_a_stacked_model_of_claims(meme, claims, visit):
    meme("featurize", claims, "--encoder", "passages")
    meme("train-head", claims, "--out", "text", "--head", "linear", "--view", "text")
    meme("train-head", claims, "--out", "runs", "--head", "tree", "--features", "lengths", "--stack", "text")
    meme("report", "runs", "text", "--out", "a.html")
    page = visit("a.html")
    methods = page.inner_text("#methods")
    assert "earlier stage, with 3 classes" in methods and "fitted on that split" in methods
    assert page.locator(".cards li").first.locator("img").count() == 2


def test_the_methods_say_when_the_final_model_learned_from_validation(meme, table):
    for again in (False, True):
        (run,) = train_head(table, "runs", heads=["linear"], features=["words"], learn_from_val=again)
        card = model_card(run)
        assert ("fitted again on both splits" in card) == again and "cross-validation" not in card


def test_a_model_has_a_card_that_is_replaced_only_if_unedited(meme, tmp_path):
    noisy_table("data.csv")
    meme("featurize", "data.csv", "--encoder", "text")
    meme("train-head", "data.csv", "--out", "runs", "--head", "linear", "--features", "text+words", "--seeds", 2)
    score = meme("ensemble", "runs", "--out", "model")["validation"]
    path, encoder = Path("model/MODEL_CARD.md"), Run("model").members[0].manifest.encoders[0]
    card = Run("model").checked(path.name).read_text(encoding="utf-8")
    low, high = (f"{100 * end:.1f}" for end in score["interval"])
    assert f"{100 * score['score']:.1f} on 120 examples (95% percentile bootstrap interval {low} to {high}" in card
    assert f"{encoder.checkpoint} (revision {encoder.revision[:12]}" in card and "Apache-2.0" in card
    assert "[@reimers2019sbert]" in card and "@inproceedings{reimers2019sbert," in card and "xgboost," not in card
    assert not re.search(f"secret|private|cue|{re.escape(str(tmp_path))}", card)
    assert card == model_card("model")

    meme("ensemble", "model", "--out", "outer")
    assert [found.parent.name for found in Path("outer").rglob(path.name)] == ["outer"]
    meme("ensemble", "runs", "--out", "model", "--method", "median", "--overwrite")
    assert "median" in path.read_text(encoding="utf-8")
    path.write_text("My own notes")
    assert path.name in meme.fails("ensemble", "runs", "--out", "model", "--overwrite")
    assert path.read_text() == "My own notes"


def test_a_run_of_format_1_gets_a_page_and_a_card(meme, visit):
    old = shutil.copytree(FORMAT_1, Path("old"))
    meme("report", old / "model", "--out", "a.html", "--card", "a.md", "--data", old / "data", "--cache", old / "cache")
    stored = json.loads((old / "model/manifest.json").read_text())
    assert matrix_on(visit("a.html")) == stored["scores"]["val"]["confusion"]
    card = Path("a.md").read_text(encoding="utf-8")
    assert "id and the data's path" in card
    assert "also chose the" in card and "other folds made" not in card


def test_every_checkpoint_metric_and_reference_is_described():
    assert all(each.reference for each in PUBLISHED.values() if each.commit) and all(map(metric_meaning, METRICS))
    keys = {each.reference for each in PUBLISHED.values()} - {""}
    for key in {*keys, *(head.reference for head in HEADS.values()), sources.SAMPLER_REFERENCE} - {""}:
        entry = sources.bibtex_for([sources.cite(key)])
        assert key in entry and entry.count("{") == entry.count("}")


@pytest.mark.filterwarnings("error:Glyph")
def test_a_chart_on_the_page_has_labels_of_any_script_as_text(meme):
    labels = ["仇恨<b>", "नफ़रत"]
    write_table(Path("a.csv"), [["text", "label"], *([f"the cat {n}", labels[n % 2]] for n in range(40))])
    meme("featurize", "a.csv", "--encoder", "text")
    meme("train-head", "a.csv", "--out", "runs", "--epochs", 2)
    meme("report", "runs", "--out", "a.html")
    charts = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', Path("a.html").read_text(encoding="utf-8"))
    texts = {text for chart in charts for text in ElementTree.fromstring(base64.b64decode(chart)).itertext()}
    assert texts.issuperset(labels)
