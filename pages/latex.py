"""LaTeX: any text made safe for it, and a table of numbers set for a paper."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import wrap
from typing import NamedTuple

_COMMANDS = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    # At the start of a row, `\\` would take these for its own arguments.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",  # LaTeX's default text font has no straight quotation mark.
    "±": r"$\pm$",
    "\N{LEFT DOUBLE QUOTATION MARK}": "``",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "''",
    "\N{LEFT SINGLE QUOTATION MARK}": "`",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "…": r"\dots{}",
    "¡": r"\textexclamdown{}",
    "¿": r"\textquestiondown{}",
    "\N{LATIN SMALL LETTER DOTLESS I}": r"\i{}",
    **{
        letter: f"\\{name}{{}}"
        for letter, name in zip("ßæÆœŒøØłŁ", ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"), strict=True)
    },
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
"""From a combining mark to the command that draws it."""
_LIGATURE = re.compile(r"(?<=[-–—])(?=[-–—])|(?<=['’”])(?=['’”])|(?<=[!?‘“])(?=[‘“])|(?<=,)(?=,)")
"""Between two signs that TeX would join into one."""

_NAME_WIDTH = 26
_HEADING_WIDTH = 13
_COLUMN_WIDTH = 50
"""In characters. About this many fit one column of a page that has two."""
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


def latex_text(text: str) -> str:
    """One line that every engine compiles. pdfLaTeX shows a character that its fonts lack by its code point."""
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    pieces = []
    for is_known, run in groupby(line, lambda character: bool(_command_for(character))):
        characters = "".join(run)
        if is_known:
            singles = _LIGATURE.split(characters)
            pieces.append("{}".join("".join(map(_command_for, single)) for single in singles))
        else:
            pieces.append(_for_unicode_engines(characters))
    return "".join(pieces)


def _command_for(character: str) -> str:
    """Empty for a character that LaTeX's default fonts lack."""
    if character in _COMMANDS:
        return _COMMANDS[character]
    if " " <= character <= "~":
        return character
    letter, *marks = unicodedata.normalize("NFD", character)
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return ""


def _for_unicode_engines(characters: str) -> str:
    """Only XeTeX and LuaTeX define `\\Umathcode`."""
    visible = "".join(character for character in characters if unicodedata.category(character) not in ("Cc", "Cs"))
    code_points = " ".join(f"U+{ord(character):04X}" for character in characters)
    return rf"\ifdefined\Umathcode{{}}{visible}\else{{}}{code_points}\fi{{}}"


class Number(NamedTuple):
    """A cell of a column that is aligned on `digits`."""

    digits: str = ""
    tail: str = ""
    """What follows, such as a deviation."""
    is_best: bool = False


@dataclass
class NumberColumn:
    heading: str
    numbers: list[Number]
    under: str = ""
    """A heading that spans it and its like neighbours."""


def paper_table(caption: str, label: str, heading: str, names: Sequence[str], columns: Sequence[NumberColumn]) -> str:
    """A float with a row for each of `names`, which stand under `heading`. All but `label` is plain text."""
    float_kind = "table*" if _width(names, columns) > _COLUMN_WIDTH else "table"
    headings = [
        latex_text(heading),
        *(_stacked(_lines(column.heading, _HEADING_WIDTH), "b", "r") for column in columns),
    ]
    first_cells = [_stacked(_lines(name, _NAME_WIDTH), "t", "l", indent=r"\quad ") for name in names]
    rows = zip(first_cells, *(_aligned(column.numbers) for column in columns), strict=True)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        rf"\begin{{{float_kind}}}[tp]",
        r"\centering",
        r"\setlength{\belowcaptionskip}{6pt}",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\label{{{label}}}",
        r"\small",
        r"\setlength{\tabcolsep}{4pt}",
        r"\renewcommand{\bfdefault}{b}% Bold digits as wide as the others.",
        _SHRINK_TO_FIT + "{%",
        rf"\begin{{tabular}}{{@{{}}l{'r' * len(columns)}@{{}}}}",
        r"\toprule",
        *_spanning_headings(columns),
        _row(headings),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\end{{{float_kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _lines(text: str, width: int) -> list[str]:
    """A line may also end after an underscore."""
    return [line.replace("_ ", "_") for line in wrap(text.replace("_", "_ "), width)]


def _stacked(lines: Sequence[str], baseline: str, side: str, indent: str = "") -> str:
    """One cell. `baseline` and `side` are the letters that `tabular` takes."""
    text = rf"\\{indent}".join(map(latex_text, lines))
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _aligned(numbers: Sequence[Number]) -> list[str]:
    """Every tail takes the room of the longest."""
    longest = max((number.tail for number in numbers), key=len)
    cells = []
    for number in numbers:
        digits = rf"\textbf{{{latex_text(number.digits)}}}" if number.is_best else latex_text(number.digits)
        tail = _tail(number.tail)
        if digits and len(number.tail) < len(longest):
            tail = rf"\rlap{{{tail}}}\hphantom{{{_tail(longest)}}}"
        cells.append(digits + tail)
    return cells


def _tail(text: str) -> str:
    return r"\,".join(map(latex_text, text.split(" ")))


def _spanning_headings(columns: Sequence[NumberColumn]) -> list[str]:
    cells, rules, first = [""], [], 2
    for heading, run in groupby(columns, lambda column: column.under):
        count = len(list(run))
        if heading:
            cells.append(rf"\multicolumn{{{count}}}{{c@{{}}}}{{{latex_text(heading)}}}")
            rules.append(rf"\cmidrule(l){{{first}-{first + count - 1}}}")
        else:
            cells += [""] * count
        first += count
    return [_row(cells), "".join(rules)] if rules else []


def _width(names: Sequence[str], columns: Sequence[NumberColumn]) -> int:
    """In characters, with two for each gap."""
    width = max(len(line) for name in names for line in _lines(name, _NAME_WIDTH))
    for column in columns:
        texts = [*_lines(column.heading, _HEADING_WIDTH), *(number.digits + number.tail for number in column.numbers)]
        width += 2 + max(map(len, texts))
    return width
