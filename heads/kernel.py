"""Logistic regression on an RBF kernel."""

import numpy as np

from ..features import Inputs
from ..support.numerics import nystroem_map, rbf_kernel
from .linear import Linear, evenly_scaled

_LANDMARKS = 1500


class Kernel(Linear):
    """Nystroem's approximation: each example is described by its kernel with a sample of the training data."""

    description = "kernel logistic regression"
    keeps = "The vectors of a sample of the training examples."
    widest_expansion = _LANDMARKS

    def adapt(self, inputs: Inputs, seed: int) -> None:
        landmarks = evenly_scaled(inputs.at(np.random.default_rng(seed).permutation(inputs.rows)[:_LANDMARKS]))
        gamma = np.array([0.5 / max(landmarks.var(0).sum(), 1e-6)], np.float32)
        whitening = nystroem_map(landmarks, gamma.item())
        self.state |= {"landmarks": landmarks, "gamma": gamma, "whitening": 2 * whitening}

    def expand(self, dense: np.ndarray) -> np.ndarray:
        return rbf_kernel(dense, self.state["landmarks"], self.state["gamma"][0]) @ self.state["whitening"]
