"""Turning features into one matrix of numbers, the same way in training and later."""

from __future__ import annotations

import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch

from ..artifacts.arrays import State, nest, pack, under, unpack
from ..ensemble.decision import log_of
from ..support.errors import MemeError
from .features import Block, Features
from .terms import fit_memory, recall_memory

_SAMPLE = 8192
_SMALL_WIDTH = 16
_CHUNK = 4096
_MOST_CATEGORIES = 500


@dataclass
class Part:
    """Columns that belong together. `values` has one row for each distinct input, and a last one for absence."""

    names: list[str]
    values: np.ndarray
    index: np.ndarray
    is_vector: bool = False


@dataclass
class Matrix:
    parts: list[Part]

    @property
    def names(self) -> list[str]:
        return [name for part in self.parts for name in part.names]

    def take(self, rows: np.ndarray) -> np.ndarray:
        columns = [part.values[part.index[rows]] for part in self.parts]
        return np.hstack(columns, dtype=np.float32) if columns else np.zeros((len(rows), 0), np.float32)


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    values = torch.from_numpy(centred)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return torch.svd_lowrank(values.T @ values, q=min(count + 16, values.shape[1]), niter=3)[0][:, :count].numpy()


def sample_rows(block: Block, rows: np.ndarray, count: int) -> np.ndarray:
    """Examples among `rows` with different inputs, evenly spread."""
    places, first = np.unique(block.index[rows], return_index=True)
    distinct = rows[first[places >= 0]]
    return distinct[:: len(distinct) // count + 1]


def _fit_projection(block: Block, train: np.ndarray, reduce: int) -> State:
    """Standardises, then keeps the leading principal components at a mean variance of 1."""
    sample = block.vectors(sample_rows(block, train, _SAMPLE))
    mean, spread = sample.mean(0), sample.std(0)
    # A floor, so that a unit which hardly ever fires is not blown up.
    floor = 1e-3 if len(mean) <= _SMALL_WIDTH else 0.1
    scale = 1 / (np.maximum(spread, floor * spread.mean()) if spread.any() else np.ones_like(spread))
    if not reduce or len(mean) <= max(reduce, _SMALL_WIDTH):
        return {"mean": mean, "scale": scale}
    standard = (sample - mean) * scale
    axes = principal_axes(standard, max(1, min(reduce, len(sample) - 1)))
    return {"mean": mean, "axes": scale[:, None] * axes / max(float((standard @ axes).std()), 1e-6)}


def _project(block: Block, state: State) -> np.ndarray:
    width = state["axes"].shape[1] if "axes" in state else len(state["mean"])
    values, start = np.zeros((len(block.keys) + 1, width), np.float32 if len(block.keys) < 2**17 else np.float16), 0
    for chunk in block.chunks():
        centred = chunk - state["mean"]
        values[start : start + len(chunk)] = centred @ state["axes"] if "axes" in state else centred * state["scale"]
        start += len(chunk)
    return values


def cosines(first: Block, second: Block) -> np.ndarray:
    found = np.full(len(first.index), np.nan, np.float32)
    both = np.flatnonzero((first.index >= 0) & (second.index >= 0))
    for start in range(0, len(both), _CHUNK):
        rows = both[start : start + _CHUNK]
        left, right = first.vectors(rows), second.vectors(rows)
        found[rows] = (left * right).sum(1) / (np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1) + 1e-12)
    return found


class Design:
    """`raw` leaves single numbers unscaled and absent ones NaN, for trees."""

    def __init__(self, state: State, raw: bool) -> None:
        self.state, self.raw = state, raw

    @classmethod
    def fit(cls, features: Features, train: np.ndarray, reduce: int, raw: bool = False) -> tuple[Design, Matrix]:
        """Labels are read from `train` alone. Projections use no labels, so every fold shares them."""
        everything, state, absent = features.data.rows("train"), {}, {}
        for name, block in features.blocks.items():
            if (block.index[everything] >= 0).any():
                fit = lambda block=block: _fit_projection(block, everything, reduce)  # noqa: E731
                state |= nest(name, features.remember(("projection", block.id, reduce), fit))
                absent[name] = bool((block.index[everything] < 0).any())
        categories = features.data.task.categories(features.data) if "domains" in features.built_in else {}
        common = {
            name: Counter(values[row] for row in train).most_common(_MOST_CATEGORIES)
            for name, values in categories.items()
        }
        state["layout"] = pack(
            {"blocks": absent, "categories": {n: sorted(dict(c).keys() - {""}) for n, c in common.items()}}
        )
        design, memory = cls(state, raw), None
        if "memory" in features.built_in:
            counts, memory = fit_memory(features, train)
            state |= nest("memory", counts)
        names, numbers = design._numbers(features)
        if memory is not None:
            numbers[train, -memory.shape[1] :] = memory
        known = np.ma.masked_invalid(numbers[train])
        state["numbers/mean"], spread = known.mean(0).filled(0).astype(np.float32), known.std(0).filled(0)
        state["numbers/scale"] = np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0).astype(np.float32)
        matrix = design._assemble(features, names, numbers)
        if not matrix.names and "words" not in features.built_in:
            raise MemeError(f"The features have nothing to read in the training split of {features.data.path}.")
        return design, matrix

    def matrix(self, features: Features) -> Matrix:
        return self._assemble(features, *self._numbers(features))

    def _assemble(self, features: Features, names: list[str], numbers: np.ndarray) -> Matrix:
        parts, data = [], features.data
        for name in unpack(self.state["layout"])["blocks"]:
            block, state = features.blocks[name], under(name, self.state)
            key = ("projected", block.id, *(zlib.crc32(array.tobytes()) for array in state.values()))
            values = features.remember(key, lambda block=block, state=state: _project(block, state))
            columns = [f"{name} {column}" for column in range(values.shape[1])]
            parts.append(Part(columns, values, block.index, len(state["mean"]) > _SMALL_WIDTH))
            if "entities" in features.built_in and block.slot.name == data.task.query:
                sums = np.zeros((len(data.items), values.shape[1]), np.float32)
                np.add.at(sums, data.item_of, values[block.index])
                means = sums / np.maximum(np.bincount(data.item_of, minlength=len(sums)), 1)[:, None].astype(np.float32)
                parts.append(Part([f"mean {column}" for column in columns], means, data.item_of, True))
        if not self.raw:
            numbers = np.nan_to_num((numbers - self.state["numbers/mean"]) * self.state["numbers/scale"]).clip(-8, 8)
        return Matrix([*parts, *([Part(names, numbers, np.arange(len(data)))] if names else [])])

    def _numbers(self, features: Features) -> tuple[list[str], np.ndarray]:
        data, layout = features.data, unpack(self.state["layout"])
        columns = {f"{name} absent": features.blocks[name].index < 0 for name, flag in layout["blocks"].items() if flag}
        for name, (first, second) in features.compared.items():
            columns[name] = features.remember(("cosine", first.id, second.id), lambda a=first, b=second: cosines(a, b))
        if "signals" in features.built_in:
            columns |= features.remember(
                "signals", lambda: {n: np.array(v) for n, v in data.task.signals(data).items()}
            )
        if "lengths" in features.built_in:
            lengths = lambda: {f"{n} length": np.array([len(t.split()) for t in ts]) for n, ts in data.texts.items()}  # noqa: E731
            columns |= features.remember("lengths", lengths)
        for name, values in data.task.categories(data).items() if layout["categories"] else ():
            given = np.array(values)
            columns |= {f"{name} is {value}": given == value for value in layout["categories"][name]}
        if features.stacked is not None:
            columns |= self._stacked(features.stacked)
        if "memory" in features.built_in:
            names, values = recall_memory(features, under("memory", self.state))
            columns |= dict(zip(names, values.T, strict=True))
        return list(columns), np.array(list(columns.values()), np.float32).reshape(len(columns), len(data)).T.copy()

    def _stacked(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        if self.raw:
            return {"stacked class": probabilities.argmax(1), "stacked probability": probabilities.max(1)}
        return {f"stacked {index}": column for index, column in enumerate(log_of(probabilities).T)}
