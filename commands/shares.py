"""Commands that lead from a few hundred labels to the shares of a corpus."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..support.errors import first_few
from .options import AllowMissing, Answers, Data, Device, Overwrite, Result, Vectors, with_shared_options

Labels = Annotated[
    list[Path] | None, Option(help="A table of labels so far; repeat for more. By default NAME.labels.csv beside DATA.")
]

_HOW_DRAWN = {
    "suggested": "whose labels would teach a model most",
    "random": "drawn at random",
    "weighted": "drawn by chance, more of them where the model is unsure",
}


@with_shared_options
def suggest(
    options: Any,
    cache: Any,
    data: Data,
    count: Annotated[int, Option(help="How many memes.")] = 50,
    random: Annotated[bool, Option("--random", help="Draw at random, for `meme estimate`.")] = False,
    weighted: Annotated[
        bool, Option("--weighted", help="Draw by chance, more where the model is unsure, for `meme estimate`.")
    ] = False,
    labels: Labels = None,
    out: Annotated[
        Path | None, Option(help="A .csv, .jsonl or .parquet file. By default, the labels table is added to.")
    ] = None,
    seed: Annotated[int, Option(help="Another seed gives other memes.")] = 0,
    answers: Answers = None,
    vectors: Vectors = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Choose the memes to label next."""
    arguments = dict(locals())
    from ..study import suggest

    result = suggest(**arguments)
    return result, "\n".join(_suggestion_lines(result, count, weighted))


def _suggestion_lines(result: dict[str, Any], count: int, weighted: bool) -> list[str]:
    lines = [f"None of the {result['memes']:,} memes has a label yet. If some do, name their table with --labels."]
    if result["labelled"]:
        counts = first_few((f"{label} {number:,}" for label, number in result["counts"].items()), 12)
        lines = [f"{result['labelled']:,} of {result['memes']:,} memes are labelled: {counts}."]
    if result["waiting"]:
        lines.append(f"{result['waiting']:,} memes of earlier rounds still have no label.")
    if weighted and result["drawn"] == "random":
        lines.append("The labels do not yet show that the model knows anything, so all memes had the same chance.")
    written = len(result["rows"])
    verb = "Added to" if result["added"] else "Wrote to"
    rest = " No more are left." if written < count else ""
    lines.append(f"{verb} {result['out']}: {written:,} memes {_HOW_DRAWN[result['drawn']]}.{rest}")
    if result["drawn_from"] < result["memes"] and result["drawn"] != "suggested":
        lines.append(f"They are from the {result['drawn_from']:,} memes that earlier samples have covered least.")
    spelling = ', as ["one", "another"], or [] if none applies' if result["multi_label"] else ""
    lines.append(f"Fill in its `label` column{spelling}, and leave the columns from `drawn` on as they are.")
    if result["labels_next"]:
        flags = " ".join(f'--labels "{table}"' for table in result["labels_next"])
        lines.append(f"Then give `meme suggest` or `meme estimate` the same DATA, and {flags}")
    if result["drawn"] == "suggested":
        lines.append("These are no random sample. `meme estimate` also needs memes from --random or --weighted.")
    return lines


@with_shared_options
def estimate(
    options: Any,
    cache: Any,
    data: Data,
    by: Annotated[
        str | None, Option(help="A column to group by. Dates go by month, or as in date:year, date:week or date:day.")
    ] = None,
    assume_random: Annotated[
        bool, Option("--assume-random", help="The labelled memes of unknown origin are a simple random sample.")
    ] = False,
    labels: Labels = None,
    answers: Answers = None,
    vectors: Vectors = None,
    out: Annotated[
        Path | None,
        Option(help="A page (.html), a plot (.png, .svg, .pdf) or a table (.csv, .jsonl, .parquet, .json)."),
    ] = None,
    device: Device = "auto",
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Estimate each label's share of the corpus, with a 95% interval."""
    arguments = dict(locals())
    from ..study import estimate
    from ..study.shares.tables import shares_text

    result = estimate(**arguments)
    return result, shares_text(result) + (f"\n\nWrote {out}." if out else "")
