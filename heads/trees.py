"""Boosted trees, and the single decision tree of the fact-verification paper."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ..artifacts.arrays import nest, under
from ..ensemble.boosting import fit_trees, pack_trees, predict_trees, unpack_trees
from .base import Head
from .design import Design
from .features import Features


class Boosted(Head):
    defaults: ClassVar[Mapping[str, Any]] = {"reduce": 16, "epochs": 400, "learning_rate": 0.08}
    chooses = ("rounds",)

    def fit(self, features: Features, train: np.ndarray, val: np.ndarray, seed: int, like: Head | None = None) -> None:
        settings, y = self.settings, features.data.y
        design, matrix = Design.fit(features, train, settings.reduce)
        rounds = unpack_trees(like.state["trees"]).num_boosted_rounds() if like else settings.epochs
        validation = None if like else (matrix.take(val), y[val])
        classes = len(features.data.schema.labels)
        booster = fit_trees(
            matrix.take(train), y[train], classes, seed, rounds, settings.depth, settings.learning_rate, validation
        )
        self.state = nest("design", design.state) | {"trees": pack_trees(booster)}

    def predict(self, features: Features, rows: np.ndarray) -> np.ndarray:
        matrix = Design(under("design", self.state), raw=False).matrix(features)
        return predict_trees(unpack_trees(self.state["trees"]), matrix.take(rows))


class Tree(Head):
    defaults: ClassVar[Mapping[str, Any]] = {"features": "lengths+domains+cosine=resnet50", "reduce": 4, "depth": 8}

    def fit(self, features: Features, train: np.ndarray, val: np.ndarray, seed: int, like: Head | None = None) -> None:
        from sklearn.tree import DecisionTreeClassifier, export_text

        data = features.data
        design, matrix = Design.fit(features, train, self.settings.reduce, raw=True)
        model = DecisionTreeClassifier(max_depth=self.settings.depth, random_state=seed).fit(
            matrix.take(train), data.y[train]
        )
        tree: Any = model.tree_
        shares = np.zeros((tree.node_count, len(data.schema.labels)))
        shares[:, model.classes_] = tree.value[:, 0]
        # A leaf of two examples is not certain: one more example is spread over all classes.
        counts = shares * tree.n_node_samples[:, None] + 1 / shares.shape[1]
        self.state = nest("design", design.state) | {
            "children": np.stack([tree.children_left, tree.children_right], 1),
            "feature": tree.feature.copy(),
            "threshold": tree.threshold.copy(),
            "absent_goes_left": tree.missing_go_to_left.astype(bool),
            "probabilities": counts / counts.sum(1, keepdims=True),
        }
        labels = [data.schema.labels[index] for index in model.classes_]
        self.notes = export_text(model, feature_names=matrix.names, class_names=labels, max_depth=self.settings.depth)

    def predict(self, features: Features, rows: np.ndarray) -> np.ndarray:
        inputs, state = Design(under("design", self.state), raw=True).matrix(features).take(rows), self.state
        nodes = np.zeros(len(rows), np.int64)
        for _ in range(self.settings.depth):
            inner = np.flatnonzero(state["children"][nodes, 0] >= 0)
            at = nodes[inner]
            values = inputs[inner, state["feature"][at]]
            left = np.where(np.isnan(values), state["absent_goes_left"][at], values <= state["threshold"][at])
            nodes[inner] = state["children"][at, 1 - left]
        return state["probabilities"][nodes]
