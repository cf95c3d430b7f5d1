"""Two layers over pooled vectors."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ..artifacts.arrays import nest, under
from .design import Design, Matrix
from .features import Features
from .neural import NeuralHead, Reader


def _reading(matrix: Matrix) -> Reader:
    return lambda rows: [torch.from_numpy(matrix.take(rows))]


class Mlp(NeuralHead):
    def prepare(self, features: Features, train: np.ndarray) -> tuple[dict[str, Any], Reader]:
        design, matrix = Design.fit(features, train, self.settings.reduce)
        self.state |= nest("design", design.state)
        return {"inputs": len(matrix.names)}, _reading(matrix)

    def reader(self, features: Features) -> Reader:
        return _reading(Design(under("design", self.state), raw=False).matrix(features))

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        hidden = self.settings.hidden
        return nn.Sequential(
            nn.Linear(sizes["inputs"], hidden), nn.ReLU(), nn.Dropout(self.settings.dropout), nn.Linear(hidden, classes)
        )
