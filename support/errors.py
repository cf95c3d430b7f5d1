"""The one error that is the user's to fix."""

from collections.abc import Collection, Iterable
from importlib.util import find_spec


class MemeError(Exception):
    """A problem with input or set-up. The message names the file, the cause and the fix."""


def first_few(names: Iterable[object], limit: int = 5) -> str:
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def check_choice(kind: str, name: str, choices: Collection[str]) -> str:
    if name not in choices:
        raise MemeError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices)}.")
    return name


def option_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def check_at_least(least: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value >= least:
            raise MemeError(f"{option_of(name)} is {value}; it must be at least {least}.")


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if any(find_spec(module) is None for module in modules):
        raise MemeError(f'{purpose} needs the `{extra}` extra. In the checkout, run: pip install ".[{extra}]"')


class WriteError(MemeError):
    """The disk is full, or cannot be written to."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
