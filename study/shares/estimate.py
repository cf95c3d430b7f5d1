"""Each class's share of a corpus, with its interval."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...featurize.corpus import Corpus
from ...outside.sources import Files
from ...support.console import say
from ...support.errors import MemeError
from ...support.files import StrPath, check_apart
from ...tables.folders import printable
from ...tables.label_store.history import SUFFIX
from ...tasks import DataOptions
from ...tasks.breakdown import Breakdown, break_down_memes
from ..labels.coding import Gathered, gather
from ..labels.frames import NEGLIGIBLE
from ..labels.label_tables import LabelTables, Tables, labels_tables
from ..labels.rounds import fit_coding, label_counts, space_of
from ..listing import check_out
from ..memes import Memes
from ..statistics.draws import RANDOM, Coding, Draw
from ..statistics.shares import Interval, model_weights
from ..statistics.skips import Samples
from .fair_inputs import with_fair_inputs
from .notes import MODEL_LABELLED, coverage_notes, label_notes, method, skip_notes
from .output import SUFFIXES, write_shares

_OPEN_TABS = 3
"""The page keeps what other tabs show out of a draw, and those memes may never get a row."""
_ROUNDING = 0.05


def estimate(
    data: StrPath,
    *,
    by: str | None = None,
    assume_random: bool = False,
    labels: Tables = (),
    answers: Files = None,
    vectors: Files = None,
    out: StrPath | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    options: DataOptions | None = None,
    allow_missing_images: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`shares` has each label's `estimate`, `low` and `high`, from 0 to 1. `by` adds `groups` and `differences`.

    Every label trains the model, but only memes drawn by chance correct it. `assume_random` vouches that the labelled
    memes of unknown origin are a simple random sample. While the corpus has memes that no sample could reach,
    `shares` is None, and `covered` has the `shares` of the others. The model also reads any `answers` and `vectors`.
    """
    paths = labels_tables(data, labels)
    check_apart(out, paths, "holds the labels")
    check_out(out, data, overwrite, SUFFIXES)
    corpus = Corpus.open(data, cache, options, device=device, outputs=[out], answers=answers, vectors=vectors)
    memes = Memes.of(corpus.ready(allow_missing=allow_missing_images))
    breakdown = break_down_memes(memes.source.data, by) if by else None
    tables = LabelTables(memes, options or DataOptions(), paths)
    tables.read()
    found = gather(tables, assume_random=assume_random, is_final=True)
    coding, notes = found.coding, [*tables.take_notes(), *found.notes]
    if not coding.votes:
        raise MemeError(_no_labels(memes, data, paths, notes, found.gone))
    is_census = bool((coding.source_of(coding.votes) >= 0).all())
    if not is_census:
        notes += _settle_origins(found, assume_random, data)
    samples = Samples(coding, found.skipped, found.missing + found.singled_out)
    sample, predictions, weights = samples.labelled, None, np.zeros(len(coding.classes))
    uncovered = (~sample.covered).astype(np.int64)
    if not is_census:
        _check_complete(sample.unaccounted - found.missing, coding.size, assume_random)
        if not assume_random:
            _check_own_design(coding)
        _say_coverage(memes, coding)
        memes, doubts = with_fair_inputs(memes, coding, sample)
        notes += doubts
        predictions = fit_coding(space_of(memes, allow_missing_images), coding, memes.groups).probabilities
        weights = model_weights(sample, predictions, uncovered)
        predictions = predictions if weights.any() else None
    elif corpus.outside.kinds:
        notes.append(f"Every meme is labelled, so the {' and '.join(corpus.outside.kinds)} are not used.")

    shares, alone = (samples.shares(each, uncovered).take(0) for each in (predictions, None))
    figures = {
        "shares": _by_label(shares.interval, coding.classes),
        "labels_alone": _by_label(alone.interval, coding.classes),
    }
    skipped = 0 if is_census else len(found.skipped) + found.missing + found.singled_out
    paragraph = method(coding, sample, weights, skipped, memes.source.outside)
    is_whole = not uncovered.any()
    result = {
        "memes": coding.size,
        "labelled": len(coding.votes),
        "drawn": int(sample.by_chance.sum()),
        "skipped": skipped,
        "gone": found.gone,
        "multi_label": coding.multi_label,
        "counts": label_counts(coding),
        **(figures if is_whole else dict.fromkeys(figures)),
        "covered": None if is_whole else {"memes": int(sample.covered.sum()), **figures},
        **(_by_group(samples, predictions, breakdown, coding.classes) if breakdown else {}),
        "method": MODEL_LABELLED if memes.source.data.model_labelled else paragraph,
        "notes": [
            *notes,
            *skip_notes(skipped, shares, coding.classes),
            *coverage_notes(found, sample),
            *label_notes(coding, sample),
        ],
        "labels_from": [_without_private_folders(path) for path in paths],
    }
    if out:
        write_shares(Path(out), result, printable(corpus.data.path.name))
    return result


def _say_coverage(memes: Memes, coding: Coding) -> None:
    data = memes.source.data
    if not data.task.labels:  # The classes are then the coders'.
        data = replace(data, schema=replace(data.schema, labels=tuple(coding.classes), multi_label=coding.multi_label))
    memes.source.outside.say_coverage(data)
    if any(source.by_class(data).outside_classes.any() for source in memes.source.outside.answers.values()):
        say("No answer is counted as a label, so those outside the classes may still help to narrow the interval.")


def _without_private_folders(path: Path) -> str:
    """The result is made to be passed on."""
    absolute = Path(os.path.abspath(path))
    return absolute.relative_to(Path.cwd()).as_posix() if absolute.is_relative_to(Path.cwd()) else path.name


def _no_labels(memes: Memes, data: StrPath, tables: list[Path], notes: list[str], gone: int) -> str:
    if gone:
        return " ".join([f"None of the labelled memes is in {data}, by its image's bytes and its text.", *notes])
    if tables:
        return " ".join([f"No meme has a label yet. Fill in the `label` column of {tables[-1]}.", *notes])
    source = memes.source.data
    question = [] if source.is_bare or not source.label_question else [source.label_question]
    advice = f"Name their table with --labels, or start one: meme suggest {data} --random --count 300"
    return " ".join([f"There are no labels for {data}.", *notes, *question, advice])


def _settle_origins(found: Gathered, assume_random: bool, data: StrPath) -> list[str]:
    """Decides which labelled memes count as drawn by chance, in the coding itself. Gives notes on that."""
    coding, notes = found.coding, []
    unknown = [row for row in coding.votes if row not in coding.draws]
    if assume_random:
        coding.draws |= {row: Draw(row, RANDOM) for row in unknown}
        count = len(unknown) + len({draw.row for draw, _ in found.unplaced} & coding.votes.keys())
        vouched = f"It is assumed that {count:,} labelled memes are a random sample. If not, no interval holds."
        notes.append(vouched if count else "--assume-random is not used, since every label says how it was drawn.")
    else:
        if unknown:
            notes.append(
                f"{len(unknown):,} labelled memes do not say how they were drawn, so they cannot speak for the others. "
                "If they are a simple random sample, add --assume-random."
            )
        if found.unplaced:
            notes.append(_unplaced_note(found))
    if found.singled_out:
        notes.append(
            f"{found.singled_out:,} more drawn memes were deleted from the data than chance explains. If they went for "
            "their labels, memes like them remain undrawn, so they count as skipped. Put them back."
        )
    drawn = [row for row in coding.drawn_by_chance() if row not in found.only_shown]
    blank = sum(row not in coding.votes for row in drawn)
    if blank == len(drawn):
        cause = f"None of the {len(coding.votes):,} labelled memes is known to be drawn at random from this corpus."
        advice = f"Label the {blank:,} that were." if blank else f"To draw some: meme suggest {data} --random"
        raise MemeError(" ".join([cause, *notes, advice]))
    if blank or found.missing:
        waiting = blank - len(found.skipped)
        total = len(drawn) + found.missing
        parts = [f"{blank + found.missing:,} of the {total:,} memes drawn by chance have no label."]
        if found.missing:
            parts.append(f"Those that are left out of their table ({found.missing:,}) count as skipped.")
        if waiting:
            parts.append(f"Those at the end ({waiting:,}) are taken as not reached yet.")
        notes.append(" ".join(parts))
    return notes


def _unplaced_note(found: Gathered) -> str:
    count = len({draw.row for draw, _ in found.unplaced})
    draw, sample = found.unplaced[0]
    if sample is None:
        return (
            f"{count:,} memes were drawn when the corpus had {draw.corpus_size:,}, so they cannot speak for the "
            f"{found.coding.size:,} that it has now. Run this once on the corpus as it was, and they will speak for "
            "that part."
        )
    return (
        f"The corpus has changed since {count:,} memes were drawn, and only their table's history knows how. Put its "
        f"{SUFFIX} file beside the table; or, if memes were only removed, add --assume-random."
    )


def _check_complete(unaccounted: int, size: int, assume_random: bool) -> None:
    if unaccounted > max(_OPEN_TABS, NEGLIGIBLE * size) and not assume_random:
        raise MemeError(
            f"{unaccounted:,} memes that were labelled or drawn in earlier rounds are in none of these tables, "
            "and later draws could not reach them. Give every round's table, each with --labels. If they are lost, "
            "--assume-random takes them to be like the rest."
        )


def _check_own_design(coding: Coding) -> None:
    """The memes that the draws stand for must come to the corpus, within the luck of a sample of no fixed size."""
    draws = [draw for draw in coding.draws.values() if draw.is_of_own_design]
    weights = np.array([1 / (draw.probability or 1) for draw in draws])
    size = int(np.isin(coding.strata, coding.strata[[draw.row for draw in draws]]).sum())
    leeway = 4 * np.sqrt(weights @ (weights - 1)) + _ROUNDING * size
    others = len(coding.votes.keys() - coding.drawn_by_chance())
    if not size - others - leeway <= weights.sum() <= size + leeway:
        raise MemeError(
            f"By their `probability`, the {len(weights):,} drawn memes stand for {weights.sum():,.0f}, but the corpus "
            f"has {size:,}. Give the table of every stratum, and as `probability` each meme's chance of being "
            "in the sample at all."
        )


def _by_label(interval: Interval, classes: list[str]) -> dict[str, dict[str, float | None]]:
    """`interval` is (classes,)."""
    return {
        name: {
            part: None if np.isnan(value) else float(value) for part, value in interval.take(place)._asdict().items()
        }
        for place, name in enumerate(classes)
    }


def _by_group(
    samples: Samples, predictions: np.ndarray | None, breakdown: Breakdown, classes: list[str]
) -> dict[str, Any]:
    names, group_of = breakdown.names, breakdown.group_of
    sample, shares = samples.labelled, samples.shares(predictions, group_of)
    sizes = np.bincount(group_of)
    drawn = np.bincount(group_of[sample.rows[sample.by_chance]], minlength=len(names))
    groups = {
        name: {
            "memes": int(sizes[place]),
            "drawn": int(drawn[place]),
            "shares": _by_label(shares.take(place).interval, classes),
        }
        for place, name in enumerate(names)
    }
    differences = []
    for group, other in breakdown.comparisons():
        gap = shares.take(group).minus(shares.take(other))
        if not np.isnan(gap.estimate).any():
            differences.append({"group": names[group], "minus": names[other], "shares": _by_label(gap, classes)})
    return {"by": breakdown.title, "is_time": breakdown.is_time, "groups": groups, "differences": differences}
