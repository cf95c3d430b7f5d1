"""Statistics, plots and HTML."""

from .. import support  # noqa: F401
from .runs import report

__all__ = ["report"]
