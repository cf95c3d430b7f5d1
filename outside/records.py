"""What a model knows of the answers and vectors that it was trained with, and finding them among those given."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..support.console import say
from ..support.errors import MemeError, first_few

Kind = Literal["answers", "vectors"]
KINDS: tuple[Kind, ...] = ("answers", "vectors")


@dataclass(frozen=True)
class OutsideRecord:
    kind: Kind
    name: str
    digest: str
    """Of their values for the training and validation examples."""
    may_have_seen_labels: bool = False
    origin: str = ""
    """The model, the days and the codebook, for answers from `meme ask`."""


def joined_records(records: Iterable[OutsideRecord]) -> list[OutsideRecord]:
    """What a model needs, from what its parts do."""
    by_name: dict[tuple[Kind, str], OutsideRecord] = {}
    for record in records:
        if by_name.setdefault((record.kind, record.name), record).digest != record.digest:
            raise MemeError(
                f"These runs were trained with different {record.kind} that are both called “{record.name}”. "
                f"Train one again with another name for them, as in --{record.kind} NAME=FILE."
            )
    return list(by_name.values())


def by_trained_name[Source](
    kind: Kind, given: Mapping[str, Source], records: Sequence[OutsideRecord]
) -> dict[str, Source]:
    """Stops if the model needs one that was not given, or if only their order could tell which is which."""
    # Runs that were trained with one file under two names need it once.
    names_by_digest: dict[str, list[str]] = {}
    for record in records:
        if record.kind == kind:
            names_by_digest.setdefault(record.digest, []).append(record.name)
    needed = list(names_by_digest.values())
    spare, found, lacking = dict(given), {}, []
    for names in needed:
        if name := next((name for name in names if name in spare), None):
            found |= dict.fromkeys(names, spare.pop(name))
        else:
            lacking.append(names)
    if len(lacking) == len(spare) == 1:
        (names,), (name, source) = lacking, spare.popitem()
        say(f"The {kind} “{name}” are taken to come from the model that gave “{names[0]}” in training.")
        return found | dict.fromkeys(names, source)
    if lacking:
        options = [f"--{kind} FILE"]
        if len(needed) > 1 or spare:
            options = [f"--{kind} {shlex.quote(f'{names[0]}=FILE')}" for names in needed]
        raise MemeError(
            f"The model was trained with the {kind} {_quoted(names[0] for names in needed)}, and needs those for this "
            f"data too. Give them with {' '.join(options)}"
        )
    if spare:
        say(f"The model was not trained with the {kind} {_quoted(spare)}, which go unused.")
    return found


def _quoted(names: Iterable[str]) -> str:
    return first_few(f"“{name}”" for name in names)
