"""Cached vectors as NumPy arrays."""

from dataclasses import dataclass

import numpy as np

from ..cache import Cache
from ..heads.bridge import find_cached, open_data, with_cached_ocr
from ..heads.features import Features, parse_features
from ..support.errors import MemeError, check_choice
from ..support.files import StrPath
from ..tasks import DataOptions


@dataclass(frozen=True)
class Vectors:
    """One row for each example. Where an input is absent, its columns are NaN."""

    X: np.ndarray
    y: np.ndarray
    """Indices into `labels`, or -1."""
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
    dataset, ledger = open_data(data, Cache(cache), options)
    dataset = with_cached_ocr(dataset, ledger).only([check_choice("split", split, dataset.split_names)])
    encoders = [find_cached(selection.spec, dataset, ledger) for selection in parse_features(features)[0]]
    found = Features(dataset, features, encoders, ledger.cache)
    if not found.blocks or set(found.built_in) - {"caption"} or found.compared or found.neighbourhoods:
        raise MemeError(f"{features!r} is not a list of encoders, and only encoders have cached vectors.")
    parts = {name: block.vectors(np.arange(len(dataset))) for name, block in found.blocks.items()}
    ends = np.cumsum([part.shape[1] for part in parts.values()]).tolist()
    columns = {name: slice(end - part.shape[1], end) for (name, part), end in zip(parts.items(), ends, strict=True)}
    return Vectors(
        np.hstack(list(parts.values())), dataset.y, dataset.ids, dataset.groups, dataset.schema.labels, columns
    )
