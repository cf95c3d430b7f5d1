"""Questions about a corpus, which need no trained model."""

from .. import support  # noqa: F401
from .export import vectors
from .groups import group
from .labels.suggest import suggest
from .search import search
from .shares.estimate import estimate

__all__ = ["estimate", "group", "search", "suggest", "vectors"]
