"""A head over cached vectors as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from ..artifacts.run import Run
from ..cache import Cache
from ..featurize import Corpus
from ..featurize.defaults import default_checkpoints
from ..featurize.engine.featurizer import Featurizer
from ..heads.fitting import HeadChoice, HeadTraining
from ..inference.answers import Prediction
from ..inference.model import Model
from ..report.card import model_card
from ..support.errors import MemeError
from ..support.files import StrPath
from ..tables.table import cell_text, label_key
from ..tasks import DataOptions
from ..training.examples import development
from .recipe import fitted_to_data

_READ_COLUMNS = ("image", "text", "caption", "group")
_FEW_ROWS = 1_000
"""Under this, matrices are so small that waking a second thread costs more than it saves."""
_USUAL_FEATURES = "clip+text"


class MemeClassifier(ClassifierMixin, BaseEstimator):
    """Learns from a DataFrame, or a list of dicts, with an `image` (a path or a PIL image), a `text` or both.

    `features` are as for `--features`, and by default the image and text vectors that suit the data. `settings` are
    the head's own. Rows with the same value in a `group` column stay together when the head chooses its penalty.
    `y` is a label for each row; for several labels, a list for each row or an (examples, labels) table of 0 and 1.
    """

    def __init__(
        self,
        head: str = "linear",
        features: str | None = None,
        settings: Mapping[str, Any] | None = None,
        metric: str | None = None,
        seed: int = 0,
        cache: StrPath | None = None,
        device: str = "auto",
        allow_missing_images: bool = False,
    ) -> None:
        self.head = head
        self.features = features
        self.settings = settings
        self.metric = metric
        self.seed = seed
        self.cache = cache
        self.device = device
        self.allow_missing_images = allow_missing_images

    def fit(self, X: Any, y: Any) -> Self:
        labels, classes = _labels_and_classes(y)
        options = DataOptions(
            metric=self.metric,
            multi_label=any(isinstance(label, list) for label in labels) or None,
            # In a file, `NA` stands for no label. Here it is a class like any other.
            keep_label=tuple(map(cell_text, classes.tolist())),
        )
        corpus = Corpus.from_records(
            _records(X), labels, Featurizer(_opened(Cache(self.cache).folder.absolute()), self.device), options
        )
        corpus = development(corpus.ready(allow_missing=self.allow_missing_images))
        choice = HeadChoice.of(self.head, {**(self.settings or {}), "features": self.features})
        if not choice.features:
            usual = HeadChoice.of(self.head, {**(self.settings or {}), "features": _USUAL_FEATURES})
            choice = replace(usual, features=fitted_to_data(usual.features, corpus, default_checkpoints(corpus)))
        corpus.encode(choice.features.specs, choice.reads_tokens, allow_missing=self.allow_missing_images)
        with _thread_pools().limit(limits=1 if len(labels) < _FEW_ROWS else None, user_api="blas"):
            self.trained_ = HeadTraining(corpus, choice).fit(self.seed)
        self.model_ = Model(self.trained_, self.cache, self.device)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) calibrated probabilities, in the order of `classes_`."""
        return self._by_class(self._predict(X).probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """A class for each row, or for several labels (rows, classes) of 0 and 1. It follows the decision rule."""
        chosen = self._by_class(self._predict(X).chosen)
        return chosen.astype(int) if self.model_.schema.multi_label else self.classes_[chosen.argmax(1)]

    def save(self, path: StrPath, overwrite: bool = False) -> Run:
        """As an ordinary model, for `meme predict`, `evaluate`, `report` and `load_model`."""
        check_is_fitted(self)
        return self.trained_.save(Path(path), overwrite, model_card)

    def _predict(self, rows: Any) -> Prediction:
        check_is_fitted(self)
        corpus = Corpus.from_records(_records(rows), None, self.model_.featurizer, schema=self.model_.schema)
        return self.model_.predict(corpus, self.allow_missing_images)

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        """From the model's order of labels to that of `classes_`. A label that no row had gets zeros."""
        column_of = {label_key(label): column for column, label in enumerate(self.model_.labels)}
        columns = [column_of.get(label_key(cell_text(name)), -1) for name in self.classes_.tolist()]
        return np.hstack([values, np.zeros_like(values[:, :1])])[:, columns]


@lru_cache(maxsize=1)
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@lru_cache(maxsize=1)
def _opened(folder: Path) -> Cache:
    """Refits and clones share the opened shards."""
    return Cache(folder)


def _records(rows: Any) -> list[Mapping[str, Any]]:
    if not hasattr(rows, "columns"):
        return list(rows)
    names = [name for name in rows.columns if str(name).strip().casefold() in _READ_COLUMNS]
    if not names:
        raise MemeError(f"The frame has no `image` or `text` column. It has: {', '.join(map(str, rows.columns))}.")
    # pandas has several kinds of missing value, and None is the one that every reader knows.
    columns = rows[names].astype(object).where(rows[names].notna(), None)
    return columns.rename(columns=lambda name: str(name).strip().casefold()).to_dict("records")


def _labels_and_classes(y: Any) -> tuple[list[Any], np.ndarray]:
    """Each row's label or list of labels, and the classes in scikit-learn's order."""
    if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
        y = np.asarray(y)[:, 0].tolist()
    if getattr(y, "ndim", 1) == 2:
        if not np.isin(np.asarray(y), (0, 1)).all():
            raise MemeError("`y` has several columns, so each must be a label, with 0 or 1 in every row.")
        classes = np.array(list(getattr(y, "columns", range(y.shape[1]))))
        return [classes[row].tolist() for row in np.asarray(y).astype(bool)], classes
    labels = [list(label) if isinstance(label, list | tuple | set | np.ndarray) else label for label in y]
    if any(isinstance(label, list) for label in labels):
        return labels, np.unique([name for names in labels for name in names])
    _check_distinct(labels)
    return labels, np.unique(labels)


def _check_distinct(labels: Sequence[Any]) -> None:
    """A table's reader would merge or drop these, and `classes_` could then not say what was learned."""
    spellings: dict[str, Any] = {}
    for label in dict.fromkeys(labels):
        key = label_key(cell_text(label))
        if not key or key == "<na>":
            raise MemeError("`y` has a missing label. Drop the rows that have none.")
        if spellings.setdefault(key, label) != label:
            raise MemeError(f"`y` has both {spellings[key]!r} and {label!r}. Spell each label in one way.")
