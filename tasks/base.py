"""What a task declares, so that no stage needs to ask which task it serves, and the data set that it reads.

The two share a file because each is defined by the other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..support.errors import MemeError, check_choice
from ..tables.columns import ColumnChooser
from ..tables.options import DataOptions
from ..tables.table import ImageRef, Table
from .folds import number
from .items import Item
from .targets import Targets

DEVELOPMENT = ("train", "val")


@dataclass(frozen=True)
class Schema:
    """What a model must know of the data that it was trained on."""

    task: str
    labels: tuple[str, ...]
    spellings: tuple[Any, ...]
    """The labels as the file has them: 1, not "1", if it holds numbers."""
    metric: str
    view: str | None = None
    options: DataOptions = field(default_factory=DataOptions)
    multi_label: bool = False

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Schema:
        tuples = {name: tuple(value[name]) for name in ("labels", "spellings")}
        return cls(**{**value, **tuples, "options": DataOptions(**value["options"])})


@dataclass(frozen=True)
class View:
    """A coarser labelling: `of[i]` is the index in `labels` of the task's class i."""

    labels: tuple[str, ...]
    of: tuple[int, ...]


@dataclass(frozen=True)
class Answer:
    row: int
    name: str
    label: Any
    confidence: float
    probabilities: dict[str, float]
    notes: dict[str, Any]


class Task(ABC):
    name: ClassVar[str]
    columns: ClassVar[frozenset[str]]
    """Headings by which its tables are known."""
    labels: ClassVar[tuple[str, ...] | None] = None
    """None takes them from the training split."""
    metric: ClassVar[str] = "macro-f1"
    views: ClassVar[Mapping[str, View]] = {}
    context: ClassVar[str] = "text"
    """The text field that is read."""
    query: ClassVar[str | None] = None
    """The text field that the label is about."""
    long_context: ClassVar[bool] = False
    """Pair encoders read the passages nearest the query, not the whole context."""
    requires_text: ClassVar[bool] = False
    """Whether a table without any text has it read from the images."""
    images_link: ClassVar[bool] = True
    """Whether examples that share an image stay in one fold."""
    ocr_fields: ClassVar[Mapping[str, str]] = {"text": "image"}
    """Text fields that hold what an image field says."""
    probes: ClassVar[Mapping[str, tuple[str, str]]]
    """Premise and hypothesis for an entailment model, over {context}, {lead} and {query}."""
    question: ClassVar[str]
    """The prompt for an instruction model, over the same names."""
    instruction: ClassVar[str] = "{query} {context}"
    """The prompt for a fine-tuned sequence-to-sequence model."""
    shortcuts: ClassVar[Mapping[str, tuple[str, ...]]] = {"text only": ("text",), "image only": ("image",)}
    """Sets of fields that should not be enough to tell the label."""
    caveat: ClassVar[str] = "Each answer is a model's estimate, not a fact."

    @abstractmethod
    def recognises(self, table: Table, options: DataOptions) -> bool: ...

    @abstractmethod
    def read(self, table: Table, split: str, options: DataOptions) -> Iterator[Item]: ...

    @abstractmethod
    def signals(self, data: Dataset) -> dict[str, Sequence[float]]:
        """Cheap named numbers for each example, computed without labels."""

    @abstractmethod
    def submission(self, records: list[dict[str, Any]]) -> tuple[str, str]:
        """The name and content of the file inside a submission's zip."""

    @property
    def fixed_columns(self) -> frozenset[str]:
        """The headings that it reads whatever the options say."""
        return self.columns

    def choose_columns(self, chooser: ColumnChooser) -> DataOptions:
        """The options that `read` gets for one table."""
        return chooser.common()

    def bare_item(self, name: str, image: ImageRef, text: str, queries: Sequence[str]) -> Item:
        """An item made from an image alone."""
        raise MemeError(f"A {self.name} model cannot label a bare image. Give it a table.")

    def excerpt(self, context: str, query: str) -> str:
        """A short context as pair models read it. Capitals cost a cased tokenizer twice the tokens."""
        return " ".join(context.lower().split())

    def categories(self, data: Dataset) -> dict[str, list[str]]:
        """Named categorical values for each example."""
        return {}

    def grouping_columns(self, data: Dataset) -> list[Sequence[Hashable | None]]:
        """Columns whose values relate examples, as a caption and an image do. No label may go into them."""
        return []

    def fixed_answers(self, data: Dataset) -> np.ndarray:
        """The class that an example gets whatever a model says, or -1."""
        return np.full(len(data), -1)

    def records(self, data: Dataset, answers: list[Answer]) -> list[dict[str, Any]]:
        """The lines of a `.jsonl` answer."""
        return [
            {
                "id": data.items[data.item_of[answer.row]].id,
                "labels" if data.schema.multi_label else "label": answer.label,
                "confidence": answer.confidence,
                "probabilities": answer.probabilities,
                **answer.notes,
            }
            for answer in answers
        ]


@dataclass
class Dataset:
    """A table's items with their labels and splits. Its arrays and lists have one row for each example."""

    task: Task
    schema: Schema
    path: Path
    items: list[Item]
    sources: dict[Path, list[Item]] = field(default_factory=dict)
    """All the items of each table that was read, even where `items` is a part of them."""
    label_question: str = ""
    """Why there are no labels to learn from or to score, with the option that settles it."""
    is_bare: bool = False
    """Whether it was read from images alone, with no table."""
    tables: tuple[Path, ...] = ()
    """The files that it was read from, joined ones included."""
    model_labelled: Mapping[str, str] = field(default_factory=dict)
    """The splits in which the user takes a model's answers as labels, each with what is known of their origin."""
    has_sidecar_text: bool = False
    """Whether its text is from files beside the images, and not from a table."""
    has_row_numbers: bool = False
    """Whether its ids only count the rows, since a table has none of its own."""

    def __len__(self) -> int:
        return len(self.item_of)

    @cached_property
    def item_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.items)), [len(item.examples) for item in self.items]).astype(np.int64)

    @cached_property
    def ids(self) -> list[str]:
        return [example.id for item in self.items for example in item.examples]

    @cached_property
    def splits(self) -> np.ndarray:
        return np.array([item.split for item in self.items], dtype=object)[self.item_of]

    @cached_property
    def targets(self) -> Targets:
        view = self.task.views[self.schema.view] if self.schema.view else None
        votes = [example.votes for item in self.items for example in item.examples]
        return Targets.from_votes(votes, len(self.schema.labels), self.schema.multi_label, view.of if view else None)

    @cached_property
    def names(self) -> list[str]:
        """Each example's query as the user wrote it, where that is part of the answer; else empty."""
        return [example.name for item in self.items for example in item.examples]

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        names = dict.fromkeys(name for item in self.items for e in item.examples for name in (*item.texts, *e.texts))
        return {
            name: [e.texts.get(name) or item.texts.get(name, "") for item in self.items for e in item.examples]
            for name in names
        }

    @cached_property
    def images(self) -> dict[str, list[ImageRef | None]]:
        names = dict.fromkeys(name for item in self.items for name in item.images)
        return {name: [item.images.get(name) for item in self.items for _ in item.examples] for name in names}

    def source_of_items(self) -> list[Path | None]:
        """Each item's table. A copy of an item, as OCR makes, keeps the very cells of the one that was read."""
        table_of = {id(item.cells): table for table, items in self.sources.items() for item in items}
        return [table_of.get(id(item.cells)) for item in self.items]

    def column(self, name: str | None) -> list[str]:
        return self.texts.get(name or "") or [""] * len(self)

    @property
    def queries(self) -> list[str]:
        return self.column(self.task.query)

    @property
    def contexts(self) -> list[str]:
        return self.column(self.task.context)

    @cached_property
    def peers(self) -> list[list[str]]:
        """For each example, the distinct queries of its item, in an order that tells nothing."""
        found: list[set[str]] = [set() for _ in self.items]
        for item, query in zip(self.item_of, self.queries, strict=True):
            found[item].add(query)
        ordered = [sorted(queries) for queries in found]
        return [ordered[item] for item in self.item_of]

    @cached_property
    def mention_sets(self) -> np.ndarray:
        """Equal for the repeats of one query in one item."""
        return number(zip(self.item_of.tolist(), self.queries, strict=True))

    @property
    def split_names(self) -> list[str]:
        return list(dict.fromkeys(item.split for item in self.items))

    @property
    def model_labelled_splits(self) -> dict[str, str]:
        """`model_labelled` for just these items."""
        return {split: self.model_labelled[split] for split in self.split_names if split in self.model_labelled}

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    def where(self, keep: Callable[[Item], bool]) -> Dataset:
        return replace(self, items=[item for item in self.items if keep(item)])

    def only(self, splits: Sequence[str]) -> Dataset:
        return self.where(lambda item: item.split in splits)

    def viewed(self, name: str | None) -> Dataset:
        if name is None or name == self.schema.view:
            return self
        if not self.task.views:
            raise MemeError(f"The {self.task.name} task has no view called {name!r}, nor any other.")
        view = self.task.views[check_choice("view", name, self.task.views)]
        schema = replace(self.schema, labels=view.labels, spellings=view.labels, view=name)
        return replace(self, schema=schema)
