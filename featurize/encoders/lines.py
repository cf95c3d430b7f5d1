"""Two recognisers for the picture of one line of text: RapidOCR's, and Tesseract for the scripts that it lacks."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage


class Reading(NamedTuple):
    text: str
    confidence: float
    """From 0 to 1."""


NO_READING = Reading("", 0.0)

_BLANK, _SPACE = 0, -1
"""Where RapidOCR's alphabet has "no new character", and the space."""
_FAINT_SPACE = 0.02
"""Between tight capitals a space is seldom the likeliest character, but within a word it is far less likely still."""
_FEWEST_CHARACTERS = 0.5
"""For each square of the line. In an unknown script, RapidOCR is sure of a few look-alikes and passes over the rest."""

_LINE_HEIGHT = 64
_MARGIN = 8
_LETTERING_LEVELS = (range(100, 240, 20), range(150, 250, 20))
"""Greys above which a pixel may be part of a letter: for any light lettering, and for white on a light picture."""


def read_with_rapidocr(recogniser: Any, line: np.ndarray) -> Reading:
    """`line` is (height, width, 3), in blue, green and red."""
    squares = line.shape[1] / line.shape[0]
    _, trained_height, trained_width = recogniser.rec_image_shape
    pixels = recogniser.resize_norm_img(line, max(squares, trained_width / trained_height))
    reading = decode(recogniser.session(pixels[None])[0], recogniser.postprocess_op.character)
    characters = len(reading.text.replace(" ", ""))
    return reading if characters >= _FEWEST_CHARACTERS * squares else NO_READING


def decode(probabilities: np.ndarray, alphabet: Sequence[str]) -> Reading:
    """Greedy CTC decoding that also believes in faint spaces. `probabilities` is (steps along the line, alphabet)."""
    likeliest = probabilities.argmax(1)
    is_new = np.diff(likeliest, prepend=_BLANK) != 0
    steps = [step for step in np.flatnonzero(is_new) if likeliest[step] != _BLANK and alphabet[likeliest[step]].strip()]
    if not steps:
        return NO_READING
    text = alphabet[likeliest[steps[0]]]
    for previous, step in pairwise(steps):
        if probabilities[previous : step + 1, _SPACE].max() > _FAINT_SPACE:
            text += " "
        text += alphabet[likeliest[step]]
    return Reading(text, float(probabilities[steps].max(1).mean()))


def read_with_tesseract(lines: Sequence[np.ndarray], languages: Sequence[str]) -> list[Reading]:
    """Each line is shown in several ways, and its fullest sure reading is kept. `languages` are Tesseract's codes."""
    views = [_views(line) for line in lines]
    readings = iter(_run_tesseract([view for own in views for view in own], languages))
    best = []
    for own in views:
        candidates = [next(readings) for _ in own]
        # A sure reading of one stray mark must not beat a fair reading of the whole line.
        best.append(max(candidates, key=lambda reading: len(reading.text) * reading.confidence**4))
    return best


def _views(line: np.ndarray) -> list[Image.Image]:
    """Tesseract knows print on paper. Light letters with a dark outline, on a photograph, must be made to look so."""
    height, width = line.shape[:2]
    size = (max(1, round(width * _LINE_HEIGHT / height)), _LINE_HEIGHT)
    grey = Image.fromarray(line[..., ::-1]).convert("L").resize(size, Image.Resampling.BICUBIC)
    views = [grey]
    for levels in _LETTERING_LEVELS:
        ink = np.mean([_enclosed(np.asarray(grey) > level) for level in levels], axis=0)
        printed = Image.fromarray((255 * (1 - ink)).astype(np.uint8))
        views.append(ImageOps.expand(printed, _MARGIN, fill="white"))
    return views


def _enclosed(light: np.ndarray) -> np.ndarray:
    """The light pixels that are cut off from the edge, as an outline cuts a letter off from the photograph."""
    reached = ndimage.binary_propagation(np.zeros_like(light), mask=light, border_value=1)
    return light & ~reached


def _run_tesseract(pages: Sequence[Image.Image], languages: Sequence[str]) -> list[Reading]:
    import pytesseract

    # One file of many pages, since starting Tesseract takes longer than reading a line.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lines.tif")
        pages[0].save(path, save_all=True, append_images=pages[1:])
        table: Any = pytesseract.image_to_data(str(path), "+".join(languages), "--psm 7", output_type="dict")
    words_of: dict[int, list[Reading]] = defaultdict(list)
    for page, word, percent in zip(table["page_num"], table["text"], table["conf"], strict=True):
        if word.strip():
            words_of[page].append(Reading(word, percent / 100))
    return [_joined(words_of[page]) for page in range(1, len(pages) + 1)]


def _joined(words: Sequence[Reading]) -> Reading:
    if not words:
        return NO_READING
    confidence = fmean([word.confidence for word in words], weights=[len(word.text) for word in words])
    return Reading(" ".join(word.text for word in words), confidence)
