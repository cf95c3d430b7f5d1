"""Loading transformers checkpoints strictly, and without running their code or fetching any."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, normalizers
from transformers import AutoTokenizer
from transformers.utils import logging

from ..errors import MemeError, first_few
from .locating import locate

_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "sentencepiece.bpe.model")
_FEWEST_TOKENS = 26
_OWN_CODE_ONLY = {"trust_remote_code": False, "attn_implementation": None, "experts_implementation": None}
"""A checkpoint's configuration may name an implementation that is a compiled kernel on the hub. None is torch's."""


def load_model(model_class: Any, location: Path, unused: Sequence[str] = (), **settings: Any) -> Any:
    """transformers fills absent weights at random; here that is an error, but for the `unused` parts."""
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
    return model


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
    positions = getattr(model.config, "max_position_embeddings", 512)
    # RoBERTa's positions start after its padding index.
    reserved = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1) + 1
    return min(tokenizer.model_max_length, positions - reserved)
