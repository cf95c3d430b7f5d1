"""What the neural heads share: building a network, training it and storing it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from ..artifacts.arrays import nest, pack, under, unpack
from ..features import Inputs
from ..support.device import choose_device
from ..support.settings import Share
from ..tasks.targets import Targets
from ..training.loop import Forward, Loop, predict
from ..training.search import Search
from ..training.settings import LoopSettings
from .base import Head

Reader = Callable[[np.ndarray], Sequence[Any]]
"""From a corpus's rows to the network's arguments."""


class NeuralSettings(LoopSettings):
    dropout: Share = 0.2


class NeuralHead(Head):
    Settings = NeuralSettings
    _network: nn.Module | None = None

    @abstractmethod
    def prepare(self, inputs: Inputs) -> dict[str, Any]:
        """Puts what it learns of the training inputs in `state`, and gives the sizes for `build`."""

    @abstractmethod
    def build(self, classes: int, **sizes: Any) -> nn.Module: ...

    @abstractmethod
    def reader(self, inputs: Inputs) -> Reader: ...

    def rows_at_once(self, inputs: Inputs) -> int:
        """A larger batch goes through the network in pieces."""
        return 4096

    def fit(self, inputs: Inputs, targets: Targets, seed: int, search: Search) -> None:
        choose_device("cpu")
        sizes = self.prepare(inputs) | {"classes": targets.classes}
        self.state["sizes"] = pack(sizes)
        # By default an epoch is a quarter of a large training split, or all of a small one.
        epoch_size = self.settings.epoch_size or max(min(len(inputs), 4096), len(inputs) // 4, 512)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = self._network = self.build(**sizes)
            forward, at_once = self._forward(network, inputs), self.rows_at_once(inputs)
            loop = Loop(network, forward, self.settings, inputs.rows, targets, seed, search, epoch_size, at_once)
            loop.run()
        self.losses = loop.losses
        self.state |= nest("network", {name: tensor.numpy() for name, tensor in network.state_dict().items()})

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        if self._network is None:
            self._network = self.build(**unpack(self.state["sizes"]))
            stored = under("network", self.state)
            self._network.load_state_dict({name: torch.tensor(array) for name, array in stored.items()})
        forward = self._forward(self._network, inputs)
        return predict(self._network, forward, inputs.rows, self.rows_at_once(inputs), self.multi_label)

    def _forward(self, network: nn.Module, inputs: Inputs) -> Forward:
        read = self.reader(inputs)
        return lambda rows: network(*read(rows))
