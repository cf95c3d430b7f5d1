"""Writing the result of `estimate` as a table, a plot or a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...support.files import write_atomically, write_json
from ..listing import TABLES, write_table
from .tables import figure_rows, tables

SUFFIXES = (".html", ".png", ".svg", ".pdf", *TABLES, ".json")


def write_shares(out: Path, result: Mapping[str, Any]) -> None:
    """In the format that the suffix names."""
    suffix = out.suffix.lower()
    if suffix == ".json":
        write_json(out, result)
    elif suffix in TABLES:
        rows = list(figure_rows(result))
        write_table(out, {column: [row[column] for row in rows] for column in rows[0]})
    else:
        from .plot import plot_shares

        is_page = suffix == ".html"
        plot = plot_shares(result, "png" if is_page else suffix.lstrip("."))
        write_atomically(out, _page(result, plot) if is_page else plot)


def _page(result: Mapping[str, Any], plot: bytes) -> str:
    from ...pages.html import render_file

    title = "Shares of the covered part" if result["covered"] else "Shares of the corpus"
    values = {"title": title, "caveat": result["method"], "notes": result["notes"]}
    return render_file(
        Path(__file__).parent / "templates/shares.html", values | {"plot": plot, "tables": tables(result)}
    )
