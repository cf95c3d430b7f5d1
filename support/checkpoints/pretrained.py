"""Loading transformers checkpoints strictly, and without running their code or fetching any."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, normalizers
from transformers import CONFIG_MAPPING, AutoConfig, AutoTokenizer, GenerationMixin, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging

from ..errors import MemeError, first_few
from .locating import locate

_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model")
_FEWEST_TOKENS = 26
_OWN_CODE_ONLY = {"trust_remote_code": False, "attn_implementation": None, "experts_implementation": None}
"""A checkpoint's configuration may name an implementation that is a compiled kernel on the hub. None is torch's."""


def load_config(location: Path) -> Any:
    if not (location / "config.json").is_file():
        raise MemeError(f"The checkpoint {location} is not a folder with a config.json, as transformers saves one.")
    logging.set_verbosity_error()
    settings, _ = PreTrainedConfig.get_config_dict(location)
    if "auto_map" in settings and settings.get("model_type") not in CONFIG_MAPPING:
        raise MemeError(
            f"The checkpoint {location} needs code of its own, which meme does not run. "
            "Name a version of it that transformers supports itself."
        )
    return AutoConfig.from_pretrained(location, trust_remote_code=False)


def load_model(model_class: Any, location: Path, unused: Sequence[str] = (), **settings: Any) -> Any:
    """transformers fills absent weights at random; here that is an error, but for the `unused` parts."""
    return load_with_gaps(model_class, location, unused, **settings)[0]


def load_with_gaps(model_class: Any, location: Path, unused: Sequence[str], **settings: Any) -> tuple[Any, set[str]]:
    """As `load_model`, with the names of the `unused` weights that are absent, and so random."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model, found = model_class.from_pretrained(
        location,
        dtype=torch.float32,
        # By default, a model on a GPU downloads the hub's newest kernels whenever it turns to training or back.
        use_kernels=False,
        output_loading_info=True,
        **_OWN_CODE_ONLY,
        **settings,
    )
    if absent := sorted(key for key in found["missing_keys"] if not any(part in key for part in unused)):
        raise MemeError(f"The checkpoint {location} lacks weights that this model needs: {first_few(absent)}.")
    return model, set(found["missing_keys"])


def decoder_of(model: Any) -> Any:
    """The part of a language model that gives its last hidden state, with no head and no image tower."""
    guess = model.get_decoder()  # It may be a layer of the head, or the whole model.
    decoder: Any = guess if isinstance(guess, PreTrainedModel) else model
    if issubclass(type(decoder), GenerationMixin):
        return next(part for part in decoder.children() if isinstance(part, PreTrainedModel))
    return decoder


def keep_lower_layers(decoder: Any, share: float) -> None:
    """Drops the layers past this share of a decoder's. Its final norm stays."""
    count = decoder.config.get_text_config().num_hidden_layers
    stacks = (each for each in decoder.modules() if isinstance(each, torch.nn.ModuleList) and len(each) == count)
    layers = max(stacks, key=lambda stack: sum(weights.numel() for weights in stack.parameters()))
    del layers[max(1, math.floor(round(count * share, 6))) :]


def build_model(model_class: Any, config: Any) -> Any:
    """With random weights, for a caller that sets them all."""
    return model_class.from_config(config, dtype=torch.float32, **_OWN_CODE_ONLY)


def load_tokenizer(location: Path, published_with: str | None = None) -> Any:
    """`published_with` names the tokenizer of a family whose checkpoints ship none."""
    if not any((location / name).is_file() for name in _TOKENIZER_FILES):
        if published_with is None:
            raise MemeError(f"The checkpoint {location} has no tokenizer. Save one into that folder.")
        location = locate(published_with, "a checkpoint folder that holds the tokenizer", weights=False)
    logging.set_verbosity_error()
    tokenizer = AutoTokenizer.from_pretrained(location, trust_remote_code=False, padding_side="right")
    check_vocabulary(tokenizer, location)
    return tokenizer


def check_vocabulary(tokenizer: Any, location: Path) -> None:
    """Where a vocabulary's file is absent or empty, transformers makes a tokenizer that reads every word as unknown."""
    ordinary_tokens = len(tokenizer) - len(tokenizer.get_added_vocab())
    if ordinary_tokens < _FEWEST_TOKENS:
        raise MemeError(
            f"The tokenizer in {location} has only {len(tokenizer)} tokens, so it would read every word as unknown. "
            "Restore its vocabulary's file, or delete the folder if it was downloaded."
        )


def mend_line_breaks(tokenizer: Any) -> None:
    """BigBird's vocabulary has no line break or tab, and would read each as unknown. Such a tokenizer gets spaces."""
    if tokenizer.unk_token_id in tokenizer.encode("a\na\ta"):
        backend = tokenizer.backend_tokenizer
        own_steps = [] if backend.normalizer is None else [backend.normalizer]
        backend.normalizer = normalizers.Sequence([normalizers.Replace(Regex(r"\s+"), " "), *own_steps])


def context_length(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or 512
    # RoBERTa's positions start after its padding index.
    padding = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", None)
    reserved = 0 if padding is None else padding + 1
    return min(tokenizer.model_max_length, positions - reserved)
