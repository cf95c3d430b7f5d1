"""Counts of how the names that annotators listed go with the words of the captions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy import sparse

from ...artifacts.arrays import State, pack, unpack
from .captions import TokenisedCaption, name_form, word_key

_LEAST_CUE_COUNT = 2
_LEAST_CUE_SHARE = 0.05
_CUE_DOUBT = 3
"""Captions without the name that are added to a word's own, so that a rare word is a weak cue."""
_SHORTEST_HIDDEN = 4
_EDGE = word_key("")

CLUES = ("word", "first word", "last word", "word before", "word after", "ending")
"""Each is counted wherever it occurs, and where it belongs to a listed name or stands beside one."""


class Annotated:
    """A training caption with the names that were listed for it."""

    def __init__(self, text: str, spellings: Sequence[str]) -> None:
        self.caption = TokenisedCaption(text)
        self.spellings = [spelling.strip() for spelling in spellings if name_form(spelling)]
        self.names = set(map(name_form, self.spellings))
        self.clue_keys = clue_keys(self.caption)
        self.marks = self._marks()

    def _marks(self) -> np.ndarray:
        """(clues, words) booleans: where each of `CLUES` marks a name."""
        words, phrases = self.caption.words, self.caption.phrases
        named_words = {word for name in self.names for word in name.split()}
        is_first, is_last = [False] * len(words), [False] * len(words)
        for first, end in (phrases[name] for name in self.names if name in phrases):
            is_first[first] = is_last[end - 1] = True
        return np.array([[word in named_words for word in words], is_first, is_last, is_first, is_last, is_last], bool)


def clue_keys(caption: TokenisedCaption) -> np.ndarray:
    """(clues, words): the key of each of `CLUES` at each word."""
    keys = caption.keys
    endings = [word_key(word[-3:]) for word in caption.words]
    return np.array([keys, keys, keys, [_EDGE, *keys][:-1], [*keys, _EDGE][1:], endings], np.uint32)


@dataclass(frozen=True)
class KnownName:
    spelling: str
    """The commonest in the lists."""
    listed: int
    written: int
    """In how many captions it stands."""
    written_and_listed: int


@dataclass
class NameMemory:
    names: dict[str, KnownName]
    """By `name_form`."""
    clues: State
    """For each of `CLUES`, (3, keys): the keys in order, how often each occurred, and how often it marked a name."""
    cues: np.ndarray
    """(pairs, 4): a word's key, a name's place in `names`, the captions with both, and those with the word."""

    @classmethod
    def of(cls, memes: Sequence[Annotated]) -> NameMemory:
        names = _known_names(memes)
        return cls(names, _clue_counts(memes), _cues(memes, list(names)))

    @classmethod
    def restored(cls, state: State) -> NameMemory:
        names = {name: KnownName(*counts) for name, counts in unpack(state["names"]).items()}
        return cls(names, {clue: state[clue] for clue in CLUES}, state["cues"])

    def state(self) -> State:
        names = {name: list(vars(known).values()) for name, known in self.names.items()}
        return {"names": pack(names), "cues": self.cues, **self.clues}

    def counts(self, clue: str, keys: np.ndarray) -> np.ndarray:
        """(2, keys): how often each key occurred, and how often it marked a name."""
        table = self.clues[clue]
        if not table.size:
            return np.zeros((2, len(keys)))
        found = table.take(table[0].searchsorted(keys), axis=1, mode="clip")
        return found[1:] * (found[0] == keys)

    @cached_property
    def cued_by(self) -> dict[int, list[tuple[str, float]]]:
        """By a word's key: the names that go with it, each with the share of the word's captions that list it."""
        names, cued = list(self.names), defaultdict(list)
        for key, name, both, captions in self.cues.tolist():
            cued[key].append((names[name], both / (captions + _CUE_DOUBT)))
        return dict(cued)

    def hidden_in(self, caption: TokenisedCaption) -> set[str]:
        """The names that the caption has if spaces and a plural's ending are ignored, as OCR runs words together."""
        letters, by_opening = "".join(caption.words), self._by_opening
        openings = {letters[start : start + _SHORTEST_HIDDEN] for start in range(len(letters))}
        possible = chain.from_iterable(by_opening[opening] for opening in openings & by_opening.keys())
        return {name for name, squeezed in possible if squeezed in letters}

    @cached_property
    def _by_opening(self) -> dict[str, list[tuple[str, str]]]:
        by_opening = defaultdict(list)
        for name in self.names:
            squeezed = name.replace(" ", "").removesuffix("s")
            if len(squeezed) >= _SHORTEST_HIDDEN:
                by_opening[squeezed[:_SHORTEST_HIDDEN]].append((name, squeezed))
        return dict(by_opening)


def _known_names(memes: Sequence[Annotated]) -> dict[str, KnownName]:
    listed = Counter(name for meme in memes for name in meme.names)
    written = Counter(name for meme in memes for name in meme.caption.phrases if name in listed)
    both = Counter(name for meme in memes for name in meme.names if name in meme.caption.phrases)
    spellings = Counter(spelling for meme in memes for spelling in meme.spellings)
    rarest_first = sorted(spellings, key=lambda spelling: (spellings[spelling], spelling))
    commonest = {name_form(spelling): spelling for spelling in rarest_first}
    return {name: KnownName(commonest[name], listed[name], written[name], both[name]) for name in sorted(listed)}


def _clue_counts(memes: Sequence[Annotated]) -> State:
    all_keys = np.hstack([meme.clue_keys for meme in memes])
    all_marks = np.hstack([meme.marks for meme in memes])
    tables = {}
    for clue, keys, marks in zip(CLUES, all_keys, all_marks, strict=True):
        distinct, occurred = np.unique(keys, return_counts=True)
        marked = np.bincount(np.searchsorted(distinct, keys[marks]), minlength=len(distinct))
        tables[clue] = np.stack([distinct, occurred, marked]).astype(np.uint32)
    return tables


def _cues(memes: Sequence[Annotated], names: Sequence[str]) -> np.ndarray:
    place_of = {name: place for place, name in enumerate(names)}
    keys, has_word = _incidence([set(meme.caption.keys) for meme in memes])
    places, has_name = _incidence([{place_of[name] for name in meme.names} for meme in memes])
    both = sparse.coo_array(has_word.T @ has_name)
    captions = has_word.sum(0)[both.row]
    is_cue = (both.data >= _LEAST_CUE_COUNT) & (both.data >= _LEAST_CUE_SHARE * (captions + _CUE_DOUBT))
    return np.column_stack([keys[both.row], places[both.col], both.data, captions])[is_cue].astype(np.uint32)


def _incidence(sets: Sequence[set[int]]) -> tuple[np.ndarray, sparse.csr_array]:
    """The distinct values, and a (sets, values) matrix with 1 where a set has a value."""
    values, columns = np.unique(np.fromiter(chain.from_iterable(sets), np.int64), return_inverse=True)
    starts = np.cumsum([0, *map(len, sets)])
    return values, sparse.csr_array((np.ones(len(columns), np.int64), columns, starts), (len(sets), len(values)))
