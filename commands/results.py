"""Commands that describe runs and data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .arguments import Data, Device, Overwrite, Precision, Result, Runs
from .options import with_shared_options


@with_shared_options
def report(
    options: Any,
    cache: Any,
    runs: Runs,
    out: Annotated[Path | None, Option(help="A .html, .md, .csv, .tex or .txt file.")] = None,
    plots: Annotated[Path | None, Option(help="A folder for the plots as PNG files.")] = None,
    card: Annotated[Path | None, Option(help="A .md file for the model card.")] = None,
    data: Annotated[Path | None, Option(help="The runs' data, if this cache has not seen it there.")] = None,
    overwrite: Overwrite = False,
) -> Result:
    """Compare runs, and describe the model: scores, mistakes, a methods section and a model card."""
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
    review: Annotated[Path | None, Option(help="A .csv file for all the likely label errors.")] = None,
    image_encoder: Annotated[
        str, Option(help="For the probes. auto is that of `meme run`; with an empty name, nothing is encoded.")
    ] = "auto",
    device: Device = "auto",
    precision: Precision = None,
    overwrite: Overwrite = False,
) -> Result:
    """Check the data for leaks between splits, shortcuts, coders' disagreement and label errors."""
    arguments = dict(locals())
    from ..workflow.audit import audit
    from ..workflow.audit.documents import audit_json, audit_text

    checks = audit(**arguments)
    return audit_json(checks), audit_text(checks)
