"""The rows of `statistics.compare` as tables, and as a verdict in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..pages.text_tables import TextTable
from ..support.errors import counted
from .remarks import OLDER_RULE, after_choice, on_agreement
from .wording import chose_note, interval_note, percent, quoted, sentences, span

Rows = Sequence[dict[str, Any]]
MOST_CLASS_COLUMNS = 6

SIGNIFICANT = 0.05
_MOST_RUNS_NAMED = 3
_MEASURES = {"precision": "P", "recall": "R", "f1": "F1"}
_NOTES = {
    "p": "p is how often luck in the choice of examples would put a run this far behind the best (a paired bootstrap "
    "that allows for the number of runs). Above 0.05, the gap may be chance.",
    "p of seeds": "p of seeds is a one-sided Welch test against the same run, which counts the noise of training "
    "but not of the data.",
    "on all rows": "On all rows counts those that repeat or are related to a training example too, as papers do.",
    "on new templates": "On new templates is the score where the fit had seen no meme with the same picture.",
    "out of fold": "Out of fold is the score on the training split, each part answered by a fit on the other parts.",
}


def verdict(rows: Rows) -> str:
    """Whether any run of one labelling is really better than another."""
    best, *others = rows
    if not others or best["mean"] is None:
        return ""
    leads = f"Of the {len(rows)} runs compared, “{best['name']}” scores highest ({percent(best['mean'])})"
    tested = [row for row in others if row["p_value"] is not None]
    level = [row["name"] for row in tested if row["p_value"] > SIGNIFICANT]
    worse = [row["name"] for row in tested if row["p_value"] <= SIGNIFICANT]
    if not tested:
        found = f"{leads}, but the examples are too few to tell whether that is chance."
    elif not worse:
        found = f"{leads}, but it is not clearly better than any other: gaps this small can be chance."
    elif not level:
        found = f"{leads}, and it is really better than {_named(worse)}: chance does not explain so wide a gap."
    else:
        found = f"{leads}. It is really better than {_named(worse)}, but its lead over {_named(level)} may be chance."
    return sentences(found, after_choice(best))


def _named(names: Sequence[str]) -> str:
    return quoted(names) if len(names) <= _MOST_RUNS_NAMED else f"{len(names)} of them"


def comparison_table(rows: Rows, measures: Sequence[str] = ()) -> TextTable:
    """`measures` are given for each class. A column that is empty for every run is left out."""
    cells = [{"run": row["name"]} | _score_cells(row, measures) for row in rows]
    header = list(dict.fromkeys(name for row in cells for name in row))
    header = [name for name in header if any(row.get(name) for row in cells)]

    where = "on the validation split" if rows[0]["split"] == "val" else "out of fold"
    over_seeds = ": the mean ± standard deviation over seeds" if any(row["seeds"] > 1 for row in rows) else ""
    chose = list(dict.fromkeys(choice for row in rows for choice in row["chose"]))
    note = sentences(
        f"Scores are {where}{over_seeds}.",
        on_agreement(rows),
        rows[0]["no_score"] or f"Intervals resample {counted(rows[0]['groups'] or 0, 'group')} of related examples.",
        "" if all(row["knows_near_copies"] for row in rows) else OLDER_RULE,
        f"* {chose_note(chose)}" if chose else "",
        *(note for name, note in _NOTES.items() if name in header),
    )
    title = f"Comparison by {rows[0]['metric']} over {', '.join(rows[0]['labels'])}"
    return TextTable(title, header, [[row.get(name, "") for name in header] for row in cells], note)


def _score_cells(row: dict[str, Any], measures: Sequence[str]) -> dict[str, str]:
    spread = "" if row["deviation"] is None else f" ± {percent(row['deviation'])}"
    cells = {
        "seeds": str(row["seeds"]),
        _score_heading(row): (percent(row["mean"]) or "unknown") + spread + ("*" if row["chose"] else ""),
        "95% interval": span(row["interval"]),
        "p": _p_text(row["p_value"]),
        "p of seeds": _p_text(row["seed_p_value"]),
        "on all rows": percent(row["score_on_all"]) if row["related_to_training"] + row["repeats_of_training"] else "",
        "on new templates": percent(row["score_new_templates"]),
        "out of fold": percent(row["out_of_fold"]) if row["split"] == "val" else "",
    }
    cells |= {f"{name} view": percent(value) for name, value in row["views"].items()}
    for label, found in row["per_class"].items():
        cells |= {f"{label} {_MEASURES[measure]}": percent(found[measure]) for measure in measures}
    return cells


def _score_heading(row: dict[str, Any]) -> str:
    """A coarser view's score must not pass for the task's."""
    return f"{len(row['labels'])}-class {row['metric']}" if row["view"] else row["metric"]


def _p_text(p_value: float | None) -> str:
    return "" if p_value is None else f"{p_value:.2g}"


def class_table(per_class: Mapping[str, Mapping[str, float]]) -> TextTable:
    """One run's scores for each class."""
    rows = [
        [label, *(percent(found[measure]) for measure in _MEASURES), f"{found['count']:,.0f}"]
        for label, found in per_class.items()
    ]
    return TextTable("By class", ["class", "precision", "recall", "F1", "examples"], rows)


def slice_table(by: Mapping[str, Any]) -> TextTable:
    """`by` is what `scores_by` gives."""
    rows = [
        [
            name,
            f"{found['rows'] - found['repeats_of_training'] - found['related_to_training']:,}",
            percent(found["score"]) or "unknown",
            "unknown" if interval_note(found["interval"], found["groups"]) else span(found["interval"]),
            f"{found['wrong']:,}",
            _mistake_text(found["commonest_mistake"]),
        ]
        for name, found in by["scores"].items()
    ]
    header = [by["column"], "examples", "score", "95% interval", "wrong", "commonest mistake"]
    if not any(row[-1] for row in rows):
        header, rows = header[:-1], [row[:-1] for row in rows]
    note = "Each score is over the classes that occur in its row, so small rows do not compare well."
    return TextTable(f"By {by['column']}", header, rows, note)


def _mistake_text(mistake: Mapping[str, Any] | None) -> str:
    return f"{mistake['label']} taken for {mistake['answer']} ({mistake['count']:,})" if mistake else ""


def per_class_table(rows: Rows) -> TextTable:
    tables = [(row["name"], class_table(row["per_class"])) for row in rows]
    cells = [[name, *line] for name, table in tables for line in table.rows]
    return TextTable("Every run by class", ["run", *tables[0][1].header], cells)
