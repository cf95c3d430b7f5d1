"""Images alone as a model's input: their items, and the entities that their text suggests."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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
from .entities import Propose


def _bare_item(task: Task, name: str, image: ImageRef | None, text: str, queries: Sequence[str]) -> Item:
    if image is None:
        raise MemeError(f"{name} is empty. Give a path or a PIL image.")
    item = task.bare_item(image.name, image, text, queries)
    if item is None:
        raise MemeError(f"A {task.name} model cannot label a bare image. Give it a table.")
    return item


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
