"""A model's answers as cards, and as a page to browse."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..support.errors import counted
from ..tables.table import cell_text
from ..tasks import Dataset
from ..tasks.base import Answer
from ..tasks.items import Item
from ..tasks.memes import caption_field
from .aliases import alias_table, counted_as
from .cards import Card, Legend, Picture, Quote, Verdict
from .gallery import gallery_page

NO_LABEL = "(none)"


def shown_text(data: Dataset, texts: Mapping[str, str]) -> str:
    return texts.get(caption_field(data), "")


def item_card(data: Dataset, item: Item) -> Card:
    pictures = [Picture(name.replace("_", " "), ref.path if ref else None) for name, ref in item.images.items()]
    other_texts = {name: text for name, text in item.texts.items() if text and name != caption_field(data)}
    return Card(cell_text(item.id), shown_text(data, item.texts), pictures, other_texts)


def _verdicts(answer: Answer, entity: str) -> list[Verdict]:
    if not isinstance(answer.label, list | tuple):
        return [Verdict(cell_text(answer.label), answer.confidence, answer.name, entity)]
    labels = [cell_text(label) for label in answer.label] or [NO_LABEL]
    return [Verdict(label, answer.probabilities.get(label, answer.confidence), answer.name, entity) for label in labels]


def _quote(notes: Mapping[str, Any]) -> Quote | None:
    if passage := notes.get("deciding_passage"):
        points = round(100 * notes["passage_effect"])
        return Quote(f"Deciding passage: without it, the answer loses {counted(points, 'point')}", passage)
    return Quote("Nearest passage", notes["passage"]) if notes.get("passage") else None


def answered_cards(
    data: Dataset, answers: Sequence[Answer], classes: Sequence[str], aliases: Mapping[str, str]
) -> tuple[list[Card], Legend]:
    """One card for each item of `data`."""
    cards = [item_card(data, item) for item in data.items]
    entity_of = counted_as((answer.name for answer in answers), aliases)
    for answer in answers:
        card = cards[data.item_of[answer.row]]
        card.quote = _quote(answer.notes)
        card.verdicts = [*card.verdicts, *_verdicts(answer, entity_of[answer.name])]
        card.probabilities = {**card.probabilities, answer.name: answer.probabilities}

    given = (verdict.label for card in cards for verdict in card.verdicts)
    labels = list(dict.fromkeys([*classes, *given]))
    if not any(data.names):
        return cards, Legend(labels)
    mentions = Counter(entity_of[answer.name] for answer in answers if answer.name.strip())
    entities = [entity for entity, _ in mentions.most_common()]
    other_names = [(name, entity) for name, entity in entity_of.items() if name != entity and entity]
    return cards, Legend(labels, entities, alias_table(mentions, aliases), other_names)


def predictions_page(
    data: Dataset, answers: Sequence[Answer], aliases: Mapping[str, str] | None = None, warning: str = ""
) -> str:
    cards, legend = answered_cards(data, answers, data.schema.labels, aliases or {})
    return gallery_page("Predictions", cards, caveat=f"{warning} {data.task.caveat}".strip(), legend=legend)
