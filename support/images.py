"""Decoding an image file as a person sees it."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from . import limits
from .errors import MemeError
from .files import content_key

FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "PPM")
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif")

# Pillow's warning starts below our own limit, which `decode_image` enforces.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImageError(MemeError):
    pass


def image_key(content: bytes) -> bytes:
    """The cache's key for an image file's bytes."""
    return content_key(content)


def read_image_bytes(path: Path | str | bytes) -> bytes:
    """Bytes are an image that is already in memory."""
    if isinstance(path, bytes):
        return path
    try:
        if Path(path).stat().st_size > limits.IMAGE_BYTES:
            raise UnreadableImageError(f"it is larger than the limit of {limits.IMAGE_BYTES >> 20} MiB")
        return Path(path).read_bytes()
    except OSError as error:
        raise UnreadableImageError(error.strerror) from error


def decode_image(content: bytes, at_least: int | None = None) -> Image.Image:
    """`at_least` lets a large JPEG decode at a fraction of its size."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > limits.IMAGE_PIXELS:
            raise Image.DecompressionBombError
        if at_least:
            image.draft(None, (at_least, at_least))
        image.load()
        return as_seen(image)
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"it has more than the limit of {limits.IMAGE_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError("it is not an image" if content else "it is empty") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableImageError(str(error)) from error


def as_seen(image: Image.Image) -> Image.Image:
    """Upright 8-bit RGB, with transparent parts on white. An animation gives its current frame."""
    if image.getexif():
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        # `convert` would clip 16-bit values, not scale them.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
