"""Predictions as a page to browse."""

from collections import Counter, defaultdict
from typing import Any

from ..featurize.data import image_paths
from ..tasks import Dataset
from ..tasks.base import Answer
from ..tasks.tables import cell_text
from .aliases import merge_aliases
from .html import render, thumbnails
from .tables import Table

_MOST_ENTITIES = 40
_SHOWN_CHARACTERS = 500


def shown_text(data: Dataset, texts: dict[str, str]) -> str:
    text = texts.get((data.task.long_context and data.task.query) or data.task.context, "")
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"


def gallery_page(data: Dataset, answers: list[Answer]) -> str:
    pictures, display = thumbnails(image_paths(data)), merge_aliases(answer.name for answer in answers)
    number = {path: index for index, path in enumerate(pictures)}
    cards: list[dict[str, Any]] = [
        {
            "id": cell_text(item.id),
            "text": shown_text(data, item.texts),
            "images": [
                [name.replace("_", " "), number.get(ref.path) if ref else None] for name, ref in item.images.items()
            ],
            "answers": [],
        }
        for item in data.items
    ]
    cast: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for answer in answers:
        card, entity, label = cards[data.item_of[answer.row]], display[answer.name], cell_text(answer.label)
        card["passage"] = answer.notes.get("passage", "")
        # A meme counts once for an entity and a role, however many of its aliases it holds.
        if not any(shown["entity"] == entity and shown["label"] == label for shown in card["answers"]):
            cast[entity][label] += 1
        card["answers"].append(
            {"name": answer.name, "entity": entity, "label": label, "p": round(answer.confidence, 3)}
        )
    labels = list(dict.fromkeys([*data.schema.labels, *(cell_text(answer.label) for answer in answers)]))
    entities = sorted(cast, key=lambda entity: (-cast[entity].total(), entity))
    rows = [[entity or "all", *(str(cast[entity][label]) for label in labels)] for entity in entities[:_MOST_ENTITIES]]
    if data.task.names_entities:
        summary = Table(
            "Who is cast as what", ["entity", *labels], rows, "Counts are memes. Spellings of one name are merged."
        )
    else:
        summary = Table("Answers", ["examples", *labels], rows)
    payload = {"cards": cards, "pictures": list(pictures.values()), "labels": labels}
    shown = entities[:1000] if data.task.names_entities else None
    return render(
        "gallery.html", title="Predictions", caveat=data.task.caveat, summary=summary, entities=shown, payload=payload
    )
