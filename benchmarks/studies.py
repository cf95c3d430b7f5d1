"""What the benchmarks of `suggest` and `estimate` share: a labelled corpus, and a coder who knows its labels."""

import argparse
from dataclasses import dataclass

import numpy as np

from meme.featurize.corpus import Corpus
from meme.study.labels.rounds import fit_coding, suggestions
from meme.study.memes import Memes
from meme.study.statistics.draws import Coding
from meme.study.statistics.sampling import draw_at_random, uncertainty_weights


@dataclass(frozen=True)
class World:
    space: np.ndarray
    groups: np.ndarray
    truth: np.ndarray
    """(memes, classes) booleans."""
    classes: list[str]
    multi_label: bool = False


def corpus_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--cache")
    parser.add_argument("--image-encoder", help="In place of the default, as in clip-image:CHECKPOINT.")
    parser.add_argument("--precision", help="Of --image-encoder.")
    parser.add_argument("--seed", type=int, default=100_000, help="The first one. Settings were chosen on 0 to 999.")
    return parser


def open_memes(arguments):
    """The memes, and the vectors of each field."""
    memes = Memes.of(Corpus.open(arguments.data, arguments.cache).ready(allow_missing=True))
    if not arguments.image_encoder:
        return memes, list(memes.vectors(allow_missing=True).values())
    image = memes.corpus.encode([arguments.image_encoder], precision=arguments.precision)[0]
    text = memes.corpus.encode([memes.encoders["text"]])[0]
    return memes, [memes.read(image, "image"), memes.read(text, "text")]


def yes_or_no(flags):
    return np.column_stack([flags, ~flags])


def run_study(world, rounds, rng):
    """`rounds` is a list of (way of drawing, count). The model is refitted before each, as `meme suggest` does."""
    coding = Coding(len(world.truth), world.classes, world.multi_label)
    for way, count in rounds:
        model = None if way == "random" else fit_coding(world.space, coding, world.groups)
        if way == "suggested":
            draws = suggestions(world.space, model, coding, world.groups, count, rng)
        else:
            draws = draw_at_random(coding.pool(), count, rng, model and uncertainty_weights(model))
        for draw in draws:
            coding.record(draw)
            coding.vote(draw.row, np.flatnonzero(world.truth[draw.row]).tolist())
    return coding
