"""The interface of a head: an estimator that knows no cache, task or folder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ..artifacts.arrays import State
from ..artifacts.manifest import Description
from ..features import FeatureSet, Inputs, Reading
from ..tasks.targets import Targets
from ..training.search import Criterion, Search
from ..training.settings import ModelSettings

Components = Annotated[int, Field(ge=0)]


class HeadSettings(ModelSettings):
    """Of a head that reads a matrix."""

    reduce: Components = 128
    """Principal components kept of each vector; 0 keeps it whole."""


class Head(ABC):
    description: ClassVar[str] = ""
    """What reports call it, such as "boosted trees"."""
    reference: ClassVar[str] = ""
    """A key in the report's references.bib."""
    keeps: ClassVar[str] = ""
    """What its state holds of the training data, as a sentence for the model card."""
    Settings: ClassVar[type[ModelSettings]] = HeadSettings
    criterion: ClassVar[Criterion] = "metric"
    """By what its candidates are compared, if it has any."""
    fits_in_threads: ClassVar[bool] = False
    """Whether folds may be fitted side by side. Its `fit` must then use no global state, such as torch's seed."""
    fits_in_processes: ClassVar[bool] = False
    """Whether a grid may fit its runs in forked processes, as suits a small torch network."""
    usual_view: ClassVar[str | None] = None
    """The coarser labels that it learns by default, where the task has them."""

    def __init__(self, settings: Any, labels: Sequence[str], multi_label: bool, state: State | None = None) -> None:
        self.settings = settings
        self.labels = labels
        self.multi_label = multi_label
        self.state: State = state or {}
        """All that `predict_proba` needs."""
        self.losses: list[float] = []
        """Of each epoch, if it has epochs."""
        self.notes = ""
        """What it has learned, in words."""

    @classmethod
    def reading(cls, settings: Any) -> Reading:
        return Reading("dense", settings.reduce)

    @classmethod
    def describe(cls, name: str, settings: Any, features: FeatureSet) -> Description:
        """A subclass that gives no description of its own goes by its `name`."""
        # A head that is given the texts themselves gets no weights for words from a feature.
        keeps = [] if cls.reading(settings).form == "raw" else [feature.keeps for feature in features]
        inputs = [feature.describe() for feature in features]
        return Description(
            vars(cls).get("description", name), cls.reference, inputs, [*filter(None, [*keeps, cls.keeps])]
        )

    @classmethod
    def depends_on(cls, settings: Any) -> list[str]:
        """Digests of files that the settings name."""
        return []

    @abstractmethod
    def fit(self, inputs: Inputs, targets: Targets, seed: int, search: Search) -> None:
        """`targets` are those of the inputs' rows. A head with no epoch or penalty to choose ignores `search`."""

    @abstractmethod
    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        """(rows, classes). The rows sum to 1, unless the head is `multi_label`."""
