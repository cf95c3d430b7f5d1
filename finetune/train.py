"""`meme finetune`: training a whole network into an ordinary run."""

from pathlib import Path
from typing import Any

from ..artifacts.run import Run, check_runs_folder
from ..featurize import Corpus
from ..support.errors import check_at_least
from ..support.files import StrPath
from ..tasks import DataOptions
from ..training.examples import development, in_view, note_oddities, remember_data
from ..training.settings import grid_of
from .catalog import FAMILIES
from .fitting import FamilyChoice, FamilyTraining


def finetune(
    family: str,
    data: StrPath,
    out: StrPath,
    *,
    seeds: int = 1,
    first_seed: int = 0,
    view: str | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    options: DataOptions | None = None,
    **settings: Any,
) -> list[Run]:
    """`settings` are the fields of the family's `Settings`. Those that are lists of values form a grid."""
    choices = [FamilyChoice.of(family, own) for own in grid_of(settings, FAMILIES.named(family).Settings)]
    for choice in {choice.settings.model: choice for choice in choices}.values():
        choice.pretrained()  # A checkpoint that cannot be had stops the command before any work.
    kind = choices[0].kind
    check_at_least(1, seeds=seeds)
    check_at_least(0, first_seed=first_seed)
    check_runs_folder(Path(out))
    corpus = Corpus.open(data, cache, options, device=device).ready(
        needs_images=False, allow_missing=allow_missing_images
    )
    if kind.reads_pixels:
        corpus.files.settle_missing(corpus.data, allow_missing_images, remember=True)
        corpus.files.check_pixels(corpus.data, allow_missing_images)
    corpus = in_view(development(corpus), view, kind.usual_view)
    note_oddities(corpus)
    remember_data(corpus)
    trainings = [FamilyTraining(corpus, choice) for choice in dict.fromkeys(choices)]
    numbers = range(first_seed, first_seed + seeds)
    return [training.train_into(Path(out), seed) for training in trainings for seed in numbers]
