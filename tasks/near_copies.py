"""Texts that are the same but for a retweet's prefix, a link or a few words."""

import re
import zlib
from collections.abc import Sequence

import numpy as np

from ..support.language import split_words
from .folds import link

_HASHES = 64
SIGNATURE_WIDTH = _HASHES // 8
"""A signature keeps a byte of each hash, as int64. Runs store them, so another hash needs another run format."""
_FEWEST_WORDS = 8
"""In a shorter text, one other word makes another meme."""
_LEAST_OVERLAP = 0.6
"""The Jaccard index of two texts' pairs of neighbouring words."""
_OPENING_WORDS = 12
_TEXTS_AT_ONCE = 2048
_LINK = r"\b(?:https?://|www\.|pic\.twitter\.com/|t\.co/)\S+"
_MENTION = r"(?:\b(?:RT|via)\b:?\s*)?(?<!\w)@\w+(?:\.\w+)*"
_WRAPPING = re.compile(f"{_LINK}|{_MENTION}", re.IGNORECASE)
_CLOSING_HASHTAG = re.compile(r"#\w+\W*")
_PLACEHOLDERS = {
    *("null", "none", "nan", "na", "n a", "nil", "undefined", "unknown", "empty", "blank", "missing"),
    *("deleted", "removed", "untitled", "no text", "no caption", "no title"),
}


def core_text(text: str) -> str:
    """Its words in lower case, without links, mentions and closing hashtags. Empty for a placeholder."""
    if any(mark in text for mark in ("@", "/", "www.")):
        text = _WRAPPING.sub(" ", text)
    if "#" in text:
        parts = text.split()
        while parts and _CLOSING_HASHTAG.fullmatch(parts[-1]):
            parts.pop()
        text = " ".join(parts) or text
    core = " ".join(split_words(text))
    return "" if core in _PLACEHOLDERS else core


def opening(core: str) -> str | None:
    """What a long text shares with a copy that was cut short, as retweets are."""
    words = core.split(" ", _OPENING_WORDS)[:_OPENING_WORDS]
    return " ".join(words) if len(words) == _OPENING_WORDS else None


def signatures(cores: Sequence[str]) -> np.ndarray:
    """(texts, SIGNATURE_WIDTH) int64: the MinHash of each `core_text`. A short text has zeros."""
    found = np.zeros((len(cores), _HASHES), np.uint8)
    long = [place for place, core in enumerate(cores) if core.count(" ") + 1 >= _FEWEST_WORDS]
    multipliers = _scrambled(np.arange(1, _HASHES + 1, dtype=np.uint64)).astype(np.uint32) | 1
    for start in range(0, len(long), _TEXTS_AT_ONCE):
        places = long[start : start + _TEXTS_AT_ONCE]
        texts = [cores[place].encode(errors="replace").split() for place in places]
        words = np.fromiter((zlib.crc32(word) for text in texts for word in text), np.uint64)
        ends = np.cumsum([len(text) for text in texts])
        pairs = _scrambled(np.delete(words[:-1] << np.uint64(32) | words[1:], ends[:-1] - 1)).astype(np.uint32)
        first_pairs = np.r_[0, ends[:-1]] - np.arange(len(texts))
        least = np.minimum.reduceat(multipliers[:, None] * pairs, first_pairs, axis=1)
        found[places] = (least.T >> 8).astype(np.uint8)
    return found.view("<i8")


def _scrambled(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, so that each bit depends on all the others."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


def near_copy_groups(signatures: np.ndarray) -> np.ndarray:
    """(texts,): equal for near-copies, directly or through others, and -1 for a text without a signature.

    Near-copies agree in some band of four hashes. Each text is compared with two others of each band's bucket, so
    the time grows with the texts and not with their pairs.
    """
    groups = np.full(len(signatures), -1)
    rows = np.flatnonzero(signatures.any(1))
    if not len(rows):
        return groups
    whole = np.ascontiguousarray(signatures[rows], "<i8").view(f"V{_HASHES}")[:, 0]
    distinct, place = np.unique(whole, return_inverse=True)
    hashes = distinct.view(np.uint8).reshape(-1, _HASHES)
    joined = np.arange(len(hashes))
    for band in hashes.view("<u4").T:
        joined = link([joined, *_alike_in_buckets(hashes, band)])
    groups[rows] = joined[place]
    return groups


def _alike_in_buckets(hashes: np.ndarray, band: np.ndarray) -> np.ndarray:
    """(2, texts) for `link`: each text with the first of its bucket, and with the one before it, if they are alike."""
    order = np.argsort(band, kind="stable")
    opens_bucket = np.r_[True, np.diff(band[order]) != 0]
    places = np.arange(len(order))
    later = places[~opens_bucket]
    first = np.maximum.accumulate(places * opens_bucket)[later]

    def is_alike(others: np.ndarray) -> np.ndarray:
        return (hashes[order[later]] == hashes[order[others]]).mean(1) >= _LEAST_OVERLAP

    with_first, opens_chain = places.copy(), np.ones(len(order), bool)
    with_first[later] = np.where(is_alike(first), first, later)
    opens_chain[later] = ~is_alike(later - 1)
    numbered = np.empty((2, len(order)), np.int64)
    numbered[:, order] = with_first, np.cumsum(opens_chain)
    return numbered
