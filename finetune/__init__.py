"""Training whole networks: OFA, BigBird, VisualBERT and text encoders."""

from .settings import FinetuneSettings
from .train import FAMILIES, finetune

__all__ = ["FAMILIES", "FinetuneSettings", "finetune"]
