"""What the commands print."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..support.console import format_bytes
from ..tasks.roles import ROLES
from .tables import Table, as_text, chose_note, comparison_table, per_class_table, percent

if TYPE_CHECKING:
    from ..artifacts import Run


def score_text(name: str, split: str, found: dict[str, Any]) -> str:
    marked = ", cross-fitted" if found.get("cross_fitted") else ""
    lines = [f"{name}: {found['metric']} {percent(found['score'])} on {found['examples']:,} {split} examples{marked}."]
    lines += [chose_note(found["chose"])]
    if "cross_fitted_score" in found:
        lines.append(f"The cross-fitted score, {percent(found['cross_fitted_score'])}, is the fairer one.")
    if repeats := found.get("repeats_of_training"):
        lines.append(
            f"Without the {repeats:,} also in training: {percent(found['score_without_repeats']) or 'none left'}."
        )
    if "score_seen" in found:
        lines.append(
            f"Names seen in training: {percent(found['score_seen'])}. New names: {percent(found['score_unseen'])}."
        )
    lines += [f"In the {view} view: {percent(value)}." for view, value in found["views"].items()]
    lines.append(f"Calibration error: {percent(found['calibration_error'])} points.")
    table = per_class_table([{"name": "", **found}])
    return "\n".join([*filter(None, lines), "", as_text(Table("", table.header[1:], [row[1:] for row in table.rows]))])


def trained(runs: Sequence[Run]) -> tuple[dict[str, Any], str]:
    from .statistics import compare, group_runs

    groups = group_runs(runs)
    rows = compare(groups, intervals=False)
    rules = [
        f"Rules of {group.name}:\n{group.runs[0].manifest.notes}" for group in groups if group.runs[0].manifest.notes
    ]
    listed = [
        {"path": str(run.path), "name": run.manifest.name, "seed": run.manifest.seed, "score": run.score}
        for run in runs
    ]
    return {"runs": listed, "comparison": rows}, "\n".join([*rules, as_text(comparison_table(rows))])


def ensembled(model: Run) -> tuple[dict[str, Any], str]:
    manifest = model.manifest
    members = [{"name": run.manifest.name, "seed": run.manifest.seed, "score": run.score} for run in model.members]
    kept = f"{model.path} holds {len(members)} of {manifest.settings['candidates']} runs.\n"
    result = {"model": str(model.path), "members": members, "score": model.score, "validation": manifest.scores["val"]}
    return result, kept + score_text(manifest.name, "validation", manifest.scores["val"])


def report_text(rows: Sequence[dict[str, Any]]) -> str:
    return f"{as_text(comparison_table(rows, ()))}\n{as_text(per_class_table(rows))}"


def run_text(result: dict[str, Any]) -> str:
    parts = [
        as_text(comparison_table(result["comparison"], ())),
        score_text("The model", "validation", result["validation"]),
    ]
    return "\n".join([*parts, f"Model:  {result['model']}\nReport: {result['report']}"])


def demo_text(result: dict[str, Any]) -> str:
    rows = [
        [" / ".join(meme["OCR"].splitlines()), entity, role, f"{meme['probabilities'][entity][role]:.0%}"]
        for meme in result["predictions"]
        for role in ROLES
        for entity in meme[role]
    ]
    table = as_text(Table("", ["caption", "entity", "role", "probability"], rows))
    score = f"Validation macro-F1 is {percent(result['validation']['score'])}; real memes are much harder."
    return f"\nAnswers for new synthetic memes:\n\n{table}\n{score}\nOpen {result['report']} and {result['gallery']}.\n"


def cache_text(listing: dict[str, Any]) -> str:
    if not listing["stores"]:
        return f"{listing['cache']} is empty."
    header = ["encoder", "checkpoint", "precision", "fingerprint", "output", "entries", "width", "shards"]
    rows = [[*(str(store[name]) for name in header), format_bytes(store["bytes"])] for store in listing["stores"]]
    return as_text(Table("", [*header, "size"], rows, listing["cache"]))
