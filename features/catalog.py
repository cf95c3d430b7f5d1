"""The table of features. Another package adds to it through the entry point group `meme.features`."""

from ..support.registry import Registry
from .base import Feature
from .caption import Caption
from .cosine import Cosine
from .domains import Domains
from .entities import Entities
from .lengths import Lengths
from .likeness import Likeness
from .memory import Memory
from .neighbours import Neighbours
from .outside import AnswersFeature, OwnVectorsFeature
from .signals import Signals
from .words import Words

FEATURES = Registry[type[Feature]](
    "feature",
    {
        "entities": Entities,
        "caption": Caption,
        "signals": Signals,
        "memory": Memory,
        "words": Words,
        "lengths": Lengths,
        "domains": Domains,
        "cosine": Cosine,
        "likeness": Likeness,
        "neighbours": Neighbours,
        "answers": AnswersFeature,
        "vectors": OwnVectorsFeature,
    },
)
"""An encoder's name is a feature too: see `vectors.py`."""
