"""The `.tex` table, read as text, so that no TeX is needed."""

import re
from pathlib import Path

import pytest
from samples import write_table

from meme.pages.latex import Number, NumberColumn, latex_text, paper_table


def body_of(table):
    rows = table.split("\\midrule\n")[1].split("\\bottomrule")[0].splitlines()
    return [row.removesuffix(r" \\").split(" & ") for row in rows]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5% of R&D_#1 {$}", r"5\% of R\&D\_\#1 \{\$\}"),
        ("\\input ~^", r"\textbackslash{}input \textasciitilde{}\textasciicircum{}"),
        ("[a]\n\n*<b>", r"{[}a{]} {*}\textless{}b\textgreater{}"),
        ("a--b ''c’’ ?“d”", "a-{}-b '{}'c'{}' ?{}``d''"),
        ("cafe\u0301 ñß", r"caf\'{e} \~{n}\ss{}"),
        ("a中文", r"a\ifdefined\Umathcode{}中文\else{}U+4E2D U+6587\fi{}"),
        ("\x7f", r"\ifdefined\Umathcode{}\else{}U+007F\fi{}"),
    ],
)
def test_text_means_nothing_to_tex(text, expected):
    assert latex_text(text) == expected


def test_a_score_without_a_deviation_stays_in_line():
    column = NumberColumn("F1", [Number("55.1", " ± 1.2"), Number("5.0")])
    table = paper_table("Scores.", "tab:a", "Model", ["a", "b"], [column])
    assert body_of(table) == [["a", r"55.1\,$\pm$\,1.2"], ["b", r"5.0\rlap{}\hphantom{\,$\pm$\,1.2}"]]
    assert r"\begin{table}" in table


def test_the_table_has_the_comparisons_numbers_with_the_best_in_bold(meme):
    labels = ["50% & up", "a_b", "sad"]
    rows = [[f"cue{row % 3} private{row}", labels[(row + (row % 8 == 0)) % 3]] for row in range(120)]
    write_table(Path("data.csv"), [["text", "label"], *rows])
    meme("train-head", "data.csv", "--out", "runs", "--head", "linear", "--features", "words", "--features", "lengths")
    best, other = meme("report", "runs", "--out", "my results.tex")["comparison"]
    table = Path("my results.tex").read_text()

    def scores(row):
        return [f"{100 * value:.1f}" for value in (row["mean"], *(each["f1"] for each in row["per_class"].values()))]

    first, second = body_of(table)
    assert [first[1], *first[4:]] == [rf"\textbf{{{score}}}" for score in scores(best)]
    assert [second[1], *second[4:]] == scores(other)
    assert second[2:4] == ["--".join(f"{100 * end:.1f}" for end in other["interval"]), f"{other['p_value']:.3f}"]
    assert r"Model & Macro-F1 & 95\% CI & p & 50\% \& up & a\_b & sad \\" in table
    assert r"\caption{Macro-F1 (\%) over the 3 classes, out of fold (120 examples)." in table
    assert r"\label{tab:my-results}" in table and r"\begin{table*}" in table


def test_runs_that_do_not_compete_get_a_table_each(meme, claims):
    for view in ([], ["--view", "text"]):
        meme("train-head", claims, "--out", "runs", "--head", "linear", "--features", "lengths", *view)
    meme("report", "runs", "--out", "a.tex")
    tables = Path("a.tex").read_text()
    assert re.findall(r"\\label\{(.*)\}", tables) == ["tab:a", "tab:a-2"]
    assert re.findall(r"over the (.*?),", tables) == ["5 classes", "3 classes of the text view"]
    assert r"\textbf" not in tables
