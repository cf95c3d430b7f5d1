"""Class-weighted XGBoost, for the stacker and for the head."""

import numpy as np
import xgboost

from .decision import softmax


def balanced_weights(y: np.ndarray, power: float = 1) -> np.ndarray:
    """Example weights with mean 1 that, at power 1, give every class the same total."""
    weights = np.bincount(y)[y] ** -float(power)
    return weights / weights.mean()


def fit_trees(
    inputs: np.ndarray,
    y: np.ndarray,
    classes: int,
    seed: int,
    rounds: int,
    depth: int,
    learning_rate: float,
    validation: tuple[np.ndarray, np.ndarray] | None = None,
) -> xgboost.Booster:
    """With `validation`, it stops early and keeps the best round."""
    settings = {
        "objective": "multi:softprob",
        "num_class": classes,
        "max_depth": depth,
        "eta": learning_rate,
        "subsample": 0.8,
        "colsample_bytree": min(1, max(0.3, 16 / inputs.shape[1])),
        "min_child_weight": min(8, len(y) / 200),
        "lambda": 10,
        "max_bin": 32,
        "seed": seed,
    }

    def matrix(values: np.ndarray, labels: np.ndarray) -> xgboost.DMatrix:
        return xgboost.DMatrix(values, labels, weight=balanced_weights(labels, 0.5))

    if validation is None:
        return xgboost.train(settings, matrix(inputs, y), rounds)
    watched = [(matrix(*validation), "val")]
    booster = xgboost.train(
        settings, matrix(inputs, y), rounds, evals=watched, early_stopping_rounds=25, verbose_eval=False
    )
    return booster[: booster.best_iteration + 1]


def predict_trees(booster: xgboost.Booster, inputs: np.ndarray) -> np.ndarray:
    return softmax(booster.inplace_predict(inputs, predict_type="margin").astype(np.float64))


def pack_trees(booster: xgboost.Booster) -> np.ndarray:
    return np.frombuffer(booster.save_raw("ubj"), np.uint8)


def unpack_trees(array: np.ndarray) -> xgboost.Booster:
    return xgboost.Booster(model_file=bytearray(array))
