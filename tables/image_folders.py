"""A folder of images as a table: subfolders give the splits and the classes."""

import posixpath
from pathlib import Path

from ..support import limits
from .folders import Listing, printable
from .splits import SPLITS, TRAIN, split_in, split_of_folder
from .table import ImageRef, Table, name_columns, normalise


def table_of_images(listing: Listing, has_splits: bool = True, path: Path | None = None) -> Table:
    """An image's id is its path within the folder."""
    names = listing.images
    folders = {posixpath.dirname(name) for name in names}
    splits = _splits(folders) if has_splits else {}
    classes = _classes(folders, splits)
    headings = ["id", "image"]
    if any(folders):
        headings.append("folder")
    if splits:
        headings.append("split")
    label_columns = ["folder"] if classes else []
    table = Table(path or listing.root, name_columns(headings), [], label_columns=label_columns, is_bare=True)
    for line, name in enumerate(names, 1):
        folder, shown = posixpath.dirname(name), printable(name)
        cells = {
            "id": shown,
            "image": ImageRef(shown, f"{listing.root}/{name}"),
            "folder": printable(classes.get(folder, folder)),
            "split": splits.get(folder),
        }
        table.lines.append((line, [cells[heading] for heading in headings]))
    return table


def _splits(folders: set[str]) -> dict[str, str]:
    """Each folder's split, if there is a training folder or every folder has a split's very name."""
    splits = {folder: split_of_folder(folder) for folder in folders}
    all_named = all(any(normalise(part) in SPLITS for part in folder.split("/")) for folder in folders)
    if not all_named and TRAIN not in splits.values():
        return {}
    return {folder: split or "unlabelled" for folder, split in splits.items()}


def _classes(folders: set[str], splits: dict[str, str]) -> dict[str, str]:
    """Each folder's class: the first name in which the training folders differ. Empty if they do not."""
    parts = {folder: [part for part in folder.split("/") if not (splits and split_in(part))] for folder in folders}
    training = [parts[folder] for folder in folders if splits.get(folder, TRAIN) == TRAIN] or list(parts.values())
    shared = len(posixpath.commonprefix(training))
    if not 2 <= len(training) <= limits.CLASSES or not all(path[shared:] and path[shared] for path in training):
        return {}
    return {folder: "".join(path[shared : shared + 1]) for folder, path in parts.items()}
