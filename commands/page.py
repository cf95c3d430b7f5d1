"""The command that serves the local page."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from .arguments import Data, Device, Result
from .options import with_shared_options


@with_shared_options
def open_page(
    context: Context,
    options: Any,
    cache: Any,
    data: Data,
    labels: Annotated[Path | None, Option(help="The .csv file for your labels. By default, one beside DATA.")] = None,
    model: Annotated[Path | None, Option(help="A model whose answers to show and filter by.")] = None,
    aliases: Annotated[Path | None, Option(help="A table of entities' names to count as one.")] = None,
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
