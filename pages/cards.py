"""What a gallery shows, whether it is a file or is served by `meme open`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

PAGE_SIZE = 60
SUMMARY_SIZE = 15
GROUP_EXAMPLES = 4
GROUP_KINDS = ("theme", "template", "repost")


@dataclass(frozen=True, slots=True)
class Picture:
    name: str
    path: str | None


@dataclass(frozen=True, slots=True)
class Verdict:
    """One label that a model gave to a meme, or to an entity in it."""

    label: str
    p: float
    name: str = ""
    """The entity as the model was asked about it."""
    entity: str = ""
    """The name under which summaries count it."""


@dataclass(frozen=True, slots=True)
class Quote:
    """A part of a long document, with the reason why it is shown."""

    title: str
    text: str


@dataclass(slots=True)
class Card:
    id: str
    text: str
    pictures: Sequence[Picture] = ()
    fields: Mapping[str, str] = field(default_factory=dict)
    quote: Quote | None = None
    verdicts: Sequence[Verdict] = ()
    probabilities: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Of every class, by entity; "" stands for the meme itself."""

    def to_json(self, key: str, pictures: Sequence[Any], groups: Sequence[str]) -> dict[str, Any]:
        """`pictures` tell the page where to find each of `self.pictures`, or hold None."""
        return {
            "key": key,
            "id": self.id,
            "text": self.text,
            "pictures": [[own.name, place] for own, place in zip(self.pictures, pictures, strict=True)],
            "fields": list(self.fields.items()),
            "quote": self.quote and {"title": self.quote.title, "text": self.quote.text},
            "verdicts": [{"name": v.name, "entity": v.entity, "label": v.label, "p": v.p} for v in self.verdicts],
            "probabilities": [[name, list(by_class.items())] for name, by_class in self.probabilities.items()],
            "groups": groups,
        }


@dataclass(frozen=True)
class Group:
    kind: str
    """One of `GROUP_KINDS`."""
    name: str
    members: Sequence[int]
    """Indexes of cards, the most typical first."""
    words: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class Legend:
    """What a page must know of a model's answers before it has seen any."""

    labels: Sequence[str] = ()
    entities: Sequence[str] | None = None
    """The commonest first; None where answers are about whole memes."""
    alias_table: str = ""
    """The text of a CSV file that the user may fill in."""
    other_names: Sequence[tuple[str, str]] = ()
    """Each name on a card that is counted under another, with that entity."""


def unique_keys(ids: Iterable[str]) -> list[str]:
    """What an address calls each card: its id, numbered if two splits both have it."""
    seen: Counter[str] = Counter()
    keys = []
    for name in ids:
        seen[name] += 1
        keys.append(name if seen[name] == 1 else f"{name}\t{seen[name]}")
    return keys
