"""Linear algebra that features, heads, themes and the labelling model share."""

import numpy as np
from scipy import linalg

_MOST_EXACT = 1024
"""Past this size, a randomised decomposition is faster, even with the time to import it."""
_JITTER = 1e-3
"""Keeps a kernel matrix invertible where some landmarks are the same."""


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """(rows, width) float32 of length 1. A row that is zero but for rounding stays short."""
    vectors = vectors.astype(np.float32, copy=False)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """PCA: (width, at most count) for a (rows, width) matrix, the strongest first."""
    rows, width = centred.shape
    count = min(count, rows, width)
    if min(rows, width) > _MOST_EXACT:
        from sklearn.utils.extmath import randomized_svd

        return randomized_svd(centred, count, n_oversamples=16, random_state=0)[2].T
    if rows >= width:
        return linalg.eigh(centred.T @ centred, driver="evd")[1][:, ::-1][:, :count]
    # With few rows, their own small covariance gives the same axes.
    axes = centred.T @ linalg.eigh(centred @ centred.T, driver="evd")[1][:, ::-1][:, :count]
    strengths = np.linalg.norm(axes, axis=0)
    return axes / np.maximum(strengths, 1e-3 * strengths.max() + 1e-12)


def rbf_kernel(points: np.ndarray, landmarks: np.ndarray, gamma: float) -> np.ndarray:
    """(points, landmarks)."""
    distances = (points**2).sum(1)[:, None] + (landmarks**2).sum(1) - 2 * points @ landmarks.T
    return np.exp(-gamma * distances)


def nystroem_map(landmarks: np.ndarray, gamma: float, components: int | None = None) -> np.ndarray:
    """(landmarks, components) float32. `rbf_kernel` times this gives features whose products approximate the kernel.

    With `components`, the strongest comes last. Keeping all needs no eigenvectors, and is many times faster.
    """
    kernel = rbf_kernel(landmarks, landmarks, gamma)
    if components is None:
        root = linalg.cholesky(kernel.astype(np.float64) + _JITTER * np.eye(len(kernel))).astype(np.float32)
        return linalg.solve_triangular(root, np.eye(len(root), dtype=np.float32))
    values, vectors = np.linalg.eigh(kernel)
    kept = np.flatnonzero(values > 1e-5 * values[-1])[-components:]  # The others are rounding error.
    return vectors[:, kept] / np.sqrt(values[kept])
