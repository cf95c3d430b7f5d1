"""Where the cache keeps a served model's replies, and the key of a meme there. `asking/` fills it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..cache import Cache
from ..support.files import content_key
from ..tables.table import ImageRef
from ..tasks.items import Item
from .images.files import ImageFiles
from .resolved import ResolvedData

NAME = "ask"
OUTPUT = "meme-reply"


@dataclass(frozen=True)
class ShownMeme:
    """All of an item that a served model is shown. It holds no label, file name or other cell."""

    key: bytes
    texts: dict[str, str]
    images: dict[str, ImageRef]
    """By field, as `texts` is. Blank and masked fields are left out."""
    entities: list[str]
    """Sorted, since the table's order can give their roles away."""


def content_of(item: Item, files: ImageFiles) -> ShownMeme:
    """Text from OCR is left out: the model reads the picture itself, and --ocr then changes no key."""
    texts = {field: text for field, text in sorted(item.texts.items()) if text and field not in item.read_by_ocr}
    images = {field: ref for field, ref in item.images.items() if ref and ref.path in files.keys}
    entities = sorted({example.name for example in item.examples if example.name.strip()})
    key = content_key(
        content_key(*(part for pair in texts.items() for part in pair)),
        content_key(*(part for field, ref in images.items() for part in (field, files.keys[ref.path]))),
        content_key(*entities),
    )
    return ShownMeme(key, texts, images, entities)


def description_of(model: str, prompt: str, version: int) -> dict[str, Any]:
    """As an encoder's. `prompt` is a digest, and the server's address is no part of it."""
    identity = {"family": NAME, "weights": model, "precision": "uint8", "preprocess": prompt, "version": version}
    return {"identity": identity, "checkpoints": [model], "specs": []}


def named(cache: Cache, names: Sequence[str]) -> dict[str, list[str]]:
    """The fingerprints for each of `names` that is `ask`, `ask:MODEL` or the fingerprint of some replies."""
    found: dict[str, list[str]] = {}
    for fingerprint, description in cache.encoders().items():
        if description["identity"]["family"] == NAME:
            for name in {NAME, f"{NAME}:{description['checkpoints'][0]}", fingerprint}.intersection(names):
                found.setdefault(name, []).append(fingerprint)
    return found


def cache_entries(corpus: ResolvedData, names: Sequence[str] = (NAME,)) -> dict[tuple[str, str], set[bytes]]:
    """The keys that `corpus` uses, by fingerprint and output, for exporting and pruning."""
    fingerprints = {fingerprint for found in named(corpus.cache, names).values() for fingerprint in found}
    keys = {content_of(item, corpus.files).key for item in corpus.data.items} if fingerprints else set()
    return {(fingerprint, OUTPUT): keys for fingerprint in fingerprints}
