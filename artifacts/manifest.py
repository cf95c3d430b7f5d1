"""What a run says of itself in `manifest.json`."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, TypeAdapter

from ..tasks import Schema
from ..tasks.decision import Decision


@dataclass(frozen=True)
class EncoderRecord:
    """An encoder, pinned to the weights and settings that made the run's inputs."""

    name: str
    checkpoint: str
    weights: str
    precision: str
    preprocess: str
    version: int
    source: EncoderRecord | None = None
    revision: str | None = None
    fingerprint: str = ""
    tokens: bool = False
    question: str | None = None
    filled_with: str | None = None
    """The precision of the vectors that served where the cache had none in `precision`."""


@dataclass(frozen=True)
class DataRecord:
    hash: str
    """Of the training and validation examples with their labels, in any order and any view."""
    fields: list[str]
    class_counts: list[int]
    """In the training split."""
    masked_images: int
    hashing: int = 2
    """The format version whose hashes name the examples."""
    path: str | None = None
    """Only runs of format 1 have it."""


@dataclass(frozen=True)
class ClassScore:
    precision: float
    recall: float
    f1: float
    count: int


@dataclass(frozen=True)
class Score:
    """How well answers from fits that never saw their rows agree with the labels. Scores run from 0 to 1."""

    metric: str
    score: float | None
    """On the rows that are unrelated to training. If it is None, so are its details, and `no_score` says why."""
    examples: int
    per_class: dict[str, ClassScore] = field(default_factory=dict)
    confusion: list[list[int]] | None = None
    """True class by row. Multi-label data has none."""
    calibration_error: float | None = None
    views: dict[str, float] = field(default_factory=dict)
    interval: tuple[float, float] | None = None
    """95%, from resampling whole groups."""
    groups: int | None = None
    chose: list[str] = field(default_factory=list)
    """What these very rows helped to choose, which flatters the score. Only runs of format 1 have any."""
    cross_fitted: bool = False
    """Whether the saved model learned from these rows, and other fits answered them."""
    repeats_of_training: int = 0
    """Rows that repeat a training example. They are not in `score`, except in runs of format 1."""
    score_without_repeats: float | None = None
    related_to_training: int = 0
    """Further rows that are related to a training example. They are not in `score`, except in formats 1 and 2."""
    score_unrelated: float | None = None
    score_seen: float | None = None
    """On names that occur in training."""
    score_unseen: float | None = None
    known_templates: int = 0
    """Scored rows whose picture an unrelated training example shows."""
    score_new_templates: float | None = None
    rows: int | None = None
    score_on_all: float | None = None
    """On all `rows`, with the repeats and the related ones, as papers report it."""
    no_score: str = ""
    beats_guessing: bool | None = None
    knows_near_copies: bool = False
    """False where the examples were grouped by a run of format 1 or 2."""


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    score: float


def _schema(value: Any) -> Schema:
    try:
        return Schema.from_json(value)
    except (KeyError, TypeError) as error:
        raise ValueError(f"it is not a schema ({error})") from error


@dataclass(frozen=True)
class Manifest:
    kind: Literal["head", "finetune", "ensemble"]
    name: str
    config: str
    """Equal for runs that differ in their seed alone."""
    seed: int
    schema: Annotated[Schema, PlainValidator(_schema)]
    settings: dict[str, Any]
    """The head, the family or the ensemble gives them their types."""
    encoders: list[EncoderRecord]
    data: DataRecord
    scores: dict[Literal["val", "oof"], Score]
    """On the validation split, and out of fold on the training split."""
    decision: Decision
    feature_versions: dict[str, int] = field(default_factory=dict)
    """A feature that is not listed has version 1."""
    weights_layout: int = 2
    """The format version by whose rules the arrays are named."""
    history: list[Epoch] = field(default_factory=list)
    notes: str = ""
    members: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    machine: dict[str, str] = field(default_factory=dict)
    """What changes the last digits of a fit, and so sometimes its score."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """For a model of `meme run`: its `preset`, and any `question`, `precision` and `overrides`."""
    checksums: dict[str, str] = field(default_factory=dict)
    """Of every file of the run but the manifest and the members."""

    @property
    def headline(self) -> Score:
        """On the validation split if there is one, else out of fold."""
        return self.scores["val"] if "val" in self.scores else self.scores["oof"]

    @property
    def headline_split(self) -> str:
        return "val" if "val" in self.scores else "train"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Manifest:
        """Raises pydantic's `ValidationError`."""
        return _validator().validate_python(value)


@cache
def _validator() -> TypeAdapter[Manifest]:
    return TypeAdapter(Manifest)
