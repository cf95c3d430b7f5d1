"""Any open_clip model: an image tower and a text tower."""

import json
from pathlib import Path
from typing import Any

import open_clip
import torch
from open_clip.tokenizer import HFTokenizer
from open_clip.transform import PreprocessCfg, image_transform_v2
from torch import nn

from ...support.checkpoints import locate
from ...support.errors import MemeError
from ..catalog import split_architecture
from .base import Encoder, Outputs, Squash
from .windows import encode_in_windows

_CONFIG = "open_clip_config.json"


def _built_in(checkpoint: str) -> tuple[str, str]:
    """The architecture and the tag or file, for a model that open_clip lists; else two empty strings."""
    architecture, weights = split_architecture(checkpoint)
    if not architecture:
        architecture, _, weights = checkpoint.partition("/")
    if architecture not in open_clip.list_models():
        return "", ""
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    weights = weights or (tags[0] if len(tags) == 1 else "")
    if weights not in tags and not Path(weights).is_file():
        raise MemeError(
            f"Name the weights of {architecture}, as clip:{architecture}:TAG or :FILE. Tags: {', '.join(tags)}."
        )
    return architecture, weights


class _ImageTower(nn.Module):
    def __init__(self, visual: Any, tokens: bool) -> None:
        super().__init__()
        self.visual, self.tokens = visual, tokens

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if not self.tokens:
            return (self.visual(pixels),)
        found = self.visual.forward_intermediates(pixels, indices=1, normalize_intermediates=True)
        return found["image_features"], found["image_intermediates"][0].flatten(2).transpose(1, 2)


class _TextTower(nn.Module):
    def __init__(self, model: Any, tokens: bool) -> None:
        super().__init__()
        self.model, self.tokens = model, tokens

    def forward(self, ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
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
    supports_int8 = True

    @classmethod
    def locate(cls, name: str, checkpoint: str) -> Path:
        architecture, weights = _built_in(checkpoint)
        if not architecture:
            return super().locate(name, checkpoint)
        if Path(weights).is_file():
            return Path(weights)
        repository = open_clip.get_pretrained_cfg(architecture, weights).get("hf_hub", "").rpartition("/")[0]
        return locate(repository or checkpoint, f"{name}:{architecture}:/path/to/weights")

    def load(self, location: Path) -> None:
        architecture, tag = _built_in(self.encoder.checkpoint)
        if architecture:
            published = open_clip.get_pretrained_cfg(architecture, tag)
            weights = location if location.is_file() else _weights_file(location)
            model: Any = open_clip.create_model(
                architecture,
                str(weights),
                # OpenAI's weights need QuickGELU whether or not the architecture's name says so.
                force_quick_gelu=published.get("quick_gelu", False),
                force_preprocess_cfg={k: published[k] for k in vars(PreprocessCfg()) if k in published},
                require_pretrained=True,
            )
            text_config = (open_clip.get_model_config(architecture) or {})["text_cfg"]
        else:
            model = open_clip.create_model(f"local-dir:{location}", require_pretrained=True)
            text_config = json.loads((location / _CONFIG).read_bytes())["model_cfg"]["text_cfg"]
        self.tokenizer = self._tokenizer(location, architecture, text_config)
        self.model = self.place(model)
        config = PreprocessCfg(**model.visual.preprocess_cfg)
        self.mean, self.std = config.mean, config.std
        size = (config.size, config.size) if isinstance(config.size, int) else (config.size[0], config.size[1])
        library: Any = image_transform_v2(config, is_train=False)
        self.transform = Squash(size, config.interpolation) if self.whole else library
        self.towers = {
            (name, tokens): self.runnable(f"{name}-{'tokens' if tokens else 'pooled'}", tower)
            for tokens in (False, True)
            for name, tower in (("image", _ImageTower(model.visual, tokens)), ("text", _TextTower(model, tokens)))
        }
        causal = isinstance(model, open_clip.CLIP) and model.attn_mask is not None and model.text_pool_type == "argmax"
        self.trims_padding = causal and self.encoder.precision != "int8"

    def _tokenizer(self, location: Path, architecture: str, text_config: dict[str, Any]) -> Any:
        if not (name := text_config.get("hf_tokenizer_name")):
            return open_clip.get_tokenizer(architecture or f"local-dir:{location}")
        # open_clip's own look-up asks the hub for a config.json that many of these repositories lack.
        here = (location / "tokenizer_config.json").is_file()
        folder = location if here else locate(name, "a checkpoint folder that holds the tokenizer", weights=False)
        settings = text_config.get("tokenizer_kwargs", {})
        return HFTokenizer(
            str(folder),
            context_length=text_config.get("context_length", 77),
            tokenizer_mode=text_config.get("tokenizer_mode"),
            **settings | {"trust_remote_code": False},
        )

    def encode(self, modality: str, batch: Any) -> Outputs:
        if modality == "image":
            found = self.towers["image", self.keep_tokens](self.normalised(batch))
            return dict(zip(("pooled", "tokens"), found, strict=False))
        room = self.tokenizer.context_length - len(self.tokenizer.encode("", add_special_tokens=True))
        limit = room if self.whole else None
        return encode_in_windows(batch, lambda text: len(self.tokenizer.encode(text)), limit, self._encode_texts)

    def _encode_texts(self, texts: list[str]) -> tuple[torch.Tensor, list[torch.Tensor]]:
        ids = self.tokenizer(texts)
        lengths = [len(self.tokenizer.encode(text, add_special_tokens=True)) for text in texts]
        tower = self.towers["text", self.keep_tokens]
        if self.trims_padding and isinstance(tower, nn.Module):
            # Under a causal mask nothing after the last real token can change the result.
            end = max(lengths)
            shortened = {
                "model.positional_embedding": self.model.positional_embedding[:end],
                "model.attn_mask": self.model.attn_mask[:end, :end],
            }
            pooled, *states = torch.func.functional_call(tower, shortened, ids[:, :end].to(self.device))
        else:
            pooled, *states = tower(ids.to(self.device))
        return pooled, [row[:length] for row, length in zip(states[0], lengths, strict=True)] if states else []


def _weights_file(folder: Path) -> Path:
    return [*folder.glob("open_clip*.safetensors"), *folder.glob("open_clip*.bin")][0]
