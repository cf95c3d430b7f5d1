"""Combining runs into one model."""

from .. import support  # noqa: F401
from .combine import ensemble
from .methods import METHODS

__all__ = ["METHODS", "ensemble"]
