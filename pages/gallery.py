"""A gallery in one file, from which no request leaves."""

from collections.abc import Sequence
from dataclasses import asdict

from .cards import GROUP_EXAMPLES, GROUP_KINDS, PAGE_SIZE, SUMMARY_SIZE, Card, Group, Legend, unique_keys
from .html import render
from .pictures import thumbnails


def gallery_page(
    title: str, cards: Sequence[Card], *, caveat: str = "", groups: Sequence[Group] = (), legend: Legend | None = None
) -> str:
    """Shows `cards` in the order given."""
    embedded = thumbnails(picture.path for card in cards for picture in card.pictures if picture.path)
    number_of: dict[str | None, int] = {path: number for number, path in enumerate(embedded)}
    groups_of: list[list[str]] = [[] for _ in cards]
    for group in groups:
        for member in group.members:
            groups_of[member].append(group.key)

    listed = [
        card.to_json(key, [number_of.get(picture.path) for picture in card.pictures], own_groups)
        for card, key, own_groups in zip(cards, unique_keys(card.id for card in cards), groups_of, strict=True)
    ]
    payload = {
        "pageSize": PAGE_SIZE,
        "summarySize": SUMMARY_SIZE,
        "groupExamples": GROUP_EXAMPLES,
        "legend": asdict(legend or Legend()),
        "cards": listed,
        "pictures": list(embedded.values()),
        "groups": [
            {"key": group.key, "kind": group.kind, "words": group.words, "members": list(map(int, group.members))}
            for group in groups
        ],
    }
    kinds = [kind for kind in GROUP_KINDS if any(group.kind == kind for group in groups)]
    return render("gallery.html", title=title, caveat=caveat, kinds=kinds, payload=payload)
