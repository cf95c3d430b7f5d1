"""Settings that heads and fine-tuning share."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from ..support.console import say
from ..support.errors import MemeError, check_choice, option_of
from ..support.settings import Amount, Count, Settings, Share
from .samplers import SAMPLERS

Sampler = Annotated[str, AfterValidator(lambda name: check_choice("sampler", name, SAMPLERS))]


def _check_folds(folds: int) -> int:
    if folds < 2 and folds != 0:
        raise ValueError("it must be at least 2")
    return folds


class ModelSettings(Settings):
    features: str = ""
    folds: Annotated[int, AfterValidator(_check_folds)] = 0
    """0 means none where there is a validation table, and five where there is not."""
    learn_from_val: bool = False
    """Once all is chosen and scored, the model that is saved is fitted on the validation rows too."""


class LoopSettings(ModelSettings):
    sampler: Sampler = "interpolate"
    epochs: Count = 25
    epoch_size: Count | None = None
    """Examples drawn for an epoch."""
    batch_size: Count = 128
    patience: Count | None = None
    learning_rate: Amount = 1e-3
    weight_decay: Amount = 1e-3
    label_smoothing: Share = 0.0
    class_weights: bool = False

    @property
    def step_size(self) -> int:
        """Examples in an optimiser step."""
        return self.batch_size


def shared_among(
    given: Mapping[str, Any], kinds: Mapping[str, type[Settings]], quiet: bool = False
) -> dict[str, dict[str, Any]]:
    """Gives each of several models the settings that it has. One that none of them has is refused."""
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        without = [owner for owner, kind in kinds.items() if name not in kind.model_fields]
        if without and len(without) == len(kinds):
            known = sorted({field for kind in kinds.values() for field in kind.model_fields})
            raise MemeError(
                f"{option_of(name)} is no setting of {' or '.join(without)}. There are: {', '.join(known)}."
            )
        if without and not quiet:
            say(f"{option_of(name)} does not apply to {' or '.join(without)}.")
    return {
        owner: {name: value for name, value in given.items() if name in kind.model_fields}
        for owner, kind in kinds.items()
    }


def grid_of(given: Mapping[str, Any], kind: type[Settings]) -> list[dict[str, Any]]:
    """Every combination of the settings that are given as lists of values. An empty list leaves the default."""
    axes = {}
    for name, value in given.items():
        is_several = isinstance(value, list | tuple) and not _is_one_value(value, kind.model_fields.get(name))
        axes[name] = (value or [None]) if is_several else [value]
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _is_one_value(values: Sequence[Any], field: FieldInfo | None) -> bool:
    """A head from another package may have a setting that is itself a list."""
    try:
        return field is not None and TypeAdapter(field.rebuild_annotation()).validate_python(values) is not None
    except ValidationError:
        return False
