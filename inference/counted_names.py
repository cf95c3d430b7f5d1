"""Proposing entities for a model that has no learned proposer, only counts of its training names."""

import re
from collections.abc import Mapping, Sequence

from ..tasks.words import phrases, plain

KNOWN_NAMES = "known names"
"""The counts' name in a run's weights."""

_MOST_ENTITIES = 6
_NAMED_ODDS = 0.35
_UNKNOWN_WORD_ODDS = 0.03
_LEAST_ODDS = 0.02
_ADDRESS = re.compile(r"\S+\.(?:com|net|org)\b\S*|@\w+|https?:\S+", re.IGNORECASE)


def propose_by_counts(text: str, named: Sequence[Sequence[int]], known: Mapping[str, Sequence[int]]) -> list[str]:
    """The likeliest names, as the text spells them.

    `named` holds a named-entity model's spans. `known` tells, for each training name, in how many captions it was
    an entity and in how many it occurred. Other long words fill the places that are left.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    text = _ADDRESS.sub(lambda match: "/" * len(match[0]), text)
    spotted = {plain(text[start:end]): (start, end) for start, end in named if len(plain(text[start:end])) > 1}
    odds: dict[str, tuple[float, int, int]] = {}
    for phrase, start, end in [*phrases(text), *((phrase, *span) for phrase, span in spotted.items())]:
        if phrase in odds or re.search(r"[,:;!?/()\"]|\.\s", text[start:end]):
            continue
        if phrase in known or phrase in spotted:
            chosen, occurs = known.get(phrase, (0, 0))
            prior = _NAMED_ODDS if phrase in spotted else _NAMED_ODDS / 2
            odds[phrase] = (chosen + 2 * prior) / (occurs + 2), start, end
        elif phrase.isalpha() and len(phrase) > 3 and phrase not in ENGLISH_STOP_WORDS:
            odds[phrase] = _UNKNOWN_WORD_ODDS + min(len(phrase), 10) / 1000, start, end
    best = sorted(odds.values(), key=lambda found: (-found[0], found[1]))[:_MOST_ENTITIES]
    return [" ".join(text[start:end].split()) for probability, start, end in best if probability >= _LEAST_ODDS]
