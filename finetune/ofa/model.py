"""The OFA network. Attribute names are those of the published weights."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from . import positions
from .config import PAD, OfaConfig


def _heads(values: Tensor, heads: int) -> Tensor:
    return values.unflatten(-1, (heads, -1)).transpose(-3, -2)


def _position_bias(queries: Tensor, keys: Tensor, heads: int) -> Tensor:
    queries, keys = _heads(queries, heads), _heads(keys, heads)
    return queries @ keys.mT * (2 * queries.shape[-1]) ** -0.5


def _key_mask(real: Tensor) -> Tensor:
    return torch.zeros(real.shape, device=real.device).masked_fill(~real, -torch.inf)[:, None, None]


class _OfaAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))
        self.c_attn = nn.Parameter(torch.ones(heads))

    def forward(self, states: Tensor, memory: Tensor, bias: Tensor) -> Tensor:
        query, key, value = (
            _heads(x, len(self.c_attn)) for x in (self.q_proj(states), self.k_proj(memory), self.v_proj(memory))
        )
        scale = (2 * query.shape[-1]) ** -0.5
        attended = functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), scale=scale)
        return self.out_proj((attended * self.c_attn[:, None, None]).transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(self, width: int, inner: int, heads: int, dropout: float, crosses: bool) -> None:
        super().__init__()
        self.self_attn = _OfaAttention(width, heads)
        self.self_attn_layer_norm, self.self_attn_mid_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        if crosses:
            self.cross_attn = _OfaAttention(width, heads)
            self.cross_attn_layer_norm, self.cross_attn_mid_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.final_layer_norm, self.ffn_layer_norm = nn.LayerNorm(width), nn.LayerNorm(inner)
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, bias: Tensor, mask: Tensor, *cross: Tensor) -> Tensor:
        normed = self.self_attn_layer_norm(states)
        states = states + self.dropout(self.self_attn_mid_layer_norm(self.self_attn(normed, normed, bias + mask)))
        if cross:
            states = states + self.dropout(
                self.cross_attn_mid_layer_norm(self.cross_attn(self.cross_attn_layer_norm(states), *cross))
            )
        return states + self.dropout(
            self.fc2(self.ffn_layer_norm(functional.gelu(self.fc1(self.final_layer_norm(states)))))
        )


class _Stack(nn.Module):
    """What the encoder and the decoder both have."""

    token_rp_bucket: Tensor
    image_rp_bucket: Tensor

    def __init__(
        self, config: OfaConfig, tokens: nn.Embedding, depth: int, inner: int, heads: int, crosses: bool
    ) -> None:
        super().__init__()
        width, self.heads, self.recomputes = config.d_model, heads, False
        self.embed_tokens, self.dropout = tokens, nn.Dropout(config.dropout)
        self.embed_positions = nn.Embedding(positions.TOKENS + 2, width)
        self.embed_image_positions = nn.Embedding(positions.GRID**2 + 1, width)
        self.layernorm_embedding, self.pos_ln, self.image_pos_ln, self.layer_norm = (
            nn.LayerNorm(width) for _ in range(4)
        )
        self.token_rel_pos_table_list = nn.ModuleList(
            nn.Embedding(positions.TOKEN_BUCKETS, heads) for _ in range(depth)
        )
        self.image_rel_pos_table_list = nn.ModuleList(
            nn.Embedding(positions.IMAGE_BUCKETS, heads) for _ in range(depth)
        )
        self.layers = nn.ModuleList(_Layer(width, inner, heads, config.dropout, crosses) for _ in range(depth))
        self.register_buffer("token_rp_bucket", positions.token_buckets().clone())
        self.register_buffer("image_rp_bucket", positions.image_buckets().clone())

    def token_positions(self, length: int) -> Tensor:
        return self.pos_ln(self.embed_positions.weight[:length])

    def token_bias(self, layer: int, length: int) -> Tensor:
        return self.token_rel_pos_table_list[layer](self.token_rp_bucket[:length, :length]).permute(2, 0, 1)

    def through_layers(self, states: Tensor, bias_of: Callable[[int], Tensor], *rest: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            inputs = states, bias_of(index), *rest
            result: Any = (
                checkpoint(layer, *inputs, use_reentrant=False) if self.recomputes and self.training else layer(*inputs)
            )
            states = result
        return self.layer_norm(states)


@dataclass
class EncoderOutput:
    states: Tensor
    real: Tensor
    positions: Tensor


class _OfaEncoder(_Stack):
    def __init__(self, config: OfaConfig, tokens: nn.Embedding) -> None:
        super().__init__(
            config, tokens, config.encoder_layers, config.encoder_ffn_dim, config.encoder_attention_heads, False
        )
        width, stages = config.d_model, list(torchvision.models.get_model(config.resnet_type).named_children())
        self.embed_images = nn.Sequential(OrderedDict(stages[: [name for name, _ in stages].index("layer4")]))
        self.type_embedding, self.image_proj = nn.Embedding(2, width), nn.Linear(1024, width)
        self.patch_layernorm_embedding = nn.LayerNorm(width)
        self.pos_q_linear, self.pos_k_linear = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, source: Tensor, grid: Tensor | None = None, has_image: Tensor | None = None) -> EncoderOutput:
        """`grid` is the output of `embed_images`, which the caller runs once for each image."""
        length, real = source.shape[1], source != PAD
        states = self.layernorm_embedding(self.embed_tokens(source) + self.type_embedding.weight[0])
        where, patches = self.token_positions(length), source.new_zeros(0)
        if grid is not None:
            patches = positions.patch_positions(*grid.shape[2:]).to(source.device)
            seen = self.patch_layernorm_embedding(self.image_proj(grid.flatten(2).mT) + self.type_embedding.weight[1])
            states = torch.cat([seen, states], 1)
            where = torch.cat([self.image_pos_ln(self.embed_image_positions(patches)), where])
            present = real.new_ones(len(real)) if has_image is None else has_image
            real = torch.cat([present[:, None].expand(-1, len(patches)), real], 1)
        absolute = _position_bias(self.pos_q_linear(where), self.pos_k_linear(where), self.heads)
        patch_buckets = self.image_rp_bucket[patches][:, patches]

        def bias_of(layer: int) -> Tensor:
            image = self.image_rel_pos_table_list[layer](patch_buckets).permute(2, 0, 1)
            text = functional.pad(self.token_bias(layer, length), (len(patches), 0, len(patches), 0))
            return absolute + text + functional.pad(image, (0, length, 0, length))

        return EncoderOutput(
            self.through_layers(self.dropout(states) * real[..., None], bias_of, _key_mask(real)), real, where
        )


class _OfaDecoder(_Stack):
    def __init__(self, config: OfaConfig, tokens: nn.Embedding) -> None:
        super().__init__(
            config, tokens, config.decoder_layers, config.decoder_ffn_dim, config.decoder_attention_heads, True
        )
        width = config.d_model
        self.self_pos_q_linear, self.self_pos_k_linear = nn.Linear(width, width), nn.Linear(width, width)
        self.cross_pos_q_linear, self.cross_pos_k_linear = nn.Linear(width, width), nn.Linear(width, width)
        self.output_projection = nn.Linear(width, config.vocab_size, bias=False)
        self.output_projection.weight = tokens.weight
        # These two serve image generation alone, and are here so that checkpoints load strictly.
        self.code_layernorm_embedding = nn.LayerNorm(width)
        codes = [torch.tensor([0]), positions.patch_positions(16, 16), torch.full((768,), 1024)]
        self.register_buffer("image_position_idx", torch.cat(codes))

    def forward(self, target: Tensor, encoded: EncoderOutput) -> Tensor:
        length = target.shape[1]
        where = self.token_positions(length)
        absolute = _position_bias(self.self_pos_q_linear(where), self.self_pos_k_linear(where), self.heads)
        across = _position_bias(self.cross_pos_q_linear(where), self.cross_pos_k_linear(encoded.positions), self.heads)
        causal = torch.full((1, 1, length, length), -torch.inf, device=target.device).triu(1)
        states = self.dropout(self.layernorm_embedding(self.embed_tokens(target)))
        cross = encoded.states, across + _key_mask(encoded.real)
        return self.through_layers(states, lambda layer: absolute + self.token_bias(layer, length), causal, *cross)


class OfaModel(nn.Module):
    def __init__(self, config: OfaConfig) -> None:
        super().__init__()
        tokens = nn.Embedding(config.vocab_size, config.d_model, padding_idx=PAD)
        self.encoder, self.decoder = _OfaEncoder(config, tokens), _OfaDecoder(config, tokens)

    def forward(self, source: Tensor, target: Tensor, image: Tensor | None = None) -> Tensor:
        grid = None if image is None else self.encoder.embed_images(image)
        return self.decoder.output_projection(self.decoder(target, self.encoder(source, grid)))
