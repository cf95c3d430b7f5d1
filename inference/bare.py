"""Images alone as a model's input: their items, and the entities that their text suggests."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..artifacts.arrays import State, under, unpack
from ..featurize import Corpus
from ..featurize.catalog import EncoderSpec
from ..featurize.mixing import entries_of
from ..support.errors import MemeError
from ..support.files import content_key
from ..tables.table import ImageRef
from ..tasks import Dataset, Schema, Task
from ..tasks.items import Item
from ..tasks.loading.from_records import IN_MEMORY, image_ref
from ..tasks.words import plain
from ..training.entities.captions import name_form
from ..training.entities.proposer import PROPOSER, Proposer
from .counted_names import KNOWN_NAMES, propose_by_counts

_MOST_ENTITIES = 6
_LEAST_PROBABILITY = 0.3
"""Macro-F1 over (meme, name, role) is level from 0.25 to 0.35, out of fold on HVVMemes."""
Spans = Sequence[Sequence[int]]
Propose = Callable[[str, Spans], list[str]]
"""From a text, and a named-entity model's spans in it, to names."""


def _bare_item(task: Task, name: str, image: ImageRef | None, text: str, queries: Sequence[str]) -> Item:
    if image is None:
        raise MemeError(f"{name} is empty. Give a path or a PIL image.")
    return task.bare_item(image.name, image, text, queries)


def bare_dataset(task: Task, schema: Schema, images: Sequence[Any], texts: Sequence[str] | None) -> Dataset:
    """`images` are paths or PIL images. Each item has one empty query, until its text is known."""
    if texts is not None and len(texts) != len(images):
        raise MemeError(f"There are {len(images)} images but {len(texts)} texts. Give one text for each image.")
    items = []
    for place, image in enumerate(images):
        name = f"image {place}"
        items.append(_bare_item(task, name, image_ref(image, name), texts[place] if texts else "", [""]))
    return Dataset(task, schema, IN_MEMORY, items, {IN_MEMORY: items}, is_bare=True)


def _asked_and_proposed(asked: Sequence[str], proposed: Sequence[str]) -> list[str]:
    """Each name once, in the user's spelling if they asked for it."""
    distinct = {name.lower(): name for name in asked}
    taken = set(map(plain, asked))
    return [*distinct.values(), *(name for name in proposed if plain(name) not in taken)]


def with_proposed_entities(corpus: Corpus, asked: Sequence[str], propose: Propose, ner: str | None) -> Corpus:
    """Each image gets an example for each `asked` name, and for each name that its text suggests."""
    data = corpus.data
    (encoder,) = corpus.encode([EncoderSpec("ner", ner)])
    texts = [text for text in dict.fromkeys(data.contexts) if text.strip()]
    stored = entries_of(corpus.cache, encoder, "text-names").read([content_key(text) for text in texts])
    proposed = {text: propose(text, json.loads(spans.tobytes())) for text, spans in zip(texts, stored, strict=True)}
    items = []
    for item, text in zip(data.items, data.contexts, strict=True):
        names = _asked_and_proposed(asked, proposed.get(text, []))
        made = _bare_item(data.task, item.id, item.images["image"], text, names)
        items.append(replace(item, texts=made.texts, examples=made.examples))
    return corpus.with_data(replace(data, items=items))


def propose(text: str, named: Spans, proposer: Proposer) -> list[str]:
    """The likeliest names. A training name is spelled as in training, and a new one as in the text."""
    probabilities = proposer.probabilities(text, {name_form(text[start:end]) for start, end in named})
    return [name for name, probability in probabilities.items() if probability >= _LEAST_PROBABILITY][:_MOST_ENTITIES]


def stored_proposer(weights: Iterable[State]) -> Propose:
    """The first learned proposer among the weights of a model's parts. Failing that, their counts of names."""
    counts = {}
    for state in weights:
        if learned := under(PROPOSER, state):
            return partial(propose, proposer=Proposer.restored(learned))
        if KNOWN_NAMES in state:
            counts = unpack(state[KNOWN_NAMES])
    return partial(propose_by_counts, known=counts)
