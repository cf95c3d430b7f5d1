"""The steps of one round of labelling, which the commands and the page share."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...support.errors import MemeError
from ..memes import Memes
from ..outside import answer_columns, own_fields
from ..statistics.active_learning import most_instructive
from ..statistics.draws import SUGGESTED, Coding, Draw
from ..statistics.kernel_features import meme_space
from ..statistics.ridge import RidgeFit, fit


def study_rng(coding: Coding, seed: int) -> np.random.Generator:
    """It depends on how far the study is, so that no round repeats the random numbers of the one before."""
    return np.random.default_rng([seed, len(coding.votes), len(coding.draws)])


def space_of(memes: Memes, allow_missing: bool) -> np.ndarray:
    """(memes, width). It encodes what the cache lacks."""
    fields = memes.vectors(allow_missing=allow_missing) if memes.encoders else {}
    vectors = [*fields.values(), *own_fields(memes.source)]
    parts = [meme_space(vectors)] if vectors else []
    parts += answer_columns(memes.source)
    if not parts:
        raise MemeError(f"{memes.source.data.path} has no images or text for a model to read.")
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def rows_for_testing(memes: Memes) -> list[int]:
    """Those whose labels in the data's own table must not sway what a model will be trained on."""
    items = memes.source.data.items
    return [row for row, item in enumerate(items) if "test" in item.split and any(e.votes for e in item.examples)]


def fit_coding(
    space: np.ndarray, coding: Coding, groups: np.ndarray | None = None, left_out: Sequence[int] = ()
) -> RidgeFit:
    """`groups` are as in `Memes`."""
    rows, truth = coding.labelled()
    used = ~np.isin(rows, left_out)
    return fit(space, rows[used], truth[used], coding.multi_label, groups)


def suggestions(
    space: np.ndarray, model: RidgeFit, coding: Coding, groups: np.ndarray, count: int, rng: np.random.Generator
) -> list[Draw]:
    rows = most_instructive(space, model, coding.untouched(), groups, count, rng)
    one_of_each = {coding.copies[row]: row for row in rows}
    return coding.not_at_random(list(one_of_each.values()), SUGGESTED)


def label_counts(coding: Coding) -> dict[str, int]:
    """How many memes each class was given to, by any coder."""
    counts = Counter(label for votes in coding.votes.values() for label in set().union(*votes.values()))
    return {name: counts[place] for place, name in enumerate(coding.classes)}
