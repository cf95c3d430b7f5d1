"""Filters on the columns of the user's table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..support.errors import MemeError, check_choice

TESTS = ("is", "has", "from", "to")
BLANK = "(blank)"
_FEW_VALUES = 12
_MOST_CHOICES = 300
_DAY_LENGTH = len("2020-03-15")


class Texts:
    """Texts to look through, without regard to case or spacing."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._folded = pa.array([_folded(text) for text in texts], pa.large_string())

    def containing(self, words: str) -> np.ndarray:
        """(texts,) bool"""
        found = pc.call_function("match_substring", [self._folded], pc.MatchSubstringOptions(_folded(words)))
        return found.to_numpy(zero_copy_only=False)


def _folded(text: str) -> str:
    return " ".join(text.lower().split())


class Column:
    """A test is made once for each distinct value, not once for each row."""

    def __init__(self, name: str, cells: Sequence[str]) -> None:
        self.name = name
        self._counts = Counter(cells)
        self._values = list(self._counts)
        place_of = {value: place for place, value in enumerate(self._values)}
        self._places = np.array([place_of[cell] for cell in cells], np.int32)
        self._numbers = _as_numbers(self._values)
        self._days = _as_days(self._values)
        self._texts = Texts(self._values)

    def cell(self, row: int) -> str:
        return self._values[self._places[row]]

    def to_json(self) -> dict[str, Any]:
        """Which control suits the column."""
        distinct = len(self._values)
        if distinct > _FEW_VALUES and self._numbers is not None:
            return {"name": self.name, "kind": "number"}
        if distinct > _FEW_VALUES and self._days is not None:
            return {"name": self.name, "kind": "date"}
        if distinct > _MOST_CHOICES or distinct > max(_FEW_VALUES, len(self._places) / 2):
            return {"name": self.name, "kind": "text"}
        choices = [[value or BLANK, count] for value, count in sorted(self._counts.items())]
        return {"name": self.name, "kind": "choice", "choices": choices}

    def passing(self, test: str, wanted: str) -> np.ndarray:
        """(rows,) bool. A blank cell is within no range."""
        if check_choice("test", test, TESTS) == "is":
            passes = np.array([(value or BLANK) == wanted for value in self._values])
        elif test == "has":
            passes = self._texts.containing(wanted)
        else:
            values, bound = self._comparable(wanted)
            passes = values >= bound if test == "from" else values <= bound
        return passes[self._places]

    def _comparable(self, bound: str) -> tuple[np.ndarray, np.ndarray]:
        for values, parsed in ((self._numbers, _as_numbers([bound])), (self._days, _as_days([bound]))):
            if values is not None and parsed is not None:
                return values, parsed
        raise MemeError(f"The column {self.name} cannot be compared with {bound!r}.")


def _as_numbers(values: Sequence[str]) -> np.ndarray | None:
    try:
        return np.array([float(value or "nan") for value in values])
    except ValueError:
        return None


def _as_days(values: Sequence[str]) -> np.ndarray | None:
    """Only for dates that start with the year, as others can be read in two ways."""
    if not all(value[4:5] == "-" for value in values if value):
        return None
    try:
        return np.array([value[:_DAY_LENGTH] for value in values], "datetime64[D]")
    except ValueError:
        return None
