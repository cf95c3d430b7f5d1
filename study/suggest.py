"""Choosing the memes to label next."""

from pathlib import Path
from typing import Any

from ..support.console import say
from ..support.errors import MemeError, check_at_least
from ..support.files import StrPath
from ..tasks import DataOptions
from .coding import Gatherer, Tables, labels_tables
from .labels import COLUMNS, check_extendable, default_labels_path, drawn_cells, put_rows
from .listing import TABLES, check_out, write_table
from .memes import Memes
from .rounds import copies_of, fit_coding, label_counts, rows_for_testing, space_of, study_chance, suggestions
from .sampling.chance import draw_by_chance, steering


def suggest(
    data: StrPath,
    count: int = 50,
    *,
    random: bool = False,
    weighted: bool = False,
    labels: Tables = (),
    out: StrPath | None = None,
    seed: int = 0,
    cache: StrPath | None = None,
    device: str = "auto",
    options: DataOptions | None = None,
    allow_missing_images: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes the memes to label next into a labels table, and gives its new rows.

    They are those that teach a model most, unless drawn at `random` or `weighted` towards the model's doubts, which
    `estimate` needs. An `out` that is one of the `labels` is added to. By default it is the last of them.
    """
    check_at_least(1, count=count)
    check_at_least(0, seed=seed)
    options = options or DataOptions()
    tables = labels_tables(data, labels)
    target = Path(out).expanduser() if out else tables[-1] if tables else default_labels_path(data)
    extends = target.resolve() in [table.resolve() for table in tables]
    _check_target(target, data, extends, overwrite, options)

    memes = Memes.open(data, cache, device, options, allow_missing_images, None if extends else target)
    found = Gatherer(memes, options).gather(tables)
    for note in found.notes:
        say(note)
    coding = found.coding
    if not (coding.pool() if random or weighted else coding.untouched()).any():
        raise MemeError(f"Every meme of {data} is labelled or drawn already.")

    chance = study_chance(coding, seed)
    if random and not weighted:
        draws = draw_by_chance(coding.pool(), count, chance, None)
    else:
        space = space_of(memes, allow_missing_images)
        model = fit_coding(space, coding, rows_for_testing(memes))
        if weighted:
            draws = draw_by_chance(coding.pool(), count, chance, steering(model))
        else:
            draws = suggestions(space, model, coding, copies_of(memes), count, chance)

    rows = [drawn_cells(memes, draw, target.parent) for draw in draws]
    if extends:
        put_rows(target, rows, options.encoding)
    else:
        write_table(target, {column: [row[column] for row in rows] for column in COLUMNS})
    following = tables if extends else [*tables, target]
    is_default = [table.resolve() for table in following] == [default_labels_path(data).resolve()]
    return {
        "out": str(target),
        "added": extends,
        "drawn": draws[0].drawn,
        "memes": coding.size,
        "labels_from": [str(table) for table in tables],
        "labels_next": [] if is_default else [str(table) for table in following],
        "labelled": len(coding.votes),
        "counts": label_counts(coding),
        "multi_label": coding.multi_label,
        "waiting": len(found.waiting),
        "rows": rows,
    }


def _check_target(target: Path, data: StrPath, extends: bool, overwrite: bool, options: DataOptions) -> None:
    if target.is_file() and not (extends or overwrite):
        raise MemeError(
            f"{target} already exists. To learn from its labels and add to it, pass --labels {target}. "
            "Otherwise choose another --out, or pass --overwrite."
        )
    if extends:
        check_extendable(target, options.encoding)
    check_out(target, data, overwrite or extends, TABLES)
