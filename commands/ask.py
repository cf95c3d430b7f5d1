"""The command that asks a served model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..support.errors import counted, first_few
from .options import AllowMissing, Data, Overwrite, Result, with_shared_options

_MOST_CAUSES = 3


@with_shared_options
def ask(
    options: Any,
    cache: Any,
    data: Data,
    url: Annotated[str, Option(metavar="ADDRESS", help="The server, such as http://localhost:11434/v1.")],
    model: Annotated[str, Option(help="The model's name on that server.")],
    out: Annotated[Path, Option(help="A .csv, .jsonl or .parquet file.")],
    codebook: Annotated[
        Path | None, Option(help="By default, the built-in one of roles or claims, or NAME.codebook.toml beside DATA.")
    ] = None,
    count: Annotated[int | None, Option(help="Ask about this many memes, drawn at random.")] = None,
    workers: Annotated[int, Option(help="Requests at once.")] = 8,
    timeout: Annotated[float, Option(help="Seconds allowed for each reply.")] = 300,
    yes: Annotated[bool, Option("--yes", "-y", help="Send memes to another machine without asking.")] = False,
    allow_missing_images: AllowMissing = False,
    overwrite: Overwrite = False,
) -> Result:
    """Put a codebook's question to a served model. Any key comes from OPENAI_API_KEY."""
    arguments = dict(locals())
    from ..asking import ask

    result = ask(**arguments)
    return result, "\n".join(_lines(result))


def _lines(result: dict[str, Any]) -> list[str]:
    tokens, statuses = result["tokens"], result["statuses"]
    lines = [f"Asked {result['model']} about {counted(result['asked'], 'meme')}; {result['cached']:,} were cached."]
    if result["failed"]:
        lines.append(f"{counted(result['failed'], 'more request')} failed, and may have been charged for.")
    if result["asked"]:
        lines.append(f"That took {_in_words(tokens['used'])}." if tokens["used"] else "The server counts no tokens.")
    if result["rest"] and tokens["rest"]:
        lines.append(f"The other {counted(result['rest'], 'meme')} would take about {_in_words(tokens['rest'])}.")
    by_status = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    lines.append(f"Wrote {counted(result['rows'], 'row')} to {result['out']}: {by_status}.")
    if statuses.keys() != {"answered"}:
        lines.append("Where an answer is absent, the column `note` has the reply or the cause.")
    lines += [f"  {count:,} × {cause}" for cause, count in list(result["failures"].items())[:_MOST_CAUSES]]
    if result["failed"]:
        lines.append("The same command with --overwrite asks again about just those that failed.")
    elif not result["ok"]:
        lines.append("Replace those pictures, or add --allow-missing-images to leave them unanswered.")
    if result["answers"]:
        answers = first_few((f"{name} {count:,}" for name, count in result["answers"].items()), 12)
        lines.append(f"The model's answers: {answers}. These are no shares until people have checked them.")
    return lines


def _in_words(tokens: dict[str, int]) -> str:
    return f"{tokens['read']:,} input and {tokens['written']:,} output tokens"
