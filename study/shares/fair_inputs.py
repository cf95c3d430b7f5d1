"""Which answers and vectors a share may lean on.

A model narrows the interval by how well it does on the drawn memes. That holds only if it knows no more of those than
of the others. Answers that were made for the labelled memes alone, by a better model or from the labels, break it.
"""

from dataclasses import replace

import numpy as np

from ...outside.answers import AnswerSource
from ...outside.classes import Classes
from ...outside.leakage import exceeds, is_near_perfect
from ...outside.sources import Outside
from ...outside.vectors import VectorSource
from ...tasks import Dataset
from ..memes import Memes
from ..outside import shares_by_meme
from ..statistics.draws import Coding
from ..statistics.weights import Sample


def with_fair_inputs(memes: Memes, coding: Coding, sample: Sample) -> tuple[Memes, list[str]]:
    """The memes without the answers and vectors that favour the drawn ones, and a note on each of those."""
    outside, check = memes.source.outside, _FairnessCheck(memes.source.data, coding, sample)
    causes = {("answers", name): check.of_answers(source) for name, source in outside.answers.items()}
    causes |= {("vectors", name): check.of_coverage(source) for name, source in outside.vectors.items()}
    fair = Outside(
        {name: source for name, source in outside.answers.items() if not causes["answers", name]},
        {name: source for name, source in outside.vectors.items() if not causes["vectors", name]},
    )
    notes = [
        f"The {kind} “{name}” are not used, since {cause}. The share could be far off, and its interval too narrow. "
        "Make them in one way for all memes, without regard to the labels."
        for (kind, name), cause in causes.items()
        if cause
    ]
    return replace(memes, source=replace(memes.source, outside=fair)), notes


class _FairnessCheck:
    """Its methods give the cause of unfairness, or nothing."""

    def __init__(self, data: Dataset, coding: Coding, sample: Sample) -> None:
        self.data, self.coding, self.sample = data, coding, sample
        self.drawn, self.weights = sample.rows[sample.by_chance], sample.weights[sample.by_chance]
        self.unlabelled = np.setdiff1d(np.flatnonzero(sample.covered), sample.rows)

    def of_coverage(self, source: AnswerSource | VectorSource) -> str:
        """File by file too, since the one for the drawn memes may be from another model."""
        parts = [source, *(replace(source, files=[file]) for file in source.files if len(source.files) > 1)]
        for part in parts:
            if self._is_higher_when_drawn(1.0 * self._by_meme(part.present(self.data))):
                which = "them" if part is source else f"those of {part.files[0].path.name}"
                return f"the drawn memes have {which} more often than the others do"
        return ""

    def of_answers(self, source: AnswerSource) -> str:
        if self._by_meme(source.by_class(self.data).learned_from)[self.drawn].any():
            return "their model was trained on some of the drawn memes"
        if cause := self.of_coverage(source) or self._of_agreement(source):
            return cause
        shares = shares_by_meme(source, self.data)
        if self._is_higher_when_drawn(np.abs(shares - 0.5).mean(1)):
            return "they are surer of the drawn memes, as if their model had seen the labels"
        if any(self._is_higher_when_drawn(sign * column) for column in shares.T for sign in (1, -1)):
            return "they give the drawn memes other labels than the rest, more than chance explains"
        return ""

    def _of_agreement(self, source: AnswerSource) -> str:
        if len(self.data) != len(self.data.items):  # They are about entities, and the labels about memes.
            return ""
        found = source.by_class(self.data, Classes(tuple(self.coding.classes), self.coding.multi_label))
        answered = found.answered[self.sample.rows]
        truth, chosen = self.sample.truth[answered] > 0.5, found.chosen[self.sample.rows[answered]]
        if not is_near_perfect(truth, chosen):
            return ""
        return f"they match {(truth == chosen).all(1).sum():,} of {len(truth):,} labels, and so may have seen them"

    def _by_meme(self, flags: np.ndarray) -> np.ndarray:
        return np.bincount(self.data.item_of, flags, len(self.data.items)) > 0

    def _is_higher_when_drawn(self, values: np.ndarray) -> bool:
        """`values` is (memes,), with NaN where there is none."""
        of_drawn, of_others = values[self.drawn], values[self.unlabelled]
        known = ~np.isnan(of_drawn)
        return exceeds(of_drawn[known], of_others[~np.isnan(of_others)], weights=self.weights[known])
