"""Frozen encoders, and the pipeline that fills the cache with their outputs."""

from .catalog import ENCODERS
from .pipeline import featurize
from .transfer import export_cache, prune_cache

__all__ = ["ENCODERS", "export_cache", "featurize", "prune_cache"]
