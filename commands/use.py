"""Commands that use a model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .options import (
    AllowMissing,
    Answers,
    By,
    Data,
    Device,
    Model,
    Overwrite,
    Result,
    Runs,
    Split,
    Vectors,
    Yes,
    with_shared_options,
)


@with_shared_options
def evaluate(
    options: Any,
    cache: Any,
    model: Annotated[Path, Argument(help="A run, the folder that `meme run` wrote, or a table of answers.")],
    data: Data,
    split: Split = None,
    by: By = None,
    answers: Answers = None,
    vectors: Vectors = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    yes: Yes = False,
) -> Result:
    """Score a model, or a table of any model's answers, on labelled data."""
    arguments = dict(locals())
    from ..inference import evaluate
    from ..report.text import evaluation_text

    result = evaluate(**arguments)
    return result, evaluation_text(result)


@with_shared_options
def predict(
    options: Any,
    cache: Any,
    model: Model,
    source: Annotated[Path, Argument(metavar="INPUT", help="A data set, a folder of images or one image.")],
    out: Annotated[Path, Option(help="A .jsonl, .csv, .zip or .html file.")],
    split: Split = None,
    entities: Annotated[
        list[str] | None, Option("--entity", help="Also ask about this name in each bare image.")
    ] = None,
    ner: Annotated[str | None, Option(help="Another checkpoint for finding entities.")] = None,
    unsure_below: Annotated[float, Option(help="Answer `unsure` under this probability.")] = 0.0,
    aliases: Annotated[
        Path | None, Option(help="A table with the columns name and same_as: names that the gallery counts as one.")
    ] = None,
    explain: Annotated[
        bool | None,
        Option(
            "--explain/--no-explain",
            help="For claims, find the passage that decided each verdict, in about four times the time. "
            "A gallery does so by default.",
        ),
    ] = None,
    answers: Answers = None,
    vectors: Vectors = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    yes: Yes = False,
    overwrite: Overwrite = False,
) -> Result:
    """Label new data, encoding what the cache lacks."""
    arguments = dict(locals())
    from ..inference import predict

    result = predict(**arguments)
    counts = ", ".join(f"{label} ({count:,})" for label, count in result["answers"].items())
    text = f"Wrote {result['examples']:,} answers for {result['items']:,} items to {out}: {counts or 'none'}."
    if result["unsure"]:
        removed = ", ".join(f"{n['removed']:,} of {n['of']:,} {label}" for label, n in result["unsure"].items())
        text += f"\n--unsure-below removed {removed}."
    if result["warning"]:
        text += f"\n{result['warning']}"
    if result["items"] > 1:
        text += (
            "\nThese counts carry the model's errors. For each label's share, with an interval, use `meme estimate`."
        )
    return result, text


@with_shared_options
def report(
    options: Any,
    cache: Any,
    runs: Runs,
    out: Annotated[Path | None, Option(help="A .html, .md, .csv, .tex or .txt file.")] = None,
    plots: Annotated[Path | None, Option(help="A folder for the plots as PNG and PDF files.")] = None,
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
