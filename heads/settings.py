"""Everything that can be set for a head. A head's `defaults` replace those here."""

from dataclasses import dataclass

from ..support.errors import MemeError, check_at_least, check_choice
from .samplers import SAMPLERS


@dataclass(frozen=True)
class HeadSettings:
    head: str = "mlp"
    features: str = ""
    sampler: str = "interpolate"
    hidden: int = 256
    epochs: int = 25
    epoch_size: int | None = None
    """Examples in an epoch. By default, a quarter of a large training split, or all of a small one."""
    batch_size: int = 128
    patience: int | None = None
    learning_rate: float = 1e-3
    weight_decay: float = 1e-3
    dropout: float = 0.2
    label_smoothing: float = 0.0
    class_weights: bool = False
    reduce: int = 128
    """Principal components kept of each vector; 0 keeps it whole."""
    depth: int = 4
    word_vectors: str | None = None
    folds: int = 0

    def __post_init__(self) -> None:
        check_choice("sampler", self.sampler, SAMPLERS)
        check_at_least(1, hidden=self.hidden, epochs=self.epochs, epoch_size=self.epoch_size, depth=self.depth)
        check_at_least(1, batch_size=self.batch_size, patience=self.patience)
        check_at_least(0, reduce=self.reduce, learning_rate=self.learning_rate, weight_decay=self.weight_decay)
        check_at_least(2, folds=self.folds or None)
        check_shares(dropout=self.dropout, label_smoothing=self.label_smoothing)


def check_shares(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value < 1:
            raise MemeError(f"--{name.replace('_', '-')} is {value}; it must be from 0 to below 1.")
