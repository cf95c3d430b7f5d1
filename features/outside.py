"""`answers` and `vectors`: what the files of `--answers` and `--vectors` hold."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..artifacts.arrays import State, nest, pack, under, unpack
from ..artifacts.manifest import InputDescription
from ..featurize import Corpus
from ..featurize.resolved import per_corpus
from ..outside.answers import ClassAnswers
from ..outside.classes import Classes
from ..outside.records import Kind
from ..outside.vectors import OwnVectors
from ..support.console import say_once
from ..support.errors import MemeError
from .base import Columns, Feature, Reading
from .inputs import Column
from .projection import fit_vector_columns, vector_columns

_LEAST_PROBABILITY = 1e-4
"""Served models give far smaller ones, which say nothing more."""


@dataclass(frozen=True, kw_only=True)
class OutsideFeature(Feature):
    needs_text = False
    kind: ClassVar[Kind]
    sources: tuple[str, ...] = ()
    """The names of those that it is trained with. Its state keeps them for later."""

    def describe(self) -> InputDescription:
        names = ", ".join(f"“{name}”" for name in self.sources)
        return InputDescription(f"{self.name} {names}", f"{self.description} ({names})")

    def check(self, corpus: Corpus) -> None:
        if not self.sources:
            raise MemeError(f"The feature `{self.name}` needs a file. Give it with --{self.kind} FILE.")
        for name in self.sources:
            source = corpus.outside.of_kind(self.kind)[name]
            if not source.present(corpus.data)[corpus.data.rows("train")].any():
                raise MemeError(
                    f"No training example has one of the {self.kind} “{name}”, so none can be learned from."
                )


@dataclass(frozen=True, kw_only=True)
class AnswersFeature(OutsideFeature):
    kind = "answers"
    description = "another model's answers"
    keeps = "The name of each file of answers, and a hash of each answer, which can be guessed."

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        sources = {}
        for name in self.sources:
            classes = corpus.outside.answers[name].classes_for(corpus.data)
            has_probabilities = answers_of(corpus, name, classes).has_probabilities[rows].any()
            sources[name] = {"labels": classes.labels, "has_probabilities": bool(has_probabilities)}
        return {"sources": pack(sources)}

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        columns: dict[str, Column] = {}
        for name, learned in unpack(state["sources"]).items():
            labels = tuple(learned["labels"])
            found = answers_of(corpus, name, Classes(labels, corpus.data.schema.multi_label))
            columns |= {f"{name} says {label}": votes for label, votes in zip(labels, found.votes.T, strict=True)}
            columns[f"{name} has no answer"] = ~found.answered
            if not learned["has_probabilities"]:
                continue
            if not found.has_probabilities.any():
                say_once(f"The answers “{name}” had probabilities in training, but have none here. Expect more errors.")
            logits = _logits(found.probabilities, corpus.data.schema.multi_label)
            columns |= {f"{name} logit of {label}": each for label, each in zip(labels, logits.T, strict=True)}
        return columns


@per_corpus
def answers_of(corpus: Corpus, name: str, classes: Classes) -> ClassAnswers:
    return corpus.outside.answers[name].by_class(corpus.data, classes)


def _logits(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    kept = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.log(kept / (1 - kept)) if multi_label else np.log(kept) - np.log(kept).mean(1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class OwnVectorsFeature(OutsideFeature):
    kind = "vectors"
    description = "vectors that were made elsewhere"
    keeps = "The name of each file of vectors."

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        state, widths = {}, {}
        for name in self.sources:
            blocks = _blocks(corpus, name)
            widths[name] = {column: block.width for column, block in blocks.items()}
            state |= nest(str(len(widths)), fit_vector_columns(corpus, blocks, rows, reading.reduce))
        return state | {"widths": pack(widths)}

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        columns: dict[str, Column] = {}
        for place, (name, widths) in enumerate(unpack(state["widths"]).items(), 1):
            blocks = _blocks(corpus, name)
            for column, width in widths.items():
                if column not in blocks or blocks[column].width != width:
                    found = f"{blocks[column].width:,}" if column in blocks else "none"
                    raise MemeError(
                        f"The vectors “{name}” had {width:,} numbers in `{column}` in training, and have {found} here. "
                        "Make them with the same encoder."
                    )
            own = vector_columns(corpus, blocks, under(str(place), state))
            columns |= {f"{name} {column}": values for column, values in own.items()}
        return columns


@per_corpus
def _blocks(corpus: Corpus, name: str) -> dict[str, OwnVectors]:
    return corpus.outside.vectors[name].by_column(corpus.data)
