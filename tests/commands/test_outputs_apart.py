"""No command replaces a table that it reads, even with --overwrite."""

from pathlib import Path

import pytest
from samples import write_table

COMMANDS = [("search", "dog"), ("group",), ("vectors",), ("suggest",), ("estimate",), ("audit",)]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_table_in_the_folder_or_joined_to_it_is_kept(meme, table, command):
    write_table(Path("dates.csv"), [("id", "date"), *((f"{number:03}", "2020") for number in range(1, 97))])
    for out in (table / "val.csv", Path("dates.csv")):
        before = out.read_bytes()
        arguments = (command[0], table, *command[1:], "--join", "dates.csv", "--out", out, "--overwrite")
        assert "is the data itself" in meme.fails(*arguments)
        assert out.read_bytes() == before


def test_a_report_and_answers_keep_the_data(meme, table):
    meme("featurize", table, "--encoder", "text")
    meme("train-head", table, "--out", "runs", "--head", "linear")
    before = (table / "train.csv").read_bytes()
    for command in (("report", "runs"), ("predict", "runs", table)):
        assert "is the data itself" in meme.fails(*command, "--out", table / "train.csv", "--overwrite")
    assert (table / "train.csv").read_bytes() == before
    for _ in range(2):
        meme("report", "runs", "--out", "scores.csv", "--overwrite")
