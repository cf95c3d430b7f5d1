"""Reading lines of text with the program Tesseract, for the scripts that RapidOCR lacks."""

import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from ....support.errors import MemeError
from .lines import NO_READING, LineReading

_LINE_HEIGHT = 64
_MARGIN = 8
_LETTERING_LEVELS = (range(100, 240, 20), range(150, 250, 20))
"""Greys above which a pixel may be part of a letter: for any light lettering, and for white on a light picture."""


def tesseract_data(languages: Sequence[str]) -> list[Path]:
    """The file that Tesseract has for each of its language codes."""
    listing = ""
    if program := shutil.which("tesseract"):
        listing = subprocess.run([program, "--list-langs"], capture_output=True, text=True, check=False).stdout
    folder = re.search(r'"(.+)"', listing)
    if not folder or not set(languages) <= set(listing.splitlines()):
        packages = " ".join(f"tesseract-ocr-{language}" for language in languages)
        raise MemeError(
            f"Reading this script from images needs the program Tesseract 5, with its data for {', '.join(languages)}. "
            f"On macOS, run `brew install tesseract-lang`. On Debian or Ubuntu, run: sudo apt install {packages}"
        )
    return [Path(folder[1], f"{language}.traineddata") for language in languages]


def read_with_tesseract(lines: Sequence[np.ndarray], languages: Sequence[str]) -> list[LineReading]:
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
    return light & np.logical_not(reached)


def _run_tesseract(pages: Sequence[Image.Image], languages: Sequence[str]) -> list[LineReading]:
    import pytesseract

    # One file of many pages, since starting Tesseract takes longer than reading a line.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lines.tif")
        pages[0].save(path, save_all=True, append_images=pages[1:])
        table: Any = pytesseract.image_to_data(str(path), "+".join(languages), "--psm 7", output_type="dict")
    words_of: dict[int, list[LineReading]] = defaultdict(list)
    for page, word, percent in zip(table["page_num"], table["text"], table["conf"], strict=True):
        if word.strip():
            words_of[page].append(LineReading(word, percent / 100))
    return [_joined(words_of[page]) for page in range(1, len(pages) + 1)]


def _joined(words: Sequence[LineReading]) -> LineReading:
    if not words:
        return NO_READING
    confidence = fmean([word.confidence for word in words], weights=[len(word.text) for word in words])
    return LineReading(" ".join(word.text for word in words), confidence)
