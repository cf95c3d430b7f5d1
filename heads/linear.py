"""Class-weighted logistic regression, on the features or on their RBF kernel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse

from ..artifacts.arrays import nest, under
from ..ensemble.boosting import balanced_weights
from ..ensemble.decision import Decision, log_of
from .base import Head
from .design import Design, Matrix
from .features import Features
from .terms import fit_tfidf, tfidf

_PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
_MOST_NUMBERS = 2**27
"""Past this many numbers, the head learns from an even sample of the examples."""
_BALANCE = 0.5
"""Full balancing lets a few rare examples steer the fit; an ensemble's decision rule does the rest."""
_SCALAR_WEIGHT = 0.25
_LANDMARKS = 1500

Inputs = list[Any]
"""Dense and sparse float32 matrices, side by side."""


def _times(matrix: Any, values: torch.Tensor) -> torch.Tensor:
    return (
        torch.from_numpy(matrix) @ values
        if isinstance(matrix, np.ndarray)
        else torch.from_numpy(matrix @ values.numpy())
    )


def _logits(inputs: Inputs, weights: torch.Tensor) -> torch.Tensor:
    *blocks, intercept = weights.split([*(part.shape[1] for part in inputs), 1])
    return sum(map(_times, inputs, blocks), intercept)


def logistic_probabilities(inputs: Inputs, weights: np.ndarray) -> np.ndarray:
    return _logits(inputs, torch.tensor(weights)).softmax(1).numpy()


def fit_logistic(
    inputs: Inputs, y: np.ndarray, penalty: float, start: np.ndarray, balance: float = 1, tolerance: float = 2e-5
) -> np.ndarray:
    """Minimises the class-weighted loss plus penalty * |w|^2 / 2. The last row of the weights is the intercept."""
    weights, truth = torch.tensor(start, dtype=torch.float32), torch.from_numpy(y)[:, None]
    shares = torch.tensor(balanced_weights(y, balance) / len(y), dtype=torch.float32)[:, None]

    def loss() -> float:
        logs = _logits(inputs, weights).log_softmax(1)
        error = logs.exp().scatter_add_(1, truth, -torch.ones_like(shares)).mul_(shares)
        weights.grad = torch.cat([*(_times(part.T, error) for part in inputs), error.sum(0, keepdim=True)])
        weights.grad[:-1] += penalty / len(y) * weights[:-1]
        return float(penalty / len(y) * weights[:-1].square().sum() / 2 - (shares * logs.gather(1, truth)).sum())

    options = {"max_iter": 300, "history_size": 8, "tolerance_change": tolerance, "line_search_fn": "strong_wolfe"}
    torch.optim.LBFGS([weights], **options).step(loss)
    return weights.numpy()


class Linear(Head):
    defaults: ClassVar[Mapping[str, Any]] = {"reduce": 256}
    chooses = ("penalty",)
    built_in = (*Head.built_in, "words")

    def fit(self, features: Features, train: np.ndarray, val: np.ndarray, seed: int, like: Head | None = None) -> None:
        design, matrix = Design.fit(features, train, self.settings.reduce)
        self.state = nest("design", design.state)
        if "words" in features.built_in:
            self.state |= nest("words", fit_tfidf(features))
        train = train[:: len(train) * max(len(matrix.names), self._expanded_width) // _MOST_NUMBERS + 1]
        self._adapt(self._dense(matrix, train[:: len(train) // 20_000 + 1]), seed)
        inputs, y = self._inputs(features, matrix, train), features.data.y
        weights = np.zeros((sum(part.shape[1] for part in inputs) + 1, len(features.data.schema.labels)), np.float32)
        if like is not None:
            self.state["weights"] = fit_logistic(inputs, y[train], like.state["penalty"].item(), weights, _BALANCE)
            return
        held_out, best = self._inputs(features, matrix, val), np.inf
        for penalty in _PENALTIES:
            weights = fit_logistic(inputs, y[train], penalty, weights, _BALANCE)
            # Judged after calibration, or the choice would favour timid probabilities over good rankings.
            raw = logistic_probabilities(held_out, weights)
            loss = -log_of(Decision.calibrating(raw, y[val]).probabilities(raw))[np.arange(len(val)), y[val]].mean()
            if loss >= best:
                break
            best = loss
            self.state |= {"weights": weights, "penalty": np.array([penalty])}

    _expanded_width = 0

    def _adapt(self, sample: np.ndarray, seed: int) -> None:
        """Learns what `_expand` needs."""

    def _expand(self, dense: np.ndarray) -> np.ndarray:
        return dense

    def _dense(self, matrix: Matrix, rows: np.ndarray) -> np.ndarray:
        """Each vector has length 1, so that the penalty treats wide and narrow ones alike."""
        scales = [len(p.names) ** -0.5 if p.is_vector else _SCALAR_WEIGHT for p in matrix.parts for _ in p.names]
        dense = matrix.take(rows)
        dense *= np.array(scales, np.float32)
        return dense

    def _inputs(self, features: Features, matrix: Matrix, rows: np.ndarray) -> Inputs:
        inputs: list[np.ndarray | sparse.csr_array] = [self._expand(self._dense(matrix, rows))]
        if words := under("words", self.state):
            key = ("tfidf", *(hash(array.tobytes()) for array in words.values()))
            inputs.append(features.remember(key, lambda: tfidf(features, words))[rows])
        return inputs

    def predict(self, features: Features, rows: np.ndarray) -> np.ndarray:
        matrix = Design(under("design", self.state), raw=False).matrix(features)
        pieces = np.array_split(rows, len(rows) // 16_384 + 1)
        return np.vstack(
            [logistic_probabilities(self._inputs(features, matrix, p), self.state["weights"]) for p in pieces]
        )


class Kernel(Linear):
    """The Nystrom approximation: each example is described by its likeness to a sample of the training data."""

    _expanded_width = _LANDMARKS

    def _adapt(self, sample: np.ndarray, seed: int) -> None:
        landmarks = np.random.default_rng(seed).permutation(sample)[:_LANDMARKS]
        self.state |= {"landmarks": landmarks, "gamma": np.array([0.5 / max(landmarks.var(0).sum(), 1e-6)], np.float32)}
        values, vectors = np.linalg.eigh(self._likeness(landmarks))
        kept = values > 1e-4
        self.state["whitening"] = 2 * vectors[:, kept] / np.sqrt(values[kept])

    def _likeness(self, dense: np.ndarray) -> np.ndarray:
        landmarks = self.state["landmarks"]
        distances = (dense**2).sum(1)[:, None] + (landmarks**2).sum(1) - 2 * dense @ landmarks.T
        return np.exp(-self.state["gamma"] * distances)

    def _expand(self, dense: np.ndarray) -> np.ndarray:
        return self._likeness(dense) @ self.state["whitening"]
