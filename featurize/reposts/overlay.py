"""Laying one sketch over another, to tell a repost from the same picture with other words."""

from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from .sketches import SIDE

_MOST_DIFFERING_BITS = 14
_FEWEST_MATCHES = 3
_SMALLEST_OVERLAP = 24
_CELL = 4
_GAIN = 1.6
"""Brings the contrast of upright strokes alone to about that of all strokes, in grey levels."""

# Shares of a sketch's area. The two halves of a collage never both reach `_WHOLE_OVERLAP`.
_WHOLE_OVERLAP = 0.55
_PART_OVERLAP = 0.45
_REPOST_REWRITTEN = 0.01
_REPOST_CHANGED = 0.08
_REPOST_INKED = 0.035
_REPOST_HEADLINE = 0.002
_REPOST_SHARED = 0.03
_SURELY_REWRITTEN = 0.02
_SURELY_A_HEADLINE = 0.005
_TEMPLATE_PICTURE = 0.08
_TEMPLATE_DRAWING = 0.3

_STAMP = (0.13, 0.42)
"""The height and width of the corner that a watermark may take."""


class PairVerdict(Enum):
    NONE = auto()
    PART_OF_FIRST = auto()
    """The same picture, but in half or less of the first image, which may be a collage."""
    PART_OF_SECOND = auto()
    TEMPLATE = auto()
    REWORDED = auto()
    """The same template, and surely with other words."""
    REPOST = auto()


@dataclass(frozen=True)
class Alignment:
    """The pixel (x, y) of one sketch lies at `scale * (x, y) + shift` in the other."""

    scale: np.ndarray
    shift: np.ndarray

    def inverse(self) -> Alignment:
        return Alignment(1 / self.scale, -self.shift / self.scale)

    def overlap(self, own: np.ndarray, other: np.ndarray) -> tuple[slice, slice]:
        """The rows and columns of `own` that `other` covers."""
        own_size, other_size = np.array(own.shape[::-1]), np.array(other.shape[::-1])
        left, top = np.ceil(-self.shift / self.scale).clip(0, own_size).astype(int).tolist()
        right, bottom = ((other_size - self.shift) / self.scale).clip(0, own_size).astype(int).tolist()
        return slice(top, bottom), slice(left, right)

    def redraw(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """`other` on the pixels of `own`."""
        matrix = np.column_stack([np.diag(self.scale), self.shift])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(other, matrix, own.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def may_match(own: np.ndarray, other: np.ndarray) -> bool:
    """By their landmarks' hashes alone."""
    distances = np.bitwise_count(own["hash"][:, None] ^ other["hash"])
    return int((distances.min(axis=1) <= _MOST_DIFFERING_BITS).sum()) >= _FEWEST_MATCHES


def match_landmarks(own: np.ndarray, other: np.ndarray) -> Alignment | None:
    """The crop and resizing on which most matching landmarks agree."""
    if min(len(own), len(other)) < _FEWEST_MATCHES:
        return None
    distances = np.bitwise_count(own["hash"][:, None] ^ other["hash"])
    matched = distances.min(axis=1) <= _MOST_DIFFERING_BITS
    if matched.sum() < _FEWEST_MATCHES:
        return None
    here, there = _places(own[matched]), _places(other[distances[matched].argmin(axis=1)])
    _, verdicts = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=3, maxIters=100, refineIters=0)
    agreeing = verdicts[:, 0] > 0
    if agreeing.sum() < _FEWEST_MATCHES:
        return None
    return _fit(here[agreeing], there[agreeing])


def _places(landmarks: np.ndarray) -> np.ndarray:
    return np.column_stack([landmarks["x"], landmarks["y"]]).astype(np.float32)


def _fit(here: np.ndarray, there: np.ndarray) -> Alignment | None:
    """Least squares for each axis, held near their common scale where the points lie in a line."""
    here_centre, there_centre = here.mean(axis=0), there.mean(axis=0)
    products = ((here - here_centre) * (there - there_centre)).sum(axis=0)
    squares = ((here - here_centre) ** 2).sum(axis=0)
    common, pull = products.sum() / max(squares.sum(), 1), 500
    scale = (products + pull * common) / (squares + pull)
    if scale.min() < 0.4 or scale.max() > 2.5:
        return None
    return Alignment(scale, there_centre - scale * here_centre)


def match_frames(own: np.ndarray, other: np.ndarray) -> Alignment:
    """Corner to corner, for pictures that are too plain to have landmarks."""
    scale = np.divide(other.shape[::-1], own.shape[::-1])
    return Alignment(scale, (scale - 1) / 2)


def judge_pair(own: np.ndarray, other: np.ndarray, alignment: Alignment) -> PairVerdict:
    box = alignment.overlap(own, other)
    if min(own[box].shape) < _SMALLEST_OVERLAP:
        return PairVerdict.NONE
    of_own, of_other = own[box].size / own.size, own[box].size * alignment.scale.prod() / other.size
    overlap = min(of_own, of_other)
    if overlap < _PART_OVERLAP:
        return PairVerdict.NONE
    # The rim is left out, since a frame that only one of them has bleeds into it.
    areas = _Areas.between(own[box][2:-2, 2:-2], alignment.redraw(own, other)[box][2:-2, 2:-2])
    if overlap >= _WHOLE_OVERLAP and areas.same_words:
        captioned = _adds_caption(own, box) or _adds_caption(other, alignment.inverse().overlap(other, own))
        return PairVerdict.TEMPLATE if captioned else PairVerdict.REPOST
    if not areas.same_picture:
        return PairVerdict.NONE
    if overlap < _WHOLE_OVERLAP:
        return PairVerdict.PART_OF_FIRST if of_own < of_other else PairVerdict.PART_OF_SECOND
    return PairVerdict.REWORDED if areas.other_words else PairVerdict.TEMPLATE


@dataclass(frozen=True)
class _Areas:
    """Where two aligned sketches agree and differ, as shares of a sketch's area."""

    shared: float
    """Both have detail, and it is the same."""
    picture: float
    """Shared, but for straight borders and print on white or black, which are as often a website's layout."""
    unlike: float
    """Both have detail, however faint, and it differs, as in two dim photographs."""
    changed: float
    """One has strong detail that the other lacks, as under a watermark."""
    inked: float
    """Changed by marks as bold as a caption's."""
    rewritten: float
    """Both have strong detail and it differs, as words over other words do. One corner is let off."""
    headline: float
    """Changed near the top, on the side of the middle that has less. Captions span the middle; watermarks do not."""

    @property
    def same_words(self) -> bool:
        return (
            self.shared >= max(_REPOST_SHARED, 6 * self.unlike)
            and self.changed <= _REPOST_CHANGED
            and self.inked <= _REPOST_INKED
            and self.rewritten <= _REPOST_REWRITTEN
            and self.headline <= _REPOST_HEADLINE
        )

    @property
    def other_words(self) -> bool:
        return self.rewritten > _SURELY_REWRITTEN or self.headline > _SURELY_A_HEADLINE

    @property
    def same_picture(self) -> bool:
        is_same_drawing = self.shared >= _TEMPLATE_DRAWING and self.shared >= 2 * max(self.changed, self.unlike)
        return (self.picture >= _TEMPLATE_PICTURE or is_same_drawing) and self.shared >= self.unlike / 2

    @classmethod
    def between(cls, first: np.ndarray, second: np.ndarray) -> _Areas:
        first_detail, second_detail = _detail(first), _detail(second)
        first_contrast = np.sqrt(np.abs(_cell_means(first_detail**2)))
        second_contrast = np.sqrt(np.abs(_cell_means(second_detail**2)))
        correlation = _cell_means(first_detail * second_detail) / (first_contrast * second_contrast + 1e-3)
        weaker, stronger = np.minimum(first_contrast, second_contrast), np.maximum(first_contrast, second_contrast)
        brightness = _cell_means(first)
        bends = _cell_means(np.abs(cv2.Sobel(first_detail, cv2.CV_32F, 1, 1)))

        shared = (weaker > 2) & (correlation > 0.7)
        picture = shared & (correlation > 0.8) & (brightness > 20) & (brightness < 200) & (bends > first_contrast / 3)
        changed = (stronger > 8) & ((correlation < 0.5) | (weaker < stronger / 3))
        rewritten = (weaker > 6) & (weaker > stronger / 2) & (correlation < 0.5)
        top_left, top_right = np.array_split(changed[: len(changed) // 4], 2, axis=1)
        cell_share = (_CELL / SIDE) ** 2
        return cls(
            shared=cell_share * np.count_nonzero(shared),
            picture=cell_share * np.count_nonzero(picture),
            unlike=cell_share * np.count_nonzero((weaker > 2) & (correlation < 0.4)),
            changed=cell_share * np.count_nonzero(changed),
            inked=cell_share * np.count_nonzero(changed & (stronger > 20)),
            rewritten=cell_share * (np.count_nonzero(rewritten) - _fullest_corner(rewritten)),
            headline=cell_share * min(np.count_nonzero(top_left), np.count_nonzero(top_right)),
        )


def _detail(grey: np.ndarray) -> np.ndarray:
    """Upright strokes and edges, without compression noise. Level ones go, since any two lines of print share them."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.8)
    return _GAIN * (smooth - cv2.blur(smooth, (7, 1)))


def _cell_means(values: np.ndarray) -> np.ndarray:
    """Means over overlapping windows."""
    window = 2 * _CELL + 1
    return cv2.blur(values, (window, window))[2::_CELL, 2::_CELL]


def _fullest_corner(cells: np.ndarray) -> int:
    height, width = (max(1, round(side * share)) for side, share in zip(cells.shape, _STAMP, strict=True))
    top, bottom = cells[:height], cells[-height:]
    corners = (top[:, :width], top[:, -width:], bottom[:, :width], bottom[:, -width:])
    return max(int(np.count_nonzero(corner)) for corner in corners)


def _adds_caption(grey: np.ndarray, box: tuple[slice, slice]) -> bool:
    """Whether `grey` is the picture in `box` under a plain band of words. A crop seldom falls on such a seam."""
    rows, columns = box
    height, width = grey.shape
    if rows.start < 0.07 * height or columns.stop - columns.start < 0.96 * width:
        return False
    band = grey[: rows.start - 2].astype(np.int16)
    picture_top = grey[rows.start + 1 : rows.start + 4].astype(np.int16)
    if not band.size:
        return False
    paper = np.median(band)
    is_paper = np.abs(band - paper) < 16
    has_words = (np.abs(band - paper) > 64).mean() > 0.01
    has_seam = is_paper[-1].mean() - (np.abs(picture_top - paper) < 16).mean() > 0.15
    return bool(is_paper.mean() > 0.5 and has_words and has_seam)
