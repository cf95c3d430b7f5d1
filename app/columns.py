"""Filters on the columns of the user's table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..support.errors import MemeError, check_choice
from ..tables.label_cells import is_placeholder

TESTS = ("is", "has", "from", "to")
BLANK = "(blank)"
LIST_SEPARATOR = "; "
_FEW_VALUES = 12
_MOST_CHOICES = 300
_DAY_LENGTH = len("2020-03-15")
_LONG_ID = re.compile(r"\d{16,}")
"""Past this, neither a float nor a browser's field for numbers holds every digit."""
_STRAIGHT_QUOTES = str.maketrans(dict.fromkeys("‘’ʼ´", "'") | dict.fromkeys("“”„", '"'))
_TERM = re.compile(r'"([^"]+)"|([^\s"]+)')


class TextFilter:
    """Texts to look through, without regard to case, spacing or the shape of quotes. `gallery.js` does the same."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._folded = pa.array([folded(text) for text in texts], pa.large_string())

    def containing(self, term: str) -> np.ndarray:
        """(texts,) bool"""
        found = pc.call_function("match_substring", [self._folded], pc.MatchSubstringOptions(folded(term)))
        return found.to_numpy(zero_copy_only=False)


def folded(text: str) -> str:
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text.translate(_STRAIGHT_QUOTES))
    return " ".join(plain.replace("`", "'").lower().split())


def terms_in(words: str) -> list[str]:
    """Each word, and each phrase in double quotes."""
    return [phrase or word for phrase, word in _TERM.findall(folded(words))]


class Column:
    """A test is made once for each distinct value, not once for each row."""

    def __init__(self, name: str, cells: Sequence[str], holds_lists: bool = False) -> None:
        """With `holds_lists`, a cell has any number of values, joined by `LIST_SEPARATOR`."""
        self.name = name
        self._holds_lists = holds_lists
        self._counts = Counter(cells)
        self._values = list(self._counts)
        place_of = {value: place for place, value in enumerate(self._values)}
        self._places = np.array([place_of[cell] for cell in cells], np.int32)
        self._numbers = _as_numbers(self._values)
        self._holds_long_ids = any(map(_LONG_ID.fullmatch, self._values))
        self._days = _as_days(self._values)
        self._texts = TextFilter(self._values)

    def cell(self, row: int) -> str:
        return self._values[self._places[row]]

    def to_json(self) -> dict[str, Any]:
        """Which control suits the column."""
        if len(self._values) > _FEW_VALUES and self._numbers is not None and not self._holds_long_ids:
            return {"name": self.name, "kind": "number"}
        if len(self._values) > _FEW_VALUES and self._days is not None:
            return {"name": self.name, "kind": "date"}
        choices: Counter[str] = Counter()
        for value, count in self._counts.items():
            choices.update(dict.fromkeys(self._choices_in(value), count))
        if len(choices) > min(_MOST_CHOICES, max(_FEW_VALUES, len(self._places) / 2)):
            return {"name": self.name, "kind": "text"}
        return {"name": self.name, "kind": "choice", "choices": sorted(choices.items())}

    def _choices_in(self, value: str) -> list[str]:
        value = value or BLANK
        return value.split(LIST_SEPARATOR) if self._holds_lists else [value]

    def passing(self, test: str, wanted: str) -> np.ndarray:
        """(rows,) bool. A blank cell, or one such as NA, is within no range."""
        if check_choice("test", test, TESTS) == "is":
            passes = np.array([wanted in self._choices_in(value) for value in self._values])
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
    numbers = []
    for value in values:
        try:
            numbers.append(float(value or "nan"))
        except ValueError:
            if not is_placeholder(value):
                return None
            numbers.append(np.nan)
    return np.array(numbers)


def _as_days(values: Sequence[str]) -> np.ndarray | None:
    """Only for dates that start with the year, as others can be read in two ways."""
    if not all(value[4:5] == "-" or is_placeholder(value) for value in values if value):
        return None
    try:
        return np.array([value[:_DAY_LENGTH] if value[4:5] == "-" else "" for value in values], "datetime64[D]")
    except ValueError:
        return None
