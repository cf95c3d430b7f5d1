"""Reposts and templates among a corpus's images, kept in the cache."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryDirectory

import numpy as np

from ...cache import Cache, Store, Writer
from ...support.console import progress, say_once
from ...support.errors import WriteError
from ...support.files import KEY_BYTES, content_key, digest
from ...support.images import UnreadableImageError, decode_image, image_key, read_image_bytes
from ...tables.table import ImageRef
from ...tasks.folds import link, number
from ...tasks.memes import first_image
from ...tasks.relations import Pictures
from ..resolved import ResolvedData, per_corpus

NAME = "reposts"
_IDENTITY = {"family": NAME, "weights": "none", "precision": "uint8", "preprocess": "whole", "version": 4}
"""It stays, so that an export's verdicts do."""
FINGERPRINT = digest(_IDENTITY)
_DESCRIPTION = {"identity": _IDENTITY, "checkpoints": ["built in"], "specs": []}
_SKETCHES, _LANDMARKS, _LINKS = "image-sketch-2", "image-landmarks-2", "corpus-links-2"
"""Their number is raised whenever a change in this folder changes them."""
_OLDER_SKETCHES = "image-sketch"
"""With any bars around the picture. One stands in for an image that is no longer here."""
_VERDICTS = "image-copies"
"""In an export: for each image, the keys of one that stands for its reposts, and of one for its template."""
_IMAGES_AT_ONCE = 256


@per_corpus
def find_copies(corpus: ResolvedData) -> Pictures:
    """By item. An image that is neither on this machine nor known to the cache matches only its own bytes."""
    item_keys, images = first_images(corpus)
    copies = copies_among(item_keys, images, corpus.cache)
    _name_unseen(corpus, images)
    return copies


def copies_among(item_keys: Sequence[bytes | None], images: Mapping[bytes, ImageRef], cache: Cache) -> Pictures:
    """`images` need only have the keys that the cache may not have sketched."""
    keys = sorted(set(filter(None, item_keys)))
    links = _with_verdicts(_links(keys, images, cache), keys, cache)
    place = {key: index for index, key in enumerate(keys)}
    image_of = np.array([place[key] if key else -1 for key in item_keys], np.int64)
    pictured = image_of >= 0
    repost, template = np.full((2, len(item_keys)), -1)
    repost[pictured], template[pictured] = links[image_of[pictured]].T
    return as_pictures(repost, template)


def as_pictures(wording: np.ndarray, picture: np.ndarray) -> Pictures:
    """From (items,) numbers, or -1. A picture is a template once it has two wordings, and its size counts those."""
    pictured = np.flatnonzero(picture >= 0)
    one_of_each_wording = pictured[np.unique(wording[pictured], return_index=True)[1]]
    template_of = np.full(picture.max(initial=0) + 2, -1)  # The last place serves -1.
    template_of[picture[one_of_each_wording]] = number_by_size(picture[one_of_each_wording])
    return Pictures(number_by_size(wording), template_of[picture])


def number_by_size(groups: np.ndarray) -> np.ndarray:
    """Renumbers groups from 0, the largest first. Rows that are alone, or -1 already, get -1."""
    names, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    real = np.flatnonzero((names >= 0) & (sizes > 1))
    numbers = np.full(len(names), -1)
    numbers[real[np.argsort(-sizes[real], kind="stable")]] = np.arange(len(real))
    return numbers[group_of]


def export_verdicts(corpus: ResolvedData, target: Cache) -> None:
    """Writes which images are copies of which. Sketches stay behind, since a person can recognise a meme in one."""
    images = first_images(corpus)[1]
    keys = sorted(images)
    links = _with_verdicts(_links(keys, images, corpus.cache), keys, corpus.cache)
    judged = set(_judged(keys, corpus.cache))
    if not judged:
        return
    target.describe(FINGERPRINT, _DESCRIPTION)
    writer = Writer(target.child(FINGERPRINT) / _VERDICTS, seconds=float("inf"))
    for key, (repost, template) in zip(keys, links.tolist(), strict=True):
        if key in judged:
            writer.add(key, _column(keys[repost] + keys[template]))
    writer.flush()


def _with_verdicts(links: np.ndarray, keys: Sequence[bytes], cache: Cache) -> np.ndarray:
    """`links`, joined further wherever an export says that two images are copies."""
    store = cache.store(FINGERPRINT, _VERDICTS)
    places = np.flatnonzero(store.contains(keys))
    if not len(places):
        return links
    verdicts = [entry.tobytes() for entry in store.read([keys[place] for place in places.tolist()])]
    joined = []
    for kind, part in enumerate((slice(KEY_BYTES), slice(KEY_BYTES, None))):
        exported = np.full(len(keys), -1)
        exported[places] = number(verdict[part] for verdict in verdicts)
        groups = link([links[:, kind], exported])
        joined.append(np.unique(groups, return_index=True)[1][groups])
    return np.stack(joined, 1)


def _judged(keys: Sequence[bytes], cache: Cache) -> list[bytes]:
    """The images whose copies are known, from a sketch or from an export."""
    exported = cache.store(FINGERPRINT, _VERDICTS).contains(keys)
    sketched = set(_sketched(keys, cache))
    return [key for key, has_verdict in zip(keys, exported, strict=True) if has_verdict or key in sketched]


def known_images(cache: Cache) -> list[bytes]:
    """The keys of all images that the cache has sketched, or has an export's verdict on."""
    stores = (cache.store(FINGERPRINT, output) for output in (_SKETCHES, _OLDER_SKETCHES, _VERDICTS))
    return [key.tobytes() for store in stores for key in store.keys()]  # noqa: SIM118


def comparable(earlier: Sequence[bytes], new: Sequence[bytes], cache: Cache) -> list[bytes]:
    """Those of the `earlier` images whose reposts among the `new` ones the cache can tell."""
    exported_together = cache.store(FINGERPRINT, _VERDICTS).contains(new).all()
    return _judged(earlier, cache) if exported_together else _sketched(earlier, cache)


def cache_entries(corpus: ResolvedData) -> dict[tuple[str, str], set[bytes]]:
    """The keys that `corpus` uses, by fingerprint and output, for pruning."""
    keys = sorted(first_images(corpus)[1])
    return _entries_of(keys, corpus.cache) | {(FINGERPRINT, _VERDICTS): set(keys)}


def _entries_of(keys: Sequence[bytes], cache: Cache) -> dict[tuple[str, str], set[bytes]]:
    sketched = _sketched(keys, cache)
    entries = {_SKETCHES: sketched, _LANDMARKS: sketched, _LINKS: [_corpus_key(sketched)] if sketched else []}
    entries[_OLDER_SKETCHES] = _with_older_sketch(sorted(set(keys) - set(sketched)), cache)
    return {(FINGERPRINT, output): set(wanted) for output, wanted in entries.items() if wanted}


def _with_older_sketch(keys: Sequence[bytes], cache: Cache) -> list[bytes]:
    held = cache.store(FINGERPRINT, _OLDER_SKETCHES).contains(keys)
    return [key for key, is_held in zip(keys, held, strict=True) if is_held]


def first_images(corpus: ResolvedData) -> tuple[list[bytes | None], dict[bytes, ImageRef]]:
    """Each item's key, and an image for each key, which is on this machine if any of that key is."""
    refs = [first_image(item) for item in corpus.data.items]
    keys = [ref and corpus.files.keys.get(ref.path) for ref in refs]
    images: dict[bytes, ImageRef] = {}
    for key, ref in zip(keys, refs, strict=True):
        if key and ref and (key not in images or ref.path not in corpus.files.absent):
            images[key] = ref
    return keys, images


def _name_unseen(corpus: ResolvedData, images: Mapping[bytes, ImageRef]) -> None:
    absent = [key for key, image in images.items() if image.path in corpus.files.absent]
    unseen = len(absent) - len(_judged(absent, corpus.cache))
    if unseen:
        say_once(
            f"{unseen:,} images are not on this machine, so only their exact copies count as reposts. "
            "A cache from `meme cache export`, run where the images are, knows the others."
        )


def _corpus_key(keys: Sequence[bytes]) -> bytes:
    return content_key(b"".join(keys))


def _sketched(keys: Sequence[bytes], cache: Cache) -> list[bytes]:
    held = cache.store(FINGERPRINT, _SKETCHES).contains(keys) & cache.store(FINGERPRINT, _LANDMARKS).contains(keys)
    return [key for key, is_held in zip(keys, held, strict=True) if is_held]


def _links(keys: Sequence[bytes], images: Mapping[bytes, ImageRef], cache: Cache) -> np.ndarray:
    """(keys, 2): for each of the sorted `keys`, the place of one that stands for its reposts, and for its template."""
    try:
        return _links_in(cache, keys, images)
    except WriteError:
        return _links_beside(cache, keys, images)


def _links_in(cache: Cache, keys: Sequence[bytes], images: Mapping[bytes, ImageRef]) -> np.ndarray:
    stored = cache.store(FINGERPRINT, _LINKS)
    if len(keys) > 1 and not stored.contains([_corpus_key(keys)])[0]:
        _sketch_new(keys, images, cache)
    sketched = _sketched(keys, cache)
    links = np.tile(np.arange(len(keys)), (2, 1)).T
    if len(sketched) < 2:
        return links
    corpus_key = _corpus_key(sketched)
    if not stored.contains([corpus_key])[0]:
        _compare_all(sketched, cache)
    place = {key: index for index, key in enumerate(keys)}
    places = np.array([place[key] for key in sketched])
    links[places] = places[np.frombuffer(stored.read([corpus_key])[0], "<i4").reshape(-1, 2)]
    return links


def _links_beside(read_only: Cache, keys: Sequence[bytes], images: Mapping[bytes, ImageRef]) -> np.ndarray:
    """The same answer from a cache that cannot be written, by way of a temporary one."""
    with TemporaryDirectory() as folder:
        for (fingerprint, output), wanted in _entries_of(keys, read_only).items():
            read_only.store(fingerprint, output).copy_to(Cache(folder).child(fingerprint) / output, sorted(wanted))
        return _links_in(Cache(folder), keys, images)


def _sketch_new(keys: Sequence[bytes], images: Mapping[bytes, ImageRef], cache: Cache) -> None:
    stores = [cache.store(FINGERPRINT, output) for output in (_SKETCHES, _LANDMARKS)]
    for store in stores:
        store.refresh()
        store.repair(keys)
    unsketched = sorted(set(keys) - set(_sketched(keys, cache)))
    sources: dict[bytes, ImageRef | bytes] = {key: images[key] for key in unsketched if _is_here(images.get(key))}
    older = _with_older_sketch([key for key in unsketched if key not in sources], cache)
    sources |= zip(older, map(np.ndarray.tobytes, cache.store(FINGERPRINT, _OLDER_SKETCHES).read(older)), strict=True)
    if not (new := list(sources)):
        return
    cache.describe(FINGERPRINT, _DESCRIPTION)
    writers = [Writer(store.folder) for store in stores]
    bar = progress("sketching images", len(new), "image", quiet=len(new) <= _IMAGES_AT_ONCE)
    try:
        with ThreadPoolExecutor(os.cpu_count()) as pool, bar:
            for start in range(0, len(new), _IMAGES_AT_ONCE):
                chunk = new[start : start + _IMAGES_AT_ONCE]
                sketched = pool.map(_sketch_image, chunk, [sources[key] for key in chunk])
                for key, entries in zip(chunk, sketched, strict=True):
                    for writer, entry in zip(writers, entries, strict=False):
                        writer.add(key, _column(entry))
                bar.update(len(chunk))
    finally:
        for store, writer in zip(stores, writers, strict=True):
            _publish(store, writer)


def _is_here(image: ImageRef | None) -> bool:
    return image is not None and (image.content is not None or os.path.isfile(image.path))


def _sketch_image(key: bytes, source: ImageRef | bytes) -> tuple[bytes, ...]:
    """The sketch and its landmarks, or nothing for a file that is unreadable or no longer has this key.

    Bytes are an older sketch.
    """
    from . import sketches

    try:
        content = source if isinstance(source, bytes) else read_image_bytes(source.source)
        image = decode_image(content, at_least=2 * sketches.SIDE)
    except UnreadableImageError:
        return ()
    if content is not source and image_key(content) != key:
        return ()
    grey = sketches.sketch(image)
    return sketches.pack(grey), sketches.landmarks(grey).tobytes()


def _compare_all(keys: Sequence[bytes], cache: Cache) -> None:
    from .linking import link_copies
    from .sketches import LANDMARK, unpack

    packed, stored = cache.store(FINGERPRINT, _SKETCHES), cache.store(FINGERPRINT, _LINKS)
    landmarks = [np.frombuffer(entry, LANDMARK) for entry in cache.store(FINGERPRINT, _LANDMARKS).read(keys)]
    links = link_copies(landmarks, lambda image: unpack(packed.read([keys[image]])[0].tobytes()))
    stored.repair()
    writer = Writer(stored.folder)
    writer.add(_corpus_key(keys), _column(links.astype("<i4").tobytes()))
    _publish(stored, writer)


def _column(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8).reshape(-1, 1)


def _publish(store: Store, writer: Writer) -> None:
    writer.flush()
    store.refresh()
    store.compact()
