"""Which memes each sample was drawn from. Those that the same samples could reach are a stratum."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...tables.label_store.history import Frame, History
from ...tables.label_store.keys import SampleKey, frame_key
from ..statistics.draws import Coding, Draw
from .meme_keys import MemeKeys

NEGLIGIBLE = 0.005
"""The part of a corpus that a draw may have missed unremarked. No share can be off by more on that account."""


def could_reach(draw: Draw, size: int) -> bool:
    """For a draw that names no frame: whether a corpus of this size can be what it was drawn from."""
    return (draw.corpus_size or size) >= size * (1 - NEGLIGIBLE)


class Frames:
    def __init__(self, keys: MemeKeys) -> None:
        self.keys = keys
        self.histories: dict[Path, History] = {}
        """Where to look for frames, by table."""
        self._counts: dict[str, np.ndarray] = {}
        self._last_strata = np.zeros(0)
        self._last_frames: tuple[list[str], Mapping[str, Frame]] = [], {}

    def recall_missing_images(self, samples: Iterable[SampleKey]) -> None:
        if self.keys.without_image:
            frames = [self._stored(key) for key in dict.fromkeys(sample.corpus for sample in samples)]
            pairs = (pair for frame in frames if frame for pair in zip(frame["by_name"], frame["memes"], strict=True))
            self.keys.recall({by_name: key for by_name, key in pairs if key != by_name})

    def _stored(self, key: str) -> Frame | None:
        frame = next(filter(None, (history.frame(key) for history in self.histories.values())), None)
        if frame is None or "parts" not in frame:
            return frame
        parts = [part for part in map(self._stored, frame["parts"]) if part]
        return {column: [key for part in parts for key in part[column]] for column in ("memes", "by_name")}

    def copies_in(self, key: str) -> np.ndarray | None:
        """(memes,): how many copies of each meme the frame held. None for a frame that no history has."""
        if key not in self._counts:
            if key == self.keys.corpus_key:
                firsts = self.keys.copies
            elif frame := self._stored(key):
                firsts = [self.keys.rows[meme][0] for meme in frame["memes"] if meme in self.keys.rows]
            else:
                return None
            held = np.bincount(np.asarray(firsts, np.int64), minlength=len(self.keys.keys))
            self._counts[key] = held[self.keys.copies]
        return self._counts[key]

    def stratify(self, coding: Coding, frames: Mapping[int, str]) -> None:
        """Sets the strata, given the frame of each row that was drawn by chance from a known one."""
        rows_by_frame: dict[str, list[int]] = {}
        for row, frame in frames.items():
            rows_by_frame.setdefault(frame, []).append(row)
        copies_now = np.bincount(coding.copies)[coding.copies]
        rank = _rank_among_copies(coding.copies, first=list(frames))
        for frame, rows in sorted(rows_by_frame.items()):
            copies_then = self.copies_in(frame)
            assert copies_then is not None
            members = rank < copies_then
            members[rows] = True
            coding.strata = np.unique(2 * coding.strata + members, return_inverse=True)[1]
            if (copies_then > copies_now).any():
                _allow_for_deleted_copies(coding, rows, np.maximum(copies_then / copies_now, 1) * members)

    def strata_by_size(self, draws: Sequence[tuple[Draw, SampleKey | None]]) -> np.ndarray | None:
        """Without a history: strata of the right sizes, if the frames make up the very corpus of the last draw.

        The weights need no more than that. Which stratum an undrawn meme gets is arbitrary.
        """
        keyed = [(draw, sample) for draw, sample in draws if sample]
        sizes = {sample.frame: draw.corpus_size or 0 for draw, sample in keyed if draw.by_chance}
        is_same_corpus = any(sample.corpus == self.keys.corpus_key for draw, sample in keyed if draw.by_chance)
        if not is_same_corpus or sum(sizes.values()) != len(self.keys.keys):
            return None
        numbers = {frame: number for number, frame in enumerate(sizes)}
        strata = np.full(len(self.keys.keys), -1)
        for draw, sample in keyed:
            strata[self.keys.copies[draw.row]] = numbers.get(sample.frame, -1)
        strata = strata[self.keys.copies]
        lacking = np.array(list(sizes.values())) - np.bincount(strata[strata >= 0], minlength=len(sizes))
        if (lacking < 0).any():
            return None
        strata[strata < 0] = np.repeat(np.arange(len(sizes)), lacking)
        return strata

    def whole(self) -> Mapping[str, Frame]:
        """The corpus as it is now, for a history."""
        return self._frames_of(np.zeros(len(self.keys.keys), np.int64))[1]

    def record(self, coding: Coding, draws: Sequence[Draw]) -> tuple[list[SampleKey], Mapping[str, Frame]]:
        """The key of each draw of one round, and the frames that the keys name."""
        frame_keys, frames = self._frames_of(coding.strata)
        strata = [int(coding.strata[draw.row]) for draw in draws]
        samples = {}
        for stratum in set(strata):
            by_chance = [draw for draw, own in zip(draws, strata, strict=True) if draw.by_chance and own == stratum]
            start = min((draw.taken_before or 0 for draw in by_chance), default=0)
            samples[stratum] = SampleKey(self.keys.corpus_key, frame_keys[stratum], start, len(by_chance))
        return [samples[stratum] for stratum in strata], frames

    def _frames_of(self, strata: np.ndarray) -> tuple[list[str], Mapping[str, Frame]]:
        """Each stratum's key, and by key the strata and the corpus. The page asks again at every draw."""
        if not np.array_equal(strata, self._last_strata):
            members: list[dict[str, list[str]]] = [{"memes": [], "by_name": []} for _ in range(strata.max() + 1)]
            for row, stratum in enumerate(strata.tolist()):
                members[stratum]["memes"].append(self.keys.keys[row])
                members[stratum]["by_name"].append(self.keys.by_name(row))
            keys = [frame_key(frame["memes"]) for frame in members]
            # The corpus only names its strata, so a history does not hold it anew each time that it grows.
            frames = {self.keys.corpus_key: {"parts": keys}} | dict(zip(keys, members, strict=True))
            self._last_strata, self._last_frames = strata, (keys, frames)
        return self._last_frames


def _allow_for_deleted_copies(coding: Coding, rows: list[int], copies_for_each: np.ndarray) -> None:
    """`copies_for_each` is (memes,): how many of the frame's memes each of today's stands in for."""
    still_there = copies_for_each.sum()
    for draw in [coding.draws[row] for row in rows]:
        if draw.probability and draw.pool and draw.corpus_size:
            part_left = min(still_there / draw.corpus_size, 1)
            probability = float(draw.probability * copies_for_each[draw.row] / part_left)
            coding.draws[draw.row] = replace(draw, probability_now=probability)


def _rank_among_copies(copies: np.ndarray, first: list[int]) -> np.ndarray:
    """(memes,): 0 for one of each set of identical copies, 1 for the next, and so on. The rows `first` lead."""
    is_later = np.ones(len(copies), bool)
    is_later[first] = False
    order = np.lexsort([is_later, copies])
    ranks = np.empty(len(copies), np.int64)
    ranks[order] = np.arange(len(copies)) - np.searchsorted(copies[order], copies[order])
    return ranks
