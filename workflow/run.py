"""`meme run`: featurize, train, ensemble and report, by a preset."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..artifacts.portable import portable_settings
from ..artifacts.run import Run, is_run
from ..ensemble.combine import combine, ensemble_config
from ..ensemble.fitting import EnsembleSettings
from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.defaults import warn_of_languages
from ..featurize.engine.featurizer import Wanted
from ..featurize.lookup import as_filled
from ..heads.fitting import HeadChoice, HeadTraining
from ..heads.train import train_into
from ..outside.records import KINDS
from ..outside.sources import Files
from ..report.card import model_card
from ..report.runs import write_report
from ..support.checkpoints.locating import UnavailableCheckpointError
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath, digest
from ..tasks import DataOptions
from ..tasks.breakdown import break_down
from ..training.examples import data_record, development, in_view, labelled, note_oddities, remember_data
from ..training.outside import note_outside, records_of
from ..training.plan import shared_code
from ..training.scores import scores_by
from .recipe import Recipe, Step, load_recipe
from .run_folder import RunFolder

_FOR_STACKING = EnsembleSettings(method="geometric", cutoff=0)


def run(
    data: StrPath,
    out: StrPath,
    *,
    preset: str = "quick",
    question: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    by: str | None = None,
    answers: Files = None,
    vectors: Files = None,
    cache: StrPath | None = None,
    device: str = "auto",
    precision: str | None = None,
    allow_missing_images: bool = False,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Writes `out`/model, `out`/runs and `out`/report.html. The same call again goes on where it stopped.

    `question` goes to the recipe's `prompt` and `vlm` encoders, in place of the preset's.
    `by` names a column of the data, for whose values the model is also scored.
    `answers` and `vectors` are files that were made elsewhere, which the recipe's heads then read too.
    """
    started, folder = time.perf_counter(), RunFolder(Path(out), overwrite)
    corpus = labelled(Corpus.open(data, cache, options, device=device, answers=answers, vectors=vectors))
    if by:
        break_down(corpus.data, by)  # A mistake in it stops the command before any work.
    corpus = corpus.ready(allow_missing=allow_missing_images)
    recipe = load_recipe(preset, corpus, overrides or {}, precision, question)
    described = {"preset": preset, "recipe": digest([recipe.to_json(), precision, corpus.data.schema])}
    folder.check_same(described, "the results of other settings")
    described["code"] = digest(shared_code())
    folder.check_same(described, "the results of another version of meme")
    if corpus.outside.kinds:
        note_outside(corpus)
        FeatureSet().plus_named(corpus.outside.kinds).with_sources(corpus.outside).check(corpus)

    wanted = _encode(recipe, corpus, precision, allow_missing_images)
    corpus = development(corpus)
    described |= {"data": data_record(corpus).hash, "encoders": sorted({each.encoder.fingerprint for each in wanted})}
    folder.check_same(described, "the results for other data or encoders")
    described["outside"] = digest([records_of(corpus, kind) for kind in KINDS])
    folder.check_same(described, "the results for other answers or vectors")
    folder.claim(described)

    note_oddities(corpus)
    remember_data(corpus)
    trained, stacks = _train(recipe, corpus, folder.runs, precision)
    members = [each for step in recipe.steps if step.options.member for each in trained[step.name]]
    runs = [each for step_runs in trained.values() for each in step_runs]
    given = {"preset": preset, "question": question, "precision": precision, "overrides": dict(overrides or {})}
    encoders = [each.encoder for each in wanted]
    model, is_new = _model(members, recipe.ensemble, folder, portable_settings(given, encoders))
    folder.finish(described, [*runs, *stacks])
    comparison = write_report([model, *runs], folder.report if is_new or not folder.report.exists() else None, corpus)
    return {
        "model": str(model.path),
        "report": str(folder.report),
        "validation": asdict(model.manifest.headline) | {"split": model.manifest.headline_split},
        "outside": list(map(asdict, model.manifest.outside)),
        "model_labelled": model.manifest.data.model_labelled,
        "by": _by_column(model, corpus, by) if by else None,
        "comparison": comparison,
        "seconds": round(time.perf_counter() - started, 1),
    }


def _by_column(model: Run, corpus: Corpus, column: str) -> dict[str, Any]:
    data = corpus.data
    rows, training = data.rows(model.manifest.headline_split), data.targets.take(data.rows("train"))
    held_out, decision = model.held_out().take(rows), model.manifest.decision
    return scores_by(data.schema, held_out, training, decision, break_down(data, column), data.item_of[rows])


def _encode(recipe: Recipe, corpus: Corpus, precision: str | None, allow_missing: bool) -> list[Wanted]:
    """Before any work, every checkpoint that will be needed is loaded once."""
    featurizer, wanted = corpus.featurizer, list[Wanted]()
    unavailable: dict[str, UnavailableCheckpointError] = {}
    checked_networks = set()
    for step in recipe.steps:
        choice = step.choice
        try:
            if not isinstance(choice, HeadChoice) and (choice.family, choice.settings.model) not in checked_networks:
                choice.pretrained()
                checked_networks.add((choice.family, choice.settings.model))
            for spec in choice.features.specs:
                if precision is None and spec.name in recipe.int8:
                    encoder = featurizer.quickest(spec, corpus, recipe.preprocess)
                else:
                    encoder = featurizer.choose(spec, corpus, choice.reads_tokens, precision, recipe.preprocess)
                wanted.append(Wanted(encoder, choice.reads_tokens))
        except UnavailableCheckpointError as error:
            unavailable[step.name] = error
    if unavailable:
        raise _how_to_go_on(recipe, corpus.data.task.name, unavailable)
    wanted = list(dict.fromkeys(wanted))
    warn_of_languages([each.encoder for each in wanted], corpus.data)
    featurizer.check_loadable(corpus, wanted)
    featurizer.fill(corpus, wanted, allow_missing)
    if any(not isinstance(step.choice, HeadChoice) and step.choice.kind.reads_pixels for step in recipe.steps):
        corpus.files.check_pixels(corpus.data, allow_missing)
    return [Wanted(as_filled(corpus, encoder, tokens), tokens) for encoder, tokens in wanted]


def _how_to_go_on(recipe: Recipe, task: str, unavailable: Mapping[str, UnavailableCheckpointError]) -> MemeError:
    dropped = list(unavailable)
    for step in recipe.steps:
        if step.name not in dropped and set(step.options.stack) & set(dropped):
            dropped.append(step.name)
    causes = "\n".join(dict.fromkeys(map(str, unavailable.values())))
    advice = "In `meme run`, a local copy is named under [recipe.checkpoints] in a --config file."
    if not any(step.options.member and step.name not in dropped for step in recipe.steps):
        return MemeError(f"{causes}\n{advice}")
    lines = "\n".join(f"{name} = false" for name in dropped)
    return MemeError(
        f"{causes}\n{advice} To run the other steps, put this in that file:\n\n[recipe.{task}.steps]\n{lines}"
    )


def _train(recipe: Recipe, corpus: Corpus, out: Path, precision: str | None) -> tuple[dict[str, list[Run]], list[Run]]:
    """Each step's runs, and the ensembles that were made for steps to stack on."""
    trained: dict[str, list[Run]] = {}
    stacks = []
    for place, step in enumerate(recipe.steps, 1):
        say(f"Step {place} of {len(recipe.steps)}: {step.name}")
        below = [each for name in step.options.stack for each in trained[name]]
        stack = _as_one(below, out) if below else None
        if stack:
            stacks.append(stack)
        trained[step.name] = _train_step(step, corpus, stack, out, precision, recipe.preprocess)
    return trained, stacks


def _train_step(
    step: Step, corpus: Corpus, stack: Run | None, out: Path, precision: str | None, preprocess: str
) -> list[Run]:
    choice, seeds = step.choice, range(step.options.seeds)
    corpus = in_view(corpus, step.options.view, choice.kind.usual_view)
    if isinstance(choice, HeadChoice):
        return train_into(out, [HeadTraining(corpus, choice, stack, precision, preprocess)], seeds)
    from ..finetune.fitting import FamilyTraining

    training = FamilyTraining(corpus, choice, preprocess)
    return [training.train_into(out, seed) for seed in seeds]


def _as_one(runs: list[Run], out: Path) -> Run:
    if len(runs) == 1:
        return runs[0]
    path = out / f"ensemble_{ensemble_config(runs, _FOR_STACKING)[:8]}"
    return Run(path) if is_run(path) else combine(runs, _FOR_STACKING).save(path)


def _model(
    members: list[Run], settings: EnsembleSettings, folder: RunFolder, given: dict[str, Any]
) -> tuple[Run, bool]:
    """The ensemble, and whether it was made now. One that is there is replaced only when asked."""
    if is_run(folder.model) and not folder.overwrite:
        existing = Run(folder.model)
        if existing.manifest.config != ensemble_config(members, settings):
            raise folder.occupied("another model")
        return existing, False
    model = combine(members, settings)
    model.manifest.recipe.update(given)
    return model.save(folder.model, folder.overwrite, model_card), True
