"""What is kept of an image to know its copies by: a small grey picture, and a hash of each of its landmarks."""

import io

import cv2
import numpy as np
from PIL import Image

SIDE = 160
"""A sketch has the area of a square of this side, and the image's own shape."""
LANDMARK = np.dtype([("hash", "<u8"), ("x", "<f2"), ("y", "<f2")])

FIXED_BOXES = np.array([(0.5, 0.5, 0.9, 0.9), *((x, y, 0.3, 0.16) for y in (0.09, 0.91) for x in (0.3, 0.5, 0.7))])
"""The first landmarks, as centre, width and height: the whole picture, and the places where captions usually are."""

_MOST_BLOBS = 72
_DETECTION_SCALE = 0.5
_PATCH_PER_BLOB = 4.0
_PATCH_CELLS = 16
_OVERHANG = 0.25
"""How much of a patch may lie outside. Captions are at the edge, and they tell one meme from its template."""
_LONGEST_SIDE = 4 * SIDE
_BARS_WITHIN_BARS = 2
_SAMPLES_IN_A_LINE = 200
_BAR_NOISE = 16
_BAR_SPECKS = 0.01
_FREQUENCIES = sorted(np.ndindex(_PATCH_CELLS, _PATCH_CELLS), key=lambda pair: np.hypot(*pair))[1:65]
"""Down and across, for each bit of a hash."""
_ODD_ACROSS = np.packbits([across % 2 for _, across in _FREQUENCIES]).view("<u8")[0]
_LOWEST_ACROSS = np.packbits([pair == (0, 1) for pair in _FREQUENCIES]).view("<u8")[0]


def _lowest_frequencies() -> np.ndarray:
    """(cells², 64): the cosine waves of a patch, but for the constant one."""
    cells = np.arange(_PATCH_CELLS)
    waves = np.cos(np.pi * np.outer(cells, cells + 0.5) / _PATCH_CELLS)
    return np.stack([np.outer(waves[down], waves[across]).ravel() for down, across in _FREQUENCIES], axis=1)


_WAVES = _lowest_frequencies().astype(np.float32)


def sketch(image: Image.Image) -> np.ndarray:
    """(height, width) uint8, without the plain bars around the picture."""
    image = image.convert("L")
    image = image.crop(_within_bars(np.asarray(image)))
    scale = min(SIDE / np.sqrt(image.width * image.height), _LONGEST_SIDE / max(image.size))
    width, height = (max(_PATCH_CELLS, round(side * scale)) for side in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3))


def _within_bars(grey: np.ndarray) -> tuple[int, int, int, int]:
    """Left, top, right and bottom. Black bars may lie around a white margin, so it goes round more than once."""
    box = np.array([0, 0, grey.shape[1], grey.shape[0]])
    for _ in range(_BARS_WITHIN_BARS):
        for side, sign in enumerate((1, 1, -1, -1)):
            inside = grey[box[1] : box[3], box[0] : box[2]]
            box[side] += sign * _bar_width((inside if side % 2 else inside.T)[::sign])
    left, top, right, bottom = box.tolist()
    return left, top, right, bottom


def _bar_width(lines: np.ndarray) -> int:
    """How many of the first lines have one flat colour. None, if too little would be left."""
    sampled = lines[:, :: max(1, lines.shape[1] // _SAMPLES_IN_A_LINE)]
    colour = int(np.median(sampled[0]))

    def is_flat(some: np.ndarray) -> np.ndarray:
        return (np.abs(some.astype(np.int16) - colour) > _BAR_NOISE).mean(1) <= _BAR_SPECKS

    if not is_flat(sampled[:1])[0]:
        return 0
    width = int(is_flat(sampled).argmin())
    return width if len(lines) - width >= _PATCH_CELLS else 0


def mirrored(found: np.ndarray, width: int) -> np.ndarray:
    """The landmarks of a sketch's mirror image. In a patch, just the odd waves across it change their sign."""
    turned = found.copy()
    turned["hash"] ^= _ODD_ACROSS
    turned["x"] = width - 1 - found["x"]
    return turned


def either_way(hashes: np.ndarray) -> np.ndarray:
    """Equal for a landmark and its mirror image: each is turned so that its lowest wave across is negative."""
    return np.where(hashes & _LOWEST_ACROSS, hashes ^ _ODD_ACROSS, hashes)


def pack(grey: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()


def unpack(content: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(content), formats=["JPEG"]))


def landmarks(grey: np.ndarray) -> np.ndarray:
    """The fixed boxes, then the most distinct blobs. A blob keeps its hash when the image is cropped or resized."""
    height, width = grey.shape
    boxes = np.vstack([FIXED_BOXES * (width, height, width, height), _blobs(grey)]).astype(np.float32)
    found = np.empty(len(boxes), LANDMARK)
    found["hash"] = _hashes(grey, boxes)
    found["x"], found["y"] = boxes[:, 0] - 0.5, boxes[:, 1] - 0.5
    return found


def _blobs(grey: np.ndarray) -> np.ndarray:
    """(blobs, 4): the centre, width and height of a patch around each."""
    small = cv2.resize(grey, None, fx=_DETECTION_SCALE, fy=_DETECTION_SCALE, interpolation=cv2.INTER_AREA)
    points = cv2.SIFT.create(contrastThreshold=0.02, enable_precise_upscale=True).detect(small)
    # SIFT lists a blob once for each of its orientations.
    blobs = np.array(sorted({(*point.pt, point.size, point.response) for point in points})).reshape(-1, 4)
    centres = (blobs[:, :2] + 0.5) / _DETECTION_SCALE
    sides = blobs[:, 2:3] * _PATCH_PER_BLOB / _DETECTION_SCALE
    margin = sides * (0.5 - _OVERHANG)
    inside = ((centres >= margin) & (centres + margin <= grey.shape[::-1])).all(axis=1)
    # Letters have the most contrast. Weighting by size leaves room for the picture's own blobs.
    strongest = np.argsort(-blobs[inside, 3] * np.sqrt(blobs[inside, 2]), kind="stable")[:_MOST_BLOBS]
    return np.hstack([centres, sides, sides])[inside][strongest]


def _hashes(grey: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A 64-bit perceptual hash of each box: the signs of its lowest frequencies."""
    steps = np.linspace(-0.5, 0.5, _PATCH_CELLS + 1, dtype=np.float32)
    across = boxes[:, 0, None, None] + boxes[:, 2, None, None] * steps[None, None, :]
    down = boxes[:, 1, None, None] + boxes[:, 3, None, None] * steps[None, :, None]
    across, down = (np.reshape(grid, (len(boxes), -1)) for grid in np.broadcast_arrays(across, down))
    # Differences of the running sum at a cell's corners give its total, whatever its size.
    running_sum = cv2.integral(grey.astype(np.float32) - grey.mean(dtype=np.float32), sdepth=cv2.CV_32F)
    corners = cv2.remap(running_sum, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    cells = np.diff(np.diff(corners.reshape(len(boxes), len(steps), len(steps)), axis=1), axis=2)
    return np.packbits(cells.reshape(len(boxes), -1) @ _WAVES > 0, axis=1).view("<u8")[:, 0]
