"""What the benchmarks of `suggest` and `estimate` share: a labelled corpus, and a coder who knows its labels."""

from dataclasses import dataclass

import numpy as np

from meme.study.memes import Memes
from meme.study.rounds import copies_of, fit_coding, space_of, suggestions
from meme.study.sampling.chance import draw_by_chance, steering
from meme.study.sampling.draws import Coding


@dataclass(frozen=True)
class World:
    space: np.ndarray
    copies: np.ndarray
    truth: np.ndarray
    """(memes, classes) booleans."""
    classes: list[str]
    multi_label: bool = False


def open_memes(data, cache):
    memes = Memes.open(data, cache, "auto", None, allow_missing=True)
    return memes, space_of(memes, allow_missing=True), copies_of(memes)


def yes_or_no(flags):
    return np.column_stack([flags, ~flags])


def run_study(world, rounds, chance):
    """`rounds` is a list of (way of drawing, count). The model is refitted before each, as `meme suggest` does."""
    coding = Coding(len(world.truth), world.classes, world.multi_label)
    for way, count in rounds:
        model = None if way == "random" else fit_coding(world.space, coding)
        if way == "suggested":
            draws = suggestions(world.space, model, coding, world.copies, count, chance)
        else:
            draws = draw_by_chance(coding.pool(), count, chance, model and steering(model))
        for draw in draws:
            coding.record(draw)
            coding.vote(draw.row, np.flatnonzero(world.truth[draw.row]).tolist())
    return coding
