"""From verdicts on pairs of images to groups."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ...support.console import progress
from .candidates import candidate_pairs
from .overlay import PairVerdict, judge_pair, match_frames, match_landmarks, may_match
from .sketches import FIXED_BOXES, either_way, mirrored

_TRIES = 3
"""An image that has proved this often to be no repost of its likeliest twins is not tried on the rest."""
_WITNESSES = 2
_PAIRS_WORTH_A_BAR = 10_000
_MOST_DIFFERING_BITS = 14


def link_copies(landmarks: Sequence[np.ndarray], read_sketch: Callable[[int], np.ndarray]) -> np.ndarray:
    """(images, 2): a number that an image shares with its reposts, and one that it shares with its template."""
    linker = _Linker(landmarks, read_sketch)
    pairs = candidate_pairs([either_way(found["hash"]) for found in landmarks])
    with progress("comparing images", len(pairs), "pair", quiet=len(pairs) < _PAIRS_WORTH_A_BAR) as bar:
        for pair in pairs:
            linker.consider(*pair.tolist())
            bar.update()
    linker.attach_parts()
    return np.array([(linker.reposts[image], linker.templates[image]) for image in range(len(landmarks))])


class _Linker:
    def __init__(self, landmarks: Sequence[np.ndarray], read_sketch: Callable[[int], np.ndarray]) -> None:
        self.landmarks, self.read_sketch = landmarks, read_sketch
        self.reposts = DisjointSet(range(len(landmarks)))
        self.templates = DisjointSet(range(len(landmarks)))
        self.tries = [0] * len(landmarks)
        self.parts: list[tuple[int, int]] = []
        """Each is a collage or screenshot, and a picture in it."""
        self.witnesses: dict[int, list[int]] = {}
        """By group of reposts, its first members, who must not contradict a newcomer."""

    def consider(self, first: int, second: int) -> None:
        tried_enough = min(self.tries[first], self.tries[second]) >= _TRIES
        if self.reposts.connected(first, second) or (tried_enough and self.templates.connected(first, second)):
            return
        verdict = self._compare(first, second)
        if verdict is PairVerdict.PART_OF_FIRST:
            self.parts.append((first, second))
        elif verdict is PairVerdict.PART_OF_SECOND:
            self.parts.append((second, first))
        elif verdict is not PairVerdict.NONE:
            self.templates.merge(first, second)
            if verdict is not PairVerdict.REPOST or not self._join_reposts(first, second):
                self.tries[first] += 1
                self.tries[second] += 1

    def attach_parts(self) -> None:
        """A collage may join one of its pictures, but must not chain two together."""
        for collage, part in self.parts:
            if self.templates.subset_size(collage) == self.reposts.subset_size(collage):
                self.templates.merge(collage, part)

    def _join_reposts(self, first: int, second: int) -> bool:
        """A blank template looks like a repost of each meme made from it, and must not join them all."""
        roots = self.reposts[first], self.reposts[second]
        own, other = (self.witnesses.get(root, [root]) for root in roots)
        unchecked = (pair for pair in product(own, other) if pair != (first, second))
        if any(self._compare(*pair) is PairVerdict.REWORDED for pair in unchecked):
            return False
        self.reposts.merge(first, second)
        self.witnesses[self.reposts[first]] = [*own, *other][:_WITNESSES]
        return True

    def _compare(self, first: int, second: int) -> PairVerdict:
        own, other = self.landmarks[first], self.landmarks[second]
        sketches = cache(lambda: (self.read_sketch(first), self.read_sketch(second)))
        verdict = _judge(own, other, sketches)
        if verdict is PairVerdict.NONE and may_match(own, mirrored(other, 0)):
            own_sketch, other_sketch = sketches()
            turned = own_sketch, np.ascontiguousarray(other_sketch[:, ::-1])
            return _judge(own, mirrored(other, other_sketch.shape[1]), lambda: turned)
        return verdict


def _judge(own: np.ndarray, other: np.ndarray, sketches: Callable[[], tuple[np.ndarray, np.ndarray]]) -> PairVerdict:
    """From two images' landmarks. Their `sketches` are read only if those agree."""
    by_landmarks = match_landmarks(own[len(FIXED_BOXES) :], other[len(FIXED_BOXES) :])
    verdict = judge_pair(*sketches(), by_landmarks) if by_landmarks else PairVerdict.NONE
    # A few landmarks close together give a poor alignment.
    if verdict is PairVerdict.NONE and np.bitwise_count(own["hash"][0] ^ other["hash"][0]) <= _MOST_DIFFERING_BITS:
        return judge_pair(*sketches(), match_frames(*sketches()))
    return verdict
