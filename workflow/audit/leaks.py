"""What a validation or test split shares with the splits that a model learns from."""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from ...featurize import Corpus
from ...featurize.memes import first_image
from ...featurize.reposts import repost_groups
from ...report.exhibits import Exhibit
from ...report.wording import listed, metric_name, percent, sentences, with_share
from ...tasks.folds import number
from ...tasks.items import Item
from ...tasks.reading.account import counted
from ...tasks.tables import cell_text
from ...tasks.words import wording
from .check import Check, field_name, item_noun
from .probes import Probes

_SPLITS = ("train", "val", "test")
_MOST_PAIRS_SHOWN = 12
_RELATED = "related in any way"


def leaks(corpus: Corpus, probes: Probes) -> list[Check]:
    """`corpus` has every split. Only inputs are compared, never labels."""
    present = [split for split in _SPLITS if split in corpus.data.split_names]
    if len(present) == 1:
        return [_within_one_split(probes.corpus)]
    corpus = corpus.where(lambda item: item.split in present and bool(item.examples))
    return [_duplicates(corpus, present, probes), *_reposts(corpus)]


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


def _duplicates(corpus: Corpus, splits: Sequence[str], probes: Probes) -> Check:
    data, noun = corpus.data, item_noun(corpus.data)
    columns = _comparable_columns(corpus)
    rows, leaking = [], {}
    for earlier, later in combinations(splits, 2):
        total = sum(item.split == later for item in data.items)
        shared = {name: _items_sharing(corpus, values, earlier, later) for name, values in columns.items()}
        rows.append(
            [f"{later} in {earlier}", f"{total:,}", *(with_share(len(each), total) for each in shared.values())]
        )
        if earlier == "train" and len(shared[_RELATED]):
            leaking[later] = shared[_RELATED], total

    note = (
        f"How many {noun}s of the first split named have a match in the second. Texts match whatever their case and "
        "punctuation. Related ones are those that folds keep together: they share a text, a picture or a group, "
        f"directly or through others. A placeholder that many {noun}s have relates none."
    )
    if any(data.names):
        note += f" Memes with no {data.task.query} are left out."
    if not data.task.images_link:
        note += " In this task, a shared picture alone does not relate two."
    counts = [
        f"{with_share(len(items), total)} of the {total:,} {split} {noun}s" for split, (items, total) in leaking.items()
    ]
    if leaking:
        effect = _effect(corpus, leaking["val"][0], probes) if "val" in leaking else ""
        finding = sentences(f"Leak found: {listed(counts)} repeat, or are related to, a training {noun}.", effect)
    else:
        finding = f"No leak found: no {' or '.join(splits[1:])} {noun} repeats, or is related to, a training {noun}."
    return Check("Duplicates across splits", ["splits", f"{noun}s", *columns], rows, note, finding)


def _comparable_columns(corpus: Corpus) -> dict[str, np.ndarray]:
    """(examples,) numbers, equal where two examples match in that way, and -1 where there is nothing to match."""
    data, task = corpus.data, corpus.data.task
    columns: dict[str, Sequence[Hashable | None]] = {"same in all": [gist or None for gist in corpus.gists.tolist()]}
    # An entity is meant to come back in many memes, but a claim is not.
    for name in filter(None, [task.context, task.query if task.long_context else None]):
        if any(data.column(name)):
            columns[f"same {field_name(name)}"] = [wording(text) or None for text in data.column(name)]
    columns |= {f"same {field_name(name)} file": keys for name, keys in corpus.image_keys.items() if any(keys)}
    numbered = {name: number(values) for name, values in columns.items()}
    if any(any(keys) for keys in corpus.image_keys.values()):
        numbered["repost"] = repost_groups(corpus)[data.item_of]
    if any(item.group for item in data.items):
        numbered["same group"] = number(item.group or None for item in data.items)[data.item_of]
    return numbered | {_RELATED: corpus.groups}


def _items_sharing(corpus: Corpus, values: np.ndarray, earlier: str, later: str) -> np.ndarray:
    data = corpus.data
    shared = (data.splits == later) & (values >= 0) & np.isin(values, values[data.rows(earlier)])
    return np.unique(data.item_of[shared])


def _effect(corpus: Corpus, leaking_items: np.ndarray, probes: Probes) -> str:
    """How the whole input's validation score moves when the leaking items are left out."""
    found, data = probes.whole, probes.corpus.data
    leaking = {id(corpus.data.items[item]) for item in leaking_items}
    is_clean = np.array([id(data.items[item]) not in leaking for item in data.item_of[found.rows]])
    decided = found.examples.targets.decided
    if not probes.on_validation or not (decided & is_clean).any():
        return "That leaves nothing in validation to give an honest score."
    with_them, without = (round(found.score_of(probes.metric, kept), 3) for kept in (decided, decided & is_clean))
    return (
        f"A probe of the whole input has a validation {metric_name(probes.metric)} of {percent(with_them)} with them "
        f"and {percent(without)} without, a change of {100 * (without - with_them):+.1f} points."
    )


def _crossing_reposts(corpus: Corpus) -> list[tuple[int, int]]:
    """Each item whose picture is a repost of one in an earlier split, with that one."""
    items, group_of = corpus.data.items, repost_groups(corpus)
    in_split_order = sorted(np.flatnonzero(group_of >= 0).tolist(), key=lambda item: _SPLITS.index(items[item].split))
    original_of: dict[int, int] = {}
    pairs = []
    for item in in_split_order:
        original = original_of.setdefault(int(group_of[item]), item)
        if items[original].split != items[item].split:
            pairs.append((item, original))
    return pairs


def _reposts(corpus: Corpus) -> list[Check]:
    items = corpus.data.items

    def kind(pair: tuple[int, int]) -> str:
        keys = {corpus.files.keys[ref.path] for item in pair if (ref := first_image(items[item]))}
        return "same file" if len(keys) == 1 else "edited copy"

    def place(item: int) -> list[str]:
        return [cell_text(items[item].id), items[item].split]

    pairs = sorted(_crossing_reposts(corpus), key=kind)
    rows = [[*place(repost), *place(original), kind((repost, original))] for repost, original in pairs]
    one_for_each_original = list({pair[1]: pair for pair in pairs}.values())
    exhibits = [
        Exhibit.of(corpus.data, items[item], [f"in {items[item].split}"])
        for pair in one_for_each_original[:_MOST_PAIRS_SHOWN]
        for item in pair
    ]
    for exhibit in exhibits:
        del exhibit.image_paths[1:]  # Only first images are compared.
    note = "A repost is the same meme, perhaps resized, cropped, recompressed or watermarked. Edited copies come first."
    header = ["id", "split", "repost of", "its split", "kind"]
    finding = "" if corpus.data.task.images_link else _uncounted_reposts(len(pairs), items)
    check = Check("Reposts across splits", header, rows, note, finding, exhibits, in_pairs=True, is_listing=True)
    return [check] if pairs else []


def _uncounted_reposts(count: int, items: Sequence[Item]) -> str:
    later = sum(item.split != "train" for item in items)
    return (
        f"Of the {counted(later, 'row')} outside training, {with_share(count, later)} show a picture that an earlier "
        "split has too. In this task that is not counted as a leak, but a model could learn such pictures."
    )
