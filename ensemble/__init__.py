"""Combining runs, and the decision rule."""

from .. import support  # noqa: F401
from .combine import ensemble
from .methods import METHODS

__all__ = ["METHODS", "ensemble"]
