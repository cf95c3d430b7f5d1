"""Cached vectors as NumPy arrays."""

from dataclasses import dataclass

import numpy as np

from ..features import FeatureSet
from ..features.caption import Caption
from ..featurize import Corpus
from ..featurize.lookup import find_cached
from ..support.errors import MemeError, check_choice
from ..support.files import StrPath
from ..tasks import DataOptions


@dataclass(frozen=True)
class Vectors:
    """One row for each example, in the table's order."""

    X: np.ndarray
    """(examples, width). Where an input is absent, its columns are NaN."""
    y: np.ndarray
    """Indices into `labels`, or -1. For multi-label data, (examples, labels) of 0 and 1, or -1."""
    ids: list[str]
    groups: np.ndarray
    labels: tuple[str, ...]
    columns: dict[str, slice]


def load_vectors(
    data: StrPath,
    features: str = "clip",
    *,
    split: str = "train",
    cache: StrPath | None = None,
    options: DataOptions | None = None,
) -> Vectors:
    named = FeatureSet.parse(features)
    if not named.vectors or len(named.where(lambda feature: not isinstance(feature, Caption))) > len(named.vectors):
        raise MemeError(f"{features!r} is not a list of encoders, and only encoders have cached vectors.")
    corpus = Corpus.open(data, cache, options).with_cached_ocr()
    corpus = corpus.only([check_choice("split", split, corpus.data.split_names)])
    named = named.pinned([find_cached(spec, corpus) for spec in named.specs])
    parts, columns, start = [], {}, 0
    for feature in named.vectors:
        for name, block in feature.blocks(corpus).items():
            parts.append(block.vectors(np.arange(len(corpus))))
            columns[name] = slice(start, start + block.store.width)
            start += block.store.width
    if not parts:
        raise MemeError(f"{features!r} has nothing to read in {corpus.data.path}.")
    targets = corpus.data.targets
    y = np.where(targets.labelled[:, None], targets.truth, -1) if targets.multi_label else targets.y
    return Vectors(np.hstack(parts), y, corpus.data.ids, corpus.groups, corpus.data.schema.labels, columns)
