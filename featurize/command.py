"""`meme featurize`: filling the cache for a data set."""

import time
from collections.abc import Sequence
from typing import Any

from ..cache import Cache
from ..support.files import StrPath
from ..tasks import DataOptions
from .catalog import EncoderSpec
from .corpus import Corpus
from .defaults import warn_of_languages
from .engine.featurizer import Featurizer
from .inputs import reads_images


def featurize(
    data: StrPath,
    encoders: Sequence[str] = (),
    *,
    cache: StrPath | None = None,
    tokens: bool = False,
    device: str = "auto",
    precision: str | None = None,
    preprocess: str = "whole",
    engine: str = "local",
    ray_address: str | None = None,
    workers: int | None = None,
    allow_missing_images: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Encodes each distinct image and text of `data` that the cache lacks. The default encoder is `clip`."""
    started = time.perf_counter()
    specs = [EncoderSpec.parse(text) for text in encoders or ["clip"]]
    featurizer = Featurizer(Cache(cache), device, engine=engine, ray_address=ray_address, workers=workers)
    needs_images = any(reads_images(spec.kind) for spec in specs)
    corpus = Corpus.open(data, featurizer, options).ready(needs_images, allow_missing_images)
    chosen = corpus.encode(specs, tokens, precision, preprocess, allow_missing_images)
    warn_of_languages(chosen, corpus.data)
    return {
        "cache": str(featurizer.cache.folder),
        "task": corpus.data.task.name,
        "examples": len(corpus),
        "encoded": featurizer.encoded,
        "masked_images": len(corpus.masked_images),
        "encoders": [encoder.to_json() for encoder in chosen],
        "seconds": round(time.perf_counter() - started, 2),
    }
