"""Class-weighted XGBoost, for the head and for the stacker."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..support.libraries import import_xgboost
from ..support.probability import to_probabilities
from ..tasks.targets import Targets
from .logistic import class_balance


def boost(
    inputs: np.ndarray, targets: Targets, seed: int, depth: int, learning_rate: float, balance: float = 0.5
) -> Iterator[Any]:
    """Yields one booster again and again, a round larger each time. `inputs` is (examples, columns)."""
    xgboost = import_xgboost()
    settings = {
        "max_depth": depth,
        "eta": learning_rate,
        "subsample": 0.8,
        "colsample_bytree": min(1, max(0.3, 16 / inputs.shape[1])),
        "min_child_weight": min(8, len(inputs) / 200),
        "lambda": 10,
        "max_bin": 32,
        "seed": seed,
    }
    weights = class_balance(targets, balance)
    if targets.multi_label:
        settings["objective"] = "binary:logistic"
        matrix = xgboost.DMatrix(inputs, targets.shares, weight=weights)
    else:
        settings |= {"objective": "multi:softprob", "num_class": targets.classes}
        rows, labels, shares = one_row_a_vote(targets)
        matrix = xgboost.DMatrix(inputs[rows], labels, weight=weights[rows] * shares)
    booster = xgboost.Booster(settings, [matrix])
    while True:
        booster.update(matrix, booster.num_boosted_rounds())
        yield booster


def one_row_a_vote(targets: Targets) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a library that takes one class a row: the example, the class and the share of each class with votes."""
    rows, labels = np.nonzero(targets.shares)
    return rows, labels, targets.shares[rows, labels]


def tree_probabilities(margins: np.ndarray, multi_label: bool) -> np.ndarray:
    return to_probabilities(margins.reshape(len(margins), -1).astype(np.float64), multi_label)


def pack_trees(booster: Any) -> np.ndarray:
    return np.frombuffer(booster.save_raw("ubj"), np.uint8)


def predict_trees(packed: np.ndarray, inputs: np.ndarray, multi_label: bool) -> np.ndarray:
    """(examples, classes) probabilities."""
    booster = import_xgboost().Booster(model_file=bytearray(packed))
    return tree_probabilities(booster.inplace_predict(inputs, predict_type="margin"), multi_label)
