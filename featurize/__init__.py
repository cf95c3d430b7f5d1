"""Frozen encoders, the pipeline that fills the cache with their outputs, and the corpus that reads it."""

from .. import support  # noqa: F401
from .catalog import ENCODERS
from .command import featurize
from .corpus import Corpus
from .transfer import export_cache, prune_cache

__all__ = ["ENCODERS", "Corpus", "export_cache", "featurize", "prune_cache"]
