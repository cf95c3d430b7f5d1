"""The few hundred numbers for each meme from which a model learns quickly, and from few labels."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

_SAMPLE = 4096
_AXES = 128
_STRETCH = 0.25
"""The power of its variance by which an axis is stretched. Few labels can only teach the broad differences."""
_LANDMARKS = 1024
_SHARPNESS = 1.5
_WIDTH = 256


class Field(Protocol):
    """One encoder's vectors of the pictures or of the captions."""

    @property
    def present(self) -> np.ndarray: ...

    def directions(self, items: np.ndarray) -> np.ndarray: ...


def meme_space(fields: Sequence[Field]) -> np.ndarray:
    """(memes, at most 256) float32, centred, the broadest columns last. It reads no label.

    The product of two rows approximates a Gaussian kernel on the vectors' principal axes (Nystroem's method).
    """
    size = len(fields[0].present)
    sample = np.random.default_rng(0).permutation(size)[:_SAMPLE]
    centres = [_centre(field) for field in fields]
    sampled = _joined(fields, centres, sample)
    variances, axes = _leading_eigenvectors(sampled.T @ sampled, _AXES)
    axes = axes * variances**_STRETCH

    landmarks = _unit(sampled[:_LANDMARKS] @ axes)
    strengths, patterns = _leading_eigenvectors(_kernel(landmarks, landmarks), _WIDTH)
    projection = patterns / np.sqrt(strengths)

    space = np.empty((size, len(strengths)), np.float32)
    for start in range(0, size, _SAMPLE):
        rows = np.arange(start, min(start + _SAMPLE, size))
        points = _unit(_joined(fields, centres, rows) @ axes)
        space[rows] = _kernel(points, landmarks) @ projection
    space -= space.mean(0)
    return space


def _centre(field: Field) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(field.present))[:_SAMPLE]
    return field.directions(rows).mean(0)


def _joined(fields: Sequence[Field], centres: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """(rows, all widths): each field counts alike, and an absent one lies at its centre."""
    parts = []
    for field, centre in zip(fields, centres, strict=True):
        present = field.present[rows]
        part = np.zeros((len(rows), len(centre)), np.float32)
        part[present] = _unit(field.directions(rows[present]) - centre)
        parts.append(part)
    return np.hstack(parts)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (points @ landmarks.T - 1))


def _leading_eigenvectors(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The values, rising, and the vectors as columns. Those that are mere rounding error are left out."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > 1e-5 * values[-1])[-count:]
    return values[kept], vectors[:, kept]
