"""Combining runs, and the decision rule."""

from .combine import ensemble
from .methods import METHODS

__all__ = ["METHODS", "ensemble"]
