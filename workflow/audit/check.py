"""What every check gives, and the words that they share."""

from dataclasses import dataclass, field

from ...pages.text_tables import TextTable
from ...report.exhibits import Exhibit
from ...tasks import Dataset


@dataclass
class Check(TextTable):
    """A table, with what follows from it in words."""

    finding: str = ""
    exhibits: list[Exhibit] = field(default_factory=list)
    """Memes to show on the page."""
    in_pairs: bool = False
    """Whether each two exhibits belong side by side."""
    is_listing: bool = False
    """Whether the table can be long, so that readers are shown just its first rows."""


def item_noun(data: Dataset) -> str:
    """What the user would call one row of the table."""
    return "meme" if len(data.images) == 1 else "row"


def field_name(name: str) -> str:
    return name.replace("_", " ")
