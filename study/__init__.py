"""Questions about a corpus, which need no trained model."""

from .. import support  # noqa: F401
from .estimate import estimate
from .export import vectors
from .groups import group
from .search import search
from .suggest import suggest

__all__ = ["estimate", "group", "search", "suggest", "vectors"]
