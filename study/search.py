"""`meme search`: ranking memes by words, by an image, or by both."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..featurize.corpus import Corpus
from ..pages.gallery import gallery_page
from ..support.checkpoints.published import published
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath, write_atomically
from ..support.images import UnreadableImageError, decode_image, read_image_bytes
from ..support.language_detection import other_languages
from ..tables.writing import as_records, write_table
from ..tasks import DataOptions
from .listing import card, check_fits, check_out, identities, is_page
from .memes import FieldVectors, Memes
from .word_index import WordIndex

_CAPTION_WEIGHT = 0.55
"""At full weight, the captions that name a thing crowd out every picture that only shows it."""
_RESCORED = 1000


class SearchIndex:
    """Made once and asked many times. Each answer is exact: every meme is compared with the query.

    A score counts standard deviations above the corpus's average likeness to the query. That puts pictures and
    captions on one scale, whichever encoders made their vectors.
    """

    def __init__(self, memes: Memes, vectors: dict[str, FieldVectors]) -> None:
        self.memes = memes
        self.pictures, self.captions = vectors.get("image"), vectors.get("text")
        self.searchable = np.zeros(len(memes), bool)
        """(items,): whether the picture or the caption has a vector."""
        for found in vectors.values():
            self.searchable |= found.present

    @classmethod
    def build(cls, corpus: Corpus, encode: bool = True, allow_missing: bool = False) -> SearchIndex:
        """Without `encode`, it knows only the memes that are cached so far."""
        memes = Memes.of(corpus)
        return cls(memes, memes.vectors(encode, allow_missing))

    def scores(self, text: str = "", image: Image.Image | None = None, row: int | None = None) -> np.ndarray:
        """(items,) float32 for words, an image and an item of the corpus, in any mix. -inf is not comparable."""
        parts = []
        if text.strip():
            parts.append(self._by_words(text))
        if image is not None:
            parts.append(self._by_image(image))
        if row is not None:
            parts.append(self._by_item(row))
        if not parts:
            raise MemeError("Give words to search for, an image, or both.")
        return np.stack(parts).mean(axis=0)

    def _by_words(self, text: str) -> np.ndarray:
        scores = self._nothing()
        if self.pictures:
            scores = standard_scores(self.pictures, self._embed_text(self.pictures, text))
        if self.captions:
            said = standard_scores(self.captions, self._embed_text(self.captions, text))
            scores = np.maximum(scores, _CAPTION_WEIGHT * said + self._words.scores(text))
        return scores

    def _by_image(self, image: Image.Image) -> np.ndarray:
        if not self.pictures:
            return self._nothing()
        query = self.memes.corpus.embed_images(self.pictures.encoder, [image])[0]
        return standard_scores(self.pictures, query)

    def _by_item(self, item: int) -> np.ndarray:
        for vectors in (self.pictures, self.captions):
            if vectors and vectors.index[item] >= 0:
                return standard_scores(vectors, vectors.matrix[vectors.index[item]])
        return self._nothing()

    def _embed_text(self, vectors: FieldVectors, text: str) -> np.ndarray:
        return self.memes.corpus.embed_texts(vectors.encoder, [text])[0]

    @cached_property
    def _words(self) -> WordIndex:
        return WordIndex(self.memes.captions)

    def _nothing(self) -> np.ndarray:
        return np.full(len(self.memes), -np.inf, np.float32)


def standard_scores(vectors: FieldVectors, query: np.ndarray) -> np.ndarray:
    """(items,): cosines with `query`, shifted and scaled to mean 0 and deviation 1. -inf without a vector."""
    cosines = _cosines(vectors, query)
    standard = (cosines - cosines.mean()) / (cosines.std() or 1)
    return np.append(standard, np.float32(-np.inf))[vectors.index]


def _cosines(vectors: FieldVectors, query: np.ndarray) -> np.ndarray:
    """(distinct inputs,) float32. The highest are computed in float32, and the rest to three or four digits."""
    import torch

    direction = query.astype(np.float32)
    direction /= np.linalg.norm(direction) or 1
    # The scan is bound by memory, so float16 is read as it is stored. NumPy takes ten times as long over that.
    products = torch.from_numpy(vectors.matrix) @ torch.from_numpy(direction).half()
    cosines = products.numpy().astype(np.float32) / vectors.lengths
    # Rounding to float16 would tie near-copies, and it is among the best that their order matters.
    best = best_first(cosines, _RESCORED)
    cosines[best] = np.vecdot(vectors.matrix[best].astype(np.float32), direction) / vectors.lengths[best]
    return cosines


def best_first(scores: np.ndarray, top: int | None = None) -> np.ndarray:
    """The rows of the `top` finite scores, the highest first. Equal scores keep their order."""
    floor = np.partition(scores, -top)[-top] if top and top < len(scores) else -np.inf
    rows = np.flatnonzero((scores >= floor) & np.isfinite(scores))
    return rows[np.argsort(-scores[rows], kind="stable")][:top]


def search(
    data: StrPath,
    text: str = "",
    *,
    like: StrPath | Image.Image | None = None,
    top: int = 100,
    out: StrPath | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """The `top` memes for the words of `text`, the image `like`, or both. `results` has id, image and score."""
    if not text.strip() and like is None:
        raise MemeError("Give words to search for, an image with --like, or both.")
    if top < 1:
        raise MemeError(f"--top must be 1 or more, not {top}.")
    check_out(out, data, overwrite)
    image = like if like is None or isinstance(like, Image.Image) else _read_query(like)
    corpus = Corpus.open(data, cache, options, device=device, outputs=[out])
    memes = Memes.of(corpus.ready(allow_missing=allow_missing_images))
    check_fits(out, min(top, len(memes)))
    if image is not None and "image" not in memes.encoders:
        raise MemeError(f"{data} has no images to compare with --like. Search it by words.")
    _warn_if_unreadable(text, memes)
    scores = SearchIndex(memes, memes.vectors(allow_missing=allow_missing_images)).scores(text, image)
    searched = int(np.isfinite(scores).sum())
    if searched < len(memes):
        lacking = "no image" if image is not None else "neither an image nor a caption"
        say(f"{len(memes) - searched:,} memes have {lacking}, and were not searched.")
    found = best_first(scores, top).tolist()
    columns = identities(memes, found) | {"score": [round(float(scores[item]), 4) for item in found]}
    if out and is_page(out):
        cards = [card(memes, item, {"score": f"{scores[item]:.2f}"}) for item in found]
        write_atomically(Path(out), gallery_page(_title(text, like), cards))
    elif out:
        write_table(Path(out), columns)
    return {"memes": len(memes), "searched": searched, "results": as_records(columns), "out": out and str(out)}


def _warn_if_unreadable(text: str, memes: Memes) -> None:
    """It names no language, since a few words are too few to be sure of one."""
    english_only = any(published(spec.checkpoint or "").english_only for spec in memes.encoders.values())
    if english_only and other_languages([text]).share:
        say("These words do not look English, which is all that the encoders read. --language CODE chooses others.")


def _read_query(path: StrPath) -> Image.Image:
    try:
        return decode_image(read_image_bytes(str(path)))
    except UnreadableImageError as error:
        raise MemeError(f"Cannot read --like {path}: {error}.") from error


def _title(text: str, like: StrPath | Image.Image | None) -> str:
    words = f" about “{text.strip()}”" if text.strip() else ""
    if like is None:
        return f"Memes{words}"
    return f"Memes{words} like {'an image' if isinstance(like, Image.Image) else Path(like).name}"
