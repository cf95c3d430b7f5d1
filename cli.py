"""The `meme` command: its subcommands, and how errors reach the user."""

import io
import sys
from typing import Annotated

import typer

from .commands import encode, explore, fetch, page, results, shares, train, use
from .commands.once import EachOptionOnce
from .support.errors import MemeError

app = typer.Typer(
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


app.command("demo")(train.demo)
app.command("run")(train.run)
app.command("featurize")(encode.featurize)
app.command("train-head")(train.train_head)
app.command("finetune")(train.finetune)
app.command("ensemble")(train.ensemble)
app.command("evaluate")(use.evaluate)
app.command("predict")(use.predict)
app.command("report")(results.report)
app.command("audit")(results.audit)
app.command("search")(explore.search)
app.command("group")(explore.group)
app.command("vectors")(explore.vectors)
app.command("suggest")(shares.suggest)
app.command("estimate")(shares.estimate)
app.command("open")(page.open_page)
app.command("fetch-images")(fetch.fetch_images)

cache_app = typer.Typer(
    help="Inspect, check, merge, export or prune the cache.", no_args_is_help=True, rich_markup_mode=None
)
cache_app.command("list")(encode.cache_list)
cache_app.command("verify")(encode.cache_verify)
cache_app.command("merge")(encode.cache_merge)
cache_app.command("export")(encode.cache_export)
cache_app.command("prune")(encode.cache_prune)
app.add_typer(cache_app, name="cache")

for command in (*app.registered_commands, *cache_app.registered_commands):
    command.cls = EachOptionOnce


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot take every label or name.
    try:
        app(prog_name="meme")
    except MemeError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {where}{error.strerror or error}.")
