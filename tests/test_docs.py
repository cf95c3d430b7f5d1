import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest
from samples import claims_data, roles_data, table_data

ROOT = Path(__file__).parents[1]
PAGES = [path.relative_to(ROOT).as_posix() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]
TUTORIAL = "docs/tutorial.md"
BLOCK = re.compile(r"```(sh|python|toml)\n(.*?)```", re.DOTALL)
ANY_BLOCK = re.compile(r"```.*?```", re.DOTALL)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run_examples(meme, page):
    """Every `sh` and `python` block, in order. Blocks marked `console` need a GPU or data that cannot be shipped."""
    names = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("meme.toml").write_text(code)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                finished = meme.run(*arguments)
                assert program == "meme" and finished.status == 0, f"{line}\n{finished.err}"
    return names


@pytest.mark.parametrize("page", [page for page in PAGES if page != TUTORIAL and BLOCK.search(text_of(page))])
@pytest.mark.slow
def test_the_examples_in_the_docs_run(meme, tmp_path, monkeypatch, page):
    from meme.features import FEATURES
    from meme.heads import HEADS

    roles_data(tmp_path / "hvv"), table_data(tmp_path / "my-data"), claims_data(tmp_path / "factify")
    shutil.copytree("hvv/images", "memes", ignore=lambda _, names: [name for name in names if name != "1.png"])
    for registry in (HEADS, FEATURES):
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    run_examples(meme, page)


@pytest.mark.slow
def test_the_tutorial_reaches_the_true_share_of_the_demos_memes(meme):
    from meme.workflow.synthetic import draw_memes

    draw_memes(Path("meme-demo/data"))
    truth = run_examples(meme, TUTORIAL)["truth"]
    villains = list(truth.values()).count("villain")
    assert f"{villains} of the {len(truth)} memes, or {villains / len(truth):.1%}" in text_of(TUTORIAL)

    with open("answers.csv", encoding="utf-8-sig") as answers:
        assert {answer["id"] for answer in csv.DictReader(answers)} == set(truth)
    share = meme("estimate", "cartoons")["shares"]["villain"]
    assert share["low"] < villains / len(truth) < share["high"] < share["low"] + 0.25


def test_the_quick_start_lists_every_command(meme):
    commands = re.findall(r"^  ([a-z-]+)  ", meme.run("--help").out.split("Start:")[1], re.MULTILINE)
    assert "estimate" in commands
    assert [name for name in commands if f"| `meme {name}" not in text_of("docs/quick-start.md")] == []


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", ANY_BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_within_the_project_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", ANY_BLOCK.sub("", text_of(page))):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"
