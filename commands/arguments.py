"""Arguments and options that several commands have."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Result = tuple[dict[str, Any], str]
Data = Annotated[Path, Argument(help="A table, a data set's folder, or a folder of such folders.")]
Runs = Annotated[list[Path], Argument(help="Runs, or folders of runs.")]
Model = Annotated[Path, Argument(help="A run, or the folder that `meme run` wrote.")]
RunsOut = Annotated[Path, Option(metavar="DIR", help="The folder to which runs are added.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str | None, Option(help="fp32, fp16, bf16 or int8. By default fp32, or fp16 on CUDA.")]
AllowMissing = Annotated[bool, Option("--allow-missing-images", help="Mask missing or unreadable images and go on.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out holds.")]
Split = Annotated[str | None, Option(help="train, val or test.")]


def option(kind: Any, text: str, *flags: str, **settings: Any) -> Any:
    return Annotated[kind, Option(*flags, help=text, **settings)]


Yes = Annotated[bool, Option("--yes", "-y", help="Let the model download checkpoints other than the defaults.")]
By = Annotated[str | None, Option(help="Also score each value of this column. Dates go by month.")]
