"""A data set whose images are resolved to their hashes. `corpus.Corpus` adds encoding to it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, Concatenate

import numpy as np

from ..cache import Cache
from ..support.files import content_key
from ..tasks import Dataset
from ..tasks.folds import number
from ..tasks.words import plain, wording
from .images.files import ImageFiles


def per_corpus[Corpus: ResolvedData, **Arguments, Result](
    compute: Callable[Concatenate[Corpus, Arguments], Result],
) -> Callable[Concatenate[Corpus, Arguments], Result]:
    """Computes once for each corpus and further arguments, so that folds, seeds and heads share the work."""

    @wraps(compute)
    def remembered(corpus: Corpus, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # Masking an image changes what follows from the corpus, so the count of such changes is part of the key.
        key = (compute, corpus.files.key_changes, args, *kwargs.items())
        if key not in corpus._results:
            corpus._results[key] = compute(corpus, *args, **kwargs)
        return corpus._results[key]

    return remembered


@dataclass(eq=False)
class ResolvedData:
    data: Dataset
    files: ImageFiles
    _results: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def cache(self) -> Cache:
        return self.files.cache

    @property
    @per_corpus
    def image_keys(self) -> dict[str, list[bytes | None]]:
        """By image field, each example's key in the cache. None where the image is absent or masked."""
        keys = self.files.keys
        return {name: [ref and keys.get(ref.path) for ref in refs] for name, refs in self.data.images.items()}

    @property
    @per_corpus
    def contents(self) -> np.ndarray:
        """(examples,) int64: a hash of all that a model can read of each example."""
        hashes = self.image_hashes.copy()
        for name, texts in self.data.texts.items():
            hashes += _hash_column(name, texts, str)
        return hashes

    @property
    @per_corpus
    def text_hashes(self) -> np.ndarray:
        """(examples,) int64: a hash of the context's and the query's words, whatever their case, or 0."""
        contexts = _hash_column("context", self.data.contexts, wording)
        return contexts + _hash_column("query", self.data.queries, wording)

    @property
    @per_corpus
    def image_hashes(self) -> np.ndarray:
        """(examples,) int64: a hash of the images, or 0."""
        hashes = np.zeros(len(self), np.int64)
        for name, keys in self.image_keys.items():
            hashes += hash_images(name, keys)
        return hashes

    @property
    def word_and_image_hashes(self) -> np.ndarray:
        """(examples,) int64: equal for repeats, which have the same words and images. 0 for an example with neither."""
        return self.text_hashes + self.image_hashes

    def plain_hashes(self) -> np.ndarray:
        """(examples,) int64: a hash of the plain words and the images. Stored runs depend on it."""
        texts = [map(cache(plain), column) for column in self.data.texts.values()]
        images = [[key or b"" for key in keys] for keys in self.image_keys.values()]
        return key_numbers([content_key(*parts) for parts in zip(*texts, *images, strict=True)])

    @property
    def masked_images(self) -> list[str]:
        """The paths of the images that the data names, but that have no key."""
        return [ref.path for ref in self.files.refs(self.data) if ref.path not in self.files.keys]


def key_numbers(keys: list[bytes]) -> np.ndarray:
    """The first 8 bytes of each key, as int64."""
    return np.frombuffer(b"".join(key[:8] for key in keys), "<i8")


def hash_images(field: str, keys: Sequence[bytes | None]) -> np.ndarray:
    """(keys,) int64: what each image adds to `image_hashes`."""
    return _hash_column(field, keys, bytes.hex)


def hash_values(values: Sequence[Hashable | None], as_text: Callable[[Any], str] = str) -> np.ndarray:
    """(values,) int64, with 0 for None."""
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    return np.append(key_numbers([content_key(as_text(value)) for value in distinct]), 0)[number(values)]


def _hash_column(name: str, values: Sequence[Any], as_text: Callable[[Any], str]) -> np.ndarray:
    """(values,) int64, with 0 for an empty value. Sums of these wrap around, and ignore the columns' order."""
    return hash_values([value or None for value in values], lambda value: f"{name}\0{as_text(value)}")
