"""A labels table that is read as data names its images by content too, so they can be followed to new names."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ...cache.file_hashes import FileHashes
from ...support.console import say
from ...support.errors import MemeError, first_few
from ...tables.folders import list_folder, printable
from ...tables.label_store.cells import MEME_KEY
from ...tables.label_store.keys import image_half, is_meme_key, missing_image_hash
from ...tables.table import ImageRef
from ...tasks import Dataset
from ...tasks.items import Item
from .files import ImageFiles

_DEPTH_BESIDE_THE_TABLE = 3
"""It may lie in a home folder, which is not to be searched whole."""


def follow_moved_images(data: Dataset, files: ImageFiles) -> Dataset:
    """Each keyed row gets the file that was labelled, wherever it is now. A row whose file is gone is left out."""
    sources = {table: _followed(table, items, files) for table, items in data.sources.items()}
    if all(sources[table] is items for table, items in data.sources.items()):
        return data
    return replace(data, items=[item for items in sources.values() for item in items], sources=sources)


def _followed(table: Path, items: list[Item], files: ImageFiles) -> list[Item]:
    if not items or MEME_KEY not in items[0].cells:
        return items
    refs = {place: ref for place, item in enumerate(items) if (ref := item.images.get("image"))}
    strayed = {}
    for place, ref in refs.items():
        key = items[place].cells.get(MEME_KEY)
        if not isinstance(key, str) or not is_meme_key(key) or image_half(key) == missing_image_hash(ref.name)[:8]:
            continue
        if (files.file_hashes.get(ref.path) or b"")[:8] != image_half(key) or ref.path in files.deleted:
            strayed[place] = image_half(key)
    if not strayed:
        return items

    found = _images_by_hash(table.parent, [ref.path for ref in refs.values()], files)
    gone = [place for place, image_hash in strayed.items() if image_hash not in found]
    if len(gone) == len(strayed) and all(ref.path in files.absent for ref in refs.values()):
        return items  # The images are on another machine, which the usual message covers.
    if len(gone) == len(items):
        raise MemeError(f"None of the images of {table} is the one that was labelled. Put those back in place.")
    if len(gone) < len(strayed):
        say(f"{len(strayed) - len(gone):,} images of {table.name} have other names now, and were found by content.")
    if gone:
        names = first_few((refs[place].name for place in gone), 3)
        say(f"{len(gone):,} memes of {table.name} are gone and left out, though their labels are kept: {names}.")
    moved = {place: found.get(image_hash) for place, image_hash in strayed.items()}
    kept = (place for place in range(len(items)) if moved.get(place, True))
    return [replace(items[place], images={"image": moved[place]}) if place in moved else items[place] for place in kept]


def _images_by_hash(home: Path, paths: Collection[str], files: ImageFiles) -> dict[bytes, ImageRef]:
    """The images in the folder that `paths` lead into, or if that is gone, near the table."""
    folder = Path(os.path.commonpath([os.path.dirname(os.path.normpath(path)) for path in paths]))
    if folder != home and folder.is_relative_to(home):
        folder = home / folder.relative_to(home).parts[0]
    is_own_folder = folder.is_dir() and not home.is_relative_to(folder)
    listing = list_folder(folder) if is_own_folder else list_folder(home, _DEPTH_BESIDE_THE_TABLE)
    hashes = FileHashes(files.cache, listing.root / "*")
    found = {}
    for name in listing.images:
        path = listing.root / name
        if file_hash := hashes.key(printable(name), path):
            found[file_hash[:8]] = ImageRef(printable(Path(os.path.relpath(path, home)).as_posix()), str(path))
    hashes.save()
    return found
