"""How many examples each class has, what is missing, and how the classes differ on the surface."""

from collections import Counter

import numpy as np

from ...featurize import Corpus
from ...report.wording import quoted, sentences, with_share
from ...support.errors import counted
from ...support.language import split_words
from ...tasks import Dataset
from ...tasks.base import DEVELOPMENT
from .check import Check, field_name, item_noun
from .probes import Probes

_FEW_EXAMPLES = 30
_MOST_CATEGORIES = 12
_MOST_LABELS_NAMED = 5


def balance(data: Dataset) -> Check:
    """A row for each class, and a column for each split whose labels may be read."""
    labelled = data.targets.labelled
    truths = {split: data.targets.truth[(data.splits == split) & data.targets.decided] for split in DEVELOPMENT}
    truths = {split: truth for split, truth in truths.items() if len(truth)}
    rows = [
        [label, *(with_share(int(truth[:, place].sum()), len(truth)) for truth in truths.values())]
        for place, label in enumerate(data.schema.labels)
    ]
    if data.schema.multi_label:
        rows.append(["(no label)", *(with_share(int((~truth.any(1)).sum()), len(truth)) for truth in truths.values())])
    rows.append(["(all)", *(f"{len(truth):,}" for truth in truths.values())])

    ties = int((labelled & ~data.targets.decided & np.isin(data.splits, DEVELOPMENT)).sum())
    note = sentences(
        f"An example is one {data.task.query} in one meme." if any(data.names) else "",
        "An example can have several labels, so shares add up to more than 100%." if data.schema.multi_label else "",
        f"Left out are {counted(ties, 'example')} with tied votes." if ties else "",
        "Test labels are not counted.",
    )
    header = ["class", *(f"{split} examples" for split in truths)]
    return Check("Class balance", header, rows, note, _balance_finding(data, truths))


def _balance_finding(data: Dataset, truths: dict[str, np.ndarray]) -> str:
    if "train" not in truths:
        return "The votes on every training example are tied."
    labels, total, counts = data.schema.labels, len(truths["train"]), truths["train"].sum(0)
    shares = [with_share(count, total) for count in counts.tolist()]
    commonest, rarest = (f"“{labels[place]}”, has {shares[place]}" for place in _extremes(counts))
    scored_split = list(truths)[-1]
    few = [label for label, count in zip(labels, truths[scored_split].sum(0), strict=True) if count < _FEW_EXAMPLES]
    named = quoted(few) if len(few) <= _MOST_LABELS_NAMED else f"{len(few)} of the {len(labels)} classes"
    return sentences(
        f"Of {counted(total, 'training example')}, the commonest class, {commonest}. The rarest, {rarest}.",
        f"Scores for {named} will be unsure, with under {_FEW_EXAMPLES} {scored_split} examples." if few else "",
    )


def _extremes(counts: np.ndarray) -> np.ndarray:
    """The places of the highest count and of the lowest, which differ even if the counts do not."""
    return np.argsort(-counts, kind="stable")[[0, -1]]


def missing_images(corpus: Corpus) -> list[Check]:
    data, noun, keys = corpus.data, item_noun(corpus.data), corpus.files.keys
    totals = Counter(item.split for item in data.items)
    lacking = Counter(
        item.split for item in data.items if not all(ref and ref.path in keys for ref in item.images.values())
    )
    if not lacking:
        return []
    rows = [[split, f"{total:,}", with_share(lacking[split], total)] for split, total in totals.items()]
    finding = (
        f"Of all {counted(totals.total(), noun)}, {with_share(lacking.total(), totals.total())} lack an image: "
        "none is named, or it is missing or unreadable."
    )
    return [Check("Missing images", ["split", f"{noun}s", f"{noun}s lacking an image"], rows, finding=finding)]


def classes_compared(probes: Probes) -> list[Check]:
    data = probes.corpus.data
    members = data.targets.truth & (data.targets.decided & (data.splits == "train"))[:, None]
    categories = [_by_category(data, name, values, members) for name, values in data.task.categories(data).items()]
    return [*_means(probes, members), *(check for check in categories if len(check.rows) > 1)]


def _means(probes: Probes, members: np.ndarray) -> list[Check]:
    """`members` is (examples, classes) booleans: the training examples of each class."""
    data, task = probes.corpus.data, probes.corpus.data.task
    words = {name: _words_of(texts) for name, texts in data.texts.items() if any(texts)}
    columns: dict[str, list[float]] = {}
    for name, by_example in words.items():
        columns[f"words in the {field_name(name)}"] = [len(own) for own in by_example]
    meanings = []
    if task.query in words and task.context in words:
        pairs = zip(words[task.query], words[task.context], strict=True)
        columns["word overlap"] = [len(set(query) & set(text)) / max(len(set(query)), 1) for query, text in pairs]
        meanings.append(f"Word overlap is the share of the {task.query}'s words that the {task.context} has too.")
    if probes.image_likeness:
        columns["image similarity"] = probes.image_likeness[0].tolist()
        meanings.append("Image similarity is the cosine of the two images' vectors, 1 for the same picture.")
    if not columns:
        return []

    values = np.array(list(columns.values()), float)
    rows = [
        [label, *(_mean_text(column) for column in values[:, members[:, place]])]
        for place, label in enumerate(data.schema.labels)
    ]
    note = sentences(
        "Means over each class's training examples. A model can lean on a large difference between classes.",
        *meanings,
    )
    return [Check("Means by class", ["class", *columns], rows, note)]


def _words_of(texts: list[str]) -> list[list[str]]:
    by_text = {text: split_words(text) for text in set(texts)}
    return [by_text[text] for text in texts]


def _mean_text(values: np.ndarray) -> str:
    return "" if np.isnan(values).all() else f"{np.nanmean(values):.2f}"


def _by_category(data: Dataset, name: str, values: list[str], members: np.ndarray) -> Check:
    column, rows = np.array(values, object), []
    for value, total in Counter(column[members.any(1)]).most_common(_MOST_CATEGORIES):
        counts = members[column == value].sum(0)
        rows.append([value or "(none)", *(with_share(count, total) for count in counts)])
    note = "Training examples with each of the commonest values. Shares are of the row."
    return Check(f"{field_name(name).capitalize()}s by class", [field_name(name), *data.schema.labels], rows, note)
