"""`--config`: settings from a TOML file. Every key takes effect on the commands that it is for, or is refused."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from ..support.errors import MemeError, check_choice

_RECIPE = "recipe"
Names = tuple[str, ...]
"""A command as it is typed, such as ("cache", "prune")."""


def read_recipe(path: Path | None) -> dict[str, Any]:
    return _read(path).get(_RECIPE, {}) if path else {}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise MemeError(f"{path} is not valid TOML: {error}.") from error


def apply_config(context: typer.Context, path: Path | None) -> Path | None:
    """Makes the file's values the command's defaults. Those of a command's own table win over those above it."""
    if path is None:
        return None
    config = _read(path)
    if not isinstance(config.pop(_RECIPE, {}), dict):
        raise MemeError(f"In {path}, `{_RECIPE}` must be a table, as in [recipe.every-head].")
    commands = _commands(context.find_root().command)
    own = _names_of(context)
    defaults = {}
    for scope, key, value in sorted(_settings(config, (), commands, path), key=lambda setting: len(setting[0])):
        if own[: len(scope)] == scope and (parameter := commands[own].get(key)):
            defaults[parameter.name] = [value] if parameter.multiple and not isinstance(value, list) else value
    context.default_map = defaults
    return path


def _names_of(context: Any) -> Names:
    return (*_names_of(context.parent), context.info_name) if context.parent else ()


def _commands(command: Any, names: Names = ()) -> dict[Names, dict[str, Any]]:
    """Each command's parameters, by option name."""
    if not hasattr(command, "commands"):
        return {names: {_key(flag): parameter for parameter in command.params for flag in parameter.opts}}
    below = (_commands(inner, (*names, name)) for name, inner in command.commands.items())
    return {key: parameters for found in below for key, parameters in found.items()}


def _key(name: str) -> str:
    return name.lstrip("-").replace("_", "-")


def _settings(
    table: Mapping[str, Any], scope: Names, commands: Mapping[Names, Mapping[str, Any]], path: Path
) -> list[tuple[Names, str, Any]]:
    """Each value of a table and of the tables in it, with the commands that it is for."""
    within = [names for names in commands if names[: len(scope)] == scope]
    # A subcommand's table may also stand alone: [prune] is [cache.prune].
    inner = {names[-1]: names for names in within if len(names) > len(scope)}
    inner |= {names[len(scope)]: names[: len(scope) + 1] for names in within if len(names) > len(scope)}
    options = sorted({key for names in within for key in commands[names]} - {"config"})
    where = f"[{'.'.join(scope)}] of {path}" if scope else path
    settings = []
    for key, value in table.items():
        if isinstance(value, dict):
            settings += _settings(value, inner[check_choice(f"table in {where}:", _key(key), inner)], commands, path)
        else:
            settings.append((scope, check_choice(f"setting in {where}:", _key(key), options), value))
    return settings
