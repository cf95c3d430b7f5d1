"""Where lettering stands on a page. Boxes are (boxes, 4, 2): the x and y of each corner, clockwise from top left."""

import unicodedata
from collections.abc import Sequence

import numpy as np


def reading_order(boxes: np.ndarray, texts: Sequence[str]) -> str:
    """The boxes' texts in rows from top to bottom, each row in the direction of its script."""
    lines = []
    for row in _rows(boxes):
        pieces = [texts[box] for box in row]
        lines.append(" ".join(reversed(pieces) if _runs_leftwards("".join(pieces)) else pieces))
    return "\n".join(lines)


def join_words(boxes: np.ndarray) -> np.ndarray:
    """One box for each run of boxes in a row that are no further apart than they are high."""
    runs: list[list[np.ndarray]] = []
    for first, *rest in (boxes[row] for row in _rows(boxes)):
        runs.append([first])
        for box in rest:
            gap = box[:, 0].min() - runs[-1][-1][:, 0].max()
            if gap < np.ptp(box[:, 1]):
                runs[-1].append(box)
            else:
                runs.append([box])
    return np.array([run[0] if len(run) == 1 else _around(np.vstack(run)) for run in runs])


def _rows(boxes: np.ndarray) -> list[list[int]]:
    """From top to bottom, each from left to right. A box joins a row that spans its middle."""
    rows: list[list[int]] = []
    top, bottom = boxes[:, :, 1].min(1), boxes[:, :, 1].max(1)
    middle = (top + bottom) / 2
    for box in np.argsort(middle, kind="stable"):
        if rows and top[box] < middle[rows[-1][0]] and middle[box] < bottom[rows[-1][0]]:
            rows[-1].append(box)
        else:
            rows.append([box])
    return [sorted(row, key=lambda box: boxes[box, :, 0].min()) for row in rows]


def _around(corners: np.ndarray) -> np.ndarray:
    left, top = corners.min(0)
    right, bottom = corners.max(0)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def _runs_leftwards(text: str) -> bool:
    directions = [unicodedata.bidirectional(character) for character in text]
    return directions.count("R") + directions.count("AL") > directions.count("L")
