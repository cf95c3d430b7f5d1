"""Reading the picture of one line of text with RapidOCR's recogniser."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np


class LineReading(NamedTuple):
    text: str
    confidence: float
    """From 0 to 1."""


NO_READING = LineReading("", 0.0)

_BLANK, _SPACE = 0, -1
"""Where RapidOCR's alphabet has "no new character", and the space."""
_FAINT_SPACE = 0.02
"""Between tight capitals a space is seldom the likeliest character, but within a word it is far less likely still."""
_FEWEST_CHARACTERS = 0.5
"""For each square of the line. In an unknown script, RapidOCR is sure of a few look-alikes and passes over the rest."""


def read_with_rapidocr(recogniser: Any, line: np.ndarray) -> LineReading:
    """`line` is (height, width, 3), in blue, green and red."""
    squares = line.shape[1] / line.shape[0]
    _, trained_height, trained_width = recogniser.rec_image_shape
    pixels = recogniser.resize_norm_img(line, max(squares, trained_width / trained_height))
    reading = decode(recogniser.session(pixels[None])[0], recogniser.postprocess_op.character)
    characters = len(reading.text.replace(" ", ""))
    return reading if characters >= _FEWEST_CHARACTERS * squares else NO_READING


def decode(probabilities: np.ndarray, alphabet: Sequence[str]) -> LineReading:
    """Greedy CTC decoding that also believes in faint spaces. `probabilities` is (steps along the line, alphabet)."""
    likeliest = probabilities.argmax(1)
    is_new = np.diff(likeliest, prepend=_BLANK) != 0
    starts = np.flatnonzero(is_new & (likeliest != _BLANK)).tolist()
    character_at = {step: alphabet[int(likeliest[step])] for step in starts}
    steps = [step for step in starts if character_at[step].strip()]
    if not steps:
        return NO_READING
    text = character_at[steps[0]]
    for previous, step in pairwise(steps):
        if probabilities[previous : step + 1, _SPACE].max() > _FAINT_SPACE:
            text += " "
        text += character_at[step]
    return LineReading(text, float(probabilities[steps].max(1).mean()))
