"""The result of `estimate` as tables: for people, and one row for each figure."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...pages.text_tables import TextTable, as_text

_MOST_IN_A_SENTENCE = 5

Figures = Mapping[str, Any]
"""An `estimate` with its `low` and `high`."""


def overall(result: Mapping[str, Any]) -> Mapping[str, Any]:
    """With the `shares` of the corpus, or where it has none, of the part that the samples cover."""
    return result["covered"] or result


def scope(result: Mapping[str, Any]) -> str:
    if result["covered"]:
        return f"the covered part ({result['covered']['memes']:,} of {result['memes']:,} memes)"
    return f"this corpus of {result['memes']:,} memes"


def in_a_sentence(result: Mapping[str, Any]) -> str:
    """The commonest classes' shares."""
    known = {label: figures for label, figures in overall(result)["shares"].items() if figures["estimate"] is not None}
    parts = []
    for label in sorted(known, key=lambda label: -known[label]["estimate"])[:_MOST_IN_A_SENTENCE]:
        share, interval = _percentages(known[label])
        is_exact = known[label]["low"] == known[label]["high"]
        parts.append(f"{share} are “{label}”" + ("" if is_exact else f" (95% interval {interval})"))
    rest = " The table has the rarer classes." if len(known) > len(parts) else ""
    return f"Of {scope(result)}, {'; '.join(parts)}.{rest}" if parts else ""


def tables(result: Mapping[str, Any]) -> list[TextTable]:
    part = overall(result)
    rows = [
        [label, *_percentages(figures), _percentages(part["labels_alone"][label])[1], f"{result['counts'][label]:,}"]
        for label, figures in part["shares"].items()
    ]
    note = "A meme may have several labels, so the shares need not add up to 100%." if result["multi_label"] else ""
    title = f"Shares of {scope(result)}" if result["covered"] else "Shares"
    found = [TextTable(title, ["label", "share", "95% interval", "without the model", "labelled"], rows, note)]
    if "groups" in result:
        found += [_groups(result), _differences(result)]
    return [table for table in found if table.rows]


def _groups(result: Mapping[str, Any]) -> TextTable:
    groups = result["groups"]
    rows = [
        [label, name, *_percentages(group["shares"][label]), f"{group['memes']:,}", f"{group['drawn']:,}"]
        for label in result["counts"]
        for name, group in groups.items()
    ]
    lacking = any(figures["estimate"] is None for group in groups.values() for figures in group["shares"].values())
    note = "A group has no estimate if none of its memes was drawn by chance, or some had no chance." if lacking else ""
    return TextTable(
        f"By {result['by']}", ["label", result["by"], "share", "95% interval", "memes", "drawn"], rows, note
    )


def _differences(result: Mapping[str, Any]) -> TextTable:
    rows = [
        [label, f"{pair['group']} minus {pair['minus']}", *_points(pair["shares"][label])]
        for label in result["counts"]
        for pair in result["differences"]
    ]
    note = "* The interval leaves out 0. Where no groups differ, about one interval in twenty still does."
    return TextTable(
        "Differences, in percentage points", ["label", "groups", "difference", "95% interval", "*"], rows, note
    )


def _percentages(figures: Figures) -> list[str]:
    share = "unknown" if figures["estimate"] is None else f"{figures['estimate']:.1%}"
    return [share, f"{figures['low']:.1%} to {figures['high']:.1%}"]


def _points(figures: Figures) -> list[str]:
    gap, low, high = (100 * figures[part] for part in ("estimate", "low", "high"))
    return [f"{gap:+.1f}", f"{low:+.1f} to {high:+.1f}", "*" if low > 0 or high < 0 else ""]


def shares_text(result: Mapping[str, Any]) -> str:
    parts = [f"{table.title}\n{as_text(table).rstrip()}" for table in tables(result)]
    parts += [result["method"], *result["notes"]]
    return "\n\n".join(parts)


def figure_rows(result: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The whole corpus has no `group`, and only a difference has a `minus`."""
    groups = [{"group": name, **group} for name, group in result.get("groups", {}).items()]
    first = {"group": "(covered part)", "drawn": result["drawn"], **result["covered"]} if result["covered"] else result
    for part in (first, *groups, *result.get("differences", ())):
        for label, figures in part["shares"].items():
            where = {"label": label, "group": part.get("group"), "minus": part.get("minus")}
            yield {**where, **figures, "memes": part.get("memes"), "drawn": part.get("drawn")}
