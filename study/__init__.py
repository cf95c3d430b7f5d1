"""Questions about a corpus, which need no trained model."""

from .export import vectors
from .groups import group
from .search import search

__all__ = ["group", "search", "vectors"]
