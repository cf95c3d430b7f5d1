"""Each class's share of a corpus, with its interval."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import MemeError
from ..support.files import StrPath, check_apart
from ..tasks import DataOptions
from ..tasks.breakdown import Breakdown, break_down
from .coding import Gatherer, Tables, labels_tables
from .listing import check_out
from .memes import Memes
from .rounds import label_counts, space_of
from .sampling.draws import PICKED, RANDOM, Coding, Draw
from .sampling.learner import fit
from .sampling.shares import Interval, difference, estimate_shares
from .sampling.weights import Sample, weigh
from .share_output import SUFFIXES, write_shares

_NEGLIGIBLE = 0.005
"""The part of a corpus that a draw may have missed unremarked. No share can be off by more on that account."""
_OPEN_TABS = 3
"""The page keeps what other tabs show out of a draw, and those memes may never get a row."""


def estimate(
    data: StrPath,
    *,
    by: str | None = None,
    assume_random: bool = False,
    labels: Tables = (),
    out: StrPath | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    options: DataOptions | None = None,
    allow_missing_images: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`shares` has each label's `estimate`, `low` and `high`, from 0 to 1. `by` adds `groups` and `differences`.

    Every label trains the model, but only memes drawn by chance correct it. `assume_random` vouches that the labelled
    memes of unknown origin are a simple random sample.
    """
    tables = labels_tables(data, labels)
    check_out(out, data, overwrite, SUFFIXES)
    check_apart(out, tables, "holds the labels")
    memes = Memes.open(data, cache, device, options, allow_missing_images, out)
    breakdown = break_down(memes.source.data, by) if by else None
    found = Gatherer(memes, options or DataOptions()).gather(tables)
    coding, notes = found.coding, found.notes
    if not coding.votes:
        raise MemeError(_no_labels(memes, data, tables, notes))
    is_census = len(coding.votes) == coding.size
    if not is_census:
        notes += _settle_origins(coding, assume_random, data)
    sample = weigh(coding)
    predictions = None
    if not is_census:
        _check_complete(sample, assume_random)
        space = space_of(memes, allow_missing_images)
        predictions = fit(space, sample.rows, sample.truth, coding.multi_label).probabilities

    result = {
        "memes": coding.size,
        "labelled": len(sample.rows),
        "drawn": int(sample.by_chance.sum()),
        "multi_label": coding.multi_label,
        "counts": label_counts(coding),
        "shares": _by_label(estimate_shares(sample, predictions).take(0), coding.classes),
        "labels_alone": _by_label(estimate_shares(sample, None).take(0), coding.classes),
        **(_by_group(sample, predictions, breakdown, coding.classes) if breakdown else {}),
        "method": _method(sample, is_census),
        "notes": [*notes, *_label_notes(coding, sample)],
        "labels_from": [str(table) for table in tables],
    }
    if out:
        write_shares(Path(out), result)
    return result


def _no_labels(memes: Memes, data: StrPath, tables: list[Path], notes: list[str]) -> str:
    if tables:
        return f"No meme has a label yet. Fill in the `label` column of {tables[-1]}."
    source = memes.source.data
    question = [] if source.is_bare or not source.label_question else [source.label_question]
    advice = f"Name their table with --labels, or start one: meme suggest {data} --random --count 300"
    return " ".join([f"There are no labels for {data}.", *notes, *question, advice])


def _settle_origins(coding: Coding, assume_random: bool, data: StrPath) -> list[str]:
    """Decides which labelled memes count as drawn by chance, in `coding` itself. Gives notes on that."""
    notes = []
    unknown = [row for row in coding.votes if row not in coding.draws]
    smaller = [draw for draw in coding.draws.values() if draw.by_chance and _was_smaller(draw, coding.size)]
    if assume_random:
        coding.draws |= {row: Draw(row, RANDOM) for row in unknown}
        count = len(unknown) + sum(draw.row in coding.votes for draw in smaller)
        vouched = f"It is assumed that {count:,} labelled memes are a random sample. If not, no interval holds."
        notes.append(vouched if count else "--assume-random is not used, since every label says how it was drawn.")
    else:
        coding.draws |= {draw.row: replace(draw, drawn=PICKED) for draw in smaller}
        if unknown:
            notes.append(
                f"{len(unknown):,} labelled memes do not say how they were drawn, so they cannot speak for the others. "
                "If they are a simple random sample, add --assume-random."
            )
        if smaller:
            notes.append(
                f"{len(smaller):,} memes were drawn when the corpus had {smaller[0].corpus_size:,}, so they cannot "
                f"speak for the {coding.size:,} that it has now."
            )
    drawn = [row for row, draw in coding.draws.items() if draw.by_chance]
    blank = sum(row not in coding.votes for row in drawn)
    if blank == len(drawn):
        cause = f"None of the {len(coding.votes):,} labelled memes is known to be drawn at random."
        advice = f"Label the {blank:,} that were." if blank else f"To draw some: meme suggest {data} --random"
        raise MemeError(" ".join([cause, *notes, advice]))
    if blank:
        notes.append(
            f"{blank:,} of the {len(drawn):,} memes drawn by chance have no label. The estimate assumes that they are "
            "like the others, which is wrong if the hard ones were skipped."
        )
    return notes


def _was_smaller(draw: Draw, size: int) -> bool:
    return (draw.corpus_size or size) < size * (1 - _NEGLIGIBLE)


def _check_complete(sample: Sample, assume_random: bool) -> None:
    if sample.unaccounted > max(_OPEN_TABS, _NEGLIGIBLE * sample.size) and not assume_random:
        raise MemeError(
            f"{sample.unaccounted:,} memes that were labelled or drawn in earlier rounds are in none of these tables, "
            "and later draws could not reach them. Give every round's table, each with --labels. If they are lost, "
            "--assume-random takes them to be like the rest."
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
    sample: Sample, predictions: np.ndarray | None, breakdown: Breakdown, classes: list[str]
) -> dict[str, Any]:
    names, group_of = breakdown.names, breakdown.group_of
    shares = estimate_shares(sample, predictions, group_of)
    sizes = np.bincount(group_of)
    drawn = np.bincount(group_of[sample.rows[sample.by_chance]], minlength=len(names))
    groups = {
        name: {"memes": int(sizes[place]), "drawn": int(drawn[place]), "shares": _by_label(shares.take(place), classes)}
        for place, name in enumerate(names)
    }
    differences = []
    for group, other in breakdown.comparisons():
        gap = difference(shares.take(group), shares.take(other))
        if not np.isnan(gap.estimate).any():
            differences.append({"group": names[group], "minus": names[other], "shares": _by_label(gap, classes)})
    return {"by": breakdown.title, "is_time": breakdown.is_time, "groups": groups, "differences": differences}


def _method(sample: Sample, is_census: bool) -> str:
    if is_census:
        return (
            f"All {sample.size:,} memes of this corpus are labelled, so after the finite-population correction the "
            "shares are exact. If they are a sample, give the whole corpus as DATA and this table as --labels."
        )
    drawn, others = sample.by_chance.sum(), (~sample.by_chance).sum()
    rest = f" The other {others:,} labels train the model and stand for no meme but their own." if others else ""
    return (
        f"Shares of this corpus of {sample.size:,} memes, not of memes at large: the 95% intervals have the "
        "finite-population correction. They come from prediction-powered inference, in which a cross-fitted model's "
        f"answers are corrected by {drawn:,} memes drawn by chance.{rest}"
    )


def _label_notes(coding: Coding, sample: Sample) -> list[str]:
    notes = []
    if ties := int((sample.truth % 1 > 0).any(1).sum()):
        notes.append(f"The coders' votes tie on {ties:,} memes. Each counts in equal parts for the tied answers.")
    counts = label_counts(coding)
    common = [name for name, count in counts.items() if count > 2]
    for name in (name for name, count in counts.items() if 0 < count <= 2):
        if alike := get_close_matches(name, common, 1, cutoff=0.85):
            notes.append(f"The rare label {name!r} counts as a class of its own. Is it a slip for {alike[0]!r}?")
    return notes
