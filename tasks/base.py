"""What a task declares, so that no stage needs to ask which task it serves."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .tables import Table

if TYPE_CHECKING:
    from .dataset import Dataset


NOTHING: Mapping[str, Any] = MappingProxyType({})
"""One empty mapping, which a million rows can share."""


@dataclass(frozen=True)
class DataOptions:
    """Column names and the metric, where the usual ones do not apply."""

    id_column: str | None = None
    image_column: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    caption_column: str | None = None
    metric: str | None = None
    ocr: bool | None = None
    """Whether to read empty OCR fields from the images."""


@dataclass(frozen=True, slots=True)
class ImageRef:
    """`name` is the same on every machine. `path` is where the file is, or would be."""

    name: str
    path: str
    url: str = ""


@dataclass(slots=True)
class Example:
    """What gets one label. An item (a meme, a table row) has one example, several, or none."""

    id: str
    label: Any
    texts: Mapping[str, str] = field(default_factory=lambda: NOTHING)
    name: str = ""
    """The query as the user wrote it, where that is part of the answer."""


@dataclass(slots=True)
class Item:
    id: Any
    line: int
    texts: dict[str, str]
    images: Mapping[str, ImageRef | None]
    examples: list[Example]
    split: str = ""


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
    notes: dict[str, str]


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
    names_entities: ClassVar[bool] = False
    """Queries are names, which can be looked for in a bare image's text."""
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

    def bare_item(self, name: str, image: ImageRef, text: str, queries: Sequence[str]) -> Item | None:
        """An item made from an image alone, if the task can label one."""
        return None

    def excerpt(self, context: str, query: str) -> str:
        """A short context as pair models read it. Capitals cost a cased tokenizer twice the tokens."""
        return " ".join(context.lower().split())

    def categories(self, data: Dataset) -> dict[str, list[str]]:
        """Named categorical values for each example."""
        return {}

    def kin(self, data: Dataset) -> list[Sequence[Hashable | None]]:
        """Examples that share a value in any of these columns stay in one fold."""
        texts = [plain(text) or None for text in data.texts[self.context]] if self.context in data.texts else None
        return [*([texts] if texts else []), *data.image_keys.values()]

    def fixed_answers(self, data: Dataset) -> np.ndarray:
        """The class that an example gets whatever a model says, or -1."""
        return np.full(len(data), -1)

    def records(self, data: Dataset, answers: list[Answer]) -> list[dict[str, Any]]:
        """The lines of a `.jsonl` answer."""
        return [
            {
                "id": data.items[data.item_of[answer.row]].id,
                "label": answer.label,
                "confidence": answer.confidence,
                "probabilities": answer.probabilities,
                **answer.notes,
            }
            for answer in answers
        ]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def plain(text: str) -> str:
    return " ".join(words(text))


def phrases(text: str, longest: int = 4) -> Iterator[tuple[str, int, int]]:
    """Each run of up to `longest` words in its plain form, with where it starts and ends in `text`."""
    found = list(re.finditer(r"\w+", text))
    folded = [match[0].casefold() for match in found]
    for first, match in enumerate(found):
        for last in range(first, min(first + longest, len(found))):
            yield " ".join(folded[first : last + 1]), match.start(), found[last].end()


def find_image(name: str, *folders: Path) -> ImageRef:
    name = name.replace("\\", "/")
    paths = [folder / name for folder in folders]
    return ImageRef(name, str(next((path for path in paths if os.path.isfile(path)), paths[0])))
