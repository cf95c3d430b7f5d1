"""Heads over cached features. `catalog.HEADS` lists them."""

from .. import support  # noqa: F401
from .base import Head, HeadSettings
from .catalog import HEADS
from .train import train_head

__all__ = ["HEADS", "Head", "HeadSettings", "train_head"]
