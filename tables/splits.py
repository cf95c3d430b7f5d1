"""The split that a file, folder, sheet or cell names."""

import re

from .table import normalise

TRAIN, VAL, TEST = "train", "val", "test"
UNLABELLED = "unlabelled"
"""Where rows of the training and validation tables go while they have no label."""

SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "development", "dev_seen"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
    **{name: name for name in ("unseen_test", "test_seen", "test_unseen", "dev_test", "dev_unseen", UNLABELLED)},
}
"""Whole names. Every split but train and val is a test split, which training never reads."""

_WORDS = {
    **{name: split for name, split in SPLITS.items() if "_" not in name},
    **{"trainval": TRAIN, "devel": VAL, "devtest": TEST, "unseen": TEST, "unlabeled": TEST, UNLABELLED: TEST},
}


def split_in(name: str) -> str:
    """The split of a whole name, or of a word in it, as in `Training_meme_table`. Else ""."""
    if whole := SPLITS.get(normalise(name)):
        return whole
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    found = {_WORDS.get(re.sub(r"(set|data|list)$", "", word.lower())) for word in words}
    if TRAIN in found:
        return "" if TEST in found else TRAIN
    return TEST if TEST in found else VAL if VAL in found else ""


def stage_of(split: str) -> str:
    """Train, val or test: all test splits are one stage."""
    return split if split in (TRAIN, VAL, "") else TEST


def split_of_folder(folder: str) -> str:
    """The split of the innermost folder in this path that names one."""
    return next(filter(None, map(split_in, reversed(folder.split("/")))), "")
