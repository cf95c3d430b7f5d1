"""Drawing the report's charts, for the page and for slides and papers."""

import io
import warnings
from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path as Outline
from matplotlib.ticker import MaxNLocator

from .chart_data import COLOURS, Charts, Confusion, EntityMap

# Users' labels are text, not TeX.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "meme"}
"""The browser sets the text, since it has fonts for every script."""
_PDF = {"pdf.fonttype": 42}
"""TrueType, since publishers refuse Matplotlib's usual Type 3 fonts."""


@rc_context(_STYLE | _SVG | _PDF)
def drawn(charts: Charts, image_format: str) -> dict[str, bytes]:
    """By name, for the charts that there are."""
    figures = {"confusion": _confusion(charts.confusion)} if charts.confusion else {}
    if charts.curves:
        figures["curves"] = _curves(charts.curves)
    if charts.schedules:
        figures["samplers"] = _schedules(charts.schedules, charts.labels)
    if charts.entities:
        figures["entities"] = _entities(charts.entities, charts.labels)
    return {name: _image(figure, image_format) for name, figure in figures.items()}


def _image(figure: Figure, image_format: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings():
        if image_format != "png":  # An SVG needs no glyphs, and a PDF comes with a PNG, which has warned.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        undated = {"CreationDate" if image_format == "pdf" else "Date": None}
        figure.savefig(content, format=image_format, dpi=150, metadata=undated)
    return content.getvalue()


def _add_legend(figure: Figure, names: Sequence[str], columns: int) -> None:
    marks = [Patch(color=colour) for colour in COLOURS[: len(names)]]
    figure.legend(marks, [fill(name, 60) for name in names], loc="outside lower center", ncols=columns, frameon=False)


def _confusion(matrix: Confusion) -> Figure:
    figure = Figure((3.5 + 0.6 * len(matrix.columns), 2 + 0.4 * len(matrix.rows)), layout="constrained")
    panel = figure.add_subplot()
    edges = (np.arange(len(names) + 1) - 0.5 for names in (matrix.columns, matrix.rows))
    # Unlike `imshow`, this puts no bitmap into a PDF.
    panel.pcolormesh(*edges, matrix.shades, cmap="Blues", vmin=0, vmax=1, edgecolors="face")
    panel.invert_yaxis()
    for (row, column), count in np.ndenumerate(matrix.counts):
        ink = "white" if matrix.shades[row, column] > 0.55 else "black"
        panel.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
    panel.set_xticks(range(len(matrix.columns)), [fill(name, 36) for name in matrix.columns], rotation=30, ha="right")
    panel.set_yticks(range(len(matrix.rows)), [fill(name, 36) for name in matrix.rows])
    panel.set(xlabel="the model's answer", ylabel="label", title="Held-out examples, shaded by row")
    return figure


def _curves(measures: Mapping[str, Mapping[str, list[float]]]) -> Figure:
    figure = Figure((9.5, 4), layout="constrained")
    for place, (measure, lines) in enumerate(measures.items(), 1):
        panel = figure.add_subplot(1, len(measures), place)
        for values, colour in zip(lines.values(), COLOURS, strict=False):
            panel.plot(range(1, len(values) + 1), values, marker=".", color=colour)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set(xlabel="epoch", ylabel=measure)
    figure.suptitle(f"The best runs, at most {len(COLOURS)}. A curve's peak flatters, since it was picked.", size=9)
    _add_legend(figure, list(next(iter(measures.values()))), columns=2)
    return figure


def _schedules(schedules: Mapping[str, np.ndarray], labels: Sequence[str]) -> Figure:
    figure = Figure((2.5 + 2 * len(schedules), 3.2), layout="constrained")
    for place, (sampler, shares) in enumerate(schedules.items(), 1):
        panel = figure.add_subplot(1, len(schedules), place)
        edges = np.arange(len(shares) + 1) + 0.5
        # The last epoch is given twice, since a step needs a point at each end.
        panel.stackplot(edges, np.vstack([shares, shares[-1]]).T, colors=COLOURS, step="post")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set(title=sampler, xlabel="epoch", xlim=(edges[0], edges[-1]), ylim=(0, 1))
    figure.supylabel("share of the examples drawn", size=9)
    _add_legend(figure, labels, columns=2 * len(schedules))
    return figure


def _entities(entities: EntityMap, labels: Sequence[str]) -> Figure:
    figure = Figure((9.5, 6), layout="constrained")
    panel = figure.add_subplot()
    for name, place, size, shares in zip(entities.names, entities.places, entities.sizes, entities.shares, strict=True):
        radius = 4 + 9 * size
        for colour, share, end in zip(COLOURS, shares, np.cumsum(shares), strict=False):
            wedge = Outline.wedge(360 * (end - share), 360 * end)
            diameter = 2 * radius * np.abs(np.asarray(wedge.vertices)).max()
            panel.plot(*place, marker=wedge, markersize=diameter, color=colour, mew=0, visible=bool(share))
        panel.annotate(name, place, (0, radius + 2), textcoords="offset points", ha="center")
    panel.set_title("Each disc shows the shares of an entity's training labels. Its size is how often it occurs.")
    panel.margins(0.08)
    panel.set(xlabel="first principal component", ylabel="second principal component", xticks=[], yticks=[])
    _add_legend(figure, labels, columns=len(labels))
    return figure
