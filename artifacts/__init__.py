"""A run on disk: manifest, weights and probabilities."""

from .run import Manifest, Run, find_runs

__all__ = ["Manifest", "Run", "find_runs"]
