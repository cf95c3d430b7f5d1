"""What a run says of itself in `manifest.json`."""

from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, TypeAdapter

from ..featurize.fingerprint import PinnedEncoder
from ..outside.records import OutsideRecord
from ..tasks import Schema
from ..tasks.decision import Decision


@dataclass(frozen=True)
class DataRecord:
    hash: str
    """Of the training and validation examples with their labels, in any order and any view."""
    fields: list[str]
    class_counts: list[int]
    """In the training split."""
    masked_images: int
    has_exact_hashes: bool = True
    """Otherwise its examples are in the table's order, and known by their `plain_hash` alone."""
    path: str | None = None
    """Where the data was. It is never written, since models are passed on."""
    model_labelled: dict[str, str] = field(default_factory=dict)
    """The splits whose labels are a model's answers, each with their origin if it is known."""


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
    """What these very rows helped to choose, which flatters the score."""
    cross_fitted: bool = False
    """Whether the saved model learned from these rows, and other fits answered them."""
    repeats_of_training: int = 0
    """Rows that repeat a training example. They are not in `score`, if `rows` is given."""
    related_to_training: int = 0
    """Further rows that are related to a training example. They are not in `score`, if it `knows_near_copies`."""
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
    """Whether the examples were grouped by today's rule."""


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    score: float


@dataclass(frozen=True)
class InputDescription:
    name: str
    """Short, such as "clip cosine"."""
    phrase: str
    """With {} for the encoders of all the inputs that have this phrase."""
    encoder: str = ""


@dataclass(frozen=True)
class Description:
    """A classifier for readers, in the words of its own classes."""

    kind: str
    """Such as "boosted trees"."""
    reference: str = ""
    inputs: list[InputDescription] = field(default_factory=list)
    keeps: list[str] = field(default_factory=list)
    """Sentences on what its weights hold of the training data."""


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
    encoders: list[PinnedEncoder]
    data: DataRecord
    scores: dict[Literal["val", "oof"], Score]
    """On the validation split, and out of fold on the training split."""
    decision: Decision
    feature_versions: dict[str, int] = field(default_factory=dict)
    """A feature that is not listed has version 1."""
    weights_layout: int = 2
    """The format version by whose rules the arrays are named."""
    reads_tokens: bool = False
    cross_fits_choices: bool = True
    """Whether each example was scored under the epoch, penalty or threshold that other folds chose."""
    description: Description | None = None
    """Kept here so that a report needs neither torch nor a plug-in. An ensemble and an older run have none."""
    history: list[Epoch] = field(default_factory=list)
    notes: str = ""
    members: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    machine: dict[str, str] = field(default_factory=dict)
    """What changes the last digits of a fit, and so sometimes its score."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """For a model of `meme run`: its `preset`, and any `question`, `precision` and `overrides`."""
    outside: list[OutsideRecord] = field(default_factory=list)
    """The answers and vectors from elsewhere that it or any member reads, and so needs for new data."""
    follows: str | None = None
    """The answers that a head gives as its own wherever there is one, since it did not clearly improve on them."""
    checksums: dict[str, str] = field(default_factory=dict)
    """Of every file of the run but the manifest and the members."""

    @property
    def headline(self) -> Score:
        """On the validation split if there is one, else out of fold."""
        return self.scores["val"] if "val" in self.scores else self.scores["oof"]

    @property
    def headline_split(self) -> str:
        return "val" if "val" in self.scores else "train"

    def has_tokens_of(self, encoder: PinnedEncoder) -> bool:
        return self.reads_tokens and bool(encoder.kind.tokens)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"encoders": [encoder.to_json() for encoder in self.encoders]}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Manifest:
        """Raises pydantic's `ValidationError`."""
        return _validator().validate_python(value)


@cache
def _validator() -> TypeAdapter[Manifest]:
    return TypeAdapter(Manifest)
