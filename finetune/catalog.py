"""The table of fine-tuning families. Another package adds to it through the entry point group `meme.networks`."""

from ..support.registry import Lazy, Registry
from .base import Family

FAMILIES = Registry[type[Family]](
    "network",
    {
        "ofa": Lazy("meme.finetune.ofa.classifier:Ofa"),
        "bigbird": Lazy("meme.finetune.bigbird:BigBird"),
        "visualbert": Lazy("meme.finetune.visualbert:VisualBert"),
        "text": Lazy("meme.finetune.text:CrossEncoder"),
    },
)
