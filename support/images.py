"""Decoding an image file as a person sees it."""

import io
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from . import limits
from .animations import is_animation, telling_frame
from .errors import MemeError
from .files import content_key
from .image_metadata import DAMAGE, without_metadata

FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "PPM", "HEIF")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp", ".bmp"),
    *(".tif", ".tiff", ".avif", ".ppm", ".pgm", ".heic", ".heif"),
)

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. Pillow's own function also writes the metadata anew, and fails on any odd tag."""
_LIGHT, _DARK = 200, 70
_NOTABLE_SHARE = 0.1

# Pillow's warning starts below our own limit, which `decode_image` enforces.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin|PIL.JpegImagePlugin", category=UserWarning)


class UnreadableImageError(MemeError):
    pass


@cache
def _load_plugins() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False)
    Image.init()


def is_image(content: bytes) -> bool:
    """Judges by the first bytes alone."""
    _load_plugins()
    checks = (Image.OPEN[name][1] for name in FORMATS)
    return any(check(content[:32]) for check in checks if check)


def is_image_file(path: str) -> bool:
    """By its extension, else by its content: browsers save `photo.jpg_large`, or no extension at all."""
    if path.lower().endswith(SUFFIXES):
        return True
    _load_plugins()
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except DAMAGE:
        return False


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


def image_key(content: bytes) -> bytes:
    """The hash of the file, with any later frame or other backdrop than white, since those change the pixels."""
    choices = []
    with suppress(UnreadableImageError):
        if _may_need_choices(content):
            frame, image = _shown_frame(_load(content))
            if (backdrop := _backdrop(image)) != "white":
                choices.append(backdrop)
            if frame:
                choices.append(f"frame {frame}")
    return content_key(content, *choices)


def _may_need_choices(content: bytes) -> bool:
    """Decodes no pixels."""
    _load_plugins()
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        return image.has_transparency_data or is_animation(image)
    except (Image.DecompressionBombError, *DAMAGE):
        return True


def decode_image(content: bytes, at_least: int | None = None) -> Image.Image:
    """`at_least` lets a large JPEG decode at a fraction of its size."""
    return as_seen(_load(content, at_least))


def _load(content: bytes, at_least: int | None = None) -> Image.Image:
    _load_plugins()
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > limits.IMAGE_PIXELS:
            raise Image.DecompressionBombError
        if at_least:
            image.draft(None, (at_least, at_least))
        image.load()
        return image
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(f"it has more than the limit of {limits.IMAGE_PIXELS:,} pixels") from error
    except DAMAGE as error:
        if len(bare := without_metadata(content)) < len(content):
            return _load(bare, at_least)
        if isinstance(error, Image.UnidentifiedImageError):
            raise UnreadableImageError("it is not an image" if content else "it is empty") from error
        raise UnreadableImageError(str(error).strip()) from error


def as_seen(image: Image.Image) -> Image.Image:
    """Upright 8-bit RGB, on a backdrop that leaves it visible. An animation gives one frame."""
    image = _shown_frame(image)[1]
    backdrop = _backdrop(image)
    if (turn := _turn(image)) is not None:
        image = image.transpose(turn)
    if image.mode.startswith("I"):
        # `convert` would clip 16-bit values, not scale them.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _shown_frame(image: Image.Image) -> tuple[int, Image.Image]:
    """Its number and picture."""
    with suppress(*DAMAGE):
        if is_animation(image) and image.tell() == 0:
            return telling_frame(image)
    return 0, image


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except DAMAGE:
        return None


def _backdrop(image: Image.Image) -> str:
    """White, unless light marks border on the transparent parts, and would vanish on it."""
    if not image.has_transparency_data or image.mode.startswith("I"):
        return "white"
    rgba = image.convert("RGBA")
    alpha = np.asarray(rgba.getchannel("A"))
    is_mark = alpha > alpha.max() // 2
    # Rounded corners or a thin margin hide nothing.
    if 1 - is_mark.mean() < _NOTABLE_SHARE:
        return "white"
    is_outline = np.zeros_like(is_mark)
    is_outline[:, 1:] |= ~is_mark[:, :-1]
    is_outline[:, :-1] |= ~is_mark[:, 1:]
    is_outline[1:] |= ~is_mark[:-1]
    is_outline[:-1] |= ~is_mark[1:]
    brightness = np.asarray(rgba.convert("L"))[is_outline & is_mark]
    if not len(brightness) or (brightness >= _LIGHT).mean() < _NOTABLE_SHARE:
        return "white"
    return "gray" if (brightness <= _DARK).mean() >= _NOTABLE_SHARE else "black"
