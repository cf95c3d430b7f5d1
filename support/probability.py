"""Between logits and probabilities. The last axis holds the classes."""

import numpy as np

_FLOOR = 1e-6


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def log_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _FLOOR, dtype=np.float64))


def to_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2 if multi_label else softmax(logits)


def to_logits(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    return log_of(probabilities) - log_of(1 - probabilities) if multi_label else log_of(probabilities)
