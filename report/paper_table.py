"""The comparison of runs as a table for a paper: few columns, and a caption that stands on its own."""

import re
from collections.abc import Sequence
from typing import Any

from ..pages.latex import Number, NumberColumn, paper_table
from ..support.errors import counted
from .remarks import OLDER_RULE, on_agreement
from .score_tables import MOST_CLASS_COLUMNS, Rows
from .wording import capitalised, chose_note, metric_name, percent, sentences

_BY_CLASS, _ON_ALL_ROWS = "F1 by class", "All rows"


def paper_tables(sections: Sequence[Rows], name: str) -> str:
    """One for each set of runs whose scores compete. Their labels are `tab:name`, `tab:name-2` and so on."""
    label = "tab:" + (re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "results")
    labels = [label, *(f"{label}-{number}" for number in range(2, len(sections) + 1))]
    return "\n".join(map(_table, sections, labels, strict=True))


def _table(rows: Rows, label: str) -> str:
    columns = [column for column in _columns(rows) if any(number.digits for number in column.numbers)]
    return paper_table(_caption(rows, columns), label, "Model", [row["name"] for row in rows], columns)


def _columns(rows: Rows) -> list[NumberColumn]:
    first = rows[0]
    means = _scores([row["mean"] for row in rows])
    scores = [mean._replace(tail=_after_score(row)) for mean, row in zip(means, rows, strict=True)]
    columns = [
        NumberColumn("Seeds", [Number(str(row["seeds"])) for row in rows] if _seeds_differ(rows) else []),
        NumberColumn(capitalised(metric_name(first["metric"])), scores),
        NumberColumn("95% CI", [_interval(row["interval"]) for row in rows]),
        NumberColumn("p", [Number("" if row["p_value"] is None else f"{row['p_value']:.3f}") for row in rows]),
    ]
    if any(row["related_to_training"] + row["repeats_of_training"] for row in rows):
        columns.append(NumberColumn(_ON_ALL_ROWS, _scores([row["score_on_all"] for row in rows])))
    for view in first["views"]:
        columns.append(NumberColumn(capitalised(f"{view} view"), _scores([row["views"].get(view) for row in rows])))
    if len(first["labels"]) <= MOST_CLASS_COLUMNS:
        for label in first["labels"]:
            f1 = [row["per_class"].get(label, {}).get("f1") for row in rows]
            columns.append(NumberColumn(label, _scores(f1), under=_BY_CLASS))
    return columns


def _seeds_differ(rows: Rows) -> bool:
    return len({row["seeds"] for row in rows}) > 1


def _scores(values: Sequence[float | None]) -> list[Number]:
    """All that print as the highest are the best. A lone score is not."""
    known = [value for value in values if value is not None]
    best = percent(max(known)) if len(known) > 1 else None
    return [Number(percent(value), is_best=percent(value) == best) for value in values]


def _after_score(row: dict[str, Any]) -> str:
    deviation = "" if row["deviation"] is None else f" ± {percent(row['deviation'])}"
    return deviation + ("*" if row["chose"] and row["mean"] is not None else "")


def _interval(interval: Sequence[float] | None) -> Number:
    return Number(percent(interval[0]), f"\N{EN DASH}{percent(interval[1])}") if interval else Number()


def _caption(rows: Rows, columns: Sequence[NumberColumn]) -> str:
    first, headings = rows[0], {column.heading for column in columns if not column.under}
    view = f" of the {first['view']} view" if first["view"] else ""
    classes = f"{len(first['labels'])} classes{view}"
    where = "on the validation split" if first["split"] == "val" else "out of fold"
    size = f" ({counted(first['examples'], 'example')})" if first["examples"] else ""
    chose = list(dict.fromkeys(choice for row in rows for choice in row["chose"]))
    notes = {
        "95% CI": f"Confidence intervals (CI) resample {counted(first['groups'] or 0, 'group')} of related examples.",
        "p": "The p-values are from a paired bootstrap against the first row, corrected for the number of models.",
        _ON_ALL_ROWS: f"Only “{_ON_ALL_ROWS}” counts examples that repeat or are related to a training example.",
    }
    return sentences(
        f"{capitalised(metric_name(first['metric']))} (%) over the {classes}, {where}{size}.",
        on_agreement(rows),
        first["no_score"] or "",
        _seeds_note(rows),
        *(note for heading, note in notes.items() if heading in headings),
        "The best score in each column is in bold." if len(rows) > 1 else "",
        "" if all(row["knows_near_copies"] for row in rows) else OLDER_RULE,
        f"* {chose_note(chose)}" if chose else "",
    )


def _seeds_note(rows: Rows) -> str:
    if _seeds_differ(rows):
        return "Scores are means over seeds, ± the standard deviation."
    seeds = rows[0]["seeds"]
    return f"Scores are means over {seeds} seeds, ± the standard deviation." if seeds > 1 else ""
