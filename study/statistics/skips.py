"""Intervals that hold whatever the skipped memes are. People skip the hard or the vile ones, and not at random."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .draws import RANDOM, Coding, Draw
from .shares import Interval, difference, estimate_shares
from .weights import Sample, weigh


class Shares(NamedTuple):
    """Under three assumptions on the skipped memes."""

    if_alike: Interval
    """They are like the labelled ones."""
    if_none: Interval
    """None of them is in the class."""
    if_all: Interval

    def take(self, index: int) -> Shares:
        return Shares(*(interval.take(index) for interval in self))

    @property
    def interval(self) -> Interval:
        estimate, low, high = self.if_alike
        return Interval(estimate, np.fmin(low, self.if_none.low), np.fmax(high, self.if_all.high))

    def minus(self, other: Shares) -> Interval:
        alike = difference(self.if_alike, other.if_alike)
        return Shares(alike, difference(self.if_none, other.if_all), difference(self.if_all, other.if_none)).interval


class Samples:
    """The labelled memes alone, and with the skipped ones in no class and in every class."""

    def __init__(self, coding: Coding, skipped: Collection[int], unnamed: int = 0) -> None:
        """`skipped` are rows. `unnamed` more were drawn by chance and skipped, of which it is not known which."""
        self.labelled = weigh(coding)
        self._extremes: list[Sample] = []
        if not (skipped or unnamed):
            return
        filled = coding.copy()
        pool = np.flatnonzero(coding.pool() & self.labelled.covered)
        stand_ins = np.random.default_rng(0).permutation(pool)[:unnamed].tolist()
        for row in stand_ins:
            filled.record(Draw(row, RANDOM))
        for row in (*skipped, *stand_ins):
            filled.vote(row, [0])
        sample = weigh(filled)
        is_skipped = ~np.isin(sample.rows, self.labelled.rows)[:, None]
        for value in (0.0, 1.0):
            self._extremes.append(replace(sample, truth=np.where(is_skipped, value, sample.truth), multi_label=True))

    def shares(self, predictions: np.ndarray | None, groups: np.ndarray | None = None) -> Shares:
        """(groups, classes), as from `estimate_shares`."""
        if_alike = estimate_shares(self.labelled, predictions, groups)
        extremes = [estimate_shares(sample, predictions, groups) for sample in self._extremes]
        return Shares(if_alike, *(extremes or [if_alike] * 2))
