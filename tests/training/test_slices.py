"""`--by entity` and `--by folder`, against scores worked out from the model's answers."""

import random
from collections import Counter
from pathlib import Path

import pytest
from samples import ROLES, read_lines, write_lines
from sklearn.metrics import f1_score

from meme.report.score_tables import slice_table
from meme.support.errors import MemeError
from meme.tasks.breakdown import break_down, break_down_memes
from meme.tasks.loading.from_files import load_dataset

WORDS = "--head", "linear", "--features", "words"


def write_memes(**columns):
    """Two topics. A meme's words mostly tell its first entity's role, and its second entity is a rare one."""
    rng = random.Random(0)
    for topic in ("farm", "sea"):
        for split in ("train", "val"):
            records = []
            for number in range(40):
                role, name = rng.choice(ROLES), f"{topic}{split}{number}"
                record = {"image": f"{name}.png", "OCR": f"{role if number % 3 else 'hero'} {name}"}
                record |= {each: [] for each in ROLES}
                record[role].append(rng.choice(["fox", "fox", "Fox", "owl"]))
                record["other"].append(f"guest {name}")
                records.append(record | {heading: values[number % 2] for heading, values in columns.items()})
            write_lines(Path("memes", topic, "annotations", f"{split}.jsonl"), records)


def pairs_of(records):
    return {(record["image"], name): role for record in records for role in ROLES for name in record[role]}


def test_scores_by_entity_and_by_folder_agree_with_scikit_learn(meme):
    write_memes()
    meme("train-head", "memes", "--out", "runs", *WORDS)
    meme("predict", "runs", "memes", "--out", "answers.jsonl")
    answers = pairs_of(read_lines(Path("answers.jsonl")))
    truth = pairs_of(record for path in Path("memes").rglob("val.jsonl") for record in read_lines(path))

    def check(found, pairs):
        labels, given = [truth[pair] for pair in pairs], [answers[pair] for pair in pairs]
        mistakes = Counter(pair for pair in zip(labels, given, strict=True) if pair[0] != pair[1])
        commonest = found["commonest_mistake"]
        assert (found["examples"], found["wrong"]) == (len(pairs), mistakes.total())
        assert found["score"] == pytest.approx(f1_score(labels, given, average="macro"))
        assert commonest["count"] == mistakes[commonest["label"], commonest["answer"]] == max(mistakes.values())

    by_folder = meme("evaluate", "runs", "memes", "--by", "folder")["by"]["scores"]
    assert list(by_folder) == ["farm", "sea"]
    for topic, found in by_folder.items():
        check(found, [pair for pair in truth if pair[0].startswith(topic)])

    by_entity = meme("evaluate", "runs", "memes", "--by", "Entity")["by"]
    for name in ("fox", "owl"):
        check(by_entity["scores"][name], [pair for pair in truth if pair[1].lower() == name])
    rows = slice_table(by_entity).rows
    assert [row[0] for row in (*rows[:2], rows[-1])] == ["fox", "owl", "(all others)"]
    assert (len(rows), sum(int(row[1]) for row in rows)) == (31, len(truth))


def test_a_run_gives_the_slices_that_evaluating_it_does(meme, roles):
    of_run = meme("run", roles, "--out", "out", "--by", "entity")["by"]["scores"]
    evaluated = meme("evaluate", "out", roles, "--by", "entity")["by"]["scores"]
    assert "town" in of_run and list(of_run) == list(evaluated)
    for name, found in of_run.items():
        assert (found["examples"], found["wrong"]) == (evaluated[name]["examples"], evaluated[name]["wrong"])
    assert "  wrong" in meme.run("evaluate", "out", roles, "--by", "entity").out
    assert "Unknown column 'entity'" in meme.fails("estimate", roles, "--by", "entity")


@pytest.mark.parametrize("heading", ["entity", "Folder"])
def test_a_column_of_the_same_name_comes_first(heading):
    write_memes(**{heading: ["mine", "yours"]})
    assert break_down(load_dataset("memes"), heading.lower()).names == ["mine", "yours"]


def test_a_lone_table_has_its_folders_name():
    write_memes()
    for path in ("memes/sea", "memes/sea/annotations/val.jsonl"):
        assert break_down(load_dataset(path), "folder").names == ["sea"]


def test_entities_are_offered_only_where_examples_have_them(roles, table):
    with pytest.raises(MemeError, match=r"Unknown column 'entities'.*folder, entity\.$"):
        break_down(load_dataset(roles), "entities")
    for split_up, data in ((break_down, table), (break_down_memes, roles)):
        with pytest.raises(MemeError, match=r"Unknown column 'entity'.*folder\.$"):
            split_up(load_dataset(data), "entity")
