"""Which answers and vectors a share may lean on.

A model narrows the interval by how well it does on the drawn memes. That holds only if it knows no more of those than
of the others, which an answer made for the labelled memes alone, or from their labels, would break.
"""

from dataclasses import replace

import numpy as np

from ...outside.classes import Classes
from ...outside.leakage import exceeds, too_good
from ...outside.sources import Outside
from ...tasks import Dataset
from ..memes import Memes
from ..outside import shares_by_meme
from ..statistics.draws import Coding
from ..statistics.weights import Sample


def with_fair_inputs(memes: Memes, coding: Coding, sample: Sample) -> tuple[Memes, list[str]]:
    """The memes without the files that favour the drawn ones, and a note on each such file or doubt."""
    data, outside = memes.source.data, memes.source.outside
    drawn, unlabelled = sample.rows[sample.by_chance], np.setdiff1d(np.flatnonzero(sample.covered), sample.rows)

    def favours_drawn(values: np.ndarray) -> bool:
        """`values` is (memes,), with NaN where there is none."""
        of_drawn, of_others = (values[rows][~np.isnan(values[rows])] for rows in (drawn, unlabelled))
        return exceeds(of_drawn, of_others)

    answers, vectors, notes = {}, {}, []
    for name, source in outside.answers.items():
        shares = shares_by_meme(source, data)
        is_learned = _by_meme(data, source.by_class(data).learned_from)
        if is_learned[drawn].any():
            notes.append(_unused("answers", name, "their model was trained on some of the drawn memes"))
        elif favours_drawn(1.0 * ~np.isnan(shares[:, 0])):
            notes.append(_unused("answers", name, "the drawn memes have them more often than the others"))
        elif favours_drawn(np.abs(shares - 0.5).mean(1)):
            notes.append(_unused("answers", name, "they are surer of the drawn memes, as if they had seen the labels"))
        else:
            answers[name] = source
            notes += _doubts(name, memes, coding, sample)
    for name, source in outside.vectors.items():
        if favours_drawn(1.0 * _by_meme(data, source.present(data))):
            notes.append(_unused("vectors", name, "the drawn memes have them more often than the others"))
        else:
            vectors[name] = source
    return replace(memes, source=replace(memes.source, outside=Outside(answers, vectors))), notes


def _by_meme(data: Dataset, flags: np.ndarray) -> np.ndarray:
    return np.bincount(data.item_of, flags, len(data.items)) > 0


def _unused(kind: str, name: str, cause: str) -> str:
    return f"The {kind} “{name}” are not used, since {cause}. The interval would be too narrow."


def _doubts(name: str, memes: Memes, coding: Coding, sample: Sample) -> list[str]:
    data = memes.source.data
    if len(data) != len(data.items):
        return []
    found = memes.source.outside.answers[name].by_class(data, Classes(tuple(coding.classes), coding.multi_label))
    answered = found.answered[sample.rows]
    signs = too_good(name, sample.truth[answered] > 0.5, found.chosen[sample.rows[answered]])
    return [f"{signs} If it has, the interval is too narrow."] if signs else []
