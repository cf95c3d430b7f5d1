"""The single decision tree of the fact-verification paper."""

from typing import Any

import numpy as np

from ..features import Inputs, Reading
from ..support.settings import Count
from ..tasks.targets import Targets
from ..training.boosting import one_row_a_vote
from ..training.logistic import class_balance
from ..training.search import Search
from .base import Components, Head, HeadSettings


class TreeSettings(HeadSettings):
    features: str = "lengths+domains+cosine=resnet50"
    reduce: Components = 4
    depth: Count = 8
    class_weights: bool = False


class Tree(Head):
    """scikit-learn grows it. It is stored as arrays, since scikit-learn's own form is a pickle."""

    description = "decision tree"
    Settings = TreeSettings

    @classmethod
    def reading(cls, settings: Any) -> Reading:
        return Reading("dense", settings.reduce, scaled=False)

    def fit(self, inputs: Inputs, targets: Targets, seed: int, search: Search) -> None:
        tree, shares = self._grow(inputs, targets, seed)
        # A leaf of two examples is not certain: one more example is spread over all the answers.
        sizes, answers = tree.n_node_samples[:, None], 2 if self.multi_label else targets.classes
        self.state = {
            "children": np.stack([tree.children_left, tree.children_right], 1),
            "feature": tree.feature.copy(),
            "threshold": tree.threshold.copy(),
            "absent_goes_left": tree.missing_go_to_left.astype(bool),
            "probabilities": (shares * sizes + 1 / answers) / (sizes + 1),
        }

    def _grow(self, inputs: Inputs, targets: Targets, seed: int) -> tuple[Any, np.ndarray]:
        """scikit-learn's tree, and the (nodes, classes) shares of the labels in it."""
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

        depth, matrix = self.settings.depth, inputs.matrix()
        weights = class_balance(targets, int(self.settings.class_weights))
        if self.multi_label:
            model: Any = DecisionTreeRegressor(max_depth=depth, random_state=seed).fit(matrix, targets.shares, weights)
            self.notes = export_text(model, feature_names=inputs.names, max_depth=depth)
            return model.tree_, model.tree_.value[:, :, 0]
        rows, labels, votes = one_row_a_vote(targets)
        model = DecisionTreeClassifier(max_depth=depth, random_state=seed).fit(
            matrix[rows], labels, weights[rows] * votes
        )
        names = [self.labels[label] for label in model.classes_]
        self.notes = export_text(model, feature_names=inputs.names, class_names=names, max_depth=depth)
        shares = np.zeros((model.tree_.node_count, targets.classes))
        shares[:, model.classes_] = model.tree_.value[:, 0]
        return model.tree_, shares

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        matrix, state = inputs.matrix(), self.state
        nodes = np.zeros(len(matrix), np.int64)
        for _ in range(self.settings.depth):
            undecided = np.flatnonzero(state["children"][nodes, 0] >= 0)
            at = nodes[undecided]
            values = matrix[undecided, state["feature"][at]]
            goes_left = np.where(np.isnan(values), state["absent_goes_left"][at], values <= state["threshold"][at])
            nodes[undecided] = state["children"][at, 1 - goes_left]
        return state["probabilities"][nodes]
