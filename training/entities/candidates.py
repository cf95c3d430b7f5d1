"""The names that a caption could be given, each with the evidence that the filter weighs."""

from collections import defaultdict
from collections.abc import Collection
from math import log, log1p
from typing import NamedTuple

import numpy as np

from .captions import Span, TokenisedCaption, word_key
from .memory import CLUES, KnownName, NameMemory, clue_keys

KINDS = ("new", "known", "implied")
"""A phrase that no training list has; a training name that is written in the caption; one that is written in part."""

_LONGEST_NEW_NAME = 3
_LEAST_CUE = 0.12
"""A cue is the share of the training captions with some word that list the name."""
_USUAL_RATE = 0.1
"""About this share of a caption's words are in a name. The rate of a rare word is drawn towards it."""
_DOUBT = 3
_FILLER_RATE = 0.03
"""A word that is in a name more seldom than this, such as "when" or a watermark, starts and ends no new name."""

Evidence = dict[str, float]


class Candidate(NamedTuple):
    name: str
    """Its `name_form`."""
    spelling: str
    kind: str
    evidence: Evidence
    """Candidates of one kind have the same columns."""


def candidates(caption: TokenisedCaption, memory: NameMemory, spotted: Collection[str] = ()) -> list[Candidate]:
    """`spotted` phrases are candidates, however unlikely their words."""
    reading = _CaptionEvidence(caption, memory)
    found = []
    for name, span in caption.phrases.items():
        if known := memory.names.get(name):
            evidence = reading.of_mention(span) | reading.of_known(name)
            found.append(Candidate(name, known.spelling, "known", evidence))
        elif reading.could_be_new(span) or name in spotted:
            found.append(Candidate(name, caption.spelling(span), "new", reading.of_mention(span)))
    for name in reading.implied():
        evidence = reading.of_known(name) | reading.of_implied(name)
        found.append(Candidate(name, memory.names[name].spelling, "implied", evidence))
    return found


def listing_rate(known: KnownName) -> float:
    """The share of the captions with the name in which it was listed, drawn towards a third."""
    return (known.written_and_listed + 1) / (known.written + 3)


class _CaptionEvidence:
    """What the memory says of one caption. Lists have an entry for each word."""

    def __init__(self, caption: TokenisedCaption, memory: NameMemory) -> None:
        self.caption, self.memory = caption, memory
        counts = {clue: memory.counts(clue, keys) for clue, keys in zip(CLUES, clue_keys(caption), strict=True)}
        self.log_rates: dict[str, list[float]] = {
            clue: np.log((marked + _DOUBT * _USUAL_RATE) / (occurred + _DOUBT)).tolist()
            for clue, (occurred, marked) in counts.items()
        }
        self.familiarity: list[float] = np.log1p(counts["word"][0], dtype=float).tolist()
        rates = zip(caption.words, self.log_rates["word"], strict=True)
        self.is_filler = [len(word) < 2 or rate < log(_FILLER_RATE) for word, rate in rates]

        written = [name for name in caption.phrases if name in memory.names]
        self.written_rates = {caption.phrases[name]: listing_rate(memory.names[name]) for name in written}
        self.hidden = memory.hidden_in(caption)
        self.stems = {word.removesuffix("s") for word in caption.words}
        self.cues = self._cues()
        self.of_caption = {
            "caption length": log1p(len(caption.words)),
            "unfamiliar words": self.familiarity.count(0) / max(len(caption.words), 1),
            "capitals": caption.share_of_capitals,
            "known names": log1p(sum(self.written_rates.values())),
        }

    def _cues(self) -> dict[str, list[float]]:
        """For each name that the caption's words point to, how strongly each does, strongest first."""
        unfamiliar = [word for word, seen in zip(self.caption.words, self.familiarity, strict=True) if not seen]
        run_together = [name for name in self.hidden if any(name in word for word in unfamiliar)]
        cues = defaultdict(list)
        for key in {*self.caption.keys, *map(word_key, run_together)}:
            for name, share in self.memory.cued_by.get(key, ()):
                cues[name].append(share)
        return {name: sorted(shares, reverse=True) for name, shares in cues.items()}

    def could_be_new(self, span: Span) -> bool:
        first, end = span
        if end - first > _LONGEST_NEW_NAME or self.is_filler[first] or self.is_filler[end - 1]:
            return False
        # Panels side by side repeat their words.
        return len(set(self.caption.words[first:end])) == end - first

    def implied(self) -> list[str]:
        """A word of the name must be written. Mere company names nobody, or ice cream would name a politician."""
        cued = {name for name, shares in self.cues.items() if shares[0] >= _LEAST_CUE}
        partly_written = {name for name in cued if any(self._written_words(name))}
        return sorted((partly_written | self.hidden) - self.caption.phrases.keys())

    def _written_words(self, name: str) -> list[bool]:
        return [word.removesuffix("s") in self.stems for word in name.split()]

    def of_mention(self, span: Span) -> Evidence:
        (first, end), caption, rates = span, self.caption, self.log_rates
        last, gaps, written = end - 1, caption.gaps, caption.as_written
        joins_previous = first > 0 and gaps[first] == " "
        joins_next = end < len(written) and gaps[end] == " "
        others = [(other, rate) for other, rate in self.written_rates.items() if other != span]
        letters = "".join(written[first:end])
        return self.of_caption | {
            "first word": rates["first word"][first],
            "last word": rates["last word"][last],
            "word before": rates["word before"][first],
            "word after": rates["word after"][last],
            "ending": rates["ending"][last],
            "least named word": min(rates["word"][first:end]),
            "most named word": max(rates["word"][first:end]),
            "rarest word": min(self.familiarity[first:end]),
            "commonest word": max(self.familiarity[first:end]),
            "previous word is named": rates["word"][first - 1] - log(_FILLER_RATE) if joins_previous else 0,
            "next word is named": rates["word"][end] - log(_FILLER_RATE) if joins_next else 0,
            "within a name": max((rate for (start, stop), rate in others if start <= first and end <= stop), default=0),
            "around a name": max((rate for (start, stop), rate in others if first <= start and stop <= end), default=0),
            "one word": end - first == 1,
            "words": end - first,
            "letters": log(len(letters)),
            "has digits": not letters.isalpha(),
            "plural": letters[-1] in "sS",
            "title case": all(map(str.istitle, written[first:end])),
            "upper case": letters.isupper(),
            "follows title case": joins_previous and written[first - 1].istitle(),
            "precedes title case": joins_next and written[end].istitle(),
            "place": first / len(written),
            "mentions": log(caption.words.count(caption.words[last])),
            "starts a line": first == 0 or "\n" in gaps[first],
            "ends a line": end == len(written) or "\n" in gaps[end],
            "spans lines": "\n" in "".join(gaps[first + 1 : end]),
            "speaks": ":" in gaps[end],
            "before an address": caption.is_before_address(span),
        }

    def of_known(self, name: str) -> Evidence:
        known, cues = self.memory.names[name], self.cues.get(name, [])
        strongest, second, *_ = *cues, 0, 0
        return self.of_caption | {
            "listed": log(known.listed),
            "written": log1p(known.written),
            "listing rate": log(listing_rate(known)),
            "listed unwritten": (known.listed - known.written_and_listed) / (known.listed + 1),
            "strongest cue": strongest,
            "strongest cue, log": log(strongest + 0.02),
            "second cue": second,
            "all cues": log1p(sum(cues)),
        }

    def of_implied(self, name: str) -> Evidence:
        is_written = self._written_words(name)
        return {
            "hidden": name in self.hidden,
            "share written": sum(is_written) / len(is_written),
            "all written": all(is_written),
            "last word written": is_written[-1],
            "words": len(is_written),
            "letters": log(len(name)),
        }
