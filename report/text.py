"""What the commands print."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ..pages.text_tables import TextTable, as_text, wrapped
from ..support.console import format_bytes
from ..tasks.roles import ROLES
from .remarks import on_model_labels, on_new_material, on_outside, on_related_rows
from .score_tables import (
    MOST_CLASS_COLUMNS,
    SIGNIFICANT,
    class_table,
    comparison_table,
    per_class_table,
    slice_table,
    verdict,
)
from .wording import chose_note, interval_note, percent, span

if TYPE_CHECKING:
    from ..artifacts import Run


def score_text(name: str, found: dict[str, Any], rows: str, remarks: Sequence[str] = ()) -> str:
    """`found` is a `Score` as a dictionary, and `rows` says what was scored."""
    if found["score"] is None:
        lines = [f"{name} has no score here. {found['no_score']}", *remarks, on_related_rows(found)]
        return "\n".join(filter(None, lines)) + "\n"
    lines = [f"{name}: {found['metric']} {percent(found['score'])} on {found['examples']:,} {rows}."]
    if found["interval"]:
        low, high = map(percent, found["interval"])
        lines.append(f"The 95% interval is {low} to {high}, from resampling {found['groups']:,} groups.")
    lines += [interval_note(found["interval"], found["groups"]), chose_note(found["chose"])]
    lines += [on_related_rows(found), *remarks, on_new_material(found)]
    lines += [f"In the {view} view: {percent(value)}." for view, value in found["views"].items()]
    if found["calibration_error"] is not None:
        lines.append(f"Calibration error: {percent(found['calibration_error'])} points.")
    return "\n".join([*filter(None, lines), "", as_text(class_table(found["per_class"]))])


def _held_out_rows(split: str) -> str:
    return "validation examples" if split == "val" else "examples, out of fold"


def _by_text(by: dict[str, Any] | None) -> list[str]:
    return [as_text(slice_table(by))] if by else []


def _on_scored_labels(evaluation: dict[str, Any]) -> str:
    return on_model_labels(evaluation["model_labelled"], evaluation["split"].split("+"))


def _answers_text(result: dict[str, Any]) -> str:
    counts, answered = result["counts"], result["on_answered"]
    remarks = (
        [f"They are in the {result['view']} view, whose scores do not compare with the task's."]
        if result["view"]
        else []
    )
    remarks += [f"They came from {result['origin']}." if result["origin"] else "", _on_scored_labels(result)]
    if absent := counts["unanswered"] + counts["outside_classes"]:
        interval = f" ({span(answered['interval'])})" if answered["interval"] else ""
        remarks.append(
            f"Examples without an answer among the classes ({absent:,}) count as wrong. "
            f"On the {answered['examples']:,} that have one, the score is {percent(answered['score'])}{interval}."
        )
    if counts["learned_from"]:
        remarks.append(f"Examples that their model was trained on ({counts['learned_from']:,}) are left out.")
    found = result | {"calibration_error": answered["calibration_error"]}
    rows = f"examples of the {result['split']} split"
    text = score_text(f"The answers “{result['answers']}”", found, rows, [*remarks, *result["cannot_tell"]])
    return "\n".join([text, *_by_text(result["by"])])


def evaluation_text(result: dict[str, Any]) -> str:
    if "on_answered" in result:
        return _answers_text(result)
    remarks = [*result["cannot_tell"], on_outside(result["outside"]), _on_scored_labels(result)]
    if answered := result["answered_while_held_out"]:
        remarks.append(f"Rows from its training or validation data ({answered:,}) count with their held-out answers.")
    if changed := result["with_other_inputs"]:
        remarks.append(
            f"Rows that have other answers or vectors than in training ({changed:,}) count with the saved model's "
            "answers to these, unless it learned from them."
        )
    if left_out := result["learned_from"]:
        remarks.append(
            f"Rows that it learned from ({left_out:,}) are left out. After training with --folds, they count."
        )
    if percent(result["score_on_all"]) != percent(result["held_out_on_all"]):
        remarks.append(
            f"The saved model's own answers to all {result['rows']:,} rows score {percent(result['score_on_all'])}, "
            "but it has learned from some of them, or was tuned on them."
        )
    found = result | {"score_on_all": result["held_out_on_all"]}
    return "\n".join([score_text("The model", found, "held-out examples", remarks), *_by_text(result["by"])])


def _comparison_text(rows: Sequence[dict[str, Any]], measures: Sequence[str] = ()) -> str:
    if len(rows[0]["labels"]) > MOST_CLASS_COLUMNS:
        measures = ()
    parts = [as_text(comparison_table(rows, measures))]
    if conclusion := verdict(rows):
        parts.append(f"{wrapped(conclusion)}\n")
    if view := rows[0]["view"]:
        labels = ", ".join(rows[0]["labels"])
        parts.insert(0, wrapped(f"Runs on the {view} view ({labels}), whose scores do not compare with the task's:"))
    return "\n".join(parts)


def _comparisons_text(rows: Sequence[dict[str, Any]]) -> str:
    """A table for each labelling and metric, since their scores do not compete. The task's own comes last."""
    sections = [list(section) for _, section in groupby(rows, lambda row: (row["labels"], row["metric"]))]
    return "\n".join(map(_comparison_text, sorted(sections, key=lambda section: not section[0]["view"])))


def trained(runs: Sequence[Run]) -> tuple[dict[str, Any], str]:
    from .statistics import by_labelling, compare, configurations_of

    configurations = configurations_of(runs)
    sections = [compare(section) for section in by_labelling(configurations)]
    rules = [f"Rules of {each.name}:\n{each.manifest.notes}" for each in configurations if each.manifest.notes]
    listed = [
        {"path": str(run.path), "name": run.manifest.name, "seed": run.manifest.seed, "score": run.score}
        for run in runs
    ]
    result = {"runs": listed, "comparison": [row for section in sections for row in section]}
    return result, "\n".join([*rules, *(_comparison_text(section, ("f1",)) for section in sections)])


def ensembled(model: Run) -> tuple[dict[str, Any], str]:
    from .statistics import compare, configurations_of

    manifest = model.manifest
    members = [{"name": run.manifest.name, "seed": run.manifest.seed, "score": run.score} for run in model.members]
    kept = f"{model.path} holds {len(members)} of {manifest.settings['candidates']} runs.\n"
    headline = asdict(manifest.headline) | {"split": manifest.headline_split}
    rows = compare(configurations_of([model, *model.members]))
    own = next(row for row in rows if row["runs"] == [str(model.path)])
    is_beaten = own["p_value"] is not None and own["p_value"] <= SIGNIFICANT
    remarks = [on_outside(list(map(asdict, manifest.outside)))]
    remarks.append(on_model_labels(manifest.data.model_labelled, [manifest.headline_split]))
    if is_beaten:
        remarks.append(
            f"Its member “{rows[0]['name']}” is clearly better ({percent(rows[0]['mean'])}). "
            "Use that run by itself, or try --method greedy."
        )
    result = {"model": str(model.path), "members": members, "score": model.score, "validation": headline}
    result["better_member"] = rows[0]["name"] if is_beaten else None
    return result, kept + score_text("The model", headline, _held_out_rows(manifest.headline_split), remarks)


def report_text(rows: Sequence[dict[str, Any]]) -> str:
    by_class = per_class_table(rows)
    return _comparisons_text(rows) + (f"\n{as_text(by_class)}" if by_class.rows else "")


def run_text(result: dict[str, Any]) -> str:
    headline = result["validation"]
    remarks = [on_model_labels(result["model_labelled"], [headline["split"]]), on_outside(result["outside"])]
    parts = [
        score_text("The model", headline, _held_out_rows(headline["split"]), remarks),
        *_by_text(result["by"]),
        _comparisons_text(result["comparison"]),
    ]
    return "\n".join([*parts, f"Model:  {result['model']}\nReport: {result['report']}"])


def demo_text(result: dict[str, Any]) -> str:
    rows = [
        [" / ".join(meme["OCR"].splitlines()), entity, role, f"{meme['probabilities'][entity][role]:.0%}"]
        for meme in result["predictions"]
        for role in ROLES
        for entity in meme[role]
    ]
    table = as_text(TextTable("", ["caption", "entity", "role", "probability"], rows))
    score = f"Validation macro-F1 is {percent(result['validation']['score'])}; real memes are much harder."
    return f"\nAnswers for new synthetic memes:\n\n{table}\n{score}\nOpen {result['report']} and {result['gallery']}.\n"


def cache_text(listing: dict[str, Any]) -> str:
    if not listing["stores"]:
        return f"{listing['cache']} is empty."
    header = ["encoder", "checkpoint", "precision", "fingerprint", "output", "entries", "width", "shards"]
    rows = [[*(str(store[name]) for name in header), format_bytes(store["bytes"])] for store in listing["stores"]]
    return as_text(TextTable("", [*header, "size"], rows, listing["cache"]))
