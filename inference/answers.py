"""A model's answers for a data set, and the files that hold them."""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..cache import Cache
from ..featurize.catalog import PinnedEncoder
from ..heads.bridge import evidence, ranked_passages
from ..support.errors import MemeError
from ..tasks import Dataset
from ..tasks.base import Answer
from ..tasks.scoring import decide
from ..tasks.tables import csv_text

UNSURE = "unsure"


@dataclass
class Prediction:
    data: Dataset
    probabilities: np.ndarray
    scores: np.ndarray
    retriever: PinnedEncoder | None
    cache: Cache

    def answers(self, unsure_below: float = 0.0) -> list[Answer]:
        check_threshold(unsure_below)
        data, schema = self.data, self.data.schema
        chosen = decide(self.scores, data.twins, data.task.fixed_answers(data)).tolist()
        names = [example.name for item in data.items for example in item.examples]
        rows = zip(chosen, names, self.probabilities.round(6).tolist(), self._notes(), strict=True)
        return [
            Answer(
                row,
                name,
                schema.spellings[label] if chances[label] >= unsure_below else UNSURE,
                chances[label],
                dict(zip(schema.labels, chances, strict=True)),
                notes,
            )
            for row, (label, name, chances, notes) in enumerate(rows)
        ]

    def _notes(self) -> list[dict[str, str]]:
        if self.retriever is None:
            return [{}] * len(self.data)
        found = ranked_passages(self.data, self.retriever, self.cache), evidence(self.data, self.retriever, self.cache)
        return [
            {"passage": ranked[0].text if ranked else "", "evidence": read} for ranked, read in zip(*found, strict=True)
        ]

    def records(self, unsure_below: float = 0.0) -> list[dict[str, Any]]:
        return self.data.task.records(self.data, self.answers(unsure_below))


def check_threshold(unsure_below: float) -> None:
    if not 0 <= unsure_below <= 1:
        raise MemeError(f"--unsure-below is {unsure_below}; it is a probability, from 0 to 1.")


def _jsonl(data: Dataset, answers: list[Answer]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in data.task.records(data, answers))


def _csv(data: Dataset, answers: list[Answer]) -> str:
    named, notes = data.task.names_entities, list(answers[0].notes) if answers else []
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
