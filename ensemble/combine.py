"""`meme ensemble`: one model from many runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..artifacts.aligning import aligned, check_same_labels
from ..artifacts.manifest import Manifest
from ..artifacts.run import Run, find_runs
from ..artifacts.saving import CardWriter, Trained, check_replaceable
from ..outside.records import joined_records
from ..support.errors import MemeError
from ..support.files import StrPath, digest
from ..tasks.folds import number
from ..training.machine import describe_machine
from ..training.scores import run_scores
from .fitting import Combiner, EnsembleSettings


def ensemble(
    runs: Sequence[StrPath],
    out: StrPath,
    *,
    method: str = "mean",
    cutoff: float = 0.8,
    tune: bool = True,
    overwrite: bool = False,
    card: CardWriter | None = None,
) -> Run:
    """Drops runs under `cutoff` times the best score and combines the rest.

    `tune` calibrates the result and fits a decision rule to the task's metric. The score is cross-fitted.
    With `card=meme.report.model_card`, the folder gets the model card, as it does from the command.
    """
    out = Path(out)
    settings = EnsembleSettings.checked({"method": method, "cutoff": cutoff, "tune": tune}, "the ensemble")
    check_replaceable(out, overwrite)
    candidates = [run for run in find_runs(runs) if run.path.resolve() != out.resolve()]
    if not candidates:
        raise MemeError(f"{out} cannot be its own member. Choose another --out.")
    return combine(candidates, settings).save(out, overwrite, card)


def ensemble_config(candidates: Sequence[Run], settings: EnsembleSettings) -> str:
    return digest([settings.model_dump(), [(run.manifest.config, run.manifest.seed) for run in candidates]])


def combine(candidates: Sequence[Run], settings: EnsembleSettings) -> Trained:
    check_same_labels(candidates)
    leader, held_outs = aligned(candidates)
    schema, examples = leader.manifest.schema, held_outs[candidates.index(leader)].examples
    configs = number(run.manifest.config for run in candidates)
    combiner = Combiner(examples, held_outs, configs, settings, schema.metric)
    final = combiner.fit(combiner.rows)
    held_out = combiner.cross_fit(final)
    kept = [candidates[index] for index in final.kept]
    scores = run_scores(schema, held_out, final.decision, learned_from_val=True, members=kept)
    if chose := list(dict.fromkeys(choice for run in kept for choice in run.manifest.headline.chose)):
        scores["val"] = replace(scores["val"], chose=chose)
    manifest = Manifest(
        kind="ensemble",
        name=f"ensemble {settings.method}",
        config=ensemble_config(candidates, settings),
        seed=0,
        schema=schema,
        settings=settings.model_dump() | {"candidates": len(candidates)},
        encoders=[],
        data=leader.manifest.data,
        scores=scores,
        decision=final.decision,
        machine=describe_machine(),
        outside=joined_records(record for run in kept for record in run.manifest.outside),
    )
    return Trained(manifest, final.state, held_out, kept)
