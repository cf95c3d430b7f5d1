"""Commands that describe runs and data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .arguments import Data, Device, Overwrite, Result, Runs
from .options import with_shared_options


@with_shared_options
def report(
    options: Any,
    cache: Any,
    runs: Runs,
    out: Annotated[Path | None, Option(help="A .html, .md, .csv, .tex or .txt file.")] = None,
    plots: Annotated[Path | None, Option(help="A folder for the plots as PNG files.")] = None,
    data: Annotated[Path | None, Option(help="The runs' data, if this cache has not seen it there.")] = None,
    overwrite: Overwrite = False,
) -> Result:
    """Compare runs: tables, significance, intervals and plots."""
    arguments = dict(locals())
    from ..report import report
    from ..report.text import report_text

    rows = report(**arguments)
    return {"comparison": rows, "out": out}, report_text(rows)


@with_shared_options
def audit(
    options: Any,
    cache: Any,
    data: Data,
    out: Annotated[Path | None, Option(help="A .html, .json, .md, .csv, .tex or .txt file.")] = None,
    image_encoder: Annotated[str, Option(help="For the image probes; an empty name skips them.")] = "resnet50",
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> Result:
    """Check class balance, duplicates across splits and shortcuts."""
    arguments = dict(locals())
    from ..report.tables import as_text
    from ..workflow.audit import audit

    tables = audit(**arguments)
    return {"tables": list(map(vars, tables))}, "\n".join(f"{table.title}\n{as_text(table)}" for table in tables)
