"""The settings in an OFA checkpoint's config.json."""

from dataclasses import dataclass, fields
from pathlib import Path

from ...support.errors import MemeError
from ...support.files import read_json

BOS, PAD, EOS = 0, 1, 2
IMAGE_SIDES = {"resnet50": 256, "resnet101": 384, "resnet152": 480}

_TRUE = (
    "normformer",
    "encoder_normalize_before",
    "decoder_normalize_before",
    "layernorm_embedding",
    "patch_layernorm_embedding",
    "code_layernorm_embedding",
    "add_type_embedding",
    "share_decoder_input_output_embed",
)
_ZERO = (
    "attention_dropout",
    "activation_dropout",
    "encoder_layerdrop",
    "decoder_layerdrop",
    "encoder_drop_path_rate",
    "decoder_drop_path_rate",
    "resnet_drop_path_rate",
)
# Every published size has these values, and the network implements no others.
_FIXED = {
    **dict.fromkeys(_TRUE, True),
    **dict.fromkeys(_ZERO, 0),
    "model_type": "ofa",
    "scale_embedding": False,
    "entangle_position_embedding": False,
    "activation_function": "gelu",
    "attn_scale_factor": 2,
    "max_position_embeddings": 1024,
    "token_bucket_size": 256,
    "image_bucket_size": 42,
    "code_image_size": 128,
    "bos_token_id": BOS,
    "pad_token_id": PAD,
    "eos_token_id": EOS,
}


@dataclass(frozen=True)
class OfaConfig:
    d_model: int
    encoder_ffn_dim: int
    decoder_ffn_dim: int
    encoder_layers: int
    decoder_layers: int
    encoder_attention_heads: int
    decoder_attention_heads: int
    resnet_type: str
    vocab_size: int = 59457
    dropout: float = 0.1

    @classmethod
    def read(cls, path: Path) -> OfaConfig:
        given = read_json(path)
        for name, value in _FIXED.items():
            if given.get(name, value) != value:
                raise MemeError(f"{path} has {name} = {given[name]!r}, but OFA is implemented for {value!r} only.")
        return cls(**{field.name: given[field.name] for field in fields(cls) if field.name in given})
