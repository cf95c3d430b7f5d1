"""Training whole networks: OFA, BigBird, VisualBERT and text encoders."""

from .. import support  # noqa: F401
from .base import FinetuneSettings
from .catalog import FAMILIES
from .train import finetune

__all__ = ["FAMILIES", "FinetuneSettings", "finetune"]
