"""A data set in memory: its items, and one row for each example."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import MemeError, check_choice
from ..support.files import content_key
from .base import DataOptions, ImageRef, Item, Task, plain
from .folds import link, number
from .tables import cell_text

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

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Schema:
        tuples = {name: tuple(value[name]) for name in ("labels", "spellings")}
        return cls(**{**value, **tuples, "options": DataOptions(**value["options"])})


@dataclass
class Dataset:
    task: Task
    schema: Schema
    path: Path
    items: list[Item]
    class_of: dict[str, int]
    """From a label as the file spells it to its class."""
    sources: dict[Path, list[Item]] = field(default_factory=dict)
    file_keys: dict[str, bytes] = field(default_factory=dict)
    """From an image's path to the hash of its bytes. An image without one is masked."""
    carved: bool = False
    """Whether the validation split was cut from the training table."""

    def __len__(self) -> int:
        return len(self.item_of)

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """Room for stages to keep what they derive from these very examples."""
        return {}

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
    def y(self) -> np.ndarray:
        """Each example's class, or -1 without a label."""
        labels = (cell_text(example.label) for item in self.items for example in item.examples)
        return np.fromiter((self.class_of.get(label, -1) for label in labels), np.int64)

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

    @cached_property
    def image_keys(self) -> dict[str, list[bytes | None]]:
        return {name: [ref and self.file_keys.get(ref.path) for ref in refs] for name, refs in self.images.items()}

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
    def groups(self) -> np.ndarray:
        groups = link([self.item_of.tolist(), *self.task.kin(self)])
        # A placeholder text or image would chain most of the data into one group.
        if len(groups) and np.bincount(groups).max() > len(groups) / 2:
            return link([self.item_of.tolist(), self.contents])
        return groups

    @cached_property
    def contents(self) -> list[bytes]:
        """A hash of all that a model can see of each example."""
        texts = [map(plain, column) for column in self.texts.values()]
        images = [[key or b"" for key in keys] for keys in self.image_keys.values()]
        return [content_key(*parts) for parts in zip(*texts, *images, strict=True)]

    @cached_property
    def twins(self) -> np.ndarray:
        """Equal for the repeats of one query in one item."""
        return number(zip(self.item_of.tolist(), self.queries, strict=True))

    @cached_property
    def hash(self) -> str:
        """Identifies the training and validation examples with their labels, in any view."""
        labels = [cell_text(example.label) for item in self.items for example in item.examples]
        rows = zip(self.splits, self.ids, map(label_key, labels), self.contents, strict=True)
        return content_key(b"".join(sorted(content_key(*row) for row in rows if row[0] in DEVELOPMENT))).hex()

    @property
    def split_names(self) -> list[str]:
        return list(dict.fromkeys(item.split for item in self.items))

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.splits == split)

    def where(self, keep: Callable[[Item], bool]) -> Dataset:
        return replace(self, items=[item for item in self.items if keep(item)])

    def only(self, splits: Sequence[str]) -> Dataset:
        return self.where(lambda item: item.split in splits)

    def development(self) -> Dataset:
        """The training and validation splits, which are all that training may see."""
        data = self.only(DEVELOPMENT)
        for split, name in zip(DEVELOPMENT, ("training", "validation"), strict=True):
            if not len(data.rows(split)):
                raise MemeError(f"{self.path} has no labelled {name} examples. Add some to the `{split}` table.")
        if len(set(data.y[data.rows("train")])) < 2:
            raise MemeError(f"{self.path}: every training example has the same label. Training needs at least two.")
        return data

    def viewed(self, name: str | None) -> Dataset:
        if name is None or name == self.schema.view:
            return self
        if not self.task.views:
            raise MemeError(f"The {self.task.name} task has no view called {name!r}, nor any other.")
        view = self.task.views[check_choice("view", name, self.task.views)]
        schema = replace(self.schema, labels=view.labels, spellings=view.labels, view=name)
        return replace(self, schema=schema, class_of={label: view.of[i] for label, i in self.class_of.items()})


def label_key(label: str) -> str:
    """Labels that differ only in letter case, spacing, Unicode form or a full stop are one label."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())
    return key.rstrip(".") or key
