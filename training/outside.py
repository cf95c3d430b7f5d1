"""What training records of another model's answers and of the user's vectors."""

import numpy as np

from ..artifacts.arrays import State
from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.resolved import per_corpus
from ..outside.leakage import signs_of_seen_labels
from ..outside.records import Kind, OutsideRecord
from ..support.console import say
from ..support.files import content_key


def outside_records(features: FeatureSet, corpus: Corpus) -> list[OutsideRecord]:
    return [record for feature in features.outside for record in records_of(corpus, feature.kind)]


@per_corpus
def records_of(corpus: Corpus, kind: Kind) -> list[OutsideRecord]:
    """`corpus` is a `development` one."""
    return [
        OutsideRecord(
            kind,
            name,
            content_key(_hashes(corpus, kind, name).tobytes()).hex(),
            kind == "answers" and bool(_signs(corpus, name)),
            corpus.outside.answers[name].origin if kind == "answers" else "",
        )
        for name in corpus.outside.of_kind(kind)
    ]


def outside_state(features: FeatureSet, corpus: Corpus) -> State:
    """The hash of each example's answers and vectors, by which `evaluate` knows whether it is given the same."""
    records = outside_records(features, corpus)
    return {hashes_key(each.kind, each.name): _hashes(corpus, each.kind, each.name) for each in records}


def hashes_key(kind: Kind, name: str) -> str:
    return f"outside/{kind}/{name}"


@per_corpus
def _hashes(corpus: Corpus, kind: Kind, name: str) -> np.ndarray:
    return corpus.outside.of_kind(kind)[name].hashes(corpus.data)


def note_outside(corpus: Corpus) -> None:
    corpus.outside.say_coverage(corpus.data)
    for name in corpus.outside.answers:
        if signs := _signs(corpus, name):
            say(f"{signs} If it has, the scores flatter, and the model will trust it too much on new memes.")


@per_corpus
def _signs(corpus: Corpus, name: str) -> str:
    return signs_of_seen_labels(name, corpus.outside.answers[name], corpus.data)
