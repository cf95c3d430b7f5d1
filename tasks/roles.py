"""Entity roles in memes, in the HVVMemes layout."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from ..support import limits
from ..tables.columns import LABEL_SHAPES, ColumnChooser
from ..tables.options import DataOptions
from ..tables.table import ImageRef, Row, Table, cell_list
from .base import Answer, Dataset, Task
from .items import Example, Item
from .words import plain, words

ROLES = ("hero", "villain", "victim", "other")
_EXCERPT_WORDS = 40
_WATERMARK = re.compile(r"\.(com|net|org)\b|^https?:|^www\.")


class Roles(Task):
    name = "roles"
    columns = frozenset({"ocr", "image", "entity_list", *ROLES})
    labels = ROLES
    query = "entity"
    requires_text = True
    probes: ClassVar[Mapping[str, tuple[str, str]]] = {"praise": ("{context}", "{query} is good.")}
    question = "Meme: {context}\nIs {query} a hero, villain, victim or neutral?"
    instruction = "What is the category of {query} between hero, villain and victim? {context}"
    shortcuts: ClassVar[Mapping[str, tuple[str, ...]]] = {"entity only": ("entity",), "text only": ("text",)}
    caveat = "A role is the meme's portrayal of an entity, as a model estimates it. It is not a fact about anyone."

    @property
    def fixed_columns(self) -> frozenset[str]:
        return frozenset({"entity_list", *ROLES})

    def recognises(self, table: Table, options: DataOptions) -> bool:
        """By lists of names, since a table of one's own may well have a column called `victim`."""
        present = [column for column in ("entity_list", *ROLES[:3]) if column in table.headings]
        has_lists = any(cell_list(cell) is not None for column in present for cell in table.values(column, 200))
        is_complete = "entity_list" in present or len(present) == 3
        return not options.label_column and has_lists and (is_complete or not table.find("label", "labels"))

    def choose_columns(self, chooser: ColumnChooser) -> DataOptions:
        chooser.refuse(self.name, "id_column", "label_column", "missing_label", *LABEL_SHAPES)
        options = replace(chooser.common(), caption_column=chooser.choose("caption"))
        options = replace(options, image_column=chooser.choose("image", lambda: chooser.image(options)))
        text = chooser.choose("text", lambda: chooser.table.find("ocr", "text") or chooser.only_prose(options))
        return replace(options, text_column=text)

    def read(self, table: Table, split: str, options: DataOptions) -> Iterator[Item]:
        image, text, caption = map(table.named, (options.image_column, options.text_column, options.caption_column))
        for row in table:
            stored = row.cells.get(image or "")
            ref = stored if isinstance(stored, ImageRef) else ImageRef(row.text(image))
            if not (name := ref.name):
                raise row.error("`image` is missing; give the image's file name")
            if any(row.cells.get(role) not in (None, "") for role in ROLES):
                pairs = [(entity, role) for role in ROLES for entity in _entities(row, role)]
            elif row.cells.get("entity_list") is not None:
                pairs = [(entity, None) for entity in _entities(row, "entity_list")]
            else:
                raise row.error("it has neither the four role lists nor `entity_list`")
            if len(pairs) > limits.ENTITIES_PER_MEME:
                raise row.error(f"{len(pairs):,} entities, past the limit of {limits.ENTITIES_PER_MEME:,} a meme")
            texts = {field: row.text(column) for field, column in (("text", text), ("caption", caption)) if column}
            yield Item(name, row.line, texts, {"image": ref}, _examples(name, pairs))

    def bare_item(self, name: str, image: ImageRef, text: str, queries: Sequence[str]) -> Item:
        return Item(name, 0, {"text": text}, {"image": image}, _examples(name, [(query, None) for query in queries]))

    def excerpt(self, context: str, query: str) -> str:
        """The words around the entity's first mention, without watermarks."""
        kept = [word for word in context.lower().split() if not _WATERMARK.search(word)]
        name = {word for word in words(query) if len(word) > 2}
        mention = next((place for place, word in enumerate(kept) if name & set(words(word))), 0)
        start = max(0, min(mention - _EXCERPT_WORDS // 2, len(kept) - _EXCERPT_WORDS))
        return " ".join(kept[start : start + _EXCERPT_WORDS])

    def fixed_answers(self, data: Dataset) -> np.ndarray:
        return np.array([-1 if entity.strip() else ROLES.index("other") for entity in data.queries], np.int64)

    def signals(self, data: Dataset) -> dict[str, Sequence[float]]:
        repeats = np.bincount(data.mention_sets)[data.mention_sets].tolist()
        rows = [_mentions(*row) for row in zip(data.queries, data.contexts, data.peers, repeats, strict=True)]
        return {name: [row[name] for row in rows] for name in _mentions("", "", [], 1)}

    def records(self, data: Dataset, answers: list[Answer]) -> list[dict[str, Any]]:
        memes = [{"image": item.id, **{role: [] for role in ROLES}, "probabilities": {}} for item in data.items]
        for answer in answers:
            meme, entity = memes[data.item_of[answer.row]], answer.name
            meme.setdefault(answer.label, []).append(entity)
            meme["probabilities"][entity] = answer.probabilities
            meme |= {name: meme.get(name) or note for name, note in answer.notes.items()}
        return [meme | {"OCR": item.texts.get("text", "")} for meme, item in zip(memes, data.items, strict=True)]

    def submission(self, records: list[dict[str, Any]]) -> tuple[str, str]:
        lines = [json.dumps({key: record[key] for key in ("image", *ROLES)}) + "\n" for record in records]
        return "answer.jsonl", "".join(lines)


def _entities(row: Row, column: str) -> list[str]:
    if row.cells.get(column) in (None, ""):
        return []
    entities = cell_list(row.cells[column])
    if not isinstance(entities, list) or not all(isinstance(entity, str) for entity in entities):
        raise row.error(f'`{column}` must be a list of names, such as ["a name"]')
    return entities


def _examples(meme: str, pairs: Sequence[tuple[str, str | None]]) -> list[Example]:
    """Sorted by name, because the official order gives the labels away."""
    mentions: Counter[str] = Counter()
    examples = []
    for entity, role in sorted(pairs, key=lambda pair: (pair[0].lower(), pair[0])):
        mentions[entity] += 1
        examples.append(Example(f"{meme}#{entity}#{mentions[entity]}", role, {"entity": entity.lower()}, entity))
    return examples


@lru_cache(maxsize=2**14)
def _trigrams(name: str) -> frozenset[str]:
    return frozenset(f" {name} "[start : start + 3] for start in range(len(name) + 1))


def _likeness(first: str, second: str) -> float:
    return len(_trigrams(first) & _trigrams(second)) / len(_trigrams(first) | _trigrams(second))


def _mentions(entity: str, text: str, peers: list[str], repeats: int) -> dict[str, float]:
    """Whether, where and how the caption names the entity, and how it relates to the meme's other entities."""
    name, caption = words(entity), words(text)
    joined, padded = " ".join(name), f" {' '.join(caption)} "
    places = [index for index, word in enumerate(caption) if word in name]
    others = [plain(peer) for peer in peers if peer != entity]
    aliases = [other for other in others if set(other.split()) & set(name)]
    return {
        "named": f" {joined} " in padded,
        "named_within_word": "".join(name) in "".join(caption),
        "share_of_words_named": len(set(name) & set(caption)) / max(len(set(name)), 1),
        "last_word_named": bool(name) and name[-1] in caption,
        "log_mentions": math.log1p(len(places)),
        "first_place": places[0] / len(caption) if places else -1,
        "last_place": places[-1] / len(caption) if places else -1,
        "speaks": bool(name) and f"{name[-1]}:" in text.casefold(),
        "entity_words": len(name),
        "log_entity_characters": math.log1p(len(entity)),
        "plural": joined.endswith("s"),
        "log_caption_words": math.log1p(len(caption)),
        "capitals": sum(map(str.isupper, text)) / max(len(text), 1),
        "question": "?" in text,
        "exclamation": "!" in text,
        "log_entities": math.log1p(len(others)),
        "alone": not others,
        "others_named": sum(f" {other} " in padded for other in others) / max(len(others), 1),
        "aliases": len(aliases),
        "longer_alias": any(len(alias) > len(joined) for alias in aliases),
        "shorter_alias": any(len(alias) < len(joined) for alias in aliases),
        "nearest_spelling": max((_likeness(joined, other) for other in others), default=0),
        "repeated": repeats > 1,
    }
