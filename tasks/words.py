"""Words as ids, groups and names use them. Stored models depend on this very splitting."""

import re
from collections.abc import Iterator

from ..support.language import split_words


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def plain(text: str) -> str:
    return " ".join(words(text))


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation. Unlike `plain`, it suits any script."""
    return " ".join(split_words(text)) or text.strip()


def phrases(text: str, longest: int = 4) -> Iterator[tuple[str, int, int]]:
    """Each run of up to `longest` words in its plain form, with where it starts and ends in `text`."""
    found = list(re.finditer(r"\w+", text))
    folded = [match[0].casefold() for match in found]
    for first, match in enumerate(found):
        for last in range(first, min(first + longest, len(found))):
            yield " ".join(folded[first : last + 1]), match.start(), found[last].end()
