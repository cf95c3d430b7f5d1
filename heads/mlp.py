"""Two layers over pooled vectors."""

from typing import Any

import torch
from torch import nn

from ..features import Inputs
from ..support.settings import Count
from .base import HeadSettings
from .neural import NeuralHead, NeuralSettings, Reader


class MlpSettings(NeuralSettings, HeadSettings):
    hidden: Count = 256


class Mlp(NeuralHead):
    description = "neural network"
    Settings = MlpSettings
    fits_in_processes = True

    def prepare(self, inputs: Inputs) -> dict[str, Any]:
        return {"inputs": inputs.width}

    def build(self, classes: int, **sizes: Any) -> nn.Module:
        hidden = self.settings.hidden
        return nn.Sequential(
            nn.Linear(sizes["inputs"], hidden), nn.ReLU(), nn.Dropout(self.settings.dropout), nn.Linear(hidden, classes)
        )

    def reader(self, inputs: Inputs) -> Reader:
        return lambda rows: [torch.from_numpy(inputs.at(rows).matrix())]
