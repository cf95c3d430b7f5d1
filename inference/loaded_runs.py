"""The runs within a model, each loaded when it is first needed and then kept."""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import numpy as np

from ..artifacts.arrays import State
from ..artifacts.run import Run
from ..artifacts.saving import Trained
from ..ensemble.methods import METHODS
from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.engine.featurizer import Featurizer, Wanted
from ..featurize.fingerprint import PinnedEncoder
from ..heads.fitting import LoadedHead
from ..support.errors import check_choice


class _Predictor(Protocol):
    def predict(self, corpus: Corpus, features: FeatureSet, stacked: np.ndarray | None) -> np.ndarray: ...


class LoadedRun:
    """A head, a fine-tuned network or an ensemble, with the parts that it reads."""

    def __init__(self, run: Run | Trained, featurizer: Featurizer) -> None:
        self.run, self.manifest, self.featurizer = run, run.manifest, featurizer
        self.members = [LoadedRun(member, featurizer) for member in run.members]
        self.features = FeatureSet.parse(self.manifest.settings.get("features", ""), self.manifest.feature_versions)
        self.wanted = [Wanted(encoder, self.manifest.has_tokens_of(encoder)) for encoder in self.manifest.encoders]

    def within(self) -> list[LoadedRun]:
        return [self, *(inner for member in self.members for inner in member.within())]

    @property
    def reads_pixels(self) -> bool:
        if self.manifest.kind != "finetune":
            return False
        from ..finetune import FAMILIES

        return FAMILIES.named(self.manifest.settings["family"]).reads_pixels

    def probabilities(self, corpus: Corpus, usable: Mapping[PinnedEncoder, PinnedEncoder]) -> np.ndarray:
        """(examples, classes), before calibration. `usable` gives the form of each encoder that covers the corpus."""
        inner = [member.probabilities(corpus, usable) for member in self.members]
        if self.manifest.kind == "ensemble":
            method = METHODS[check_choice("method", self.manifest.settings["method"], METHODS)]
            return method.apply(self._ensemble_state, np.stack(inner), self.manifest.schema.multi_label)
        features = self.features.pinned([usable[encoder] for encoder, _ in self.wanted])
        return self._predictor.predict(corpus, features, inner[0] if inner else None)

    @cached_property
    def _ensemble_state(self) -> State:
        return self.run.weights()

    @cached_property
    def _predictor(self) -> _Predictor:
        if self.manifest.kind == "finetune" and isinstance(self.run, Run):
            from ..finetune.fitting import LoadedNetwork

            return LoadedNetwork(self.run, self.featurizer.engine.device)
        return LoadedHead(self.manifest, self.run.weights(), self.features)
