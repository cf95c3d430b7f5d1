"""The training loop for whole networks. It resumes after a kill with the result of an unbroken run."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..support.console import progress, say
from ..support.device import computing
from ..support.files import atomic_file
from ..support.locks import lock_for
from ..tasks import Dataset
from ..training.loop import Loop, Step, in_pieces, predict
from ..training.search import Search
from .base import Family

SAVE_SECONDS = 300
_POOL_STEPS = 16
_HEAD_RATE = 10
"""New layers start from nothing, so they learn this many times faster."""
_TIMED_STEPS = 4


def training_precision(asked: str | None, device: torch.device) -> str:
    if device.type == "cuda" and not asked:
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return asked or "fp32"


def bucketed(
    rows: np.ndarray, items: np.ndarray, lengths: np.ndarray, size: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Random batches of `rows` in which an item's examples lie together and lengths are alike.

    `rows` index `items` and `lengths`.
    """
    place_of_item = rng.random(items.max() + 1)
    rows = rows[np.argsort(place_of_item[items[rows]], kind="stable")]
    batches = []
    for pool in in_pieces(rows, size * _POOL_STEPS):
        item = np.unique(items[pool], return_inverse=True)[1]
        mean_length = np.bincount(item, lengths[pool]) / np.bincount(item)
        batches += in_pieces(pool[np.lexsort((item, mean_length[item]))], size)
    return [batches[index] for index in rng.permutation(len(batches))]


@contextmanager
def _randomness_kept() -> Iterator[None]:
    """BigBird's sparse attention reseeds NumPy's global generator, and each step here reseeds torch's."""
    state = np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        np.random.set_state(state)


def predict_by_length(network: Family, data: Dataset, rows: np.ndarray, precision: str = "fp32") -> np.ndarray:
    """(rows, classes) probabilities. Full precision gives the same numbers on any machine."""
    order = np.lexsort((data.item_of[rows], network.lengths[rows]))
    lock = lock_for(network.device.type)

    def logits(batch: np.ndarray) -> torch.Tensor:
        with lock:
            return network(batch).cpu()

    with _randomness_kept(), computing(network.device, precision):
        found = predict(network, logits, rows[order], 2 * network.settings.batch_size, data.schema.multi_label)
    return found[np.argsort(order)]


class ResumableLoop(Loop):
    """Adds warm-up, mixed precision, frozen layers, batches of like length, and saving as it goes."""

    warm_up = 1 / 16

    def __init__(
        self, network: Family, data: Dataset, rows: np.ndarray, seed: int, search: Search, saved: Path
    ) -> None:
        settings = network.settings
        self.family, self.data, self.saved = network, data, saved
        self.frozen = [] if settings.freeze is None else network.lower_layers(settings.freeze)
        for module in self.frozen:
            module.requires_grad_(False)
        if settings.gradient_checkpointing:
            network.checkpoint_gradients()
        self.precision = training_precision(settings.precision, network.device)
        self.scaler = torch.GradScaler(network.device.type, enabled=self.precision == "fp16")
        epoch_size, targets = settings.epoch_size or len(rows), data.targets.take(rows)
        super().__init__(network, network, settings, rows, targets, seed, search, epoch_size, settings.batch_size)

    def run(self) -> None:
        self._resume()
        self._first_step = self.step
        self._started = self._last_saved = time.monotonic()
        self._steps_left = 0 if self.finished else self.steps_in_epoch * (self.last_epoch + 1) - self.step
        with _randomness_kept(), progress("fine-tuning", self._steps_left, "step") as self._bar:
            super().run()

    def parameter_groups(self) -> list[dict[str, Any]]:
        trainable = {name: parameter for name, parameter in self.network.named_parameters() if parameter.requires_grad}
        new = [parameter for name, parameter in trainable.items() if name.startswith("head.")]
        pretrained = [parameter for name, parameter in trainable.items() if not name.startswith("head.")]
        rate = self.settings.learning_rate
        return [{"params": pretrained, "lr": rate}, {"params": new, "lr": rate * _HEAD_RATE}]

    def steps_of(self, drawn: np.ndarray, epoch: int) -> list[Step]:
        rng = np.random.default_rng([self.seed, epoch, 1])
        items, lengths = self.data.item_of[self.rows], self.family.lengths[self.rows]
        steps = bucketed(drawn, items, lengths, self.settings.step_size, rng)
        return [in_pieces(places, self.rows_at_once) for places in steps]

    def start_training(self) -> None:
        super().start_training()
        for module in self.frozen:
            module.eval()

    def take_step(self, step: Step) -> None:
        # Seeded by step, so that there is no generator state to save.
        torch.manual_seed(int(np.random.SeedSequence([self.seed, self.step]).generate_state(1)[0]))
        super().take_step(step)
        self._bar.update()
        if self.step - self._first_step == min(_TIMED_STEPS, self._steps_left):
            self._say_duration()
        if time.monotonic() - self._last_saved > SAVE_SECONDS:
            self._save()

    def _say_duration(self) -> None:
        step_seconds = (time.monotonic() - self._started) / (self.step - self._first_step)
        # Validation costs about a third of training, example for example.
        with_validation = 1 + len(self.search.rows) / self.epoch_size / 3
        say(f"Training will take about {tqdm.format_interval(step_seconds * with_validation * self._steps_left)}.")

    def end_epoch(self) -> None:
        super().end_epoch()
        watched = f", validation {100 * self.search.score(-1):.1f}" if self.search.watches else ""
        say(f"Epoch {len(self.losses)}: loss {self.losses[-1]:.3f}{watched}")
        self._save()

    def computing(self) -> AbstractContextManager[Any]:
        return computing(self.device, self.precision, self.family.settings.gradient_checkpointing)

    def backward(self, loss: torch.Tensor) -> None:
        self.scaler.scale(loss).backward()

    def update_weights(self) -> None:
        self.scaler.unscale_(self.optimiser)
        self.clip_gradients()
        self.scaler.step(self.optimiser)
        self.scaler.update()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return predict_by_length(self.family, self.data, rows, self.precision)

    def snapshot(self) -> dict[str, torch.Tensor]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self.family.tensors(trainable_only=True).items()}

    def restore(self, snapshot: dict[str, torch.Tensor]) -> None:
        self.family.restore(snapshot, trainable_only=True)

    def _save(self) -> None:
        """A finished fit keeps just its result, since the folds after it may still be interrupted."""
        parts: dict[str, Any] = {
            "position": (self.step, self.epoch_loss, self.losses),
            "trace": [torch.from_numpy(probabilities) for probabilities in self.search.trace],
            "best": self.best,
            "network": self.best if self.finished and self.best else self.family.tensors(trainable_only=True),
        }
        if not self.finished:
            parts |= {"optimiser": self.optimiser.state_dict(), "scaler": self.scaler.state_dict()}
        with atomic_file(self.saved) as file:
            try:
                torch.save(parts, file)
            except RuntimeError as error:  # torch hides a full disk behind an error of its own.
                raise error.__context__ or error from None
        self._last_saved = time.monotonic()

    def _resume(self) -> None:
        if not self.saved.is_file():
            return
        stored = torch.load(self.saved, "cpu", weights_only=True)
        self.restore(stored["network"])
        self.step, self.epoch_loss, self.losses = stored["position"]
        self.best = stored["best"]
        for probabilities in stored["trace"]:
            self.search.record(probabilities.numpy())
        if "optimiser" in stored:
            self.optimiser.load_state_dict(stored["optimiser"])
        # Only fp16 has a scaler's state, and a run may resume on a card with another precision.
        if stored.get("scaler"):
            self.scaler.load_state_dict(stored["scaler"])
        say(f"Resuming at step {self.step:,}.")
