"""Which passage of a long document decided its verdict, found by answering again without each in turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..featurize.inputs import Passage, passages_read, ranked_passages, split_passages
from ..support.console import say
from ..tasks.items import Item
from .answers import Prediction
from .model import Model

LEAST_EFFECT = 0.01
"""A passage that moves the probability by less has decided nothing."""


class _Trial(NamedTuple):
    row: int
    left_out: Passage


def deciding_passages(model: Model, prediction: Prediction, allow_missing: bool = False) -> list[dict[str, object]]:
    """For each example, the passage without which its answer loses most probability, and how much that is.

    Only the passages that pair models read are tried. Both values are blank where none of them matters.
    """
    assert prediction.retriever is not None
    corpus, data = prediction.corpus, prediction.data
    ranked = ranked_passages(corpus, prediction.retriever)
    trials = [_Trial(row, passage) for row, passages in enumerate(ranked) for passage in passages_read(passages)]
    say(f"Finding the deciding passages, by answering {len(trials):,} times more. --no-explain skips this.")
    items = [_without(data.items[data.item_of[row]], data.task.context, passage) for row, passage in trials]
    without = model.predict(corpus.with_data(replace(data, items=items)), allow_missing).probabilities

    notes: list[dict[str, object]] = [{"deciding_passage": "", "passage_effect": None} for _ in range(len(data))]
    largest = np.full(len(data), LEAST_EFFECT)
    for (row, passage), changed in zip(trials, without, strict=True):
        answer = prediction.chosen[row].argmax()
        effect = float(prediction.probabilities[row, answer] - changed[answer])
        if effect > largest[row]:
            largest[row] = effect
            notes[row] = {"deciding_passage": passage.text, "passage_effect": round(effect, 6)}
    return notes


def _without(item: Item, field: str, left_out: Passage) -> Item:
    kept = [text for place, text in enumerate(split_passages(item.texts[field])) if place != left_out.place]
    return replace(item, texts=item.texts | {field: "\n".join(kept)})
