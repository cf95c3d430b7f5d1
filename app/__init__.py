"""`meme open`: one local page to search, browse and label a corpus."""

from .. import support  # noqa: F401
from .command import Page, open_page

__all__ = ["Page", "open_page"]
