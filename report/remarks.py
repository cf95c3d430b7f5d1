"""What goes with a score wherever it is shown. `found` is a `Score` as a dictionary, or a row of `compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..support.errors import counted
from .wording import listed, percent, quoted, sentences

OLDER_RULE = (
    "Runs from an older meme did not tell near-copies of a text apart from new texts. If the data has any, their "
    "scores flatter."
)


def on_related_rows(found: Mapping[str, Any]) -> str:
    counts = {"repeating": found["repeats_of_training"], "related to": found["related_to_training"]}
    kinds = [f"{counted(count, 'row')} {kind} a training example" for kind, count in counts.items() if count]
    left_out = on_all = ""
    if kinds and found["rows"]:
        left_out = f"Left out: {listed(kinds)}."
    if kinds and found["score_on_all"] is not None:
        on_all = f"On all {found['rows']:,} rows, as papers report it, the score is {percent(found['score_on_all'])}."
    return sentences(left_out, on_all, "" if found["knows_near_copies"] else OLDER_RULE)


def on_new_material(found: Mapping[str, Any]) -> str:
    names = templates = ""
    if found["score_unseen"] is not None:
        seen, unseen = percent(found["score_seen"]), percent(found["score_unseen"])
        names = f"On names that training has, the score is {seen}, and on new names {unseen}."
    if known := found["known_templates"]:
        on_new = percent(found["score_new_templates"]) or "not measured, and may be much lower"
        templates = (
            f"Training has the template of {known:,} of the {found['examples']:,} scored examples. "
            f"On new templates, the score is {on_new}."
        )
    return sentences(names, templates)


def on_outside(records: Sequence[Mapping[str, Any]]) -> str:
    """`records` are `OutsideRecord`s as dictionaries."""
    if not records:
        return ""
    inputs = listed(f"the {record['kind']} “{record['name']}”" for record in records)
    suspects = [record["name"] for record in records if record["may_have_seen_labels"]]
    seen = f"The model behind {quoted(suspects)} may have seen the labels, and then the score flatters."
    return sentences(f"It relies on {inputs}, made elsewhere, and needs them for new data.", seen if suspects else "")


def after_choice(row: Mapping[str, Any]) -> str:
    if row["score_after_choice"] is None:
        return ""
    return f"Allowing for its having been picked, its score is {percent(row['score_after_choice'])}."
