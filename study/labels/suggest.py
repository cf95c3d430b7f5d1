"""Choosing the memes to label next."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...featurize.corpus import Corpus
from ...outside.sources import Files
from ...support.console import say
from ...support.errors import MemeError, check_at_least
from ...support.files import StrPath, check_apart, check_output_file
from ...tables.label_store.adding import add_draws, drop_blank_rows
from ...tables.label_store.cells import filled_cells
from ...tables.label_store.files import check_no_labels, default_labels_path, has_history, holds_labels
from ...tables.label_store.history import Frame, History
from ...tables.label_store.store import LabelStore
from ...tables.writing import TABLES, as_columns, write_table
from ...tasks import DataOptions
from ..memes import Memes
from ..statistics.sampling import draw_from_strata, uncertainty_weights
from .coding import Gathered, gather
from .draw_cells import drawn_cells
from .label_tables import LabelTables, Tables, labels_tables
from .rounds import fit_coding, label_counts, rows_for_testing, space_of, study_rng, suggestions


def suggest(
    data: StrPath,
    count: int = 50,
    *,
    random: bool = False,
    weighted: bool = False,
    labels: Tables = (),
    out: StrPath | None = None,
    seed: int = 0,
    answers: Files = None,
    vectors: Files = None,
    cache: StrPath | None = None,
    device: str = "auto",
    options: DataOptions | None = None,
    allow_missing_images: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes the memes to label next into a labels table, and gives its new rows.

    They are those that teach a model most, unless drawn at `random` or `weighted` towards the model's doubts, which
    `estimate` needs. An `out` that is one of the `labels` is added to. By default it is the last of them.
    The model also reads any `answers` and `vectors`.
    """
    check_at_least(1, count=count)
    check_at_least(0, seed=seed)
    options = options or DataOptions()
    paths = labels_tables(data, labels)
    default = default_labels_path(data)
    target = Path(out).expanduser() if out else paths[-1] if paths else default
    target = next((path for path in paths if path.resolve() == target.resolve()), target)
    extends = target in paths
    _check_target(target, data, extends, overwrite)

    replaced = [None if extends else target]
    corpus = Corpus.open(data, cache, options, device=device, outputs=replaced, answers=answers, vectors=vectors)
    memes = Memes.of(corpus.ready(allow_missing=allow_missing_images))
    # The page may start the default table while this command encodes.
    is_added_to = extends or not (out or paths)
    tables = LabelTables(memes, options, [*paths, target] if is_added_to and not extends else paths)
    store = tables.store(target) if is_added_to else None
    if store and has_history(target) and not (target.exists() or holds_labels(target)):
        with store.adding() as stored:
            drop_blank_rows(stored)  # The user has deleted a table that had no label, to start again.
    found = _read(tables, store)
    model_inputs = None
    if weighted or not random:
        corpus.outside.say_coverage(corpus.data)
        model_inputs = space_of(memes, allow_missing_images), memes.groups
        found = _read(tables, store)
    elif corpus.outside.kinds:
        say(f"A draw at random reads no model, so --{' and --'.join(corpus.outside.kinds)} can be left out.")
    for note in (*tables.take_notes(), *found.notes):
        say(note)
    coding = found.coding
    if not (coding.pool() if random or weighted else coding.untouched()).any():
        raise MemeError(f"Every meme of {data} is labelled or drawn already.")

    rng = study_rng(coding, seed)
    if model_inputs is None:
        draws = draw_from_strata(coding, count, rng, None)
    else:
        space, groups = model_inputs
        model = fit_coding(space, coding, groups, rows_for_testing(memes))
        if weighted:
            draws = draw_from_strata(coding, count, rng, uncertainty_weights(model))
        else:
            draws = suggestions(space, model, coding, groups, count, rng)

    samples, frames = tables.frames.record(coding, draws)
    keys = tables.keys.keys
    rows = [
        drawn_cells(memes, draw, target.parent, keys[draw.row], sample)
        for draw, sample in zip(draws, samples, strict=True)
    ]
    if store:
        _add_round(store, rows, frames)
    else:
        _write_round(target, rows, frames, overwrite)
    following = paths if extends else [*paths, target]
    is_default = [table.resolve() for table in following] == [default.resolve()]
    return {
        "out": str(target),
        "added": extends,
        "drawn": draws[0].drawn,
        "memes": coding.size,
        "labels_from": [str(table) for table in paths],
        "labels_next": [] if is_default else [str(table) for table in following],
        "labelled": len(coding.votes),
        "counts": label_counts(coding),
        "multi_label": coding.multi_label,
        "waiting": len(found.waiting.keys() - found.only_shown),
        "drawn_from": int(np.isin(coding.strata, coding.strata[[draw.row for draw in draws]]).sum()),
        "rows": rows,
    }


def _read(tables: LabelTables, store: LabelStore | None) -> Gathered:
    tables.read()
    if store:
        try:
            store.check_extendable()
        except MemeError as error:
            raise MemeError(f"{error} With --out, this round gets a table of its own.") from error
    return gather(tables)


def _check_target(target: Path, data: StrPath, extends: bool, overwrite: bool) -> None:
    check_apart(target, [data])
    if extends:
        if not (target.is_file() or has_history(target)):
            raise MemeError(f"There is no labels table at {target}.")
        return
    if target.is_file() and not overwrite:
        raise MemeError(
            f"{target} already exists. To learn from its labels and add to it, pass --labels {target}. "
            "Otherwise choose another --out, or pass --overwrite."
        )
    check_output_file(target, overwrite, TABLES)


def _add_round(store: LabelStore, rows: list[dict[str, Any]], frames: Mapping[str, Frame], anew: bool = False) -> None:
    with store.adding(frames) as stored:
        if anew:
            drop_blank_rows(stored)
        add_draws(stored, [filled_cells(row) for row in rows])
    store.write()


def _write_round(target: Path, rows: list[dict[str, Any]], frames: Mapping[str, Frame], overwrite: bool) -> None:
    """Into a table of its own. Somebody may have begun to label there since the command started."""
    if target.suffix.lower() != ".csv":
        check_no_labels(target)
        History(target.resolve()).add_frames(frames)
        write_table(target, as_columns(rows))
        return
    if overwrite and not has_history(target):
        check_no_labels(target)
        target.unlink(missing_ok=True)
    store = LabelStore(target)
    store.read()
    _add_round(store, rows, frames, anew=overwrite or not target.exists())
