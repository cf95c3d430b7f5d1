"""The one training loop of every family. It resumes after a kill with the result of an unbroken run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from ..heads.neural import class_weights, epoch_record, epochs_since_best
from ..heads.samplers import draw_epoch
from ..support.console import progress, say
from ..support.device import computing
from ..support.files import atomic_file
from ..tasks import Dataset
from .base import Family

SAVE_SECONDS = 300
_POOL_BATCHES = 16
_HEAD_RATE = 10
"""New layers start from nothing, so they learn this many times faster."""
_TIMED_STEPS = 4


def training_precision(asked: str | None, device: torch.device) -> str:
    if device.type == "cuda" and not asked:
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return asked or "fp32"


def bucketed(
    rows: np.ndarray, items: np.ndarray, lengths: np.ndarray, size: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Random batches in which an item's examples lie together and lengths are alike."""
    rows = rows[np.argsort(random.random(items.max() + 1)[items[rows]], kind="stable")]
    batches = []
    for start in range(0, len(rows), size * _POOL_BATCHES):
        pool = rows[start : start + size * _POOL_BATCHES]
        _, item = np.unique(items[pool], return_inverse=True)
        pool = pool[np.lexsort((item, (np.bincount(item, lengths[pool]) / np.bincount(item))[item]))]
        batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    return [batches[index] for index in random.permutation(len(batches))]


@contextmanager
def _randomness_kept() -> Iterator[None]:
    """BigBird's sparse attention reseeds NumPy's global generator, and each step here reseeds torch's."""
    state = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        np.random.set_state(state)


def predict(network: Family, data: Dataset, rows: np.ndarray, precision: str) -> np.ndarray:
    network.eval()
    order = np.lexsort((data.item_of[rows], network.lengths[rows]))
    size = 2 * network.settings.batch_size
    with torch.no_grad(), _randomness_kept(), computing(network.device, precision):
        logits = [network(rows[order[start : start + size]]).float() for start in range(0, len(rows), size)]
    return torch.cat(logits).softmax(1).cpu().numpy()[np.argsort(order)]


@dataclass
class _Position:
    step: int = 0
    loss: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


class Loop:
    def __init__(self, network: Family, data: Dataset, seed: int, saved: Path) -> None:
        self.network, self.data, self.seed, self.saved = network, data, seed, saved
        self.settings = settings = network.settings
        self.precision = training_precision(settings.precision, network.device)
        self.train, self.val = data.rows("train"), data.rows("val")
        self.size = settings.epoch_size or len(self.train)
        self.steps = -(-self.size // (settings.batch_size * settings.accumulate))
        self.frozen = [] if settings.freeze is None else network.lower_layers(settings.freeze)
        for module in self.frozen:
            module.requires_grad_(False)
        if settings.gradient_checkpointing:
            network.checkpoint_gradients()
        trainable = [(name.startswith("head."), p) for name, p in network.named_parameters() if p.requires_grad]
        groups = [
            {"params": [p for is_new, p in trainable if is_new == new], "lr": settings.learning_rate * rate}
            for new, rate in ((False, 1), (True, _HEAD_RATE))
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        total = self.steps * settings.epochs
        self.schedule = get_linear_schedule_with_warmup(self.optimiser, total // 16, total)
        self.scaler = torch.GradScaler(network.device.type, enabled=self.precision == "fp16")
        balanced = class_weights(data.y[self.train], len(data.schema.labels)).to(network.device)
        self.weights = balanced if settings.class_weights else None
        self.position, self.best = _Position(), {}

    def run(self) -> list[dict[str, float]]:
        """Leaves the network with the weights of its best epoch."""
        self._resume()
        settings, history = self.settings, self.position.history
        total, first, started = self.steps * settings.epochs, self.position.step, time.monotonic()
        self._last_saved = started
        with _randomness_kept(), progress("fine-tuning", total - first, "step") as bar:
            while len(history) < settings.epochs and not (history and epochs_since_best(history) == settings.patience):
                epoch = len(history)
                for batches in self._steps(epoch)[self.position.step - epoch * self.steps :]:
                    self._step(batches)
                    bar.update()
                    if self.position.step - first == min(_TIMED_STEPS, total - first):
                        # Validation costs about a third of training, example for example.
                        pace = (
                            (time.monotonic() - started)
                            / (self.position.step - first)
                            * (1 + len(self.val) / self.size / 3)
                        )
                        say(f"Training will take about {tqdm.format_interval(pace * (total - first))}.")
                    if time.monotonic() - self._last_saved > SAVE_SECONDS:
                        self._save()
                self._end_epoch(epoch)
        self.network.restore(self.best, trainable_only=True)
        return history

    def _steps(self, epoch: int) -> list[list[np.ndarray]]:
        settings = self.settings
        drawn = self.train[
            draw_epoch(settings.sampler, self.data.y[self.train], self.size, epoch, settings.epochs, self.seed)
        ]
        random = np.random.default_rng([self.seed, epoch, 1])
        steps = bucketed(
            drawn, self.data.item_of, self.network.lengths, settings.batch_size * settings.accumulate, random
        )
        return [np.split(rows, range(settings.batch_size, len(rows), settings.batch_size)) for rows in steps]

    def _step(self, batches: list[np.ndarray]) -> None:
        # Seeded by step, so that there is no generator state to save.
        torch.manual_seed(int(np.random.SeedSequence([self.seed, self.position.step]).generate_state(1)[0]))
        self.network.train()
        for module in self.frozen:
            module.eval()
        for rows in batches:
            with computing(self.network.device, self.precision, self.settings.gradient_checkpointing):
                logits = self.network(rows).float()
            truth = torch.from_numpy(self.data.y[rows]).to(logits.device)
            loss = functional.cross_entropy(
                logits, truth, self.weights, reduction="sum", label_smoothing=self.settings.label_smoothing
            )
            self.scaler.scale(loss / sum(map(len, batches))).backward()
            self.position.loss += loss.item()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.schedule.step()
        self.optimiser.zero_grad()
        self.position.step += 1

    def _end_epoch(self, epoch: int) -> None:
        history, probabilities = self.position.history, predict(self.network, self.data, self.val, self.precision)
        history.append(epoch_record(self.data, self.val, probabilities, epoch, self.position.loss / self.size))
        say(f"Epoch {epoch + 1}: loss {history[-1]['loss']:.3f}, validation {100 * history[-1]['score']:.1f}")
        self.position.loss = 0.0
        if epochs_since_best(history) == 0:
            self.best = {name: tensor.to("cpu", copy=True) for name, tensor in self.network.tensors(True).items()}
        if len(history) < self.settings.epochs:
            self._save()

    def _save(self) -> None:
        parts = {name: getattr(self, name).state_dict() for name in ("optimiser", "schedule", "scaler")}
        parts |= {"network": self.network.tensors(True), "best": self.best, "position": asdict(self.position)}
        with atomic_file(self.saved) as file:
            try:
                torch.save(parts, file)
            except RuntimeError as error:  # torch hides a full disk behind an error of its own.
                raise error.__context__ or error from None
        self._last_saved = time.monotonic()

    def _resume(self) -> None:
        if self.saved.is_file():
            stored = torch.load(self.saved, "cpu", weights_only=True)
            for name in ("optimiser", "schedule", "scaler"):
                getattr(self, name).load_state_dict(stored[name])
            self.network.restore(stored["network"], trainable_only=True)
            self.position, self.best = _Position(**stored["position"]), stored["best"]
            say(f"Resuming at step {self.position.step:,}.")
