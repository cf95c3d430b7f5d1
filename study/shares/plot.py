"""The plot of `estimate`: each share as a point, with its interval as a line."""

import io
from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .tables import Figures, overall, scope

_MOST_PANELS = 24
_MOST_LABELS = 100
_PANELS_ACROSS = 3
_INK, _FAINT = "#0072b2", "#777777"
# Users' labels are text, not TeX.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def plot_shares(result: Mapping[str, Any], image_format: str) -> bytes:
    """With groups, a panel for each label. Of very many labels, the commonest are drawn."""
    limit = _MOST_PANELS if "groups" in result else _MOST_LABELS
    labels = sorted(overall(result)["shares"], key=lambda label: -overall(result)["shares"][label]["estimate"])[:limit]
    with rc_context(_STYLE):
        figure = _group_panels(result, labels) if "groups" in result else _one_panel(result, labels)
        caption = f"Share of {scope(result)}, with 95% intervals."
        if "groups" in result:
            caption += f" By {result['by']}; dashed: all of them."
        if len(labels) < len(overall(result)["shares"]):
            caption += f" The commonest {len(labels)} of {len(result['counts']):,} labels."
        figure.supxlabel(fill(caption, int(14 * figure.get_figwidth())), fontsize=9, color="#444444")
        content = io.BytesIO()
        figure.savefig(content, format=image_format, dpi=150)
    return content.getvalue()


def _one_panel(result: Mapping[str, Any], labels: list[str]) -> Figure:
    figure = Figure((7, 1.1 + 0.36 * len(labels)), layout="constrained")
    _draw(figure.subplots(), labels, [overall(result)["shares"][label] for label in labels])
    return figure


def _group_panels(result: Mapping[str, Any], labels: list[str]) -> Figure:
    groups = result["groups"]
    across = min(len(labels), _PANELS_ACROSS)
    down = -(-len(labels) // across)
    figure = Figure((2.4 + 2.8 * across, 0.4 + down * (0.9 + 0.3 * len(groups))), layout="constrained")
    panels = list(figure.subplots(down, across, squeeze=False, sharey=True).flat)
    names = [f"{name} ({group['drawn']:,} of {group['memes']:,})" for name, group in groups.items()]
    for panel, label in zip(panels, labels, strict=False):
        panel.axvline(overall(result)["shares"][label]["estimate"], color=_FAINT, linestyle="--", linewidth=0.8)
        _draw(panel, names, [group["shares"][label] for group in groups.values()])
        panel.set_title(fill(label, 36, max_lines=2), fontsize=10)
    panels[0].set_ylabel("group (memes drawn of all)", color="#444444")
    for panel in panels[len(labels) :]:
        panel.remove()
    return figure


def _draw(panel: Axes, names: Sequence[str], figures: Sequence[Figures]) -> None:
    estimates, lows, highs = (np.array([each[part] for each in figures], float) for part in ("estimate", "low", "high"))
    places = np.arange(len(names))
    known = ~np.isnan(estimates)
    panel.hlines(places[known], lows[known], highs[known], color=_INK, linewidth=2)
    panel.plot(estimates, places, "o", color=_INK, clip_on=False)
    for place in places[~known].tolist():
        panel.text(0.02, place, "no estimate", color=_FAINT, va="center", transform=panel.get_yaxis_transform())
    panel.set_yticks(places, [fill(name, 40, max_lines=2) for name in names])
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.set_xlim(0, min(1.0, 1.08 * max(highs[known], default=1) + 0.005))
    panel.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    panel.grid(axis="x", color="#e5e5e5")
    panel.set_axisbelow(True)
