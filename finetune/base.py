"""The interface of a network that is trained whole."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import nn
from transformers import AutoConfig, AutoModel

from ..artifacts.arrays import State
from ..artifacts.manifest import Description
from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..featurize.catalog import EncoderSpec
from ..support.checkpoints.pretrained import build_model, context_length, load_model, load_tokenizer, mend_line_breaks
from ..support.checkpoints.published import published
from ..support.errors import MemeError
from ..support.settings import Amount, Count
from ..training.settings import LoopSettings, Sampler

Length = Annotated[int, Field(ge=16)]
Layers = Annotated[int, Field(ge=0)]


class FinetuneSettings(LoopSettings):
    """A family's own class adds to these, and changes defaults."""

    model: str = ""
    mode: str = ""
    """By default, the first of the family's."""
    sampler: Sampler = "in-between"
    epochs: Count = 3
    batch_size: Count = 32
    accumulate: Count = 1
    """Batches in each optimiser step."""
    learning_rate: Amount = 3e-5
    weight_decay: Amount = 1e-4
    freeze: Layers | None = None
    """Holds the embeddings, an image stem and this many of the lowest layers fixed."""
    gradient_checkpointing: bool = False
    max_length: Length = 256
    precision: Literal["fp32", "fp16", "bf16"] | None = None
    """By default, mixed precision where the hardware has it."""

    @property
    def step_size(self) -> int:
        return self.batch_size * self.accumulate


class Family(nn.Module, ABC):
    Settings: ClassVar[type[FinetuneSettings]]
    modes: ClassVar[tuple[str, ...]] = ("head",)
    usual_view: ClassVar[str | None] = None
    reads_tokens: ClassVar[bool] = False
    reads_image_encoders: ClassVar[bool] = False
    reads_pixels: ClassVar[bool] = False
    reads_passages: ClassVar[bool] = False
    lengths: np.ndarray
    """Each example's cost, set by `bind`."""

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    def describe(cls, checkpoint: str) -> Description:
        keeps = "A fine-tuned network, which can memorise examples and falls under its checkpoint's licence."
        return Description(f"fine-tuned {Path(checkpoint).name}", published(checkpoint).reference, keeps=[keeps])

    @abstractmethod
    def load_base(self, location: Path, pretrained: bool) -> None:
        """Without `pretrained`, the folder holds what `save_base` wrote, and the run supplies every weight."""

    @abstractmethod
    def save_base(self, folder: Path) -> None: ...

    @abstractmethod
    def add_head(self, labels: Sequence[str], widths: Sequence[int]) -> None:
        """`widths` are those of `image_blocks`. New layers go in `self.head`."""

    @abstractmethod
    def bind(self, corpus: Corpus, features: FeatureSet) -> None:
        """Prepares the examples that `forward` will be asked about."""

    @abstractmethod
    def forward(self, rows: np.ndarray) -> torch.Tensor:
        """(rows, classes) logits."""

    @abstractmethod
    def lower_layers(self, count: int) -> list[nn.Module]: ...

    @abstractmethod
    def checkpoint_gradients(self) -> None: ...

    @classmethod
    def takes(cls, spec: EncoderSpec) -> bool:
        reads = spec.kind.reads
        return (cls.reads_image_encoders and "image" in reads) or (cls.reads_passages and "pair" in reads)

    @classmethod
    def image_blocks(cls, corpus: Corpus, features: FeatureSet) -> list[Block]:
        """The cached vectors or tokens of the images."""
        by_feature = [
            each.token_blocks(corpus) if cls.reads_tokens else each.blocks(corpus) for each in features.vectors
        ]
        return [block for blocks in by_feature for block in blocks.values() if block.slot.modality == "image"]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def tensors(self, trainable_only: bool = False) -> dict[str, torch.Tensor]:
        """Tied weights once, and no index tables."""
        buffers = {name: buffer for name, buffer in self.named_buffers() if buffer.is_floating_point()}
        return {
            name: p.detach() for name, p in self.named_parameters() if p.requires_grad or not trainable_only
        } | buffers

    def restore(self, stored: Mapping[str, torch.Tensor] | State, trainable_only: bool = False) -> None:
        own = self.tensors(trainable_only)
        if own.keys() != stored.keys():
            raise MemeError(
                f"The stored weights do not fit the network: {sorted(own.keys() ^ stored.keys())[:5]} differ."
            )
        for name, tensor in own.items():
            tensor.copy_(torch.as_tensor(stored[name]))


class HubFamily(Family):
    """A family that transformers implements."""

    model_type: ClassVar[str | None] = None
    published_tokenizer: ClassVar[str | None] = None

    def load_base(self, location: Path, pretrained: bool) -> None:
        config = AutoConfig.from_pretrained(location, trust_remote_code=False)
        if self.model_type not in (None, config.model_type):
            raise MemeError(f"{self.settings.model} is a {config.model_type} model, but {self.model_type} is needed.")
        if pretrained:
            whole = load_model(AutoModel, location, unused=("pooler", "decoder."))
        else:
            whole = build_model(AutoModel, config)
        self.config, self.tokenizer = config, load_tokenizer(location, self.published_tokenizer)
        mend_line_breaks(self.tokenizer)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.length = min(self.settings.max_length, context_length(whole, self.tokenizer))
        self.base: Any = whole.get_encoder() if getattr(config, "is_encoder_decoder", False) else whole

    def save_base(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def lower_layers(self, count: int) -> list[nn.Module]:
        layers = next(module for module in self.base.modules() if isinstance(module, nn.ModuleList))
        return [self.base.get_input_embeddings(), *layers[:count]]

    def checkpoint_gradients(self) -> None:
        self.base.activation_checkpointing_enable({"use_reentrant": False})

    def padded(self, encodings: Sequence[Any], length: int | None = None) -> dict[str, torch.Tensor]:
        length = length or max(len(encoding.ids) for encoding in encodings)
        fields = {"input_ids": ("ids", self.tokenizer.pad_token_id), "attention_mask": ("attention_mask", 0)}
        if getattr(self.config, "type_vocab_size", 0) > 1:
            fields["token_type_ids"] = ("type_ids", 0)
        return {
            name: torch.tensor(
                [[*getattr(e, field), *[fill] * (length - len(e.ids))] for e in encodings], device=self.device
            )
            for name, (field, fill) in fields.items()
        }

    def tokenised(
        self, first: Sequence[str], second: Sequence[str] | None = None, cut: str = "longest_first"
    ) -> list[Any]:
        return self.tokenizer(list(first), second and list(second), truncation=cut, max_length=self.length).encodings
