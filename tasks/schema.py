"""What a model must know of the data that it was trained on."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from .options import DataOptions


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


def label_key(label: str) -> str:
    """Labels that differ only in letter case, spacing, Unicode form or a full stop are one. So are 1, 1.0 and +1."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().replace("_", " ").split())
    key = key.rstrip(".") or key
    whole = re.fullmatch(r"([+-]?\d{1,18})(\.0+)?(e\+?0+)?", key.replace("\N{MINUS SIGN}", "-"))
    return str(int(whole[1])) if whole else key
