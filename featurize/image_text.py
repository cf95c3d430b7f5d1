"""Filling a data set's empty text fields from its images."""

from dataclasses import replace

from ..support.console import say
from ..support.errors import first_few
from ..tables.table import ImageRef
from ..tasks import Dataset
from ..tasks.items import Example, Item
from .catalog import EncoderSpec
from .encoders.ocr.languages import UNREAD, ocr_checkpoint
from .engine.featurizer import Featurizer, Wanted
from .fingerprint import PinnedEncoder
from .lookup import covering_variant, find_cached
from .resolved import ResolvedData

_FORMAT_1 = EncoderSpec("ocr", "rapidocr")
"""Older caches hold text under this checkpoint. It is still used, but no longer written."""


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
    encoder = _reader(unread, featurizer)
    if featurizer:
        featurizer.fill(unread, [Wanted(encoder)], allow_missing)
    paths = list(dict.fromkeys(ref.path for ref in refs if ref.path in corpus.files.keys))
    stored = corpus.cache.store(encoder.fingerprint, "image-text").read([corpus.files.keys[path] for path in paths])
    readings = {path: entry.tobytes().decode() for path, entry in zip(paths, stored, strict=True)}
    _report_unread([path for path, text in readings.items() if UNREAD in text], len(readings))
    text_of = {path: text.replace(UNREAD, "").strip() for path, text in readings.items()}

    def filled(item: Item) -> Item:
        found = {field: text_of.get(ref.path, "") for field, ref in _gaps(data, item).items()}
        return replace(item, texts=item.texts | found, read_by_ocr=(*item.read_by_ocr, *found))

    return replace(data, items=[filled(item) for item in data.items])


def _reader(images: ResolvedData, featurizer: Featurizer | None) -> PinnedEncoder:
    language = images.data.schema.options.language
    spec = EncoderSpec("ocr", ocr_checkpoint(language))
    # Models and vectors were made from an older cache's text, and its images may be on another machine.
    if not language and not covering_variant(spec, images) and (older := covering_variant(_FORMAT_1, images)):
        say("Using the text that meme 0.1 read from these images. To read them anew, name their --language.")
        return older
    return featurizer.choose(spec, images, precision="fp32") if featurizer else find_cached(spec, images)


def _report_unread(paths: list[str], total: int) -> None:
    if paths:
        say(
            f"{len(paths):,} of {total:,} images have lettering that could not be read and is left out: "
            f"{first_few(paths, 3)}. If it is in another script, name its language, as in --language hi."
        )


def _gaps(data: Dataset, item: Item) -> dict[str, ImageRef]:
    """The item's empty text fields, each with the image that could fill it."""
    refs = {text: item.images.get(image) for text, image in data.task.ocr_fields.items() if not item.texts.get(text)}
    return {text: ref for text, ref in refs.items() if ref}
