"""The one frame that stands for an animation."""

from contextlib import suppress

import numpy as np
from PIL import Image

from . import limits
from .image_metadata import DAMAGE

_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
"""Other formats' further frames are pages or previews."""
_MOST_FRAMES = 300
_NOISE_LEVELS = 16
_LEAST_TEXTURE = 0.003
"""The share of pixels with contrast both across and down, under which a frame is blank. It allows for a watermark."""


def is_animation(image: Image.Image) -> bool:
    return image.format in _FORMATS and getattr(image, "is_animated", False)


def telling_frame(animation: Image.Image) -> tuple[int, Image.Image]:
    """The first frame, or if that is blank, the one with the most detail. The next may be just the start of a fade."""
    best, picture = 0, animation.copy()
    if not _is_blank(_levels(picture)):
        return best, picture
    most_detail = _detail(_levels(picture))
    with suppress(Image.DecompressionBombError, *DAMAGE):  # Also ends the search after the last frame.
        for frame in range(1, min(_MOST_FRAMES, limits.IMAGE_PIXELS // (picture.width * picture.height) + 1)):
            animation.seek(frame)
            if (detail := _detail(_levels(animation))) > most_detail:
                best, picture, most_detail = frame, animation.copy(), detail
    with suppress(*DAMAGE):
        animation.seek(0)
    return best, picture


def _levels(frame: Image.Image) -> np.ndarray:
    """(height, width, 2): brightness times opacity, and opacity, so that colours nobody sees count for nothing."""
    return np.asarray(frame.convert("RGBA").convert("LA").convert("La"), np.int16)


def _is_blank(levels: np.ndarray) -> bool:
    """Bars and borders have contrast in one direction only."""
    in_both_directions = np.abs(np.diff(np.diff(levels, axis=0), axis=1)).max(2, initial=0) > _NOISE_LEVELS
    return bool(in_both_directions.sum() < _LEAST_TEXTURE * levels[..., 0].size)


def _detail(levels: np.ndarray) -> int:
    """The summed contrast between neighbouring pixels."""
    return sum(int(np.abs(np.diff(levels, axis=axis)).sum(dtype=np.int64)) for axis in (0, 1))
