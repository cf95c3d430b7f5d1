"""The training loop that the neural heads share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..artifacts.arrays import nest, pack, under, unpack
from ..support.errors import MemeError
from ..tasks import Dataset
from ..tasks.metrics import METRICS, confusion
from .base import Head
from .features import Features
from .samplers import draw_epoch

Reader = Callable[[np.ndarray], Sequence[Any]]
"""From rows to the network's arguments."""


def class_weights(y: np.ndarray, classes: int) -> torch.Tensor:
    return torch.tensor(len(y) / classes / np.maximum(np.bincount(y, minlength=classes), 1), dtype=torch.float32)


def epoch_record(
    data: Dataset, val: np.ndarray, probabilities: np.ndarray, epoch: int, loss: float
) -> dict[str, float]:
    if not np.isfinite(loss):
        raise MemeError(f"Training diverged in epoch {epoch + 1}. Lower --learning-rate.")
    matrix = confusion(data.y[val], probabilities.argmax(1), probabilities.shape[1])
    return {"epoch": epoch + 1, "loss": loss, "score": float(METRICS[data.schema.metric](matrix))}


def epochs_since_best(history: Sequence[dict[str, float]]) -> int:
    return len(history) - 1 - int(np.argmax([record["score"] for record in history]))


class NeuralHead(Head):
    chooses = ("epoch",)
    uses_sampler = True
    rows_at_once = 4096
    """A larger batch goes through the network in pieces."""
    _network: nn.Module | None = None

    @abstractmethod
    def prepare(self, features: Features, train: np.ndarray) -> tuple[dict[str, Any], Reader]:
        """Puts what it learns of the inputs in `state`, and returns the arguments of `build` and a reader."""

    @abstractmethod
    def reader(self, features: Features) -> Reader: ...

    @abstractmethod
    def build(self, classes: int, **sizes: Any) -> nn.Module: ...

    def fit(self, features: Features, train: np.ndarray, val: np.ndarray, seed: int, like: Head | None = None) -> None:
        sizes, read = self.prepare(features, train)
        sizes["classes"] = len(features.data.schema.labels)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self._network = self.build(**sizes)
            best = self._train(self._network, read, features.data, train, val, seed)
        self._network.load_state_dict(best)
        self.state |= nest("network", {name: tensor.numpy() for name, tensor in best.items()}) | {"sizes": pack(sizes)}

    def _train(
        self, network: nn.Module, read: Reader, data: Dataset, train: np.ndarray, val: np.ndarray, seed: int
    ) -> dict[str, torch.Tensor]:
        settings, y = self.settings, torch.from_numpy(data.y)
        size = settings.epoch_size or max(min(len(train), 4096), len(train) // 4, 512)
        parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimiser = torch.optim.AdamW(
            parameters, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        weights = class_weights(data.y[train], len(data.schema.labels)) if settings.class_weights else None
        best = {}
        for epoch in range(settings.epochs):
            network.train()
            drawn, total = train[draw_epoch(settings.sampler, data.y[train], size, epoch, settings.epochs, seed)], 0.0
            for start in range(0, size, settings.batch_size):
                batch = drawn[start : start + settings.batch_size]
                for rows in _pieces(batch, self.rows_at_once):
                    loss = functional.cross_entropy(
                        network(*read(rows)),
                        y[rows],
                        weights,
                        reduction="sum",
                        label_smoothing=settings.label_smoothing,
                    )
                    (loss / len(batch)).backward()
                    total += loss.item()
                nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
                optimiser.param_groups[0]["lr"] = settings.learning_rate * (
                    1 - (epoch + start / size) / settings.epochs
                )
                optimiser.step()
                optimiser.zero_grad()
            self.history.append(epoch_record(data, val, self._probabilities(network, read, val), epoch, total / size))
            if (waited := epochs_since_best(self.history)) == 0:
                best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
            elif waited == settings.patience:
                break
        return best

    def _probabilities(self, network: nn.Module, read: Reader, rows: np.ndarray) -> np.ndarray:
        network.eval()
        with torch.inference_mode():
            return torch.cat([network(*read(piece)) for piece in _pieces(rows, self.rows_at_once)]).softmax(1).numpy()

    def predict(self, features: Features, rows: np.ndarray) -> np.ndarray:
        if self._network is None:
            self._network = self.build(**unpack(self.state["sizes"]))
            self._network.load_state_dict({n: torch.tensor(array) for n, array in under("network", self.state).items()})
        return self._probabilities(self._network, self.reader(features), rows)


def _pieces(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
