"""Commands that check a data set, or complete it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .options import Data, Device, Overwrite, Precision, Result, with_shared_options

_MOST_NAMED = 5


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


@with_shared_options
def fetch_images(
    data: Data,
    options: Any,
    workers: Annotated[int, Option(help="Downloads at once.")] = 16,
    timeout: Annotated[float, Option(help="Seconds allowed for each image.")] = 30,
    max_megabytes: Annotated[float, Option(help="The largest image.")] = 20,
    allow_private_addresses: Annotated[
        bool, Option("--allow-private-addresses", help="For a server of your own.")
    ] = False,
) -> Result:
    """Download the images that a table gives as URLs. Resumes if interrupted."""
    arguments = dict(locals())
    from ..workflow.fetch import fetch_images

    result = fetch_images(**arguments)
    failed = f" {len(result['failures']):,} failed; {result['list']} says why." if result["failures"] else ""
    text = f"Fetched {result['fetched']:,} images; {result['present']:,} were already there.{failed}"
    for picture in result["repeated"][:_MOST_NAMED]:
        text += f"\n{picture['urls']:,} different URLs returned the same picture: {picture['path']}"
    if result["repeated"]:
        text += (
            f"\nSuch a picture may be a host's notice that the image was removed. {result['repeats_list']} lists the "
            "files. Delete those that are, and go on with --allow-missing-images."
        )
    return result | {"ok": not failed}, text
