"""`meme group`: reposts, templates and themes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..featurize.corpus import Corpus
from ..featurize.reposts.cached import find_copies
from ..pages.cards import Group
from ..pages.gallery import gallery_page
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath, write_atomically
from ..tables.writing import write_table
from ..tasks import DataOptions
from ..tasks.folds import first_of_each
from ..tasks.relations import Pictures
from .listing import card, check_fits, check_out, identities, is_page
from .memes import FieldVectors, Memes
from .themes import cluster, default_count, telling_words
from .wordings import by_wording

_TYPICAL_MEMES = 4
_CAPTIONS_PER_THEME = 1000
_READ_PER_THEME = 24
_MOST_READ_FOR_THEMES = 600
_MOST_READ_FOR_REPOSTS = 2000
_CAVEAT = "The groups are a program's estimate. Look through one before you count it."


@dataclass(frozen=True)
class Theme:
    words: list[str]
    typical: list[int]
    """A few items near its centre, no two of one template."""
    members: np.ndarray
    """All its items, the most typical first."""


@dataclass(frozen=True)
class Groups:
    """The arrays are (items,). Groups are numbered from 0, the largest first, and -1 is none."""

    repost: np.ndarray
    template: np.ndarray
    theme: np.ndarray
    themes: list[Theme]

    def for_pages(self) -> list[Group]:
        """Every group, named by its number in the table that `meme group` writes."""
        listed = [
            Group(
                "theme", str(number), [*dict.fromkeys(theme.typical + theme.members.tolist())], ", ".join(theme.words)
            )
            for number, theme in enumerate(self.themes, 1)
        ]
        for kind, groups in (("template", self.template), ("repost", self.repost)):
            listed += [Group(kind, str(number), items.tolist()) for number, items in enumerate(_members(groups), 1)]
        return listed


def find_groups(memes: Memes, count: int | None = None, allow_missing: bool = False) -> Groups:
    """Encodes what the cache lacks. `count` is how many themes to find; by default more for a larger corpus."""
    encoders = memes.encode(allow_missing=allow_missing)
    repost, template = _reposts_and_templates(memes)
    fields = list(memes.read_all(encoders).values())
    distinct, stands_for = _distinct_memes(memes, fields, repost)
    if count is not None and count > len(distinct):
        raise MemeError(f"--themes {count} is more than the {len(distinct):,} different memes. Ask for fewer.")
    count = count or default_count(len(distinct))
    theme = np.full(len(memes), -1)
    if not count:
        return Groups(repost, template, theme, [])

    clustering = cluster(fields, distinct, count)
    themed = stands_for >= 0
    theme[themed] = _largest_first(clustering.theme[stands_for[themed]])
    typicality = clustering.typicality[stands_for]
    members = [items[np.argsort(-typicality[items], kind="stable")] for items in _members(theme)]
    is_distinct = np.isin(np.arange(len(memes)), distinct)
    originals = [items[is_distinct[items]] for items in members]
    # In the order of `distinct`, which is a shuffle: a theme's typical memes would overstate its words.
    words = telling_words(_captions(memes, [distinct[theme[distinct] == number] for number in range(len(members))]))
    typical = [_one_per_template(items, template, _TYPICAL_MEMES) for items in originals]
    return Groups(repost, template, theme, [Theme(*parts) for parts in zip(words, typical, members, strict=True)])


def _reposts_and_templates(memes: Memes) -> Pictures:
    """Pixels cannot tell the same words in another font from other words, so the captions are read if need be."""
    by_pixels, files = find_copies(memes.corpus), memes.corpus.image_keys["image"]
    if "text" in memes.encoders:
        return by_wording(by_pixels, memes.captions, files)
    sharing = np.flatnonzero(np.maximum(*by_pixels) >= 0)
    sharing = sharing[np.argsort(memes.corpus.contents[sharing], kind="stable")]
    if len(sharing) > _MOST_READ_FOR_REPOSTS:
        in_templates = sharing[by_pixels.template[sharing] >= 0]
        sharing = in_templates[first_of_each(by_pixels.repost[in_templates])]
    read = _read_images(memes, sharing.tolist(), "to tell reposts from templates")
    return by_wording(by_pixels, [read.get(item, "") for item in range(len(memes))], files)


def _distinct_memes(memes: Memes, fields: Sequence[FieldVectors], repost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One item for each meme, so that a viral one is no theme by itself; and each item's place among them, or -1.

    They are in the order of their contents' hashes, which is a shuffle that the order of the rows cannot change.
    """
    has_vector = np.zeros(len(memes), bool)
    for vectors in fields:
        has_vector |= vectors.present
    contents = memes.corpus.contents
    items = np.flatnonzero(has_vector)
    items = items[np.argsort(contents[items], kind="stable")]
    meme = np.where(repost[items] >= 0, repost[items], contents[items])
    _, first_of_meme, meme_of = np.unique(meme, return_index=True, return_inverse=True)
    firsts = np.sort(first_of_meme)
    stands_for = np.full(len(memes), -1)
    stands_for[items] = np.searchsorted(firsts, first_of_meme[meme_of])
    return items[firsts], stands_for


def _largest_first(groups: np.ndarray) -> np.ndarray:
    by_size = np.argsort(-np.bincount(groups), kind="stable")
    return np.argsort(by_size)[groups]


def _members(groups: np.ndarray) -> list[np.ndarray]:
    """The items of group 0, of group 1, and so on."""
    by_group = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[by_group], np.arange(groups.max(initial=-1) + 1))
    return np.split(by_group, starts)[1:]


def _one_per_template(items: np.ndarray, template: np.ndarray, count: int) -> list[int]:
    _, firsts = np.unique(template[items], return_index=True)
    kept = template[items] < 0
    kept[firsts] = True
    return items[kept][:count].tolist()


def _captions(memes: Memes, themes: Sequence[np.ndarray]) -> list[list[str]]:
    """Of each theme's first items, enough captions to count words in."""
    if "text" in memes.encoders:
        return [[memes.captions[item] for item in items[:_CAPTIONS_PER_THEME]] for items in themes]
    chosen = [items[: min(_READ_PER_THEME, max(2, _MOST_READ_FOR_THEMES // len(themes)))].tolist() for items in themes]
    read = _read_images(memes, [item for items in chosen for item in items], "to name the themes")
    return [[read.get(item, "") for item in items] for items in chosen]


def _read_images(memes: Memes, items: Sequence[int], purpose: str) -> dict[int, str]:
    """The groups are of use without words, so what stops the reading is only reported."""
    if not items:
        return {}
    say(f"The memes have no captions, so {len(items):,} images are read {purpose}.")
    try:
        read = memes.part(items).with_ocr(allow_missing=True)
    except MemeError as error:
        say(f"They could not be read, so there are no words {purpose}: {error}")
        return {}
    return {item: each.texts["text"] for item, each in zip(items, read.data.items, strict=True)}


def group(
    data: StrPath,
    *,
    out: StrPath | None = None,
    themes: int | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Finds reposts, templates and themes. `out` gets each meme's groups, numbered from 1 with the largest first."""
    if themes is not None and themes < 1:
        raise MemeError(f"--themes must be 1 or more, not {themes}.")
    check_out(out, data, overwrite)
    corpus = Corpus.open(data, cache, options, device=device, outputs=[out])
    memes = Memes.of(corpus.ready(allow_missing=allow_missing_images))
    check_fits(out, len(memes))
    found = find_groups(memes, themes, allow_missing_images)
    if out and is_page(out):
        cards = [card(memes, item, {}) for item in range(len(memes))]
        page = gallery_page("Reposts, templates and themes", cards, caveat=_CAVEAT, groups=found.for_pages())
        write_atomically(Path(out), page)
    elif out:
        numbers = {kind: _from_one(getattr(found, kind)) for kind in ("repost", "template", "theme")}
        write_table(Path(out), identities(memes, range(len(memes))) | numbers)
    return {
        "memes": len(memes),
        "reposts": _counts(found.repost),
        "templates": _counts(found.template) | _wordings(found),
        "themes": [
            {
                "theme": number,
                "memes": len(theme.members),
                "words": theme.words,
                "typical": identities(memes, theme.typical)["id"],
            }
            for number, theme in enumerate(found.themes, 1)
        ],
        "out": out and str(out),
    }


def _from_one(groups: np.ndarray) -> list[int | None]:
    return [number + 1 if number >= 0 else None for number in groups.tolist()]


def _counts(groups: np.ndarray) -> dict[str, int]:
    return {"groups": int(groups.max()) + 1, "memes": int((groups >= 0).sum()), "largest": int((groups == 0).sum())}


def _wordings(found: Groups) -> dict[str, int]:
    """In all templates, and in the largest."""
    of_each_wording = found.template[first_of_each(found.repost)]
    return {"wordings": int((of_each_wording >= 0).sum()), "largest": int((of_each_wording == 0).sum())}
