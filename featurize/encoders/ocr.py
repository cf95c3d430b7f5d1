"""RapidOCR, whose models ship inside its package."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image

from ...support.errors import MemeError, require_extra
from .base import Encoder, Outputs, text_entry

_LONGEST_SIDE = 1280
_DETECTED_SIDE = 480


def reading_order(boxes: np.ndarray, texts: Sequence[str]) -> str:
    """Rows from top to bottom, each from left to right. A box joins a row that spans its middle."""
    rows: list[list[int]] = []
    top, bottom = boxes[:, :, 1].min(1), boxes[:, :, 1].max(1)
    for box in np.argsort(top + bottom, kind="stable"):
        if (
            rows
            and top[box] < (top[rows[-1][0]] + bottom[rows[-1][0]]) / 2
            and (top[box] + bottom[box]) / 2 < bottom[rows[-1][0]]
        ):
            rows[-1].append(box)
        else:
            rows.append([box])
    return "\n".join(
        " ".join(texts[box] for box in sorted(row, key=lambda box: boxes[box, :, 0].min())) for row in rows
    )


def _pixels(image: Image.Image) -> torch.Tensor:
    # By area, so that a tall strip keeps a readable width.
    shrink = _LONGEST_SIDE / (image.width * image.height) ** 0.5
    if shrink < 1:
        image = image.resize((max(1, round(image.width * shrink)), max(1, round(image.height * shrink))))
    return torch.from_numpy(np.array(image))


class Ocr(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"image": 2}

    @classmethod
    def locate(cls, name: str, checkpoint: str) -> Path:
        require_extra("ocr", "Reading text from images", "rapidocr", "onnxruntime")
        if checkpoint != "rapidocr":
            raise MemeError("The ocr encoder takes no checkpoint: it uses the models inside RapidOCR's package.")
        return Path(str(files("rapidocr") / "models"))

    @classmethod
    def precision_for(cls, name: str, asked: str) -> str:
        return "fp32"

    def load(self, location: Path) -> None:
        from rapidocr import RapidOCR

        # Images arrive upright, and the classifier that turns lines over often turns capitals the wrong way.
        settings = {"Global.log_level": "error", "Global.use_cls": False, "Det.limit_side_len": _DETECTED_SIDE}
        self.reader: Any = RapidOCR(params=settings)
        self.transform = _pixels

    def encode(self, modality: str, batch: Any) -> Outputs:
        return {"text": [text_entry(self._read(pixels.numpy())) for pixels in batch]}

    def _read(self, pixels: np.ndarray) -> str:
        """RapidOCR shrinks a long image until it cannot be read, so a strip is read a page at a time."""
        height, width = pixels.shape[:2]
        if min(height, width) < 16 or width > 100 * height:
            return ""
        page = max(2 * width, 1600)
        pages = [
            self.reader(np.ascontiguousarray(part[..., ::-1])) for part in np.array_split(pixels, -(-height // page))
        ]
        return "\n".join(reading_order(found.boxes, found.txts) for found in pages if getattr(found, "txts", None))
