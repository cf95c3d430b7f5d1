"""Turning features into one matrix of numbers, the same way in training and later."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..artifacts.arrays import State, nest, pack, under, unpack
from ..ensemble.decision import log_of
from ..support.errors import MemeError
from .features import Block, Features
from .neighbours import fit_neighbours, recall_neighbours
from .projection import SMALL_WIDTH, fit_projection, project
from .terms import fit_memory, recall_memory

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
        """Labels are read from `train` alone."""
        everything, state, absent = features.data.rows("train"), {}, {}
        for name, block in features.blocks.items():
            if (block.index[everything] >= 0).any():
                state |= nest(name, fit_projection(features, block, reduce))
                absent[name] = bool((block.index[everything] < 0).any())
        categories = features.data.task.categories(features.data) if "domains" in features.built_in else {}
        common = {
            name: Counter(values[row] for row in train).most_common(_MOST_CATEGORIES)
            for name, values in categories.items()
        }
        state["layout"] = pack(
            {"blocks": absent, "categories": {n: sorted(dict(c).keys() - {""}) for n, c in common.items()}}
        )
        design, left_out = cls(state, raw), []
        for name, blocks in features.neighbourhoods.items():
            if (blocks[0].index[everything] >= 0).any():
                references, votes = fit_neighbours(features, *blocks, train)
                state |= nest(name, references)
                left_out.append(votes)
        if "memory" in features.built_in:
            counts, memory = fit_memory(features, train)
            state |= nest("memory", counts)
            left_out.append(memory)
        names, numbers = design._numbers(features)
        if left_out:
            # The last columns come from labels, and a training row's must not come from its own.
            numbers[train, -sum(part.shape[1] for part in left_out) :] = np.hstack(left_out)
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
            values = project(features, block, state)
            columns = [f"{name} {column}" for column in range(values.shape[1])]
            parts.append(Part(columns, values, block.index, len(state["mean"]) > SMALL_WIDTH))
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
        for name, blocks in features.neighbourhoods.items():
            if references := under(name, self.state):
                votes = recall_neighbours(features, *blocks, references)
                columns |= dict(
                    zip([*(f"{name}: {label}" for label in data.schema.labels), name], votes.T, strict=True)
                )
        if "memory" in features.built_in:
            names, values = recall_memory(features, under("memory", self.state))
            columns |= dict(zip(names, values.T, strict=True))
        return list(columns), np.array(list(columns.values()), np.float32).reshape(len(columns), len(data)).T.copy()

    def _stacked(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        if self.raw:
            return {"stacked class": probabilities.argmax(1), "stacked probability": probabilities.max(1)}
        return {f"stacked {index}": column for index, column in enumerate(log_of(probabilities).T)}
