"""Tables to be read, as plain text, Markdown or LaTeX. `templates/table.html` shows one on a page."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import fill

from tabulate import tabulate

from ..tables.writing import csv_text
from .latex import latex_text

_LINE_WIDTH = 100
_FIGURES = re.compile(r"([-+\d.,%±*() ]| to |unknown)*")


@dataclass
class TextTable:
    """Every cell is text, ready to be shown."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    @property
    def word_columns(self) -> list[int]:
        """Those that hold more than figures, and so are set to the left."""
        columns = enumerate(zip(*self.rows, strict=True))
        return [place for place, cells in columns if place == 0 or not all(map(_FIGURES.fullmatch, cells))]


def wrapped(paragraph: str) -> str:
    return fill(paragraph, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)


def as_text(table: TextTable) -> str:
    return "\n".join(filter(None, [_laid_out(table, "plain"), wrapped(table.note)])) + "\n"


def as_markdown(table: TextTable) -> str:
    return "\n\n".join(filter(None, [_laid_out(table, "pipe", markdown_text), markdown_text(table.note)])) + "\n"


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_|<>\[\]&~$])", r"\\\1", _one_line(text))


def as_latex(table: TextTable) -> str:
    return _laid_out(table, "latex_raw", latex_text) + f"\n% {_one_line(table.note)}\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _laid_out(table: TextTable, style: str, escape: Callable[[str], str] = _one_line) -> str:
    header, *rows = ([escape(cell) for cell in row] for row in (table.header, *table.rows))
    word_columns = table.word_columns
    sides = ["left" if place in word_columns else "right" for place in range(len(header))]
    return tabulate(rows, header, style, disable_numparse=True, colalign=sides if rows else None)


def as_csv(table: TextTable) -> str:
    return csv_text([table.header, *table.rows])


FORMATS: dict[str, Callable[[TextTable], str]] = {".md": as_markdown, ".csv": as_csv, ".tex": as_latex, ".txt": as_text}
