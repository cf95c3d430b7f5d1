"""A model's answers for a data set, and the files that hold them."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..featurize import Corpus
from ..featurize.fingerprint import PinnedEncoder
from ..featurize.inputs import evidence, ranked_passages
from ..pages.answer_cards import predictions_page
from ..support.errors import MemeError
from ..tables.table import label_key
from ..tables.writing import csv_of_columns, json_lines
from ..tasks import Dataset
from ..tasks.base import Answer
from ..tasks.decision import Decision
from ..tasks.items import Item
from .user_columns import GIVEN_LABEL, given_labels, user_columns

UNSURE = "unsure"


@dataclass
class Prediction:
    """Matrices are (examples, classes)."""

    corpus: Corpus
    raw: np.ndarray
    """Probabilities before calibration."""
    decision: Decision
    retriever: PinnedEncoder | None

    @property
    def data(self) -> Dataset:
        return self.corpus.data

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.decision.probabilities(self.raw)

    @cached_property
    def chosen(self) -> np.ndarray:
        """Booleans: the labels that the decision rule gives."""
        return self.decision.answers(self.raw, self.data.mention_sets, self.data.task.fixed_answers(self.data))

    def answers(self, unsure_below: float = 0.0) -> list[Answer]:
        """A multi-label answer is a list, and its confidence is that of its least certain yes or no."""
        check_threshold(unsure_below, self.data.schema.labels)
        schema, probabilities = self.data.schema, self.probabilities.round(6)
        if schema.multi_label:
            confidences = np.where(self.chosen, probabilities, 1 - probabilities).min(1).round(6)
            labels = [[schema.spellings[label] for label in np.flatnonzero(row)] for row in self.chosen]
        else:
            confidences = probabilities[self.chosen]
            labels = [schema.spellings[label] for label in self.chosen.argmax(1).tolist()]
        unsure = [UNSURE] if schema.multi_label else UNSURE
        rows = zip(self.data.names, labels, confidences.tolist(), probabilities.tolist(), self._notes(), strict=True)
        return [
            Answer(
                row,
                name,
                label if confidence >= unsure_below else unsure,
                confidence,
                dict(zip(schema.labels, by_class, strict=True)),
                notes,
            )
            for row, (name, label, confidence, by_class, notes) in enumerate(rows)
        ]

    def _notes(self) -> list[dict[str, str]]:
        if self.retriever is None:
            return [{}] * len(self.corpus)
        found = zip(ranked_passages(self.corpus, self.retriever), evidence(self.corpus, self.retriever), strict=True)
        return [{"passage": ranked[0].text if ranked else "", "evidence": read} for ranked, read in found]

    def records(self, unsure_below: float = 0.0) -> list[dict[str, Any]]:
        return answer_records(self.data, self.answers(unsure_below))


def check_threshold(unsure_below: float, labels: Sequence[str]) -> None:
    if not 0 <= unsure_below <= 1:
        raise MemeError(f"--unsure-below is {unsure_below}; it is a probability, from 0 to 1.")
    if unsure_below and UNSURE in map(label_key, labels):
        raise MemeError(f"The model has a class called {UNSURE}. Drop --unsure-below, and go by `confidence` instead.")


def _is_by_query(data: Dataset) -> bool:
    """Whether an item has an answer for each name in it, not just one."""
    return any(data.names) or len(data) != len(data.items)


def _query_columns(data: Dataset) -> Collection[str]:
    """The lists of names, which the answers and `given_label` already hold."""
    return data.task.fixed_columns if _is_by_query(data) else ()


def answer_records(data: Dataset, answers: list[Answer]) -> list[dict[str, Any]]:
    """For each item: the task's answer, then the user's label and other columns."""
    records = data.task.records(data, answers)
    columns = given_labels(data)
    if columns and _is_by_query(data):
        columns = {GIVEN_LABEL: [_names_by_label(item) for item in data.items]}
    columns |= user_columns(data, {"label", *(key for record in records for key in record)}, _query_columns(data))
    return [record | {name: cells[row] for name, cells in columns.items()} for row, record in enumerate(records)]


def _names_by_label(item: Item) -> dict[str, list[str]]:
    names = defaultdict(list)
    for example in item.examples:
        if example.label:
            names[example.label].append(example.name)
    return dict(names)


def _csv(data: Dataset, answers: list[Answer]) -> str:
    """A row for each example. Several labels are a JSON list, which `meme` reads back."""
    ids = [data.items[item].id for item in data.item_of]
    columns: dict[str, list[Any]] = {"image": ids, "entity": data.names} if _is_by_query(data) else {"id": ids}
    columns["labels" if data.schema.multi_label else "label"] = [answer.label for answer in answers]
    columns["confidence"] = [answer.confidence for answer in answers]
    columns |= {f"p_{label}": [answer.probabilities[label] for answer in answers] for label in data.schema.labels}
    columns |= {note: [answer.notes[note] for answer in answers] for note in (answers[0].notes if answers else ())}
    columns |= given_labels(data)
    for name, cells in user_columns(data, {"label", *columns}, _query_columns(data)).items():
        columns[name] = [cells[item] for item in data.item_of]
    return csv_of_columns(columns)


def _zip(data: Dataset, answers: list[Answer]) -> bytes:
    name, text = data.task.submission(data.task.records(data, answers))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


WRITERS: dict[str, Callable[[Dataset, list[Answer]], str | bytes]] = {
    ".jsonl": lambda data, answers: json_lines(answer_records(data, answers)),
    ".csv": _csv,
    ".zip": _zip,
    ".html": predictions_page,
}
