"""Statistics, plots and HTML."""

from .runs import report

__all__ = ["report"]
