"""What `estimate` says beside its figures: how they were made in this study, and what limits them."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from ...outside.sources import Outside
from ...support.errors import counted
from ..labels.coding import Gathered
from ..labels.rounds import label_counts
from ..statistics.draws import WEIGHTED, Coding
from ..statistics.skips import Shares
from ..statistics.weights import Sample

MODEL_LABELLED = "These are shares of a model's answers, not of people's labels. Its errors are in no interval."


def method(coding: Coding, sample: Sample, model_weights: np.ndarray, skipped: int, outside: Outside) -> str:
    """A paragraph for a paper. `model_weights` is (classes,)."""
    if len(sample.rows) == sample.size:
        return (
            f"All {sample.size:,} memes of this corpus are labelled, so after the finite-population correction the "
            "shares are exact. If they are a sample, give the whole corpus as DATA and this table as --labels."
        )
    covered, drawn = sample.covered.sum(), int(sample.by_chance.sum())
    scope = f"this corpus of {sample.size:,} memes, not of memes at large"
    if covered < sample.size:
        scope = f"the covered part, which is {covered:,} of the {sample.size:,} memes of this corpus"
    parts = [
        f"Shares of {scope}.",
        f"They rest on {counted(drawn, 'meme')} drawn {_design(coding, sample)}.",
        _use_of_model(coding.classes, model_weights, outside),
        "The 95% intervals are Wilson's at the effective sample size, with the finite-population correction.",
    ]
    if (strata := len(np.unique(coding.strata[sample.covered]))) > 1:
        parts.append(f"The corpus changed between draws, so they come from {strata} strata, each weighed by its size.")
    if skipped:
        parts.append(f"They span the skipped memes ({skipped:,}) all being in a class, and none being so.")
    if others := len(coding.votes) - drawn:
        parts.append(f"Other labelled memes ({others:,}) stand for no meme but themselves.")
    if copies := len(sample.rows) - len(coding.votes):
        parts.append(f"Identical copies of labelled memes ({copies:,}) share their labels.")
    return " ".join(parts)


def _design(coding: Coding, sample: Sample) -> str:
    draws = [coding.draws[row] for row in sample.rows[sample.by_chance].tolist()]
    weighted = [draw for draw in draws if draw.drawn == WEIGHTED]
    if not weighted:
        return "at random"
    if weighted[0].is_of_own_design:
        return "with the probabilities that their table gives, each weighted by the inverse of its own"
    return "by chance, with known unequal probabilities, and weighted by Des Raj's estimator"


def _use_of_model(classes: Sequence[str], weights: np.ndarray, outside: Outside) -> str:
    used = {name: weight for name, weight in zip(classes, weights.tolist(), strict=True) if weight > 0}
    if not used:
        return "They come from these labels alone: no model had any weight."
    given = ", ".join(f"{weight:.2g} for {name!r}" for name, weight in used.items())
    rest = ", and 0 for the other classes" if len(used) < len(classes) else ""
    inputs = " and ".join(f"the {kind} “{name}”" for kind in outside.kinds for name in outside.of_kind(kind))
    also_read = f" It also read {inputs}, which were made elsewhere." if inputs else ""
    origins = (source.origin for source in outside.answers.values())
    also_read += "".join(f" Those answers came from {origin}." for origin in origins if origin)
    return (
        "They come from prediction-powered inference: those labels correct the answers of a kernel ridge regression, "
        f"cross-fitted over groups of related memes. Its weight was {given}{rest}.{also_read}"
    )


def skip_notes(skipped: int, shares: Shares, classes: Sequence[str]) -> list[str]:
    if not skipped:
        return []
    now, then = (50 * (interval.high - interval.low) for interval in (shares.interval, shares.if_alike))
    widest = int(np.argmax(now - then))
    return [
        f"Skipped: {counted(skipped, 'meme')} drawn by chance. Each share takes them to be like the rest, but its "
        f"interval allows for their being all in the class, or none. Labelling them would narrow that of "
        f"{classes[widest]!r} from ±{now[widest]:.1f} to about ±{then[widest]:.1f} points."
    ]


def coverage_notes(found: Gathered, sample: Sample) -> list[str]:
    if sample.covered.all():
        return []
    coding = found.coding
    waiting = sum(not sample.covered[row] and row not in found.only_shown for row in coding.drawn_by_chance())
    advice = (
        f"Label the {waiting:,} that were drawn from them." if waiting else "`meme suggest --random` draws from them."
    )
    return [
        f"There is no share for the whole corpus yet, since no labelled sample could reach {(~sample.covered).sum():,} "
        f"of its {coding.size:,} memes. {advice}"
    ]


def label_notes(coding: Coding, sample: Sample) -> list[str]:
    notes = []
    if ties := int((sample.truth % 1 > 0).any(1).sum()):
        notes.append(f"The coders' votes tie on {ties:,} memes. Each counts in equal parts for the tied answers.")
    counts = label_counts(coding)
    common = [name for name, count in counts.items() if count > 2]
    for name in (name for name, count in counts.items() if 0 < count <= 2):
        if alike := get_close_matches(name, common, 1, cutoff=0.85):
            notes.append(f"The rare label {name!r} counts as a class of its own. Is it a slip for {alike[0]!r}?")
    return notes
