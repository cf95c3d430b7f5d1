"""Everything that can be set for fine-tuning. A family's `defaults` replace those here."""

from dataclasses import dataclass

from ..heads.samplers import SAMPLERS
from ..heads.settings import check_shares
from ..support.device import DTYPES
from ..support.errors import check_at_least, check_choice


@dataclass(frozen=True)
class FinetuneSettings:
    family: str
    model: str
    mode: str = ""
    features: str = ""
    sampler: str = "in-between"
    epochs: int = 3
    epoch_size: int | None = None
    """Examples in an epoch; by default, as many as the training split has."""
    batch_size: int = 32
    accumulate: int = 1
    """Batches in each optimiser step."""
    learning_rate: float = 3e-5
    weight_decay: float = 1e-4
    label_smoothing: float = 0.0
    class_weights: bool = False
    patience: int | None = None
    freeze: int | None = None
    """Holds the embeddings, an image stem and this many of the lowest layers fixed."""
    gradient_checkpointing: bool = False
    max_length: int = 256
    image_size: int | None = None
    hidden: int = 768
    precision: str | None = None
    """By default, mixed precision where the hardware has it."""

    def __post_init__(self) -> None:
        check_choice("sampler", self.sampler, SAMPLERS)
        check_choice("precision", self.precision or "fp32", DTYPES)
        check_at_least(
            1, epochs=self.epochs, epoch_size=self.epoch_size, batch_size=self.batch_size, hidden=self.hidden
        )
        check_at_least(1, accumulate=self.accumulate, patience=self.patience)
        check_at_least(0, freeze=self.freeze, learning_rate=self.learning_rate, weight_decay=self.weight_decay)
        check_at_least(16, max_length=self.max_length, image_size=self.image_size)
        check_shares(label_smoothing=self.label_smoothing)
