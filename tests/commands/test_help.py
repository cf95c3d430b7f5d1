import re

import pytest
from typer.main import get_command

from meme.cli import app

GROUP = get_command(app)
COMMANDS = [[name] for name in GROUP.commands if name != "cache"]
COMMANDS += [["cache", name] for name in GROUP.commands["cache"].commands]


def sections_of(text):
    """The text under each heading, on one line."""
    parts = re.split(r"^(\S[^\n]*):$", text, flags=re.MULTILINE)
    return {heading: " ".join(body.split()) for heading, body in zip(parts[1::2], parts[2::2], strict=True)}


def test_commands_are_grouped_and_no_summary_is_cut_off(meme):
    sections = sections_of(meme.run("--help").out)
    assert "Commands" not in sections
    assert re.findall(r"(?:^|\. )(\S+) [A-Z]", sections["Use a model"]) == ["predict", "evaluate", "report"]
    for name, command in GROUP.commands.items():
        summary = command.help.split(". ")[0].strip()
        assert any(f"{name} {summary}" in body for body in sections.values()), name


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_no_python_type_is_shown(meme, command):
    finished = meme.run(*command, "--help")
    assert finished.status == 0 and re.findall(r"<\w.*?>", finished.out) == []


def test_the_options_for_reading_data_stand_apart(meme):
    sections = sections_of(meme.run("run", "--help").out)
    own = sections.pop("Options")
    assert "--out DIR" in own and "--preset NAME" in own and "-column" not in own
    assert all(option in " ".join(sections.values()) for option in ("--train FILE", "--label-column NAME"))
