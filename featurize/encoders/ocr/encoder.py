"""The text in an image. RapidOCR, whose models ship inside its package, finds its lines."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image

from ....support.errors import require_extra
from ..base import Encoder, Outputs, text_entry
from .languages import UNREAD, tesseract_languages
from .lines import NO_READING, LineReading, read_with_rapidocr
from .reading_order import join_words, reading_order
from .tesseract import read_with_tesseract, tesseract_data

_LONGEST_SIDE = 1280
_DETECTED_SIDE = 480
_BLANK_LINE = np.zeros((48, 48, 3), np.uint8)
_NARROWEST_LINE = 1.5
"""In heights. A narrower box that cannot be read is usually a pattern in the picture, not lettering."""

# The two recognisers' confidences are not on one scale.
_RAPIDOCR_SURE, _RAPIDOCR_LEAST = 0.97, 0.9
_TESSERACT_SURE, _TESSERACT_LEAST = 0.75, 0.55
_LONGER_THAN_CHANCE = 8
"""A line of fewer characters can look like Latin ones by chance, as the Russian word for a cat does."""


def _pixels(image: Image.Image) -> torch.Tensor:
    # By area, so that a tall strip keeps a readable width.
    shrink = _LONGEST_SIDE / (image.width * image.height) ** 0.5
    if shrink < 1:
        image = image.resize((max(1, round(image.width * shrink)), max(1, round(image.height * shrink))))
    return torch.from_numpy(np.array(image))


def _believed(rapid: LineReading, tesseract: LineReading) -> str:
    """The text of a line, or nothing. In doubt Tesseract comes first, as it knows the script that the user named."""
    if _is_beyond_doubt(rapid):
        return rapid.text
    if tesseract.confidence >= _TESSERACT_SURE:
        return tesseract.text
    if rapid.confidence >= _RAPIDOCR_LEAST:
        return rapid.text
    return tesseract.text if tesseract.confidence >= _TESSERACT_LEAST else ""


def _is_beyond_doubt(rapid: LineReading) -> bool:
    return rapid.confidence >= _RAPIDOCR_SURE and len(rapid.text) >= _LONGER_THAN_CHANCE


class Ocr(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"image": 2}

    @classmethod
    def locate(cls, name: str, checkpoint: str) -> Path:
        require_extra("ocr", "Reading text from images", "rapidocr", "onnxruntime", "pytesseract")
        return Path(str(files("rapidocr") / "models"))

    @classmethod
    def other_files(cls, checkpoint: str) -> list[Path]:
        languages = tesseract_languages(checkpoint)
        return tesseract_data(languages) if languages else []

    @classmethod
    def precision_for(cls, name: str, asked: str) -> str:
        return "fp32"

    def load(self, location: Path) -> None:
        from rapidocr import RapidOCR

        settings = {
            "Global.log_level": "error",
            "Det.limit_side_len": _DETECTED_SIDE,
            "EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads(),
        }
        self.rapidocr: Any = RapidOCR(params=settings)
        # RapidOCR makes its recogniser when it first reads a line.
        self.rapidocr(_BLANK_LINE, use_det=False, use_cls=False, use_rec=True)
        self.recogniser = self.rapidocr.text_rec
        self.languages = tesseract_languages(self.pinned.checkpoint)
        self.transform = _pixels

    def encode(self, modality: str, batch: Any) -> Outputs:
        return {"text": [text_entry(self._read(pixels.numpy())) for pixels in batch]}

    def _read(self, pixels: np.ndarray) -> str:
        """RapidOCR shrinks a long image until it cannot be read, so a strip is read a page at a time."""
        height, width = pixels.shape[:2]
        if min(height, width) < 16 or width > 100 * height:
            return ""
        page_height = max(2 * width, 1600)
        pages = np.array_split(pixels, -(-height // page_height))
        return "\n".join(filter(None, map(self._read_page, pages)))

    def _read_page(self, pixels: np.ndarray) -> str:
        """The lines that were read, then `UNREAD` if most of the lettering was not."""
        lines, boxes = self._find_lines(pixels)
        if not lines:
            return ""
        rapid = [read_with_rapidocr(self.recogniser, line) for line in lines]
        tesseract = read_with_tesseract(lines, self.languages) if self.languages else [NO_READING] * len(lines)
        texts = list(map(_believed, rapid, tesseract, strict=True))
        heights, widths = np.array([line.shape[:2] for line in lines]).T
        is_read = np.array([bool(text) for text in texts])
        is_missed = ~is_read & (widths >= _NARROWEST_LINE * heights)
        mostly_read = widths[is_read].sum() >= widths[is_missed].sum()
        if not mostly_read:
            is_read &= [_is_beyond_doubt(reading) for reading in rapid]
        kept = np.flatnonzero(is_read)
        text = reading_order(boxes[kept], [texts[line] for line in kept])
        return text if mostly_read else text + UNREAD

    def _find_lines(self, pixels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The picture of each line, and its corners as (lines, 4, 2)."""
        image = np.ascontiguousarray(pixels[..., ::-1])
        boxes = getattr(self.rapidocr(image, use_det=True, use_cls=False, use_rec=False), "boxes", None)
        if boxes is None:
            return [], np.zeros((0, 4, 2))
        if self.languages:
            # Large lettering is found a word at a time, but Tesseract needs a whole line to judge the letters' size.
            boxes = join_words(boxes)
        lines = self.rapidocr.crop_text_regions(image, boxes.astype(np.float32))
        return lines, boxes
