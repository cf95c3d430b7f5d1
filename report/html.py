"""Self-contained pages: no request leaves them, and users' text stays text."""

import base64
import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..support.images import UnreadableImageError, decode_image, read_image_bytes


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["data_uri"] = data_uri
    return environment.get_template(template).render(values)


def thumbnails(paths: Iterable[str]) -> dict[str, str]:
    """An image that cannot be read has none. Many images get smaller ones, to keep the page light."""
    distinct = list(dict.fromkeys(paths))
    side = 320 if len(distinct) <= 1000 else 160

    def thumbnail(path: str) -> str:
        try:
            image = decode_image(read_image_bytes(path), at_least=side)
        except UnreadableImageError:
            return ""
        image.thumbnail((side, side))
        image.info.clear()
        image.save(content := io.BytesIO(), "WEBP", quality=60, method=1)
        return data_uri(content.getvalue(), "webp")

    with ThreadPoolExecutor(4) as pool:
        return {path: uri for path, uri in zip(distinct, pool.map(thumbnail, distinct), strict=True) if uri}
