"""Reading a published OFA folder: config.json, vocab.json, merges.txt and pytorch_model.bin."""

from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer

from ...support.errors import MemeError
from .model import OfaModel

SETTINGS_FILES = ("config.json", "vocab.json", "merges.txt")
_TIED = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "decoder.output_projection.weight")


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
