"""Writing the result of `estimate` as a table, a plot or a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...pages.html import render
from ...support.files import write_atomically, write_json
from ...tables.writing import TABLES, as_columns, write_table
from .tables import figure_rows, tables

SUFFIXES = (".html", ".png", ".svg", ".pdf", *TABLES, ".json")


def write_shares(out: Path, result: Mapping[str, Any]) -> None:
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
        write_atomically(out, _page(result, plot) if is_page else plot)


def _page(result: Mapping[str, Any], plot: bytes) -> str:
    title = "Shares of the covered part" if result["covered"] else "Shares of the corpus"
    shown = {"caveat": result["method"], "notes": result["notes"], "tables": tables(result)}
    return render("shares.html", title=title, plot=plot, **shown)
