"""Commands that explore a corpus, labelled or not."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from .options import AllowMissing, Answers, Data, Device, Overwrite, Result, Vectors, with_shared_options

Listing = Annotated[Path | None, Option(help="A .csv, .jsonl, .parquet or .html file.")]

_PRINTED_RESULTS = 10


@with_shared_options
def search(
    options: Any,
    cache: Any,
    data: Data,
    text: Annotated[str, Argument(help="Words to look for in the pictures and captions.", show_default=False)] = "",
    like: Annotated[Path | None, Option(help="An image to find the likes of.")] = None,
    top: Annotated[int, Option(help="How many memes to give.")] = 100,
    out: Listing = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Find memes by words, by an image, or by both."""
    arguments = dict(locals())
    from ..study import search

    result = search(**arguments)
    printed = result["results"][:_PRINTED_RESULTS] if out else result["results"]
    lines = ["score  meme", *(f"{found['score']:5.2f}  {found['image'] or found['id']}" for found in printed)]
    if out:
        lines.append(f"Wrote the best {len(result['results']):,} of {result['searched']:,} memes to {out}.")
    return result, "\n".join(lines)


@with_shared_options
def group(
    options: Any,
    cache: Any,
    data: Data,
    out: Listing = None,
    themes: Annotated[int | None, Option(help="How many themes. By default, more for more memes.")] = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Find reposts, templates and themes."""
    arguments = dict(locals())
    from ..study import group

    result = group(**arguments)
    lines = [
        f"{result['memes']:,} memes.",
        _counts_line("Reposts (the same meme again)", result["reposts"]),
        _counts_line("Templates (the same picture, other words)", result["templates"]),
        "theme   memes  telling words" if result["themes"] else "There are too few different memes for themes.",
        *(
            f"{theme['theme']:5} {theme['memes']:7,}  {', '.join(theme['words']) or '(none)'}"
            for theme in result["themes"]
        ),
        f"Wrote {out}." if out else "Pass --out groups.html to see them, or --out groups.csv for each meme's groups.",
    ]
    return result, "\n".join(lines)


def _counts_line(title: str, counts: dict[str, int]) -> str:
    if not counts["groups"]:
        return f"{title}: none."
    wordings = f" with {counts['wordings']:,} wordings" if "wordings" in counts else ""
    groups = f"{counts['groups']:,} groups, the largest of {counts['largest']:,}"
    return f"{title}: {counts['memes']:,} memes{wordings} in {groups}."


@with_shared_options
def vectors(
    options: Any,
    cache: Any,
    data: Data,
    out: Annotated[Path, Option(help="A .parquet, .jsonl or .csv file.")],
    encoder: Annotated[str | None, Option(help="By default, the one that search uses for the pictures.")] = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Export the rows with their vectors, for a map or another tool."""
    arguments = dict(locals())
    from ..study import vectors

    result = vectors(**arguments)
    return (
        result,
        f"Wrote {result['rows']:,} rows to {out}, each with {result['width']} numbers of {result['encoder']}.",
    )


@with_shared_options
def open_page(
    context: Context,
    options: Any,
    cache: Any,
    data: Data,
    labels: Annotated[Path | None, Option(help="The .csv file for your labels. By default, one beside DATA.")] = None,
    model: Annotated[Path | None, Option(help="A model whose answers to show and filter by.")] = None,
    aliases: Annotated[Path | None, Option(help="A table of entities' names to count as one.")] = None,
    answers: Answers = None,
    vectors: Vectors = None,
    port: Annotated[int, Option(help="By default, any that is free.", show_default=False)] = 0,
    device: Device = "auto",
    yes: Annotated[bool, Option("--yes", "-y", help="Download the model's checkpoints without asking.")] = False,
) -> Result:
    """Search, browse and label memes on a page in your browser."""
    arguments = dict(locals())
    from ..app import open_page

    del arguments["context"]
    page = open_page(**arguments)

    def serve() -> None:
        sys.stdout.flush()
        page.run()

    # The result, which is the address, must be printed before the work starts.
    context.call_on_close(serve)
    text = f"Open this address in your browser. Anyone on this machine who has it can see the memes.\n\n{page.address}"
    return {"address": page.address, "labels": str(page.labels)}, text
