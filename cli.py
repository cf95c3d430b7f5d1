"""The `meme` command: its subcommands, and how errors reach the user."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from .commands import ask, data, encode, explore, shares, train, use
from .commands.parser import Command, CommandGroup
from .support.errors import MemeError

app = typer.Typer(
    cls=CommandGroup,
    help="Encode memes once, then train, compare and ensemble classifiers in seconds. Start with `meme demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"meme {version('meme')}")
        raise typer.Exit


@app.callback()
def _common(
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    pass


_COMMANDS = {
    "Start": {"demo": train.demo, "open": explore.open_page, "run": train.run},
    "Explore memes": {"search": explore.search, "group": explore.group, "vectors": explore.vectors},
    "Label memes and estimate shares": {"ask": ask.ask, "suggest": shares.suggest, "estimate": shares.estimate},
    "Train step by step": {
        "featurize": encode.featurize,
        "train-head": train.train_head,
        "finetune": train.finetune,
        "ensemble": train.ensemble,
    },
    "Use a model": {"predict": use.predict, "evaluate": use.evaluate, "report": use.report},
    "Look after data": {"audit": data.audit, "fetch-images": data.fetch_images},
}
for section, commands in _COMMANDS.items():
    for name, command in commands.items():
        app.command(name, cls=Command, rich_help_panel=section)(command)

cache_app = typer.Typer(
    cls=CommandGroup,
    help="Inspect, check, merge, export or prune the cache.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for name in ("list", "verify", "merge", "export", "prune"):
    cache_app.command(name, cls=Command)(getattr(encode, f"cache_{name}"))
app.add_typer(cache_app, name="cache", rich_help_panel="Look after data")


def _leave_garbage() -> None:
    gc.freeze()
    if "triton" in sys.modules:  # It would list its uncollected objects as leaks, in thirty lines.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main() -> None:
    # Searching torch's million objects for garbage, while it loads and again at exit, would take over a second.
    gc.set_threshold(20_000)
    atexit.register(_leave_garbage)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot take every label or name.
    try:
        app(prog_name="meme")
    except MemeError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {where}{error.strerror or error}.")
