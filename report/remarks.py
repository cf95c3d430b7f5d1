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


def on_model_labels(model_labelled: Mapping[str, str], scored: Sequence[str]) -> str:
    """`model_labelled` has the origin for each split whose labels are a model's, and `scored` are splits."""
    if not model_labelled:
        return ""
    splits = f"{listed(model_labelled)} split{'s' if len(model_labelled) > 1 else ''}"
    origins = ", and ".join(dict.fromkeys(origin or "a model" for origin in model_labelled.values()))
    is_agreement = any(split in model_labelled for split in scored)
    return sentences(
        f"The data is model-labelled in its {splits}: the labels there are the answers of {origins}.",
        "The score is agreement with that model, not with people." if is_agreement else "",
    )


def on_agreement(rows: Sequence[Mapping[str, Any]]) -> str:
    """For a table of runs."""
    is_agreement = any(row["split"] in row["model_labelled"] for row in rows)
    return "The data is model-labelled, so scores are agreement with that model." if is_agreement else ""


def after_choice(row: Mapping[str, Any]) -> str:
    if row["score_after_choice"] is None:
        return ""
    return f"Allowing for its having been picked, its score is {percent(row['score_after_choice'])}."
