"""A model's answers for a data set, and the files that hold them."""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..featurize import Corpus
from ..featurize.catalog import PinnedEncoder
from ..featurize.inputs import evidence, ranked_passages
from ..support.errors import MemeError
from ..tasks import Dataset
from ..tasks.base import Answer
from ..tasks.decision import Decision
from ..tasks.tables import csv_text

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
        check_threshold(unsure_below)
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
                dict(zip(schema.labels, chances, strict=True)),
                notes,
            )
            for row, (name, label, confidence, chances, notes) in enumerate(rows)
        ]

    def _notes(self) -> list[dict[str, str]]:
        if self.retriever is None:
            return [{}] * len(self.corpus)
        found = zip(ranked_passages(self.corpus, self.retriever), evidence(self.corpus, self.retriever), strict=True)
        return [{"passage": ranked[0].text if ranked else "", "evidence": read} for ranked, read in found]

    def records(self, unsure_below: float = 0.0) -> list[dict[str, Any]]:
        return self.data.task.records(self.data, self.answers(unsure_below))


def check_threshold(unsure_below: float) -> None:
    if not 0 <= unsure_below <= 1:
        raise MemeError(f"--unsure-below is {unsure_below}; it is a probability, from 0 to 1.")


def _jsonl(data: Dataset, answers: list[Answer]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in data.task.records(data, answers))


def _csv(data: Dataset, answers: list[Answer]) -> str:
    named, notes = any(data.names) or len(data) != len(data.items), list(answers[0].notes) if answers else []
    header = [
        *(["image", "entity"] if named else ["id"]),
        "label",
        "confidence",
        *(f"p_{n}" for n in data.schema.labels),
        *notes,
    ]
    rows = (
        [
            data.items[data.item_of[a.row]].id,
            *[a.name] * named,
            a.label,
            a.confidence,
            *a.probabilities.values(),
            *a.notes.values(),
        ]
        for a in answers
    )
    return csv_text([header, *rows])


def _zip(data: Dataset, answers: list[Answer]) -> bytes:
    name, text = data.task.submission(data.task.records(data, answers))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _html(data: Dataset, answers: list[Answer]) -> str:
    from ..report.gallery import gallery_page

    return gallery_page(data, answers)


WRITERS: dict[str, Callable[[Dataset, list[Answer]], str | bytes]] = {
    ".jsonl": _jsonl,
    ".csv": _csv,
    ".zip": _zip,
    ".html": _html,
}
