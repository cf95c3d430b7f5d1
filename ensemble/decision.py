"""Calibrating probabilities, and choosing answers that suit the task's metric."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ..tasks.metrics import METRICS

_FLOOR = 1e-6
_SOFTNESS = 0.3
"""Counting near misses in part makes the metric smooth, so the rule does not chase single examples."""
_FREE_BIAS_CLASSES = 12
_FREE_BIAS_EXAMPLES = 100
_MOST_ROWS = 50_000


def log_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _FLOOR, dtype=np.float64))


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


@dataclass(frozen=True)
class Decision:
    """Calibrated probabilities are softmax(scale * log p + shift). The answer is the largest after adding `bias`."""

    scale: float
    shift: np.ndarray
    bias: np.ndarray

    @classmethod
    def plain(cls, classes: int) -> Decision:
        return cls(1.0, np.zeros(classes), np.zeros(classes))

    @classmethod
    def calibrating(cls, probabilities: np.ndarray, y: np.ndarray) -> Decision:
        """Fits the calibration by likelihood, and leaves every answer as it was."""
        step = len(y) // _MOST_ROWS + 1
        logs, truth = log_of(probabilities[::step]), np.eye(probabilities.shape[1])[y[::step]]
        start = np.r_[1.0, np.zeros(logs.shape[1])]

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            fitted, drift = softmax(values[0] * logs + values[1:]), values - start
            error = fitted - truth
            gradient = np.r_[(error * logs).sum(), error.sum(0)] + drift
            return -np.log((fitted * truth).sum(1) + 1e-300).sum() + drift @ drift / 2, gradient

        bounds = [(0.05, 20), *[(None, None)] * logs.shape[1]]
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
        return cls(float(best[0]), best[1:], -best[1:])

    @classmethod
    def tuned(cls, probabilities: np.ndarray, y: np.ndarray, metric: str) -> Decision:
        """Calibrates, then finds the bias for each class under which the metric is highest."""
        calibration = cls.calibrating(probabilities, y)
        step = len(y) // _MOST_ROWS + 1
        logs, truth = (
            log_of(calibration.probabilities(probabilities[::step])),
            np.eye(probabilities.shape[1])[y[::step]],
        )
        counts = truth.sum(0)
        rarity = np.where(counts > 0, np.log(counts.max() / np.maximum(counts, 1)), 0)

        def loss(bias: np.ndarray) -> float:
            return -100 * float(METRICS[metric](truth.T @ softmax((logs + bias) / _SOFTNESS)))

        bias = min((share * rarity for share in np.linspace(0, 1, 11)), key=loss)
        if len(counts) <= _FREE_BIAS_CLASSES and counts.min() >= _FREE_BIAS_EXAMPLES:
            bounds = [(value - 1.5, value + 1.5) for value in bias]
            bias = minimize(loss, bias, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5}).x
        return replace(calibration, bias=bias)

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        return softmax(self.scale * log_of(raw) + self.shift)

    def scores(self, raw: np.ndarray) -> np.ndarray:
        return self.scale * log_of(raw) + (self.shift + self.bias)

    def to_json(self) -> dict[str, Any]:
        return {"scale": self.scale, "shift": self.shift.tolist(), "bias": self.bias.tolist()}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Decision:
        return cls(value["scale"], np.array(value["shift"]), np.array(value["bias"]))
