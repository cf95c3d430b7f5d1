"""`caption`: the encoders named beside it also read the optional caption field."""

from dataclasses import dataclass

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..support.errors import MemeError
from .base import Columns, Feature, Reading


@dataclass(frozen=True, kw_only=True)
class Caption(Feature):
    """It has no columns of its own. `FeatureSet` sets `with_caption` on the encoders' features."""

    description = "a description of the image"
    forms = ("dense", "sparse", "tokens")

    def check(self, corpus: Corpus) -> None:
        if "caption" not in corpus.data.texts:
            raise MemeError(f"{corpus.data.path} has no `caption` field. Name one with --caption-column.")

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        return {}
