"""Training whole networks: OFA, BigBird, VisualBERT and text encoders."""

from .. import support  # noqa: F401
from .catalog import FAMILIES
from .settings import FinetuneSettings
from .train import finetune

__all__ = ["FAMILIES", "FinetuneSettings", "finetune"]
