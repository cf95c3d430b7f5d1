"""The report's pictures, each a PNG with a description for those who cannot see it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..training.samplers import SAMPLERS, target_frequencies
from .statistics import Configuration

_CLASS_COLOURS = (
    np.array([(0, 158, 115), (213, 94, 0), (0, 114, 178), (170, 170, 170), (204, 121, 167), (230, 159, 0)]) / 255
)
_MOST_CURVES = 8
_MOST_MATRICES = 3
MOST_CLASSES = 20

# Users' labels are text, not TeX.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


@dataclass
class Picture:
    name: str
    title: str
    description: str
    png: bytes


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()


def _figure(rows: int, columns: int, size: tuple[float, float], share: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(size, layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, sharex=share, sharey=share).flat)


def _colours(classes: int) -> np.ndarray:
    return _CLASS_COLOURS[:classes] if classes <= len(_CLASS_COLOURS) else colormaps["tab20"](np.arange(classes))[:, :3]


@rc_context(_STYLE)
def schedules(labels: Sequence[str], counts: np.ndarray, epochs: int = 12) -> Picture:
    figure, axes = _figure(2, 4, (9.5, 4), share=True)
    for panel, sampler in zip(axes, SAMPLERS, strict=False):
        shares = np.array([target_frequencies(sampler, counts, epoch, epochs) for epoch in range(epochs)])
        panel.stackplot(
            np.arange(epochs + 1) + 0.5, np.vstack([shares, shares[-1]]).T, colors=_colours(len(labels)), step="post"
        )
        panel.set(title=sampler, xlim=(0.5, epochs + 0.5), ylim=(0, 1), xticks=[1, 4, 8, 12])
    axes[-1].axis("off")
    axes[-1].legend(axes[0].collections, labels, loc="center", frameon=False, ncols=1 + len(labels) // 9)
    figure.supxlabel("epoch", size=9)
    figure.supylabel("share of the epoch", size=9)
    return Picture(
        "samplers", "Samplers", f"The share of each class that each sampler draws, over {epochs} epochs.", _png(figure)
    )


@rc_context(_STYLE)
def learning_curves(configurations: Sequence[Configuration]) -> Picture | None:
    if not (
        trained := [configuration for configuration in configurations if configuration.manifest.history][:_MOST_CURVES]
    ):
        return None
    figure, axes = _figure(1, 2, (9.5, 4))
    for configuration in trained:
        histories = [run.manifest.history for run in configuration.runs]
        epochs = range(max(map(len, histories)))
        for panel, key, scale in zip(axes, ("loss", "score"), (1, 100), strict=True):
            means = [
                scale * np.mean([getattr(history[epoch], key) for history in histories if epoch < len(history)])
                for epoch in epochs
            ]
            panel.plot([epoch + 1 for epoch in epochs], means, marker=".")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].set(xlabel="epoch", ylabel="training loss")
    axes[1].set(xlabel="epoch", ylabel=f"held-out {trained[0].manifest.schema.metric}")
    figure.legend(
        axes[0].lines,
        [fill(configuration.name, 70) for configuration in trained],
        loc="outside lower center",
        ncols=2,
        frameon=False,
    )
    return Picture("curves", "Learning curves", "Loss and held-out score by epoch, averaged over seeds.", _png(figure))


@rc_context(_STYLE)
def confusions(configurations: Sequence[Configuration], labels: Sequence[str]) -> Picture:
    shown = configurations[: _MOST_MATRICES if len(labels) <= 6 else 1]
    figure, axes = _figure(1, len(shown), (9.5, 4.2 if len(labels) <= 6 else 8), share=True)
    for panel, configuration in zip(axes, shown, strict=True):
        shares = configuration.confusion / np.maximum(configuration.confusion.sum(1, keepdims=True), 1e-9)
        panel.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), count in np.ndenumerate(configuration.confusion):
            panel.text(
                column,
                row,
                f"{count:.0f}",
                ha="center",
                va="center",
                color="white" if shares[row, column] > 0.55 else "black",
            )
        panel.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
        panel.set_yticks(range(len(labels)), labels)
        panel.set_title(fill(configuration.name, 36), size=9)
        panel.set_xlabel("answer")
    axes[0].set_ylabel("label")
    description = "Held-out examples by label and answer, for the best runs. Shading is the share of the row."
    return Picture("confusion", "Confusion", description, _png(figure))


@rc_context(_STYLE)
def entity_map(
    names: Sequence[str], vectors: np.ndarray, counts: np.ndarray, prior: np.ndarray, labels: Sequence[str]
) -> Picture:
    """`counts` is entity by class, the most frequent entity first."""
    left, strengths, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    points, explained = left[:, :2] * strengths[:2], strengths**2 / (strengths**2).sum()
    lift = counts / np.maximum(prior, 1e-9)
    lift = np.where(lift >= np.sort(lift, 1)[:, [-2]], lift, 0) ** 2
    figure, (panel,) = _figure(1, 1, (9.5, 6))
    colours = _colours(len(labels))
    panel.scatter(
        *points.T,
        s=25 + 300 * np.sqrt(counts.sum(1) / counts.sum(1).max()),
        c=(lift / lift.sum(1, keepdims=True) @ colours).clip(0, 1),
        edgecolors="white",
    )
    placed: list[np.ndarray] = []
    for name, point in list(zip(names, points, strict=True))[:40]:
        if all((np.abs(point - other) > np.ptp(points, axis=0) * (0.12, 0.04)).any() for other in placed):
            placed.append(point)
            panel.annotate(name[:30], point, (0, 8), textcoords="offset points", ha="center")
    panel.margins(0.08)
    panel.set(
        xlabel=f"first component ({explained[0]:.0%})",
        ylabel=f"second component ({explained[1]:.0%})",
        xticks=[],
        yticks=[],
    )
    marks = [Line2D([], [], marker="o", ls="", color=tuple(colour)) for colour in colours]
    figure.legend(marks, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    description = "Frequent entities by their vectors' principal components. Colour mixes each one's two typical roles."
    return Picture("entities", "Entities", description, _png(figure))
