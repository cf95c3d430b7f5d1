"""`meme train-head`: a grid of heads over cached features."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from ..artifacts.run import Run, check_runs_folder, is_run, single_run
from ..featurize import Corpus
from ..featurize.defaults import warn_of_languages
from ..outside.sources import Files
from ..support.console import progress, say
from ..support.errors import MemeError, check_at_least, counted
from ..support.files import StrPath
from ..tasks import DataOptions
from ..training.examples import development, in_view, note_oddities, remember_data
from ..training.outside import note_outside
from ..training.settings import grid_of, shared_among
from .catalog import HEADS
from .fitting import HeadChoice, HeadTraining


def train_head(
    data: StrPath,
    out: StrPath,
    *,
    heads: Sequence[str] = (),
    features: Sequence[str] = (),
    samplers: Sequence[str] = (),
    seeds: int = 1,
    first_seed: int = 0,
    view: str | None = None,
    stack: StrPath | None = None,
    answers: Files = None,
    vectors: Files = None,
    cache: StrPath | None = None,
    precision: str | None = None,
    preprocess: str | None = None,
    options: DataOptions | None = None,
    **settings: Any,
) -> list[Run]:
    """Trains every combination of head, features, sampler and the `settings` that are lists.

    Each head takes those of the settings that it has.
    """
    check_at_least(1, seeds=seeds)
    check_at_least(0, first_seed=first_seed)
    check_runs_folder(Path(out))
    grid = _grid(heads or ["mlp"], features, samplers, settings)
    corpus = development(Corpus.open(data, cache, options, answers=answers, vectors=vectors).with_cached_ocr())
    note_oddities(corpus)
    note_outside(corpus)
    remember_data(corpus)
    stacked = single_run(stack) if stack else None
    trainings = [
        HeadTraining(in_view(corpus, view, choice.kind.usual_view), choice, stacked, precision, preprocess)
        for choice in grid
    ]
    _check_all_read(corpus, trainings)
    warn_of_languages([encoder for each in trainings for encoder in each.plan.features.encoders], corpus.data)
    return train_into(Path(out), trainings, range(first_seed, first_seed + seeds))


def _check_all_read(corpus: Corpus, trainings: Sequence[HeadTraining]) -> None:
    read = {feature.kind for each in trainings for feature in each.plan.features.outside}
    for kind in corpus.outside.kinds:
        if kind not in read:
            features = trainings[0].plan.features.brief
            raise MemeError(f"No head would read --{kind}. Add the feature, as in --features {features}+{kind}.")


def _grid(
    heads: Sequence[str], features: Sequence[str], samplers: Sequence[str], settings: dict[str, Any]
) -> list[HeadChoice]:
    kinds = {f"the {head} head": HEADS.named(head).Settings for head in heads}
    repeated = {"features": list(features), "sampler": list(samplers)}
    by_head = shared_among({name: values for name, values in repeated.items() if values} | settings, kinds)
    choices = [
        HeadChoice.of(head, own)
        for head, (owner, kind) in zip(dict.fromkeys(heads), kinds.items(), strict=True)
        for own in grid_of(by_head[owner], kind)
    ]
    return list(dict.fromkeys(choices))


def train_into(out: Path, trainings: Sequence[HeadTraining], seeds: Sequence[int]) -> list[Run]:
    """A run that is already in `out` is kept, so an interrupted grid goes on where it stopped."""
    planned = [_Planned(training, seed, training.plan.path(out, seed)) for training, seed in product(trainings, seeds)]
    missing = list({run.path: run for run in planned if not is_run(run.path)}.values())
    if kept := sum(is_run(run.path) for run in planned):
        say(f"Keeping {counted(kept, 'run')} that {out} already holds.")
    with progress("training", len(missing), "run", quiet=len(missing) <= 1) as bar:
        for _ in _train_all(missing):
            bar.update()
    return [Run(run.path) for run in planned]


class _Planned(NamedTuple):
    training: HeadTraining
    seed: int
    path: Path

    def train(self) -> None:
        self.training.fit(self.seed).save(self.path)


def _train_all(planned: Sequence[_Planned]) -> Iterator[None]:
    """Yields as each run is saved."""
    # The first stays in this process, where it prepares the features that the others inherit.
    forked = [run for run in planned if run.training.choice.kind.fits_in_processes][1:]
    for run in planned:
        if run not in forked:
            yield run.train()
    if forked:
        from .side_by_side import side_by_side

        yield from side_by_side([run.train for run in forked])
