"""The few hundred numbers for each meme from which a model learns quickly, and from few labels."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ...support.numerics import nystroem_map, principal_axes, rbf_kernel, unit_rows

_SAMPLE = 4096
_AXES = 128
_STRETCH = 0.25
"""The power of its variance by which an axis is stretched. Few labels can only teach the broad differences."""
_LANDMARKS = 1024
_GAMMA = 0.75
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
    centres = [mean_direction(field) for field in fields]
    sampled = centred_directions(fields, centres, sample)
    axes = principal_axes(sampled, _AXES)
    axes = axes * ((sampled @ axes) ** 2).sum(0) ** _STRETCH
    landmarks = unit_rows(sampled[:_LANDMARKS] @ axes)
    projection = nystroem_map(landmarks, _GAMMA, _WIDTH)

    space = np.empty((size, projection.shape[1]), np.float32)
    for start in range(0, size, _SAMPLE):
        rows = np.arange(start, min(start + _SAMPLE, size))
        points = unit_rows(centred_directions(fields, centres, rows) @ axes)
        space[rows] = rbf_kernel(points, landmarks, _GAMMA) @ projection
    space -= space.mean(0)
    return space


def mean_direction(field: Field) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(field.present))[:_SAMPLE]
    return field.directions(rows).mean(0)


def centred_directions(fields: Sequence[Field], centres: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """(rows, all widths): each field counts alike, and an absent one lies at its centre."""
    parts = []
    for field, centre in zip(fields, centres, strict=True):
        present = field.present[rows]
        part = np.zeros((len(rows), len(centre)), np.float32)
        part[present] = unit_rows(field.directions(rows[present]) - centre)
        parts.append(part)
    return np.hstack(parts)
