"""Telling reposts from a template's other wordings by their captions, which may be full of OCR's slips."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from rapidfuzz import fuzz, process

from ..featurize.reposts.cached import as_pictures
from ..support.console import say
from ..tasks.folds import link
from ..tasks.near_copies import core_text
from ..tasks.relations import Pictures

_WATERMARK = re.compile(r"\b\w+ (com|org|net|co)\b|\bmade (with|on) \w+")
_MOST_WORDS = 300
_NEAREST = 3
_LEAST_LIKENESS = 60
_SLIP_LIKENESS = 70
"""Of a word and its misreading, from 0 to 100."""
# Shares of a caption's letters.
_MOST_REPLACED = 0.1
_MOST_ADDED = 0.25
_MOST_ADDED_TO_A_COPY = 0.5
_FEWEST_COPIES_TO_JUDGE = 10

Words = tuple[str, ...]


def by_wording(pictures: Pictures, captions: Sequence[str], files: Sequence[bytes | None]) -> Pictures:
    """Among the memes that show one picture, the captions decide. `files` are the images' keys.

    Copies of one file stay reposts, and a meme without a caption goes by its pixels.
    """
    picture = link(pictures)
    items = np.flatnonzero(np.maximum(*pictures) >= 0).tolist()
    words = {item: _words(captions[item]) for item in items}
    if not any(words.values()):
        return pictures
    copy = link([pictures.repost])
    if not _are_in_the_pictures(words, copy):
        say("Copies of a picture mostly have other captions, so those are taken for titles, and do not decide reposts.")
        return pictures

    members = defaultdict(list)
    # In an order that the rows' own cannot change. Those without words come last, to follow a copy that has some.
    for item in sorted(items, key=lambda item: (not words[item], len(words[item]), words[item], files[item])):
        members[picture[item]].append(item)
    wording = np.arange(len(captions))
    for own in members.values():
        firsts: dict[int, str] = {}
        by_file, by_copy = {}, {}
        for item in own:
            same = by_file.get(files[item], by_copy.get(copy[item]) if not words[item] else None)
            if same is None:
                same = _first_alike(item, by_copy.get(copy[item]), firsts, words)
            if same == item and words[item]:
                firsts[item] = _sorted_text(words[item])
            wording[item] = by_file[files[item]] = by_copy[copy[item]] = same
    return as_pictures(wording, picture)


def _words(caption: str) -> Words:
    core = core_text(caption)
    return tuple((_WATERMARK.sub(" ", core).split() or core.split())[:_MOST_WORDS])


def _sorted_text(words: Words) -> str:
    """OCR gives a picture's lines in any order."""
    return " ".join(sorted(words))


def _first_alike(item: int, of_its_copy: int | None, firsts: dict[int, str], words: dict[int, Words]) -> int:
    """The first item with its wording, which may be itself."""
    if of_its_copy is not None and is_same_wording(words[item], words[of_its_copy], looks_like_copy=True):
        return of_its_copy
    nearest = process.extract(
        _sorted_text(words[item]), firsts, scorer=fuzz.ratio, limit=_NEAREST, score_cutoff=_LEAST_LIKENESS
    )
    return next((first for *_, first in nearest if is_same_wording(words[item], words[first])), item)


def _are_in_the_pictures(words: dict[int, Words], copy: np.ndarray) -> bool:
    """A post's title changes with each repost, unlike the words in its picture."""
    first_of: dict[int, Words] = {}
    verdicts = []
    for item in sorted(filter(words.get, words), key=words.__getitem__):
        if copy[item] in first_of:
            verdicts.append(is_same_wording(words[item], first_of[copy[item]], looks_like_copy=True))
        first_of.setdefault(copy[item], words[item])
    return len(verdicts) < _FEWEST_COPIES_TO_JUDGE or sum(verdicts) >= len(verdicts) / 2


def is_same_wording(one: Words, other: Words, looks_like_copy: bool = False) -> bool:
    """A few words that one has besides are a watermark. Where each has words of its own, the joke is another."""
    fewer, more = sorted(_share_lacking(*pair) for pair in ((one, other), (other, one)))
    return fewer <= _MOST_REPLACED and more <= (_MOST_ADDED_TO_A_COPY if looks_like_copy else _MOST_ADDED)


def _share_lacking(own: Words, other: Words) -> float:
    """Of the letters of `own`, those in words that `other` has neither misread, nor split or run together."""
    joined = "".join(other)
    lacking = (word for word in own if word not in joined and not _has_misreading(word, other, joined))
    return _letters(lacking) / max(_letters(own), 1)


def _has_misreading(word: str, other: Words, joined: str) -> bool:
    if word.isdecimal():
        return False
    is_run_together = len(word) > 7 and fuzz.partial_ratio(word, joined) >= 85
    return is_run_together or bool(process.extractOne(word, other, scorer=fuzz.ratio, score_cutoff=_SLIP_LIKENESS))


def _letters(words: Iterable[str]) -> int:
    """A Chinese character says as much as several letters, and takes as many bytes."""
    return sum(len(word.encode(errors="replace")) for word in words)
