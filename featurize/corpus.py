"""A data set with its images resolved and its cache at hand. It needs no labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from ..cache import Cache
from ..outside.sources import Files, Outside, named_files
from ..support.errors import check_choice
from ..support.files import StrPath, check_apart
from ..support.images import as_seen
from ..tables.label_store.files import check_spared
from ..tasks import DataOptions, Dataset, Schema, load_dataset
from ..tasks.items import Item
from ..tasks.loading.from_records import dataset_from_records
from .blocks import Block, blocks
from .catalog import EncoderSpec
from .encoders.ocr.languages import with_language
from .engine.featurizer import Featurizer, Wanted
from .fingerprint import PinnedEncoder
from .image_text import read_texts, wants_ocr
from .images.files import ImageFiles
from .images.moved import follow_moved_images
from .inputs import reads_images
from .lookup import as_filled
from .related import group_keys, relations_of
from .resolved import ResolvedData

CacheLike = Featurizer | Cache | StrPath | None
"""A cache or its folder, or a featurizer, which also says how to encode and keeps its loaded networks."""


@dataclass(eq=False)
class Corpus(ResolvedData):
    """Arrays and lists have one row for each example of `data`."""

    featurizer: Featurizer
    outside: Outside = field(default_factory=Outside)

    @classmethod
    def of(cls, data: Dataset, cache: CacheLike = None, remembers: bool = True, device: str = "auto") -> Corpus:
        """With `remembers`, the cache records the images' hashes and which of them may be masked."""
        if not isinstance(cache, Featurizer):
            cache = Featurizer(cache if isinstance(cache, Cache) else Cache(cache), device)
        files = ImageFiles.of(data, cache.cache, remembers)
        followed = follow_moved_images(data, files)
        return cls(followed, files if followed is data else ImageFiles.of(followed, cache.cache, remembers), cache)

    @classmethod
    def open(
        cls,
        path: StrPath,
        cache: CacheLike = None,
        options: DataOptions | None = None,
        schema: Schema | None = None,
        *,
        device: str = "auto",
        outputs: Sequence[StrPath | None] = (),
        answers: Files = None,
        vectors: Files = None,
    ) -> Corpus:
        """How every command opens its data. Go on with `ready`, or to encode nothing, with `with_cached_ocr`.

        `schema` is that of the model which is to read the data. `outputs` are files that the command will replace,
        which must be none of the data's tables and hold no labels.
        """
        given = named_files(answers), named_files(vectors)
        outside_paths = [file.path for files in given for file in files]
        data = load_dataset(path, options, schema, passed_over=outside_paths)
        for out in outputs:
            check_spared(out, data.tables)
            check_apart(out, outside_paths, "is read by this command")
        corpus = cls.of(data, cache, device=device)
        if outside_paths:
            corpus.outside = Outside.read(*given, corpus.data, corpus.files.file_hashes, options and options.encoding)
        return corpus

    @classmethod
    def from_records(
        cls,
        records: Iterable[Mapping[str, Any]],
        labels: Sequence[Any] | None = None,
        cache: CacheLike = None,
        options: DataOptions | None = None,
        schema: Schema | None = None,
    ) -> Corpus:
        """A record has an `image` (a path or a PIL image), a `text` or both."""
        return cls.of(dataset_from_records(records, labels, options, schema), cache)

    def with_data(self, data: Dataset) -> Corpus:
        """The same images and cache under other items, labels or texts."""
        return self if data is self.data else replace(self, data=data)

    def where(self, keep: Callable[[Item], bool]) -> Corpus:
        return self.with_data(self.data.where(keep))

    def only(self, splits: Sequence[str]) -> Corpus:
        return self.with_data(self.data.only(splits))

    def viewed(self, view: str | None) -> Corpus:
        return self.with_data(self.data.viewed(view))

    @property
    def groups(self) -> np.ndarray:
        """(examples,): equal for related examples, which folds and resamples keep together."""
        return relations_of(self).group

    @property
    def group_keys(self) -> np.ndarray:
        """(examples,) int64: the hash of each example's group, which the other rows of the table do not change."""
        return group_keys(self)

    def ready(self, needs_images: bool = True, allow_missing: bool = False) -> Corpus:
        """The corpus ready to be encoded: missing images stop it or are masked, and OCR is done where it is wanted."""
        if needs_images or wants_ocr(self.data):
            self.files.settle_missing(self.data, allow_missing)
        return self.with_ocr(allow_missing) if wants_ocr(self.data) else self

    def with_ocr(self, allow_missing: bool = False) -> Corpus:
        """Empty text fields are read from the images."""
        return self.with_data(read_texts(self, self.featurizer, allow_missing))

    def with_cached_ocr(self) -> Corpus:
        """For stages that encode nothing."""
        return self.with_data(read_texts(self, None)) if wants_ocr(self.data) else self

    def encode(
        self,
        encoders: Sequence[str | EncoderSpec],
        tokens: bool = False,
        precision: str | None = None,
        preprocess: str = "whole",
        allow_missing: bool = False,
    ) -> list[PinnedEncoder]:
        """Encodes what the cache lacks, decoding each image once for all the encoders."""
        specs = [EncoderSpec.parse(spec) if isinstance(spec, str) else spec for spec in encoders]
        specs = [with_language(spec, self.data.schema.options.language) for spec in specs]
        if any(reads_images(spec.kind) for spec in specs) and not self.files.excused.issuperset(self.files.absent):
            self.files.settle_missing(self.data, allow_missing, remember=True)
        chosen = [self.featurizer.choose(spec, self, tokens, precision, preprocess) for spec in specs]
        self.featurizer.fill(self, [Wanted(encoder, tokens) for encoder in chosen], allow_missing)
        return [as_filled(self, encoder, tokens) for encoder in chosen]

    def block(self, encoder: PinnedEncoder, field: str) -> Block:
        """The encoder's cached vectors of one field, such as `image` or `text`, to be read in parts."""
        by_field = {block.slot.name: block for block in blocks(self, encoder, encoder.kind.vectors[0])}
        return by_field[check_choice(f"field for {encoder.name}", field, by_field)]

    def vectors(self, encoder: str | EncoderSpec | PinnedEncoder, field: str) -> np.ndarray:
        """(examples, width) float32, with NaN where the input is absent. A named encoder is run if need be."""
        pinned = encoder if isinstance(encoder, PinnedEncoder) else self.encode([encoder])[0]
        return self.block(pinned, field).vectors(np.arange(len(self)))

    def embed_texts(self, encoder: PinnedEncoder, texts: Sequence[str]) -> np.ndarray:
        """(texts, width) for texts that need not be in the data. Nothing is written to the cache."""
        return self.featurizer.engine.embed(encoder, "text", texts)

    def embed_images(self, encoder: PinnedEncoder, images: Sequence[Image.Image]) -> np.ndarray:
        """(images, width) for images that need not be in the data. Nothing is written to the cache."""
        return self.featurizer.engine.embed(encoder, "image", [as_seen(image) for image in images])
