"""Images that come as bytes. They are given a file for as long as the program runs, since every stage reads files."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ...support.errors import MemeError
from ...support.files import content_key
from ..items import ImageRef


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="meme-images-", ignore_cleanup_errors=True)


def store_image(content: bytes, name: str = "") -> ImageRef:
    key = content_key(content).hex()
    path = Path(_folder().name, key)
    try:
        if not path.exists():
            path.write_bytes(content)
    except OSError as error:
        path.unlink(missing_ok=True)
        raise MemeError(
            f"Cannot unpack images to {path.parent}: {error.strerror}. Set TMPDIR to a folder with more room."
        ) from error
    return ImageRef(name or key, str(path))


def is_stored(folder: str) -> bool:
    return Path(folder).name.startswith("meme-images-")
