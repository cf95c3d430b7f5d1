"""A run on disk: manifest, weights and held-out probabilities."""

from .. import support  # noqa: F401
from .manifest import Manifest
from .run import Run, find_runs

__all__ = ["Manifest", "Run", "find_runs"]
