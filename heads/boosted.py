"""Boosted trees."""

from itertools import islice

import numpy as np

from ..features import Inputs
from ..support.libraries import import_xgboost
from ..support.settings import Amount, Count
from ..tasks.targets import Targets
from ..training.boosting import boost, pack_trees, predict_trees, tree_probabilities
from ..training.search import Search
from .base import Components, Head, HeadSettings

_ROUNDS_IN_A_CANDIDATE = 10


class BoostedSettings(HeadSettings):
    reduce: Components = 16
    epochs: Count = 400
    """The most rounds."""
    patience: Count = 30
    """Rounds without a better validation loss, after which it stops."""
    learning_rate: Amount = 0.08
    depth: Count = 4
    class_weights: bool = False
    """Balances the classes fully, not halfway."""


class Boosted(Head):
    description = "boosted trees"
    reference = "chen2016xgboost"
    Settings = BoostedSettings
    criterion = "loss"

    def fit(self, inputs: Inputs, targets: Targets, seed: int, search: Search) -> None:
        settings: BoostedSettings = self.settings
        balance = 1 if settings.class_weights else 0.5
        growing = boost(inputs.matrix(), targets, seed, settings.depth, settings.learning_rate, balance)
        candidates = [*range(_ROUNDS_IN_A_CANDIDATE, settings.epochs, _ROUNDS_IN_A_CANDIDATE), settings.epochs]
        if not search.watches:
            *_, booster = islice(growing, candidates[-1 if search.fixed is None else search.fixed])
            self.state = {"trees": pack_trees(booster)}
            return
        # For a matrix of its own kind, XGBoost adds only the new trees to what it last predicted.
        watched, booster = import_xgboost().DMatrix(inputs.at(search.rows).matrix()), next(growing)
        for rounds in candidates:
            while booster.num_boosted_rounds() < rounds:
                next(growing)
            search.record(tree_probabilities(booster.predict(watched, output_margin=True), self.multi_label))
            if search.exhausted(patience=-(-settings.patience // _ROUNDS_IN_A_CANDIDATE)):
                break
        self.state = {"trees": pack_trees(booster[: candidates[search.best]])}

    def predict_proba(self, inputs: Inputs) -> np.ndarray:
        return predict_trees(self.state["trees"], inputs.matrix(), self.multi_label)
