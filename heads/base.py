"""The interface that every head has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ..artifacts.arrays import State
from .features import BUILT_IN, DERIVED, Features
from .settings import HeadSettings


class Head(ABC):
    defaults: ClassVar[Mapping[str, Any]] = {}
    chooses: ClassVar[tuple[str, ...]] = ()
    """What it decides by looking at the validation split."""
    uses_sampler: ClassVar[bool] = False
    reads_tokens: ClassVar[bool] = False
    usual_view: ClassVar[str | None] = None
    """The coarser labels that it learns by default, where the task has them."""
    built_in: ClassVar[tuple[str, ...]] = (*(name for name in BUILT_IN if name != "words"), *DERIVED, "stack")
    """The features that it takes besides encoders."""

    def __init__(self, settings: HeadSettings, state: State | None = None) -> None:
        self.settings = settings
        self.state: State = state or {}
        """All that `predict` needs."""
        self.history: list[dict[str, float]] = []
        self.notes = ""

    @abstractmethod
    def fit(self, features: Features, train: np.ndarray, val: np.ndarray, seed: int, like: Head | None = None) -> None:
        """`like` is the same head fitted on all the training data, whose tuning a fold may reuse."""

    @abstractmethod
    def predict(self, features: Features, rows: np.ndarray) -> np.ndarray:
        """Class probabilities for each of `rows`."""
