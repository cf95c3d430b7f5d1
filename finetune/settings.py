"""The settings that every fine-tuning family has. A family's own class adds to them and changes defaults."""

from typing import Annotated, Literal

from pydantic import Field

from ..support.settings import Amount, Count
from ..training.settings import LoopSettings, Sampler

Length = Annotated[int, Field(ge=16)]
Layers = Annotated[int, Field(ge=0)]


class FinetuneSettings(LoopSettings):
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
