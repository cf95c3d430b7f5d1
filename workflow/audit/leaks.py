"""What a validation or test split shares with the splits that a model learns from."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations

import numpy as np

from ...featurize import Corpus
from ...featurize.reposts.cached import find_copies
from ...report.wording import listed, metric_name, percent, sentences, with_share
from ...support.errors import counted
from ...tasks.base import DEVELOPMENT
from ...tasks.folds import number
from ...tasks.near_copies import core_text
from .check import Check, field_name, item_noun
from .probes import Probes
from .reposts import SPLITS, crossing_reposts

_RELATED = "related in any way"

_Pairs = Mapping[tuple[str, str], Corpus]
"""By an earlier split and a later one: their rows."""


def leaks(corpus: Corpus, probes: Probes) -> list[Check]:
    """`corpus` has every split. No test label is read."""
    present = [split for split in SPLITS if split in corpus.data.split_names]
    if len(present) == 1:
        return [_within_one_split(probes.corpus)]
    pairs = {pair: _two_splits(corpus, pair, probes) for pair in combinations(present, 2)}
    return [_duplicates(pairs, probes), *crossing_reposts(pairs.values())]


def _two_splits(corpus: Corpus, splits: tuple[str, str], probes: Probes) -> Corpus:
    """The rows that `run` or `evaluate` would set side by side, so that no third split relates any."""
    if splits == DEVELOPMENT:
        return probes.corpus
    used = {id(item) for item in probes.corpus.data.items if item.split in splits}
    return corpus.where(lambda item: id(item) in used or (item.split == "test" and bool(item.examples)))


def _within_one_split(corpus: Corpus) -> Check:
    noun, total = item_noun(corpus.data), len(corpus.data.items)
    group_of_item = corpus.groups[np.unique(corpus.data.item_of, return_index=True)[1]]
    related = int((np.bincount(group_of_item)[group_of_item] > 1).sum())
    finding = "There is only one split, so nothing leaks between splits."
    if related:
        finding += (
            f" Of its {counted(total, noun)}, {with_share(related, total)} share a text, a picture or a group with "
            "another. meme keeps these in one fold; if you split the data yourself, keep them together too."
        )
    return Check("Duplicates across splits", [], [], finding=finding)


def _duplicates(pairs: _Pairs, probes: Probes) -> Check:
    data = probes.corpus.data
    noun, cells, counts = item_noun(data), [], {}
    for (earlier, later), corpus in pairs.items():
        total = sum(item.split == later for item in corpus.data.items)
        shared = {name: _sharing(corpus, values, earlier) for name, values in _comparable_columns(corpus).items()}
        shares = {name: with_share(len(set(corpus.data.item_of[rows])), total) for name, rows in shared.items()}
        cells.append({"splits": f"{later} in {earlier}", f"{noun}s": f"{total:,}", **shares})
        if earlier == "train" and len(shared[_RELATED]):
            examples = f", with {counted(len(shared[_RELATED]), 'example')}," if any(data.names) else ""
            counts[later] = f"{shares[_RELATED]} of the {total:,} {later} {noun}s{examples}"
    header = sorted(dict.fromkeys(name for row in cells for name in row), key=_RELATED.__eq__)

    note = (
        f"How many {noun}s of the first split named have a match in the second. Texts match whatever their case, "
        "punctuation, links and mentions. Related ones are those that folds keep together: they share a text or most "
        f"of one, a picture or a group, directly or through others. A placeholder that many {noun}s have relates none."
    )
    if any(data.names):
        note += f" Memes with no {data.task.query} are left out."
    if not data.task.images_link:
        note += " In this task, a shared picture alone does not relate two."
    if counts:
        effect = _effect(probes) if "val" in counts else ""
        finding = sentences(
            f"Leak found: {listed(counts.values())} repeat, or are related to, a training {noun}.", effect
        )
    else:
        later = " or ".join(dict.fromkeys(split for _, split in pairs))
        finding = f"No leak found: no {later} {noun} repeats, or is related to, a training {noun}."
    return Check(
        "Duplicates across splits", header, [[row.get(name, "") for name in header] for row in cells], note, finding
    )


def _comparable_columns(corpus: Corpus) -> dict[str, np.ndarray]:
    """(examples,) numbers, equal where two examples match in that way, and -1 where there is nothing to match."""
    data, task = corpus.data, corpus.data.task
    columns: dict[str, Sequence[Hashable | None]] = {
        "same in all": [content or None for content in corpus.word_and_image_hashes.tolist()]
    }
    # An entity is meant to come back in many memes, but a claim is not.
    for name in filter(None, [task.context, task.query if task.long_context else None]):
        if any(data.column(name)):
            columns[f"same {field_name(name)}"] = [core_text(text) or None for text in data.column(name)]
    columns |= {f"same {field_name(name)} file": keys for name, keys in corpus.image_keys.items() if any(keys)}
    numbered = {name: number(values) for name, values in columns.items()}
    if any(any(keys) for keys in corpus.image_keys.values()):
        numbered["repost"] = find_copies(corpus).repost[data.item_of]
    if any(item.group for item in data.items):
        numbered["same group"] = number(item.group or None for item in data.items)[data.item_of]
    return numbered | {_RELATED: corpus.groups}


def _sharing(corpus: Corpus, values: np.ndarray, earlier: str) -> np.ndarray:
    """The examples of the other split that have a value of the `earlier` one."""
    is_earlier = corpus.data.splits == earlier
    return np.flatnonzero(~is_earlier & (values >= 0) & np.isin(values, values[is_earlier]))


def _effect(probes: Probes) -> str:
    """How the whole input's validation score moves when the related rows are left out."""
    if not probes.on_validation:
        return "That leaves too little in validation to give an honest score."
    found = probes.whole
    decided, is_clean = found.examples.targets.decided, ~found.examples.related
    with_them, without = (round(found.score_of(probes.metric, kept), 3) for kept in (decided, decided & is_clean))
    return (
        f"A probe of the whole input has a validation {metric_name(probes.metric)} of {percent(with_them)} with them "
        f"and {percent(without)} without, a change of {100 * (without - with_them):+.1f} points."
    )
