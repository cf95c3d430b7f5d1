"""Writing the result of `estimate` as a table, a plot or a page."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from ...pages.html import render
from ...support.files import write_atomically, write_json
from ...tables.writing import TABLES, as_columns, write_table
from .tables import figure_rows, in_a_sentence, tables

SUFFIXES = (".html", ".png", ".svg", ".pdf", *TABLES, ".json")


def write_shares(out: Path, result: Mapping[str, Any], data_name: str) -> None:
    """In the format that the suffix names."""
    suffix = out.suffix.lower()
    if suffix == ".json":
        write_json(out, result)
    elif suffix in TABLES:
        rows = list(figure_rows(result))
        write_table(out, as_columns(rows))
    else:
        from .plot import plot_shares

        is_page = suffix == ".html"
        plot = plot_shares(result, "png" if is_page else suffix.lstrip("."))
        write_atomically(out, _page(result, plot, data_name) if is_page else plot)


def _page(result: Mapping[str, Any], plot: bytes, data_name: str) -> str:
    title = f"Shares of the covered part of {data_name}" if result["covered"] else f"Shares of {data_name}"
    words = {"sentence": in_a_sentence(result), "method": result["method"], "notes": result["notes"]}
    return render("shares.html", title=title, caveat="", day=date.today(), plot=plot, tables=tables(result), **words)
