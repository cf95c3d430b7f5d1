"""What a model must know of the data that it was trained on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..tables.options import DataOptions


@dataclass(frozen=True)
class Schema:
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
