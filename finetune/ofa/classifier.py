"""OFA as a classifier: with a head on the decoder, or by the likelihood of each label's words."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tokenizers import ByteLevelBPETokenizer
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from ...features import FeatureSet
from ...featurize import Corpus
from ...support.errors import MemeError
from ...support.images import decode_image, read_image_bytes
from ...support.settings import Amount, Count
from ...training.settings import Sampler
from ..base import Family, FinetuneSettings, Length
from .config import BOS, EOS, IMAGE_SIDES, PAD, OfaConfig
from .model import EncoderOutput, OfaModel
from .positions import GRID, TOKENS

_STRIDE = 16
_ANSWER_ROOM = 32


SETTINGS_FILES = ("config.json", "vocab.json", "merges.txt")
_TIED = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "decoder.output_projection.weight")


class OfaSettings(FinetuneSettings):
    model: str = "OFA-Sys/ofa-base"
    learning_rate: Amount = 2e-5
    sampler: Sampler = "interpolate"
    batch_size: Count = 8
    image_size: Length | None = None
    """By default, the side that the checkpoint was trained with."""


class Ofa(Family):
    Settings = OfaSettings
    modes = ("head", "seq2seq")
    reads_pixels = True

    def load_base(self, location: Path, pretrained: bool) -> None:
        self.config, self.tokenizer = OfaConfig.read(location / "config.json"), load_tokenizer(location)
        self.files = {name: (location / name).read_bytes() for name in SETTINGS_FILES}
        self.side = self.settings.image_size or IMAGE_SIDES[self.config.resnet_type]
        if self.side > GRID * _STRIDE:
            raise MemeError(f"--image-size is {self.side}; OFA takes at most {GRID * _STRIDE}.")
        self.base = OfaModel(self.config)
        if pretrained:
            load_weights(self.base, location)

    def save_base(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)

    def _pieces(self, text: str) -> list[int]:
        """Cleaned as OFA's training text was."""
        return self.tokenizer.encode(" " + " ".join(re.sub("[-/]", " ", text.lower()).split())).ids

    def add_head(self, labels: Sequence[str], widths: Sequence[int]) -> None:
        width = self.config.d_model
        self.answers = [(*self._pieces(label), EOS) for label in labels]
        layers = nn.Linear(width, width), nn.Tanh(), nn.Linear(width, len(labels))
        self.head = nn.Sequential(*(layers if self.settings.mode == "head" else ()))

    def lower_layers(self, count: int) -> list[nn.Module]:
        encoder = self.base.encoder
        return [encoder.embed_tokens, encoder.embed_images, *list(encoder.layers)[:count]]

    def checkpoint_gradients(self) -> None:
        self.base.encoder.recomputes = self.base.decoder.recomputes = True

    def bind(self, corpus: Corpus, features: FeatureSet) -> None:
        data, room = corpus.data, min(self.settings.max_length, TOKENS - _ANSWER_ROOM) - 2
        prompts = (
            data.task.instruction.format(query=q, context=c) for q, c in zip(data.queries, data.contexts, strict=True)
        )
        self.prompts = [[BOS, *self._pieces(prompt)[:room]] for prompt in prompts]
        refs = next(iter(data.images.values()), [None] * len(data))
        self.paths = [ref.source if ref and ref.path in corpus.files.keys else None for ref in refs]
        self.lengths = np.array([len(prompt) for prompt in self.prompts])

    def _ids(self, rows: np.ndarray, ending: Sequence[int]) -> torch.Tensor:
        sequences = [torch.tensor([*self.prompts[row], *ending]) for row in rows]
        return pad_sequence(sequences, batch_first=True, padding_value=PAD).to(self.device)

    def _encode(self, rows: np.ndarray) -> EncoderOutput:
        paths = [self.paths[row] for row in rows]
        if not (distinct := list(dict.fromkeys(filter(None, paths)))):
            return self.base.encoder(self._ids(rows, [EOS]))
        size = self.side, self.side
        images = [decode_image(read_image_bytes(path)).resize(size, Image.Resampling.BICUBIC) for path in distinct]
        pixels = torch.from_numpy(np.array(images)).to(self.device).permute(0, 3, 1, 2) / 127.5 - 1
        grids = self.base.encoder.embed_images(pixels)[[distinct.index(path) if path else 0 for path in paths]]
        return self.base.encoder(
            self._ids(rows, [EOS]), grids, torch.tensor([bool(p) for p in paths], device=self.device)
        )

    def _state_after(self, rows: np.ndarray, prefix: Sequence[int], encoded: EncoderOutput) -> torch.Tensor:
        states = self.base.decoder(self._ids(rows, prefix), encoded)
        return states[np.arange(len(rows)), self.lengths[rows] + len(prefix) - 1]

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        encoded = self._encode(rows)
        if self.settings.mode == "head":
            return self.head(self._state_after(rows, (), encoded))
        # Each step is normalised over the tokens that continue some label, so only a fork needs the decoder.
        forks: dict[tuple[int, ...], set[int]] = {}
        for answer in self.answers:
            for end, token in enumerate(answer):
                forks.setdefault(answer[:end], set()).add(token)
        steps = {}
        for prefix, tokens in ((prefix, sorted(tokens)) for prefix, tokens in forks.items() if len(tokens) > 1):
            logits = self._state_after(rows, prefix, encoded) @ self.base.encoder.embed_tokens.weight[tokens].T
            steps |= {
                (*prefix, token): column for token, column in zip(tokens, logits.float().log_softmax(1).T, strict=True)
            }
        paths = [[step for prefix, step in steps.items() if answer[: len(prefix)] == prefix] for answer in self.answers]
        return torch.stack([torch.stack(path).sum(0) for path in paths], 1)


def load_weights(model: OfaModel, folder: Path) -> None:
    stored = torch.load(folder / "pytorch_model.bin", "cpu", weights_only=True)
    # Early uploads came from a wrapper class, and may keep fairseq's version markers.
    state = {name.removeprefix("model."): tensor for name, tensor in stored.items()}
    for marker in ("encoder.version", "decoder.version"):
        state.pop(marker, None)
    counters = {name: value for name, value in model.state_dict().items() if name.endswith("num_batches_tracked")}
    model.load_state_dict(counters | state, strict=True)
    if not all(torch.equal(state[_TIED[0]], state[name]) for name in _TIED[1:]):
        raise MemeError(f"{folder} holds three copies of the token embedding that differ, but OFA ties them.")


def load_tokenizer(folder: Path) -> ByteLevelBPETokenizer:
    return ByteLevelBPETokenizer(str(folder / "vocab.json"), str(folder / "merges.txt"))
