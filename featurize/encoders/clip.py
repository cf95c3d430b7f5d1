"""Any open_clip model: an image tower and a text tower."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import open_clip
import torch
from open_clip.tokenizer import HFTokenizer
from open_clip.transform import PreprocessCfg, image_transform_v2
from torch import nn
from torch.overrides import TorchFunctionMode

from ...support.checkpoints.layouts import CLIP, OPEN_CLIP, file_names
from ...support.checkpoints.locating import locate
from .base import Encoder, Outputs, Squash
from .open_clip_names import Listed
from .windows import encode_in_windows

_CONFIG = "open_clip_config.json"


_DRAWS = {
    nn.init.uniform_,
    nn.init.normal_,
    nn.init.kaiming_uniform_,
    torch.Tensor.uniform_,
    torch.Tensor.normal_,
    torch.Tensor.erfinv_,  # timm's truncated normal.
}


class _ImageTower(nn.Module):
    def __init__(self, visual: Any, tokens: bool) -> None:
        super().__init__()
        self.visual, self.tokens = visual, tokens

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """(images, width) vectors, and with tokens also (images, patches, token width)."""
        if not self.tokens:
            return (self.visual(pixels),)
        found = self.visual.forward_intermediates(pixels, indices=1, normalize_intermediates=True)
        return found["image_features"], found["image_intermediates"][0].flatten(2).transpose(1, 2)


class _TextTower(nn.Module):
    def __init__(self, model: Any, tokens: bool) -> None:
        super().__init__()
        self.model, self.tokens = model, tokens

    def forward(self, ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """(texts, width) vectors, and with tokens also (texts, positions, token width)."""
        text = getattr(self.model, "text", self.model)
        if not self.tokens and getattr(text, "pool_type", None) == "last":
            # SigLIP reads only its last position, so the last feed-forward layer can skip the rest.
            with text.transformer.resblocks[-1].ln_2.register_forward_pre_hook(lambda _, args: args[0][:, -1:]):
                return (self.model.encode_text(ids),)
        if not self.tokens:
            return (self.model.encode_text(ids),)
        states = []
        last = getattr(text, "ln_final", text.transformer)
        with last.register_forward_hook(lambda _, __, out: states.append(getattr(out, "last_hidden_state", out))):
            return self.model.encode_text(ids), states[0]


class Clip(Encoder):
    int8_form = "graph"

    @classmethod
    def for_checkpoint(cls, checkpoint: str, location: Path) -> type[Encoder]:
        if Listed.parse(checkpoint) or CLIP.recognises(file_names(location)):
            return cls
        from .dual_encoder import DualEncoder

        return DualEncoder

    @classmethod
    def origin(cls, checkpoint: str) -> str:
        listed = Listed.parse(checkpoint)
        return listed.origin if listed else checkpoint

    @classmethod
    def local_form(cls, name: str) -> str:
        return f"{name}:/path/to/folder or {name}:ARCHITECTURE:TAG:/path/to/weights"

    @classmethod
    def check_checkpoint(cls, checkpoint: str) -> None:
        if listed := Listed.parse(checkpoint):
            listed.check_unambiguous()

    def load(self, location: Path) -> None:
        listed = Listed.parse(self.pinned.checkpoint)
        with _BlankWeights():
            model, config = _listed_model(listed, location) if listed else _folder_model(location)
        self.tokenizer = _tokenizer(location, listed, config["text_cfg"])
        self.model = self.place(model)
        preprocessing = PreprocessCfg(**model.visual.preprocess_cfg)
        self.mean, self.std = preprocessing.mean, preprocessing.std
        library: Any = image_transform_v2(preprocessing, is_train=False)
        self.transform = _squash(preprocessing) if self.whole else library
        self.towers = {}
        for tokens, outputs in ((False, "pooled"), (True, "tokens")):
            self.towers["image", tokens] = self.runnable(f"image-{outputs}", _ImageTower(model.visual, tokens))
            self.towers["text", tokens] = self.runnable(f"text-{outputs}", _TextTower(model, tokens))
        has_mask = isinstance(model, open_clip.CLIP) and model.attn_mask is not None
        self.is_causal = has_mask and model.text_pool_type == "argmax"

    def encode(self, modality: str, batch: Any) -> Outputs:
        if modality == "image":
            found = self.towers["image", self.keep_tokens](self.normalised(batch))
            return dict(zip(("pooled", "tokens"), found, strict=False))
        room = self.tokenizer.context_length - len(self.tokenizer.encode("", add_special_tokens=True))
        limit = room if self.whole else None
        return encode_in_windows(batch, lambda text: len(self.tokenizer.encode(text)), limit, self._encode_texts)

    def _encode_texts(self, texts: list[str]) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """(texts, width) vectors, and each text's (tokens, width) states if they are kept."""
        ids = self.tokenizer(texts).to(self.device)
        lengths = [len(self.tokenizer.encode(text, add_special_tokens=True)) for text in texts]
        tower = self.towers["text", self.keep_tokens]
        if self.is_causal and isinstance(tower, nn.Module):
            # Under a causal mask nothing after the last real token can change the result.
            end = max(lengths)
            shortened = {
                "model.positional_embedding": self.model.positional_embedding[:end],
                "model.attn_mask": self.model.attn_mask[:end, :end],
            }
            found = torch.func.functional_call(tower, shortened, ids[:, :end])
        else:
            found = tower(ids)
        if not self.keep_tokens:
            return found[0], []
        pooled, states = found
        return pooled, [row[:length] for row, length in zip(states, lengths, strict=True)]


def _listed_model(listed: Listed, location: Path) -> tuple[Any, dict[str, Any]]:
    weights = location if location.is_file() else location / OPEN_CLIP.weights_read(file_names(location))[0]
    model = open_clip.create_model(
        listed.architecture,
        str(weights),
        force_quick_gelu=listed.quick_gelu,
        force_preprocess_cfg=listed.preprocessing,
        require_pretrained=True,
        **_without_hub_kernels(listed.config),
    )
    return model, listed.config


def _folder_model(folder: Path) -> tuple[Any, dict[str, Any]]:
    config = json.loads((folder / _CONFIG).read_bytes())["model_cfg"]
    return open_clip.create_model(
        f"local-dir:{folder}", require_pretrained=True, **_without_hub_kernels(config)
    ), config


def _without_hub_kernels(config: dict[str, Any]) -> dict[str, Any]:
    """Settings that build a text tower of transformers as `support.pretrained.build_model` would."""
    text = config["text_cfg"]
    if not text.get("hf_model_name"):
        return {}
    own = (text.get("hf_model_config") or {}) | {"_attn_implementation": None, "_experts_implementation": None}
    return {"text_cfg": text | {"hf_model_pretrained": False, "hf_model_config": own}}


def _squash(preprocessing: PreprocessCfg) -> Squash:
    size = preprocessing.size
    height, width = (size, size) if isinstance(size, int) else size
    return Squash((height, width), preprocessing.interpolation)


def _tokenizer(location: Path, listed: Listed | None, text_config: dict[str, Any]) -> Any:
    name = text_config.get("hf_tokenizer_name")
    if not name:
        return open_clip.get_tokenizer(listed.architecture if listed else f"local-dir:{location}")
    from ...support.checkpoints.pretrained import check_vocabulary

    # open_clip's own look-up asks the hub for a config.json that many of these repositories lack.
    is_here = (location / "tokenizer_config.json").is_file()
    folder = location if is_here else locate(name, "a checkpoint folder that holds the tokenizer", weights=False)
    tokenizer = HFTokenizer(
        str(folder),
        context_length=text_config.get("context_length", 77),
        tokenizer_mode=text_config.get("tokenizer_mode"),
        **text_config.get("tokenizer_kwargs", {}) | {"trust_remote_code": False},
    )
    check_vocabulary(tokenizer.tokenizer, folder)
    return tokenizer


class _BlankWeights(TorchFunctionMode):
    """Spares drawing the random weights that a checkpoint is about to replace. Only for a strict load."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _DRAWS:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
