"""From a corpus to the examples that training may see, in an order that owes nothing to the table's."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..artifacts.examples import Examples, shared_with_training
from ..artifacts.manifest import DataRecord
from ..cache import Cache
from ..cache.cache import read_record, write_record
from ..featurize import Corpus
from ..featurize.related import hashes_of, relations_of, repeat_hashes
from ..featurize.resolved import hash_values, key_numbers, per_corpus
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import content_key, digest
from ..tables.table import label_key
from ..tasks import Dataset
from ..tasks.base import DEVELOPMENT
from ..tasks.folds import number
from ..tasks.items import Item
from ..tasks.metrics import SINGLE_LABEL_METRICS

_DATA_LOCATIONS = "data"


def check_trainable(data: Dataset) -> None:
    """Quick enough to call before any encoding."""
    train = np.flatnonzero((data.splits == "train") & data.targets.labelled)
    if not len(train):
        raise MemeError(data.label_question or f"{data.path} has no labelled training examples. Add some.")
    if not filled_fields(data):
        raise MemeError(f"{data.path} has no text or image in any row. See --text-column and --image-column.")
    truth = data.targets.truth[train]
    if (truth == truth[0]).all():
        raise MemeError(f"{data.path}: every training example has the same label. Training needs at least two.")
    if data.schema.multi_label and data.schema.metric in SINGLE_LABEL_METRICS:
        raise MemeError(f"{data.schema.metric} is for single labels, but {data.path} has several. Try micro-f1.")


def labelled(corpus: Corpus) -> Corpus:
    """The labelled training and validation examples, which are all that training may see."""
    check_trainable(corpus.data)
    return corpus.where(lambda item: item.split in DEVELOPMENT and _is_labelled(item))


def development(corpus: Corpus) -> Corpus:
    """The `labelled` examples sorted by hash, so that no result depends on the order of the rows."""
    corpus = labelled(corpus)
    data = corpus.data
    order = np.lexsort(_item_hashes(corpus)[::-1])
    return corpus.with_data(replace(data, items=[data.items[item] for item in order.tolist()]))


def in_view(corpus: Corpus, view: str | None, usual: str | None = None) -> Corpus:
    """With the coarser labels `view`, else those of a model's `usual` view where the task has it."""
    return _viewed(corpus, view or (usual if usual in corpus.data.task.views else None))


@per_corpus
def _viewed(corpus: Corpus, view: str | None) -> Corpus:
    return corpus.viewed(view)


def _is_labelled(item: Item) -> bool:
    return bool(item.examples) and all(example.votes for example in item.examples)


def _item_hashes(corpus: Corpus) -> np.ndarray:
    """(2, items): a hash of all that is known of each item but its labels, and one of its labels."""
    data = corpus.data
    names = [label_key(label) for label in data.task.labels or data.schema.labels]
    ballots = [example.votes for item in data.items for example in item.examples]
    named = {votes: tuple(sorted(sorted(names[i] for i in vote.classes) for vote in votes)) for votes in set(ballots)}
    labels = key_numbers([content_key(repr(named[votes])) for votes in dict.fromkeys(ballots)])[number(ballots)]
    settings = [(item.split, item.group, *(ref.url for ref in item.images.values() if ref)) for item in data.items]
    hashes = np.stack([hash_values(settings, repr), np.zeros(len(data.items), np.int64)])
    # Sums wrap around. The product ties each label to its own example.
    np.add.at(hashes[0], data.item_of, corpus.contents)
    np.add.at(hashes[1], data.item_of, labels * (corpus.contents | 1))
    return hashes


@per_corpus
def examples_of(corpus: Corpus) -> Examples:
    data = corpus.data
    in_training = data.splits == "train"
    relations = relations_of(corpus)
    query = hash_values(data.queries) if any(data.names) else np.zeros(len(data), np.int64)
    return Examples(
        multi_label=data.schema.multi_label,
        split=data.splits,
        shares=data.targets.shares,
        item=data.item_of,
        group=corpus.group_keys,
        mention_set=data.mention_sets if data.task.query else np.arange(len(data)),
        fixed=data.task.fixed_answers(data),
        repeat=shared_with_training(repeat_hashes(corpus), in_training),
        related=relations.to_training(in_training),
        known_name=shared_with_training(query, in_training),
        known_template=relations.has_known_template(in_training),
        content=corpus.contents,
        text=corpus.text_hashes,
        image=corpus.image_hashes,
        query=query,
        plain_hash=corpus.plain_hashes(),
        hashes=hashes_of(corpus),
    )


def filled_fields(data: Dataset) -> list[str]:
    """A column of blanks teaches nothing, so a model must not ask for it later."""
    return [name for name, cells in (*data.texts.items(), *data.images.items()) if any(cells)]


@per_corpus
def data_record(corpus: Corpus) -> DataRecord:
    """`corpus` is a `development` one."""
    data = corpus.data
    return DataRecord(
        hash=content_key(_item_hashes(corpus).tobytes()).hex(),
        fields=filled_fields(data),
        class_counts=data.targets.truth[data.rows("train")].sum(0).tolist(),
        masked_images=len(corpus.masked_images),
        model_labelled=data.model_labelled_splits,
    )


def note_oddities(corpus: Corpus) -> None:
    data, examples = corpus.data, examples_of(corpus)
    if not len(data.rows("val")):
        say("There is no validation table. Scores are out of fold, and the saved model learns from every label.")
    if (masked := len(corpus.masked_images)) and not corpus.files.has_named_missing:
        say(f"{masked:,} images are missing and masked.")
    for split in data.split_names:
        counts = data.targets.truth[data.rows(split)].sum(0)
        if absent := [label for label, count in zip(data.schema.labels, counts, strict=True) if not count]:
            say(f"The {split} split has no examples of: {first_few(absent)}. These classes are absent from it.")
    if repeats := int(examples.repeat.sum()):
        say(f"{repeats:,} validation examples repeat a training example. Scores leave them out.")
    if ties := int((~data.targets.decided).sum()):
        say(f"The votes on {ties:,} examples are tied. They are trained on, but not scored.")


def remember_data(corpus: Corpus) -> None:
    """The cache keeps where a `development` corpus was read, unless it is read-only. A model holds no path."""
    data_hash = data_record(corpus).hash
    if last_seen(corpus.cache, data_hash) != corpus.data.path:
        with suppress(MemeError):
            write_record(_record_path(corpus.cache, data_hash), {"path": str(corpus.data.path)})


def last_seen(cache: Cache, data_hash: str) -> Path | None:
    """What is there now may be other data, so the caller must match it by content."""
    with suppress(FileNotFoundError, MemeError, KeyError):
        return Path(read_record(_record_path(cache, data_hash))["path"])
    return None


def _record_path(cache: Cache, data_hash: str) -> Path:
    return cache.child(_DATA_LOCATIONS) / f"{digest(data_hash)}.json"
