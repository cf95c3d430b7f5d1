"""The interface of a feature."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np

from ..artifacts.arrays import State
from ..artifacts.manifest import InputDescription
from ..featurize import Corpus
from ..featurize.blocks import Block, blocks
from ..featurize.catalog import EncoderSpec
from ..featurize.fingerprint import PinnedEncoder
from ..support.errors import MemeError
from .inputs import Column

Form = Literal["dense", "sparse", "tokens", "raw"]
Columns = Mapping[str, Column]
"""By name. Saved models match columns by these names, so each must be unique and must not change."""


@dataclass(frozen=True)
class Reading:
    """How a head wants its inputs."""

    form: Form = "dense"
    """`dense`: one matrix. `sparse`: sparse ones beside it. `tokens`: unpooled tokens. `raw`: texts and vectors."""
    reduce: int = 0
    """Principal components kept of each vector; 0 keeps it whole."""
    scaled: bool = True
    """Whether single numbers are standardised, with 0 for absent. Otherwise absent is NaN."""


@dataclass(frozen=True, kw_only=True)
class Feature(ABC):
    """Gives named columns for any corpus, from what `fit` learned. It reads no labels."""

    description: ClassVar[str] = ""
    """What a head reads through it, as reports say. {} stands for its encoder, if it has one."""
    keeps: ClassVar[str] = ""
    """What its state holds of the training data, as a sentence for the model card."""
    latest_version: ClassVar[int] = 1
    """Raised whenever the columns change. A stored run keeps its `version`, so earlier ones must still work."""
    forms: ClassVar[tuple[Form, ...]] = ("dense", "sparse")
    needs_text: ClassVar[bool] = True
    name: str
    """As `--features` has it."""
    version: int

    @property
    def key(self) -> str:
        """Unique among the features of one head."""
        return self.name

    def __str__(self) -> str:
        return self.name

    def describe(self) -> InputDescription:
        return InputDescription(self.name, self.description or f"“{self.name}”")

    def among(self, features: Sequence[Feature]) -> Self:
        """This feature as it is beside the others that were named."""
        return self

    def check(self, corpus: Corpus) -> None:
        """Raises `MemeError` if the feature would add nothing for this training data."""
        return

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        return {}

    @abstractmethod
    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        """For every example of `corpus`."""


@dataclass(frozen=True, kw_only=True)
class LabelFeature(Feature):
    """A feature that is computed from the training labels, which must not reach the rows that they belong to."""

    @abstractmethod
    def fit_on_labels(self, corpus: Corpus, rows: np.ndarray, state: State) -> tuple[State, Mapping[str, np.ndarray]]:
        """Adds to the `state` of `fit` what the labels of `rows` teach.

        Also gives each column for `rows`, with every value computed without the labels of that row's group.
        """


@dataclass(frozen=True, kw_only=True)
class EncoderFeature(Feature):
    """A feature that reads an encoder's outputs: `NAME=ENCODER`."""

    needs_text = False
    least_fields: ClassVar[int] = 1
    """How many of the data's fields the encoder must find something in."""
    spec: EncoderSpec
    label: str
    """The encoder's name, numbered if it is named more than once."""
    with_caption: bool = False
    pinned: PinnedEncoder | None = None

    @property
    def key(self) -> str:
        return self.label

    def __str__(self) -> str:
        return self.written(str(self.spec))

    @property
    def brief(self) -> str:
        """The encoder's name, with the checkpoint's where it would pass for another network or name none."""
        kind = self.spec.kind
        checkpoint = (self.pinned or self.spec).checkpoint or kind.checkpoint
        is_misnamed = kind.is_named_for_checkpoint and checkpoint != kind.checkpoint
        if not is_misnamed and not kind.names_no_network:
            return self.spec.name
        return f"{self.spec.name}:{re.sub(r'[^0-9A-Za-z_.-]', '_', Path(checkpoint).name)}"

    def describe(self) -> InputDescription:
        encoder = self.brief.rpartition(":")[2]
        return InputDescription(f"{encoder} {self.name}", self.description or f"“{self.name}” of {{}}", encoder)

    def written(self, encoder: str) -> str:
        """As `--features` would name this feature over `encoder`."""
        return f"{self.name}={encoder}"

    @property
    def encoder(self) -> PinnedEncoder:
        assert self.pinned is not None, "features are pinned before they read"
        return self.pinned

    def selects(self, block: Block) -> bool:
        return block.slot.name != "caption" or self.with_caption

    def blocks(self, corpus: Corpus, outputs: Sequence[str] | None = None) -> dict[str, Block]:
        """The encoder's outputs for each field, by the name of their columns. By default, its vectors."""
        by_output = [blocks(corpus, self.encoder, output) for output in outputs or self.encoder.kind.vectors]
        by_field = [block for same_field in zip(*by_output, strict=True) for block in same_field]
        return {self._block_name(block): block for block in by_field if self.selects(block)}

    def _block_name(self, block: Block) -> str:
        name = f"{self.label} {block.slot.name}"
        return name if block.output in ("pooled", "tokens") else f"{name} {block.output}"

    def check(self, corpus: Corpus) -> None:
        if sum(bool(block.slot.distinct) for block in self.blocks(corpus).values()) < self.least_fields:
            raise MemeError(f"The feature {self} has nothing to read in {corpus.data.path}. Leave it out.")
