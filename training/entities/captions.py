"""A caption as words, and the runs of words that could be names. Stored models depend on this very splitting."""

import re
import zlib
from collections.abc import Iterator
from functools import cached_property, lru_cache

LONGEST_NAME = 4
"""In words."""
_MOST_CHARACTERS = 3000
_ADDRESS = re.compile(r"(?<!\S)\S+\.(?:com|net|org)\b\S*|@\w+|https?:\S+", re.IGNORECASE)
_BLANKED = "\0"
# "Don't" is one word, but a possessive is no part of a name.
_WORD = re.compile(r"(\w+(?:['’](?![sS]\b)\w+)?)")
_BREAK = re.compile(r'[,:;!?/()"\0]|\.\s')

Span = tuple[int, int]
"""The places of a first word, and of the word after the last."""


@lru_cache(maxsize=2**14)
def name_form(name: str) -> str:
    """Equal for a name and for the words that spell it in a caption."""
    return " ".join(_WORD.findall(name)).casefold()


@lru_cache(maxsize=2**16)
def word_key(word: str) -> int:
    """A model keeps hashes of the training captions' words, and not the words."""
    return zlib.crc32(word.encode())


class TokenisedCaption:
    """Web addresses and handles are blanked out."""

    def __init__(self, text: str) -> None:
        self.text = _ADDRESS.sub(lambda match: _BLANKED * len(match[0]), text[:_MOST_CHARACTERS])
        pieces = _WORD.split(self.text)
        self.as_written: list[str] = pieces[1::2]
        self.gaps: list[str] = pieces[::2]
        """What stands before each word, and after the last."""
        self.words = [word.casefold() for word in self.as_written]
        self.keys = [word_key(word) for word in self.words]

    @cached_property
    def phrases(self) -> dict[str, Span]:
        """The first mention of each run of words that no punctuation divides."""
        found: dict[str, Span] = {}
        for start, stop in self._clauses():
            for first in range(start, stop):
                for end in range(first + 1, min(first + LONGEST_NAME, stop) + 1):
                    found.setdefault(" ".join(self.words[first:end]), (first, end))
        return found

    def _clauses(self) -> Iterator[Span]:
        breaks = [place for place, gap in enumerate(self.gaps) if gap != " " and _BREAK.search(gap)]
        return zip([0, *breaks], [*breaks, len(self.words)], strict=True)

    @cached_property
    def share_of_capitals(self) -> float:
        return sum(map(str.isupper, self.as_written)) / max(len(self.words), 1)

    def spelling(self, span: Span) -> str:
        first, end = span
        rest = "".join(self.gaps[place] + self.as_written[place] for place in range(first + 1, end))
        return " ".join((self.as_written[first] + rest).split())

    def is_before_address(self, span: Span) -> bool:
        """As the name of a post's author stands before their handle."""
        end = span[1]
        return any(_BLANKED in gap for gap in self.gaps[end : end + 2])
