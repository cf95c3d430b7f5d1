"""Tables of results, as plain text, Markdown, CSV or LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..tasks.tables import csv_text


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"


def chose_note(chose: Sequence[str]) -> str:
    listed = " and ".join(filter(None, [", ".join(chose[:-1]), *chose[-1:]]))
    return f"This split also chose the {listed}, so the score flatters a little." if chose else ""


def comparison_table(rows: Sequence[dict[str, Any]], measures: Sequence[str] = ("f1",)) -> Table:
    def cells(row: dict[str, Any]) -> dict[str, str]:
        spread = f" ± {percent(row['deviation'])}" if row["deviation"] is not None else ""
        names = {"f1": "F1", "precision": "P", "recall": "R"}
        return {
            "run": row["name"],
            "seeds": str(row["seeds"]),
            row["metric"]: percent(row["mean"]) + spread + "*" * bool(row["chose"]),
            "95% interval": " to ".join(map(percent, row["interval"] or ())),
            "p": "" if row["p_value"] is None else f"{row['p_value']:.2g}",
            "p of seeds": "" if row["seed_p_value"] is None else f"{row['seed_p_value']:.2g}",
            "out of fold": percent(row["out_of_fold"]) if row["split"] == "val" else "",
            **{f"{name} view": percent(value) for name, value in row["views"].items()},
            **{f"{label} {names[m]}": percent(found[m]) for label, found in row["per_class"].items() for m in measures},
        }

    table = [cells(row) for row in rows]
    header = [
        name for name in dict.fromkeys(name for row in table for name in row) if any(row.get(name) for row in table)
    ]
    where = "on the validation split" if rows[0]["split"] == "val" else "out of fold"
    over_seeds = ": the mean ± standard deviation over seeds" if any(row["seeds"] > 1 for row in rows) else ""
    notes = [f"Scores are {where}{over_seeds}. Intervals resample {rows[0]['groups']:,} groups of related examples."]
    if chose := list(dict.fromkeys(choice for row in rows for choice in row["chose"])):
        notes.append(f"* {chose_note(chose)}")
    if "p" in header:
        notes.append("p is from a paired bootstrap against the best run; above 0.05, the gap may be chance.")
    if "p of seeds" in header:
        notes.append(
            "p of seeds is a one-sided Welch test, which counts only the noise of seeds, not that of the data."
        )
    return Table("Comparison", header, [[row.get(name, "") for name in header] for row in table], " ".join(notes))


def per_class_table(rows: Sequence[dict[str, Any]]) -> Table:
    cells = [
        [row["name"], label, *(percent(found[name]) for name in ("precision", "recall", "f1")), f"{found['count']:.0f}"]
        for row in rows
        for label, found in row["per_class"].items()
    ]
    return Table("By class", ["run", "class", "precision", "recall", "F1", "examples"], cells)


def as_text(table: Table) -> str:
    lines = [table.header, *table.rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(table.header))]
    padded = ("  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines)
    return "\n".join([*padded, *filter(None, [table.note])]) + "\n"


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_|<>\[\]])", r"\\\1", " ".join(text.split()))

    lines = [
        list(map(escape, table.header)),
        ["---"] * len(table.header),
        *(list(map(escape, row)) for row in table.rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + (f"\n{escape(table.note)}\n" if table.note else "")


def _latex(table: Table) -> str:
    special = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}

    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"[\\~^±&%$#_{}]", lambda m: special.get(m[0], "\\" + m[0]), cell) for cell in cells)
        return " & ".join(escaped) + r" \\"

    body = [line(table.header), r"\hline", *map(line, table.rows)]
    columns = "l" + "r" * (len(table.header) - 1)
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", f"% {table.note}", ""])


FORMATS: dict[str, Callable[[Table], str]] = {
    ".md": _markdown,
    ".csv": lambda table: csv_text([table.header, *table.rows]),
    ".tex": _latex,
    ".txt": as_text,
}
