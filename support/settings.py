"""Typed settings, whose mistakes are named as the user wrote them."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import MemeError, check_choice, option_of

Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """A subclass lists its settings as fields with defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def checked(cls, given: Mapping[str, Any], owner: str) -> Self:
        """None stands for the default. `owner` says whose settings these are, as in "the mlp head"."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given:
            check_choice(f"setting of {owner}:", name, cls.model_fields)
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise MemeError(f"In {owner}, {first_mistake(error, as_option=True)}.") from error

    @classmethod
    def restored(cls, stored: Mapping[str, Any], owner: str) -> Self:
        """From a manifest, which also names the head or family and may have other settings."""
        return cls.checked({name: value for name, value in stored.items() if name in cls.model_fields}, owner)


def first_mistake(error: ValidationError, as_option: bool = False) -> str:
    mistake = error.errors()[0]
    where = ".".join(map(str, mistake["loc"]))
    if as_option:
        where = option_of(where)
    if mistake["type"] == "missing":
        return f"{where} is missing"
    if mistake["type"] == "extra_forbidden":
        return f"{where} is not a known setting"
    return f"{where} is {mistake['input']!r:.80}; {mistake['msg'].replace('Input', 'it').removeprefix('Value error, ')}"
