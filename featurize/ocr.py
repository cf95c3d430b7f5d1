"""Filling a data set's empty OCR fields from its images."""

from __future__ import annotations

from dataclasses import replace

from ..cache import Cache
from ..tasks import Dataset
from ..tasks.base import Example, Item
from .catalog import Encoder, Spec
from .data import ImageLedger
from .resolve import find_cached

OCR = Spec("ocr")


def _gaps(data: Dataset, item: Item) -> dict[str, str]:
    """The item's empty text fields, each with the image field that could fill it."""
    return {
        text: image
        for text, image in data.task.ocr_fields.items()
        if not item.texts.get(text) and item.images.get(image)
    }


def wants_ocr(data: Dataset) -> bool:
    """When asked, and when the data has entities but no text at all to find them in."""
    return bool(data.schema.options.ocr) or (data.task.names_entities and data.task.context not in data.texts)


def unread_images(data: Dataset) -> Dataset:
    """A data set of just the images whose text is needed."""
    refs = [item.images[image] for item in data.items for image in _gaps(data, item).values()]
    return replace(data, items=[Item(ref.name, 0, {}, {"image": ref}, [Example("", None)]) for ref in refs if ref])


def with_ocr(data: Dataset, encoder: Encoder, cache: Cache) -> Dataset:
    keys = list(dict.fromkeys(filter(None, unread_images(data).image_keys.get("image", []))))
    stored = cache.store(encoder.fingerprint, "image-text").read(keys)
    text_of = {key: entry.tobytes().decode() for key, entry in zip(keys, stored, strict=True)}

    def filled(item: Item) -> Item:
        refs = {text: item.images[image] for text, image in _gaps(data, item).items()}
        found = {text: text_of.get(data.file_keys.get(ref.path, b""), "") for text, ref in refs.items() if ref}
        return replace(item, texts=item.texts | found)

    return replace(data, items=[filled(item) for item in data.items])


def with_cached_ocr(data: Dataset, ledger: ImageLedger) -> Dataset:
    """For stages that encode nothing."""
    if not wants_ocr(data) or not (unread := unread_images(data)).items:
        return data
    return with_ocr(data, find_cached(OCR, unread, ledger), ledger.cache)
