"""Pictures that many unlike rows share, as a host's notice that an image was removed is."""

from collections import defaultdict
from collections.abc import Hashable

from ...featurize import Corpus
from ...featurize.reposts.cached import find_copies
from ...report.exhibits import Exhibit
from ...report.wording import with_share
from ...support.errors import counted
from ...tables.table import ImageRef, cell_text
from ...tasks.items import Item
from ...tasks.near_copies import core_text
from ..fetch import MANY_SHARERS
from .check import Check, item_noun

_MOST_SHOWN = 12

_Uses = list[tuple[Item, ImageRef]]


def shared_pictures(corpus: Corpus) -> list[Check]:
    shared = sorted(filter(_is_shared_by_unlike, _uses_by_picture(corpus)), key=len, reverse=True)
    if not shared:
        return []
    noun, total = item_noun(corpus.data), len(corpus.data.items)
    rows, exhibits = [], []
    for uses in shared:
        item, ref = uses[0]
        rows.append([ref.name, with_share(len(uses), total), ", ".join(other.name for _, other in uses[1:4])])
        exhibits.append(Exhibit(cell_text(item.id), "", [ref.path], [f"in {counted(len(uses), noun)}"]))
    finding = (
        f"Of all {counted(total, noun)}, {with_share(len(shared[0]), total)} show the same picture as "
        f"{shared[0][0][1].name}. Look at it: if it is a host's notice that the image was removed, delete those files "
        "and train with --allow-missing-images, or a model will learn from which images were taken down."
    )
    note = f"Each is the picture of at least {MANY_SHARERS} files, in {noun}s whose texts differ."
    header = ["image", f"{noun}s", "the same picture is also"]
    return [Check("Pictures that many share", header, rows, note, finding, exhibits[:_MOST_SHOWN], is_listing=True)]


def _uses_by_picture(corpus: Corpus) -> list[_Uses]:
    """First images go by their reposts, since a host may send its notice in several sizes."""
    items, keys = corpus.data.items, corpus.files.keys
    uses: dict[Hashable, _Uses] = defaultdict(list)
    for item, repost in zip(items, find_copies(corpus).repost.tolist(), strict=True):
        for place, ref in enumerate(item.images.values()):
            if ref and ref.path in keys:
                uses[place, repost if place == 0 and repost >= 0 else keys[ref.path]].append((item, ref))
    return list(uses.values())


def _is_shared_by_unlike(uses: _Uses) -> bool:
    """A meme that went viral keeps its words. Text that was read from the picture itself says nothing here."""
    if len({ref.name for _, ref in uses}) < MANY_SHARERS:
        return False
    texts = {_own_text(item) for item, _ in uses}
    return texts == {""} or len(texts) >= MANY_SHARERS


def _own_text(item: Item) -> str:
    return core_text(" ".join(text for field, text in item.texts.items() if field not in item.read_by_ocr))
