"""A model's answers, held so that they can be filtered and counted quickly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..pages.cards import SUMMARY_SIZE, Card, Legend, Verdict
from .columns import TextFilter, folded


class Answers:
    """Arrays have one entry for each verdict, in the order of the cards."""

    def __init__(self, cards: Sequence[Card], legend: Legend) -> None:
        self.cards = cards
        self.legend = legend
        self.verdicts = [verdict for card in cards for verdict in card.verdicts]
        self.row = np.repeat(np.arange(len(cards)), [len(card.verdicts) for card in cards])
        self.names = TextFilter(["\0".join(verdict.name for verdict in card.verdicts) for card in cards])
        self._entities = [""] if legend.entities is None else legend.entities
        self._entity_of = {entity: place for place, entity in enumerate(self._entities)}
        self._entity_named = {folded(name): entity for name, entity in legend.other_names}
        self._entity_named |= {folded(entity): entity for entity in self._entities}
        self._label_of = {label: place for place, label in enumerate(legend.labels)}
        self._entity = np.array([self._entity_of.get(verdict.entity, -1) for verdict in self.verdicts], int)
        self._label = np.array([self._label_of[verdict.label] for verdict in self.verdicts], int)
        self._p = np.array([verdict.p for verdict in self.verdicts])

    def passing(self, entity: str, label: str, least_percent: float) -> np.ndarray:
        """(verdicts,) bool"""
        passes = self._p >= least_percent / 100
        if entity:
            named = self._entity_named.get(folded(entity))
            passes &= named is not None and self._entity == self._entity_of[named]
        if label:
            passes &= self._label == self._label_of.get(label, -1)
        return passes

    def among(self, row: int, chosen: np.ndarray) -> list[Verdict]:
        """The verdicts of one row that are `chosen`."""
        start, stop = np.searchsorted(self.row, [row, row + 1])
        return [self.verdicts[place] for place in range(start, stop) if chosen[place]]

    def summary(self, chosen: np.ndarray) -> dict[str, Any]:
        """Counts of memes by entity and label, among the `chosen` verdicts."""
        chosen = chosen & (self._entity >= 0)
        shape = (len(self._entities), len(self._label_of))
        cells = shape[0] * shape[1]
        cell = self._entity[chosen] * shape[1] + self._label[chosen]
        # A meme counts once for an entity and a label, however many of its spellings it holds.
        once = np.unique(self.row[chosen] * cells + cell) % max(cells, 1)
        counts = np.bincount(once, minlength=cells).reshape(shape)
        totals = counts.sum(axis=1)
        commonest = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
        rows = [[self._entities[entity], counts[entity].tolist()] for entity in commonest[:SUMMARY_SIZE].tolist()]
        return {"rows": rows, "leftOut": len(commonest) - len(rows)}
