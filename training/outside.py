"""What training records of another model's answers and of the user's vectors."""

from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.resolved import per_corpus
from ..outside.leakage import signs_of_seen_labels
from ..outside.records import Kind, OutsideRecord
from ..support.console import say


def outside_records(features: FeatureSet, corpus: Corpus) -> list[OutsideRecord]:
    return [record for feature in features.outside for record in records_of(corpus, feature.kind)]


@per_corpus
def records_of(corpus: Corpus, kind: Kind) -> list[OutsideRecord]:
    """`corpus` is a `development` one."""
    return [
        OutsideRecord(kind, name, source.digest(corpus.data), kind == "answers" and bool(_signs(corpus, name)))
        for name, source in corpus.outside.of_kind(kind).items()
    ]


def note_outside(corpus: Corpus) -> None:
    corpus.outside.say_coverage(corpus.data)
    for name in corpus.outside.answers:
        if signs := _signs(corpus, name):
            say(f"{signs} If it has, the scores flatter, and the model will trust it too much on new memes.")


@per_corpus
def _signs(corpus: Corpus, name: str) -> str:
    return signs_of_seen_labels(name, corpus.outside.answers[name], corpus.data)
