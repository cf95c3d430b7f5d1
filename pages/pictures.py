"""Images as a page shows them."""

import io
import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from ..support.images import UnreadableImageError, decode_image, read_image_bytes
from .html import data_uri

_PIXELS_IN_A_PAGE = 450_000_000
_SMALLEST_SIDE = 160
_LARGEST_SIDE = 900


def shrunk(source: str | bytes, side: int, kind: str, **saving: int) -> bytes:
    """The image within `side` pixels each way, as the encoders see it and without its metadata."""
    image = decode_image(read_image_bytes(source), at_least=side)
    image.thumbnail((side, side))
    image.info.clear()
    content = io.BytesIO()
    image.save(content, kind, **saving)
    return content.getvalue()


def thumbnails(paths: Iterable[str]) -> dict[str, str]:
    """Each readable image as a data URI. The more there are, the smaller they get, to keep the page light."""
    distinct = list(dict.fromkeys(paths))
    affordable_side = math.isqrt(_PIXELS_IN_A_PAGE // max(len(distinct), 1))
    side = min(max(affordable_side, _SMALLEST_SIDE), _LARGEST_SIDE)

    def thumbnail(path: str) -> str:
        try:
            return data_uri(shrunk(path, side, "WEBP", quality=55, method=1), "webp")
        except UnreadableImageError:
            return ""

    with ThreadPoolExecutor(4) as pool:
        return {path: uri for path, uri in zip(distinct, pool.map(thumbnail, distinct), strict=True) if uri}
