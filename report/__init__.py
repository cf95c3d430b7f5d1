"""Showing results: comparisons of runs, the report's page, and the model card."""

from .. import support  # noqa: F401
from .card import model_card
from .runs import report

__all__ = ["model_card", "report"]
