"""Frozen encoders, and the pipeline that fills the cache with their outputs."""

from .catalog import ENCODERS
from .pipeline import featurize

__all__ = ["ENCODERS", "featurize"]
