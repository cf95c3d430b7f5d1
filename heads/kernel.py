"""Logistic regression on an RBF kernel."""

import numpy as np
from scipy import linalg

from ..features import Inputs
from .linear import Linear, evenly_scaled

_LANDMARKS = 1500
_JITTER = 1e-3
"""Keeps the landmarks' kernel invertible where some of them are the same."""


class Kernel(Linear):
    """The Nystrom approximation: each example is described by its likeness to a sample of the training data."""

    widest_expansion = _LANDMARKS

    def adapt(self, inputs: Inputs, seed: int) -> None:
        landmarks = evenly_scaled(inputs.at(np.random.default_rng(seed).permutation(inputs.rows)[:_LANDMARKS]))
        gamma = 0.5 / max(landmarks.var(0).sum(), 1e-6)
        self.state |= {"landmarks": landmarks, "gamma": np.array([gamma], np.float32)}
        among_landmarks = self._likeness(landmarks).astype(np.float64) + _JITTER * np.eye(len(landmarks))
        root = linalg.cholesky(among_landmarks).astype(np.float32)
        self.state["whitening"] = linalg.solve_triangular(root, 2 * np.eye(len(root), dtype=np.float32))

    def expand(self, dense: np.ndarray) -> np.ndarray:
        return self._likeness(dense) @ self.state["whitening"]

    def _likeness(self, dense: np.ndarray) -> np.ndarray:
        """(rows, landmarks)."""
        landmarks = self.state["landmarks"]
        distances = (dense**2).sum(1)[:, None] + (landmarks**2).sum(1) - 2 * dense @ landmarks.T
        return np.exp(-self.state["gamma"] * distances)
