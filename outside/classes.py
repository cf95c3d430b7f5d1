"""From labels and probabilities as a model wrote them to a number for each class."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..tables.codebook import Codebook
from ..tables.table import label_key
from ..tasks.folds import number
from .answer_tables import Labels


class Classes(NamedTuple):
    labels: tuple[str, ...]
    multi_label: bool


class ClassReader:
    """Its results are (rows, classes), with NaN in a row that says nothing."""

    def __init__(self, classes: Classes, codebook: Codebook | None) -> None:
        self._count, self._multi_label = len(classes.labels), classes.multi_label
        self._codebook = codebook
        self._place_of = {self._present_key(label): place for place, label in enumerate(classes.labels)}
        self._place_of |= {label_key(label): place for place, label in enumerate(classes.labels)}

    def _present_key(self, label: str) -> str:
        """A class may have been renamed since the model answered."""
        return label_key((self._codebook and self._codebook.class_of(label)) or label)

    def _place(self, label: str) -> int | None:
        return self._place_of.get(label_key(label), self._place_of.get(self._present_key(label)))

    def probabilities(self, by_label: Mapping[str, np.ndarray], rows: int) -> np.ndarray:
        """Single labels sum to 1, and those that are not given share what the others leave."""
        found, is_given = np.zeros((rows, self._count), np.float32), np.zeros((rows, self._count), bool)
        left = np.ones(rows, np.float32)
        for label, values in by_label.items():
            left -= np.nan_to_num(values)
            if (place := self._place(label)) is not None:
                found[:, place] += np.nan_to_num(values)  # Merged classes add up.
                is_given[:, place] |= ~np.isnan(values)
        is_absent = ~is_given.any(1)
        if not self._multi_label:
            found += ~is_given * (left.clip(0) / np.maximum((~is_given).sum(1), 1))[:, None]
            is_absent |= ~found.any(1)
            found /= np.maximum(found.sum(1, keepdims=True), 1e-12)
        found[is_absent] = np.nan
        return found.clip(0, 1)

    def votes(self, labels: Sequence[Labels], probabilities: np.ndarray) -> np.ndarray:
        """0 or 1. The probabilities decide where the label is blank."""
        distinct = [each for each in dict.fromkeys(labels) if each is not None]
        # The last row serves the blanks, whose number is -1.
        known = np.array([*map(self._vote, distinct), np.full(self._count, np.nan)], np.float32)
        places = number(labels)
        votes = known[places]
        decided = (places < 0) & ~np.isnan(probabilities[:, 0])
        own = probabilities[decided]
        votes[decided] = own > 0.5 if self._multi_label else own.argmax(1)[:, None] == np.arange(self._count)
        return votes

    def strangers(self, labels: Sequence[str]) -> list[str]:
        """Those that are no class."""
        return [label for label in self._apart(labels) if self._place(label) is None]

    def _apart(self, labels: Sequence[str]) -> Sequence[str]:
        """Several labels may be joined in one cell."""
        if not self._multi_label or len(labels) != 1 or self._place(labels[0]) is not None:
            return labels
        parts = [part.strip() for part in re.split(r"[,;|\n]", labels[0])]
        return parts if any(self._place(part) is not None for part in parts) else labels

    def _vote(self, labels: tuple[str, ...]) -> np.ndarray:
        """A list keeps its classes, whatever else it holds."""
        places = set(map(self._place, self._apart(labels)))
        if places == {None} or (len(places) != 1 and not self._multi_label):
            return np.full(self._count, np.nan)
        return np.array([place in places for place in range(self._count)])
