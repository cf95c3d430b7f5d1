"""Filling a data set's empty text fields from its images."""

from __future__ import annotations

from dataclasses import replace

from ..tasks import Dataset
from ..tasks.items import Example, ImageRef, Item
from .catalog import EncoderSpec
from .pipeline import Featurizer, Wanted
from .resolve import find_cached
from .resolved import ResolvedData

OCR = EncoderSpec("ocr")


def wants_ocr(data: Dataset) -> bool:
    """When asked, and when the task cannot do without text and the data has none at all."""
    return bool(data.schema.options.ocr) or (data.task.requires_text and data.task.context not in data.texts)


def read_texts(corpus: ResolvedData, featurizer: Featurizer | None, allow_missing: bool = False) -> Dataset:
    """The data with its empty text fields filled. Without a `featurizer`, the texts must be in the cache."""
    data = corpus.data
    refs = [ref for item in data.items for ref in _gaps(data, item).values()]
    if not refs:
        return data
    images = [Item(ref.name, 0, {}, {"image": ref}, [Example("", None)]) for ref in refs]
    unread = ResolvedData(replace(data, items=images), corpus.files)
    if featurizer:
        encoder = featurizer.choose(OCR, unread, precision="fp32")
        featurizer.fill(unread, [Wanted(encoder)], allow_missing)
    else:
        encoder = find_cached(OCR, unread)
    paths = [ref.path for ref in refs if ref.path in corpus.files.keys]
    stored = corpus.cache.store(encoder.fingerprint, "image-text").read([corpus.files.keys[path] for path in paths])
    text_of = {path: entry.tobytes().decode() for path, entry in zip(paths, stored, strict=True)}

    def filled(item: Item) -> Item:
        found = {field: text_of.get(ref.path, "") for field, ref in _gaps(data, item).items()}
        return replace(item, texts=item.texts | found)

    return replace(data, items=[filled(item) for item in data.items])


def _gaps(data: Dataset, item: Item) -> dict[str, ImageRef]:
    """The item's empty text fields, each with the image that could fill it."""
    refs = {text: item.images.get(image) for text, image in data.task.ocr_fields.items() if not item.texts.get(text)}
    return {text: ref for text, ref in refs.items() if ref}
