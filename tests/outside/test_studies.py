"""Answers and vectors in `estimate`, `suggest` and the page. The memes' own words tell nothing of the label."""

import random
from pathlib import Path

import numpy as np
import pytest
from samples import read_csv, write_table

from meme.app import open_page
from meme.featurize import Corpus
from meme.study.labels.rounds import fit_coding, space_of
from meme.study.memes import Memes
from meme.study.statistics.draws import Coding
from meme.study.statistics.sampling import draw_at_random
from meme.study.statistics.shares import estimate_shares
from meme.study.statistics.weights import weigh

SIZE = 1200
TRUTH = np.random.default_rng(0).random(SIZE) < 0.3
NAMES = np.array(["no", "yes"])


@pytest.fixture
def memes(hub):
    rng = random.Random(0)
    words = ["cat", "dog", "town", "good", "bad", "walks", "the", "is"]
    rows = [[f"m{number}", f"{' '.join(rng.choices(words, k=3))} {rng.random()}"] for number in range(SIZE)]
    write_table(Path("memes.csv"), [["id", "text"], *rows])
    return "memes.csv"


@pytest.fixture
def drawn(meme, memes):
    """(memes,) booleans: a random sample, which is labelled."""
    table = Path(meme("suggest", memes, "--random", "--count", 200)["out"])
    rows = [row | {"label": NAMES[int(TRUTH[int(row["id"][1:])])]} for row in read_csv(table)]
    write_table(table, [list(rows[0]), *(row.values() for row in rows)])
    return np.isin(np.arange(SIZE), [int(row["id"][1:]) for row in rows])


def noisy(right):
    return TRUTH ^ (np.random.default_rng(1).random(SIZE) > right)


def write_answers(says_yes, answered=None, names=NAMES, **more):
    columns = {"id": [f"m{number}" for number in range(SIZE)], "label": names[says_yes * 1], **more}
    rows = [
        row for number, row in enumerate(zip(*columns.values(), strict=True)) if answered is None or answered[number]
    ]
    write_table(Path("a.csv"), [list(columns), *rows])
    return "a.csv"


def width(share):
    return share["high"] - share["low"]


@pytest.mark.parametrize("names", [NAMES, np.array(["benign", "toxic"])])
def test_good_answers_narrow_the_share_and_are_named_in_the_method(meme, memes, drawn, names):
    result = meme("estimate", memes, "--answers", write_answers(noisy(0.95), names=names))
    share = result["shares"]["yes"]
    assert share["low"] < TRUTH.mean() < share["high"]
    assert width(share) < 0.65 * width(result["labels_alone"]["yes"])
    assert "the answers “a”" in result["method"] and result["notes"] == []


def test_telling_vectors_narrow_the_share(meme, memes, drawn):
    np.save("v.npy", np.random.default_rng(0).normal(size=(SIZE, 20)) + 3 * TRUTH[:, None])
    result = meme("estimate", memes, "--vectors", "v.npy")
    assert width(result["shares"]["yes"]) < 0.7 * width(result["labels_alone"]["yes"])


@pytest.mark.parametrize(
    ("says_yes", "answered"),
    [
        (~noisy(0.9), None),
        (np.ones(SIZE, bool), None),
        (noisy(0.5), None),
        (noisy(0.95) | (np.arange(SIZE) % 3 == 0), None),
        (noisy(0.95), ~TRUTH | (np.arange(SIZE) % 4 == 0)),
    ],
    ids=["the opposite", "always yes", "at random", "biased", "refuses most cases"],
)
@pytest.mark.slow
def test_the_interval_holds_however_bad_the_answers(memes, says_yes, answered):
    space = space_of(Memes.of(Corpus.open(memes, answers=write_answers(says_yes, answered))), False)
    space, covered = np.hstack([space[:, :8], space[:, -2:]]), 0
    for seed in range(300):
        coding = Coding(SIZE, list(NAMES))
        for draw in draw_at_random(coding.pool(), 120, np.random.default_rng(seed), None):
            coding.record(draw)
            coding.vote(draw.row, [int(TRUTH[draw.row])])
        interval = estimate_shares(weigh(coding), fit_coding(space, coding).probabilities)
        covered += interval.low[0, 1] <= TRUTH.mean() <= interval.high[0, 1]
    assert covered / 300 > 0.92


@pytest.mark.parametrize(
    "cause", ["more often", "those of a.csv", "surer", "other labels", "may have seen", "trained on"]
)
def test_answers_that_favour_the_drawn_memes_are_not_used(meme, memes, drawn, cause):
    says_yes, files = np.where(drawn, noisy(0.9), noisy(0.8)), ["--answers", "a.csv"]
    if cause == "more often":
        write_answers(noisy(0.95), drawn)
    elif cause == "those of a.csv":
        Path(write_answers(says_yes, ~drawn)).rename("rest.csv")
        write_answers(says_yes, drawn)
        files += ["--answers", "rest.csv"]
    elif cause == "other labels":
        write_answers(np.where(drawn, noisy(0.9), noisy(0.9) | (np.arange(SIZE) % 3 == 0)))
    elif cause == "may have seen":
        write_answers(np.where(drawn, TRUTH, noisy(0.8)))
    elif cause == "surer":
        write_answers(says_yes, p_yes=0.5 + (says_yes - 0.5) * np.where(drawn, 0.95, 0.4))
    else:
        write_answers(says_yes, learned_from=drawn)
    result = meme("estimate", memes, *files)
    assert result["shares"] == meme("estimate", memes)["shares"]
    assert cause in result["notes"][0] and "“a”" not in result["method"]


def test_a_weighted_draw_goes_where_the_answers_leave_doubt(meme, memes, drawn):
    answered = np.arange(SIZE) % 2 == 0
    rows = meme("suggest", memes, "--weighted", "--count", 200, "--answers", write_answers(TRUTH, answered))["rows"]
    assert np.mean([answered[int(row["id"][1:])] for row in rows]) < 0.42


def test_the_pages_model_reads_the_answers(memes, drawn):
    with open_page(memes, answers=write_answers(noisy(0.95))) as page:
        page.prepare()
        assert page._session.learner.scores[-1]["value"] > 0.85
