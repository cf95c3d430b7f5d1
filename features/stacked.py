"""`--stack RUN`: another run's answers."""

from dataclasses import dataclass

import numpy as np

from ..artifacts.arrays import State
from ..featurize import Corpus
from ..support.probability import to_logits
from .base import Columns, Feature, Reading
from .projection import Keyed


@dataclass(frozen=True, kw_only=True)
class Stacked(Feature):
    description = "the answers of an earlier stage"
    answers: Keyed
    """`raw`: (examples, classes) probabilities, from fits that never saw their rows."""

    @classmethod
    def of(cls, raw: np.ndarray) -> Stacked:
        return cls(name="stack", version=cls.latest_version, answers=Keyed.of({"raw": raw}))

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        raw, multi_label = self.answers.arrays["raw"], corpus.data.schema.multi_label
        if not reading.scaled and not multi_label:
            # What the fact-verification paper gives its tree.
            return {"stacked class": raw.argmax(1), "stacked probability": raw.max(1)}
        return {f"stacked {label}": logits for label, logits in enumerate(to_logits(raw, multi_label).T)}
