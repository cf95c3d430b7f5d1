"""Arguments and options that several commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer import Argument, Option
from typer.models import OptionInfo

from .config import apply_config, read_recipe
from .data_options import DATA_OPTIONS, data_options, option

Result = tuple[dict[str, Any], str]
"""For --json, and for people."""
Data = Annotated[Path, Argument(help="A table, a data set's folder, or a folder of such folders.")]
Runs = Annotated[list[Path], Argument(help="Runs, or folders of runs.")]
Model = Annotated[Path, Argument(help="A run, or the folder that `meme run` wrote.")]
RunsOut = Annotated[Path, Option(metavar="DIR", help="The folder to which runs are added.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str | None, Option(help="fp32, fp16, bf16 or int8. By default fp32, or fp16 on CUDA.")]
AllowMissing = Annotated[bool, Option("--allow-missing-images", help="Mask missing or unreadable images and go on.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out holds.")]
Split = Annotated[str | None, Option(help="train, val or test.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Let the model download checkpoints other than the defaults.")]
By = Annotated[
    str | None, Option(help="Also score each value of this column, each entity or each folder. Dates go by month.")
]
Answers = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]FILE", help="A table of another model's labels or probabilities. Repeatable."),
]
Vectors = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]FILE", help="Your own vectors: a table, or a .npy file in the data's order. Repeatable."),
]


Command = Callable[..., Result]


_SHARED = {
    "cache": (option(Path | None, "The cache folder. By default, MEME_CACHE or the user's cache folder."), None),
    "config": (option(Path | None, "A TOML file of settings.", callback=apply_config, is_eager=True), None),
    "as_json": (option(bool, "Print one JSON object.", "--json"), False),
}


_METAVARS = {"DIR": ("cache", "images", "plots"), "RUN": ("model", "stack"), "DATA": ("data", "keep")}
"""Of the options that take a path, those whose path is no file."""


def _with_metavar(parameter: inspect.Parameter) -> inspect.Parameter:
    """Typer would show the Python type, as in <list[Path]>."""
    declared, info = get_args(parameter.annotation) or (None, None)
    if not isinstance(info, OptionInfo) or info.metavar:
        return parameter
    kind: Any = declared
    while get_args(kind):
        kind = get_args(kind)[0]
    info = copy(info)
    for_path = next((metavar for metavar, names in _METAVARS.items() if parameter.name in names), "FILE")
    info.metavar = {Path: for_path, int: "N", float: "NUMBER", str: "NAME"}.get(kind)
    return parameter.replace(annotation=Annotated[declared, info])


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def with_shared_options(command: Command) -> Callable[..., None]:
    """Adds --cache, --config and --json, and fills the `options` and `overrides` of a command that names them."""
    own = inspect.signature(command).parameters
    added = _SHARED | (DATA_OPTIONS if "options" in own else {})
    repeatable = [name for name, parameter in own.items() if _is_list(parameter.annotation)]

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        as_json, config = values.pop("as_json"), values.pop("config")
        values |= {name: () for name in repeatable if values[name] is None}
        if "options" in own:
            values["options"] = data_options({name: values.pop(name) for name in DATA_OPTIONS})
        if "overrides" in own:
            values["overrides"] = read_recipe(config)
        if "cache" not in own:
            del values["cache"]
        result, text = command(**values)
        print(json.dumps(result, default=str) if as_json else text.rstrip("\n"))
        if result.get("ok") is False:
            raise typer.Exit(1)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [p.replace(kind=keyword) for p in own.values() if p.name not in ("options", "overrides", *added)]
    parameters += [
        inspect.Parameter(name, keyword, annotation=kind, default=default) for name, (kind, default) in added.items()
    ]
    parameters = list(map(_with_metavar, parameters))
    wrapper.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportAttributeAccessIssue]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
