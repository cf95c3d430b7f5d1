"""The one training loop, of neural heads and of fine-tuned networks."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..support.errors import MemeError
from ..support.probability import to_probabilities
from ..tasks.targets import Targets
from .samplers import draw_epoch
from .search import Search
from .settings import LoopSettings

Forward = Callable[[np.ndarray], torch.Tensor]
"""From a corpus's rows to (rows, classes) logits."""
Step = list[np.ndarray]
"""The batches of one optimiser step, each as places among the training rows."""


def in_pieces(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


class Loop:
    """AdamW with a linear decay and clipped gradients, over epochs that a sampler draws."""

    warm_up = 0.0
    """The share of the steps over which the rate rises."""

    def __init__(
        self,
        network: nn.Module,
        forward: Forward,
        settings: LoopSettings,
        rows: np.ndarray,
        targets: Targets,
        seed: int,
        search: Search,
        epoch_size: int,
        rows_at_once: int,
    ) -> None:
        """`targets` are those of `rows`. A step goes through the network `rows_at_once` at a time."""
        self.network, self.forward, self.settings = network, forward, settings
        self.rows, self.targets, self.seed, self.search = rows, targets, seed, search
        self.epoch_size, self.rows_at_once = epoch_size, rows_at_once
        self.steps_in_epoch = -(-epoch_size // settings.step_size)
        self.device = next(network.parameters()).device
        self.optimiser = torch.optim.AdamW(self.parameter_groups(), weight_decay=settings.weight_decay, fused=True)
        self._trainable = [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
        self._peak_rates = [group["lr"] for group in self.optimiser.param_groups]
        self._shares = torch.from_numpy(targets.shares).to(self.device)
        self._class_weights = self._balancing_weights() if settings.class_weights else None
        self.step = 0
        self.epoch_loss = 0.0
        self.losses: list[float] = []
        """Of each finished epoch."""
        self.best: dict[str, torch.Tensor] = {}

    def run(self) -> None:
        """Leaves the network with the weights of its best epoch, or of the one that the search has fixed."""
        while not self.finished:
            epoch = len(self.losses)
            drawn = draw_epoch(
                self.settings.sampler, self.targets.y, self.epoch_size, epoch, self.settings.epochs, self.seed
            )
            self.start_training()
            for step in self.steps_of(drawn, epoch)[self.step - epoch * self.steps_in_epoch :]:
                self.take_step(step)
            self.end_epoch()
        if self.best:
            self.restore(self.best)

    @property
    def last_epoch(self) -> int:
        return self.settings.epochs - 1 if self.search.fixed is None else self.search.fixed

    @property
    def finished(self) -> bool:
        return self.search.exhausted(self.settings.patience) or len(self.losses) > self.last_epoch

    def take_step(self, step: Step) -> None:
        size = sum(map(len, step))
        for places in step:
            with self.computing():
                logits = self.forward(self.rows[places])
            loss = self._loss(logits.float(), self._shares[places])
            self.backward(loss / size)
            self.epoch_loss += loss.item()
        for group, peak in zip(self.optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * self._rate_share()
        self.update_weights()
        self.optimiser.zero_grad()
        self.step += 1

    def end_epoch(self) -> None:
        if not np.isfinite(self.epoch_loss):
            raise MemeError(f"Training diverged in epoch {len(self.losses) + 1}. Lower --learning-rate.")
        self.losses.append(self.epoch_loss / self.epoch_size)
        self.epoch_loss = 0.0
        if self.search.watches:
            self.search.record(self.predict(self.search.rows))
            if self.search.improved:
                self.best = self.snapshot()

    def _rate_share(self) -> float:
        total = self.steps_in_epoch * self.settings.epochs
        rising = int(self.warm_up * total)
        return self.step / rising if self.step < rising else (total - self.step) / (total - rising)

    def _balancing_weights(self) -> torch.Tensor:
        """(classes,): what makes each class, or each label's two sides, weigh the same in all."""
        counts, examples = np.maximum(self.targets.shares.sum(0), 1), len(self.targets)
        weights = examples / counts - 1 if self.targets.multi_label else examples / len(counts) / counts
        return torch.tensor(weights, dtype=torch.float32, device=self.device)

    def _loss(self, logits: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        smoothing, weights = self.settings.label_smoothing, self._class_weights
        if self.targets.multi_label:
            smoothed = shares * (1 - smoothing) + smoothing / 2
            return functional.binary_cross_entropy_with_logits(logits, smoothed, reduction="sum", pos_weight=weights)
        return functional.cross_entropy(logits, shares, weights, reduction="sum", label_smoothing=smoothing)

    # Fine-tuning replaces or extends what follows.

    def parameter_groups(self) -> list[dict[str, Any]]:
        trainable = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        return [{"params": trainable, "lr": self.settings.learning_rate}]

    def steps_of(self, drawn: np.ndarray, epoch: int) -> list[Step]:
        return [in_pieces(places, self.rows_at_once) for places in in_pieces(drawn, self.settings.step_size)]

    def start_training(self) -> None:
        self.network.train()

    def computing(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def backward(self, loss: torch.Tensor) -> None:
        loss.backward()

    def clip_gradients(self) -> None:
        nn.utils.clip_grad_norm_(self._trainable, 1.0, foreach=self.device.type != "mps")

    def update_weights(self) -> None:
        self.clip_gradients()
        self.optimiser.step()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return predict(self.network, self.forward, rows, self.rows_at_once, self.targets.multi_label)

    def snapshot(self) -> dict[str, torch.Tensor]:
        return {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def restore(self, snapshot: dict[str, torch.Tensor]) -> None:
        self.network.load_state_dict(snapshot)


def predict(network: nn.Module, forward: Forward, rows: np.ndarray, rows_at_once: int, multi_label: bool) -> np.ndarray:
    """(rows, classes) probabilities."""
    network.eval()
    with torch.no_grad():
        logits = [forward(piece).float() for piece in in_pieces(rows, rows_at_once)]
    return to_probabilities(torch.cat(logits).cpu().numpy(), multi_label)
