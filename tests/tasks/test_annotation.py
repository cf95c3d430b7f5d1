"""Several labels, coders' votes and the user's own groups, from training to answers."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from samples import read_lines, write_lines, write_table
from sklearn.metrics import f1_score, roc_auc_score

from meme.artifacts import Run, find_runs
from meme.ensemble import METHODS
from meme.tasks.items import Vote
from meme.tasks.targets import Targets

WORDS = "--head", "linear", "--features", "words"
TOPICS = {"cat": 0.5, "dog": 0.25, "fox": 0.1}


def tagged(count, seed, hint=0.9):
    """Each topic is mostly named where it applies, and seldom elsewhere. Some rows have none."""
    rng, records = random.Random(seed), []
    for row in range(count):
        labels = [topic for topic, share in TOPICS.items() if rng.random() < share]
        named = [
            topic
            for topic in TOPICS
            if rng.random() < (hint if topic in labels else 1 - hint) / (1 + (topic not in labels))
        ]
        records.append({"id": row, "text": " ".join([*named, f"n{seed}x{row}"]), "labels": labels})
    return records


def indicators(records):
    return [[topic in record["labels"] for topic in TOPICS] for record in records]


def test_several_labels_from_run_to_answers(meme):
    records = tagged(200, 0)
    records[0]["labels"].append("rare")
    write_lines(Path("data/train.jsonl"), records), write_lines(Path("data/test.jsonl"), new := tagged(200, 1))
    shown = meme("run", "data", "--out", "out")["validation"]
    meme("predict", "out", "data", "--out", "a.jsonl")
    answers = read_lines(Path("a.jsonl"))
    assert set(answers[0]["probabilities"]) == {*TOPICS, "rare"} and [] in [answer["labels"] for answer in answers]
    expected = f1_score(indicators(new), indicators(answers), average="micro")
    assert meme("evaluate", "out", "data", "--split", "test")["score"] == pytest.approx(expected)
    assert shown["metric"] == "micro-f1" and expected > 0.8 and shown["score"] == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("method", METHODS)
def test_every_ensemble_takes_several_labels(meme, method):
    write_lines(Path("a.jsonl"), tagged(150, 0))
    meme("train-head", "a.jsonl", "--out", "runs", *WORDS, "--features", "words+lengths")
    assert meme("ensemble", "runs", "--out", "model", "--method", method)["score"] > 0.75
    write_lines(Path("new.jsonl"), tagged(100, 1))
    assert meme("evaluate", "model", "new.jsonl")["score"] > 0.75


def test_thresholds_beat_one_half_where_the_evidence_is_weak(meme):
    write_lines(Path("a.jsonl"), tagged(400, 0, hint=0.35)), write_lines(Path("new.jsonl"), new := tagged(600, 1, 0.35))
    meme("train-head", "a.jsonl", "--out", "runs", *WORDS)
    meme("predict", "runs", "new.jsonl", "--out", "answers.jsonl")
    answers = read_lines(Path("answers.jsonl"))
    at_one_half = [[answer["probabilities"][topic] > 0.5 for topic in TOPICS] for answer in answers]
    tuned, plain = (f1_score(indicators(new), found, average="micro") for found in (indicators(answers), at_one_half))
    assert tuned > plain + 0.05


def test_vote_shares_and_majorities_by_hand():
    votes = [(Vote((0,)), Vote((0,)), Vote((1,))), (Vote((0,)), Vote((1,))), (), (Vote((1,)),)]
    targets = Targets.from_votes(votes, 2, multi_label=False)
    np.testing.assert_allclose(targets.shares, [[2 / 3, 1 / 3], [0.5, 0.5], [np.nan] * 2, [0, 1]], rtol=1e-6)
    assert targets.y.tolist() == [0, 0, -1, 1] and targets.decided.tolist() == [True, False, False, True]


def test_a_head_learns_the_vote_shares_and_is_scored_against_the_majority(meme):
    rows = [["id", "text", "coder", "label"]]
    for row in range(90):
        text, votes = [("sure", "aaaa"), ("mostly", "abbb"), ("tied", "aabb")][row % 3]
        rows += [[row, f"{text} n{row}", coder, vote] for coder, vote in enumerate(votes)]
    write_table(Path("votes.csv"), rows)
    run = Run(meme("train-head", "votes.csv", "--out", "runs", *WORDS)["runs"][0]["path"])
    assert (run.score, run.manifest.headline.examples) == (1, 60)
    meme("predict", "runs", "votes.csv", "--out", "a.jsonl")
    shares = [record["probabilities"]["a"] for record in read_lines(Path("a.jsonl"))[:3]]
    assert shares == pytest.approx([1, 0.25, 0.5], abs=0.1)


def test_a_group_column_keeps_translations_together_and_scores_go_by_language(meme):
    rng, rows = random.Random(0), [["meme", "language", "text", "label"]]
    for meme_id in range(60):
        label = rng.choice("ab")
        rows += [[meme_id, language, f"{language} m{meme_id}", label] for language in ("en", "de", "es", "hi")]
    write_table(Path("a.csv"), rows)
    command = "train-head", "a.csv", *WORDS, "--metric", "auroc"
    assert meme(*command, "--out", "leaky")["runs"][0]["score"] > 0.9
    assert meme(*command, "--out", "runs", "--group-column", "meme")["runs"][0]["score"] < 0.65
    assert find_runs(["runs"])[0].manifest.headline.groups == 60
    by = meme("evaluate", "leaky", "a.csv", "--by", "Language")["by"]["scores"]
    assert {name: found["examples"] for name, found in by.items()} == dict.fromkeys(("de", "en", "es", "hi"), 60)
    assert json.dumps(meme("run", "a.csv", "--out", "out", "--by", "language")["by"]["scores"]).count('"interval"') == 4


def test_scores_by_a_column_agree_with_scikit_learn(meme):
    def rows(seed):
        records = tagged(120, seed, hint=0.7)
        return [[r["text"], int("cat" in r["labels"]), f"2020-0{1 + r['id'] % 2}-1{r['id'] % 9}"] for r in records]

    write_table(Path("a.csv"), [["text", "label", "date"], *rows(0)])
    write_table(Path("new.csv"), [["text", "label", "date"], *(new := rows(1))])
    meme("train-head", "a.csv", "--out", "runs", *WORDS, "--metric", "auroc")
    meme("predict", "runs", "new.csv", "--out", "a.jsonl")
    chances = [record["probabilities"]["1"] for record in read_lines(Path("a.jsonl"))]
    by_month = meme("evaluate", "runs", "new.csv", "--by", "date")["by"]["scores"]
    assert by_month["2020-02"]["score"] == pytest.approx(roc_auc_score([row[1] for row in new[1::2]], chances[1::2]))
