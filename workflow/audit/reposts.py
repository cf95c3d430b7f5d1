"""Reposts that cross from one split to another, side by side and with their labels."""

from collections.abc import Collection, Sequence

import numpy as np

from ...featurize import Corpus
from ...featurize.reposts.cached import find_copies
from ...report.exhibits import Exhibit
from ...report.wording import with_share
from ...support.errors import counted
from ...tables.table import cell_text, label_key
from ...tasks import Dataset
from ...tasks.base import DEVELOPMENT
from ...tasks.items import Item
from ...tasks.memes import first_image
from .check import Check

SPLITS = ("train", "val", "test")
_MOST_PAIRS_SHOWN = 12

_Pair = tuple[Item, Item]
"""A repost, and its original in an earlier split."""


class _Labels:
    """Of the training and validation items, by the name that each is about. "" stands for a whole meme."""

    def __init__(self, data: Dataset) -> None:
        self._of: dict[int, dict[str, set[str]]] = {}
        development = data.only(DEVELOPMENT)
        targets = development.targets
        # Where a picture relates no rows, the label is not about it.
        for row in np.flatnonzero(targets.decided & data.task.images_link).tolist():
            by_name = self._of.setdefault(id(development.items[development.item_of[row]]), {})
            classes = (data.schema.labels[place] for place in np.flatnonzero(targets.truth[row]))
            by_name.setdefault(label_key(development.names[row]), set()).update(classes)

    def shared_names(self, pair: _Pair) -> list[str]:
        first, second = (self._of.get(id(item), {}) for item in pair)
        return sorted(first.keys() & second.keys())

    def differ(self, pair: _Pair) -> bool:
        first, second = (self._of.get(id(item), {}) for item in pair)
        return any(first[name] != second[name] for name in self.shared_names(pair))

    def in_words(self, item: Item, pair: _Pair) -> str:
        """Those that the other of the pair can be compared with."""
        labels = {name: ", ".join(sorted(self._of[id(item)][name])) or "(none)" for name in self.shared_names(pair)}
        return "; ".join(f"{name}: {label}" if name else label for name, label in labels.items())


def crossing_reposts(corpora: Collection[Corpus]) -> list[Check]:
    """Each of `corpora` has two splits, and the first has the earliest two."""
    corpus = next(iter(corpora))
    labels = _Labels(corpus.data)

    def kind(pair: _Pair) -> str:
        keys = {corpus.files.keys[ref.path] for item in pair if (ref := first_image(item))}
        return "same file" if len(keys) == 1 else "edited copy"

    by_repost: dict[int, _Pair] = {}
    for pair in (pair for each in corpora for pair in _pairs(each)):
        by_repost.setdefault(id(pair[0]), pair)
    if not by_repost:
        return []
    pairs = sorted(by_repost.values(), key=lambda pair: (not labels.differ(pair), kind(pair)))
    header = ["id", "split", "repost of", "its split", "kind"]
    rows = [[*(cell for item in pair for cell in (cell_text(item.id), item.split)), kind(pair)] for pair in pairs]
    if labelled := [pair for pair in pairs if labels.shared_names(pair)]:
        header += ["label", "its label"]
        rows = [[*row, *(labels.in_words(item, pair) for item in pair)] for row, pair in zip(rows, pairs, strict=True)]

    note = (
        "A repost is the same meme, perhaps resized, cropped, recompressed or watermarked. "
        "Pairs whose labels differ come first, and then edited copies."
    )
    later = len({id(item) for each in corpora for item in each.data.items if item.split != "train"})
    finding = _on_labels(labelled, labels) if corpus.data.task.images_link else _uncounted(len(pairs), later)
    exhibits = _exhibits(corpus.data, pairs, labels)
    return [Check("Reposts across splits", header, rows, note, finding, exhibits, in_pairs=True, is_listing=True)]


def _pairs(corpus: Corpus) -> list[_Pair]:
    items, group_of = corpus.data.items, find_copies(corpus).repost
    reposted = np.flatnonzero(group_of >= 0).tolist()
    original_of: dict[int, Item] = {}
    pairs = []
    for item in sorted(reposted, key=lambda item: (SPLITS.index(items[item].split), items[item].line)):
        original = original_of.setdefault(int(group_of[item]), items[item])
        if original.split != items[item].split:
            pairs.append((items[item], original))
    return pairs


def _exhibits(data: Dataset, pairs: Sequence[_Pair], labels: _Labels) -> list[Exhibit]:
    first_of_original: dict[int, _Pair] = {}
    for pair in pairs:
        first_of_original.setdefault(id(pair[1]), pair)
    exhibits = [
        Exhibit.of(data, item, [f"in {item.split}", *filter(None, [labels.in_words(item, pair)])])
        for pair in list(first_of_original.values())[:_MOST_PAIRS_SHOWN]
        for item in pair
    ]
    for exhibit in exhibits:
        del exhibit.image_paths[1:]  # Only first images are compared.
    return exhibits


def _on_labels(labelled: Sequence[_Pair], labels: _Labels) -> str:
    if not labelled:
        return ""
    pairs = f"the {counted(len(labelled), 'pair')} of reposts in training and validation"
    if differing := sum(map(labels.differ, labelled)):
        return (
            f"The labels differ in {with_share(differing, len(labelled))} of {pairs}. The same meme was labelled in "
            "two ways, so other labels are likely to be as unsure, and that limits any model's score."
        )
    return f"The labels agree in all of {pairs}."


def _uncounted(count: int, later: int) -> str:
    return (
        f"Of the {counted(later, 'row')} outside training, {with_share(count, later)} show a picture that an earlier "
        "split has too. In this task that is not counted as a leak, but a model could learn such pictures."
    )
