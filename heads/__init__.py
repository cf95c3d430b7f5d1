"""Samplers, heads over cached features, and their training."""

from .samplers import SAMPLERS
from .settings import HeadSettings
from .train import HEADS, train_head

__all__ = ["HEADS", "SAMPLERS", "HeadSettings", "train_head"]
