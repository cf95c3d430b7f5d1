"""What goes with a score wherever it is shown. `found` is a `Score` as a dictionary, or a row of `compare`."""

from collections.abc import Mapping
from typing import Any

from ..tasks.reading.account import counted
from .wording import listed, percent, sentences


def on_related_rows(found: Mapping[str, Any]) -> str:
    """Runs of format 1 have no score on all rows, and their first one counts the repeats."""
    counts = {"repeating": found["repeats_of_training"], "related to": found["related_to_training"]}
    kinds = [f"{counted(count, 'row')} {kind} a training example" for kind, count in counts.items() if count]
    if not kinds or found["score_on_all"] is None:
        return ""
    on_all = percent(found["score_on_all"])
    return f"Left out: {listed(kinds)}. On all {found['rows']:,} rows, as papers report it, the score is {on_all}."


def on_new_material(found: Mapping[str, Any]) -> str:
    names = templates = ""
    if found["score_unseen"] is not None:
        names = f"Names seen in training: {percent(found['score_seen'])}. New names: {percent(found['score_unseen'])}."
    if known := found["known_templates"]:
        on_new = percent(found["score_new_templates"]) or "not measured, and may be much lower"
        templates = f"Scored examples on a template that training has: {known:,}. On new templates: {on_new}."
    return sentences(names, templates)


def after_choice(row: Mapping[str, Any]) -> str:
    if row["score_after_choice"] is None:
        return ""
    return f"Allowing for its having been picked, expect {percent(row['score_after_choice'])} on new data."
