"""The labels that a probe, fitted on the other examples, most firmly disagrees with. Nothing is changed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...report.exhibits import Exhibit
from ...report.wording import sentences, with_share
from ...support.errors import counted
from ...support.probability import to_logits, to_probabilities
from ...tables.table import cell_text
from ...tasks import Dataset
from ...tasks.targets import Targets
from ...training.decision import calibrate
from .check import Check
from .probes import Probes

_MOST_SHOWN = 12
_LEAST_PROBABILITY = 0.6
_NOTE = (
    "The training and validation labels that a probe of the whole input, fitted without the example, most firmly "
    "disagrees with. The probability is the probe's for its suggestion, with no credit for that being the commoner "
    "answer. Many will be hard cases and not errors. Correcting only these in a validation split would flatter later "
    "scores."
)


class _Doubt(NamedTuple):
    probability: float
    row: int
    label: int
    """The class that is suggested, or with several labels, the one to add or remove."""


def label_errors(probes: Probes) -> Check:
    data, found = probes.corpus.data, probes.whole_out_of_fold
    targets, has_names = found.examples.targets, any(data.names)
    probabilities = calibrate(found.probabilities, targets).probabilities(found.probabilities)
    knows_something = probes.score(found).beats_chance
    doubts = sorted(_doubts(probabilities, targets, found.rows), reverse=True) if knows_something else []

    rows, remarks_by_item = [], dict[int, list[str]]()
    for doubt in doubts:
        place, name = int(data.item_of[doubt.row]), data.names[doubt.row]
        item, (given, suggested) = data.items[place], _given_and_suggested(data, doubt)
        sureness = f"{doubt.probability:.1%}"
        rows.append([cell_text(item.id), *([name] if has_names else []), item.split, given, suggested, sureness])
        remark = (
            f"{suggested} “{given}”" if targets.multi_label else f"labelled “{given}”, but looks like “{suggested}”"
        )
        remarks_by_item.setdefault(place, []).append(f"{name + ': ' if name else ''}{remark} ({sureness})")
    shown = list(remarks_by_item.items())[:_MOST_SHOWN]

    if not knows_something:
        finding = "No label errors are suggested, since a probe of the whole input is not clearly better than chance."
    elif doubts:
        doubted = with_share(len({doubt.row for doubt in doubts}), len(data))
        finding = sentences(
            f"Of {counted(len(data), 'labelled example')}, {doubted} have a label that is worth a second look.",
            "The likeliest errors are listed first, and no label was changed.",
        )
    else:
        finding = "No label stands out as a likely error."
    header = ["id", *([data.task.query or ""] if has_names else []), "split", "label", "suggestion", "probability"]
    exhibits = [Exhibit.of(data, data.items[item], remarks) for item, remarks in shown]
    return Check("Likely label errors", header, rows, _NOTE, finding, exhibits, is_listing=True)


def _doubts(probabilities: np.ndarray, targets: Targets, rows: np.ndarray) -> Iterator[_Doubt]:
    """`probabilities` is (rows, classes). A suggestion must stay likely if all classes were equally common.

    Otherwise every rare label would be in doubt, just for being rare.
    """
    prior = to_logits(targets.shares.mean(0, keepdims=True), targets.multi_label)
    evened = to_probabilities(to_logits(probabilities, targets.multi_label) - prior, targets.multi_label)
    sureness = np.minimum(probabilities, evened) * ~targets.truth
    if targets.multi_label:
        sureness += np.minimum(1 - probabilities, 1 - evened) * targets.truth
    for place, label in np.argwhere(targets.decided[:, None] & (sureness > _LEAST_PROBABILITY)).tolist():
        yield _Doubt(float(sureness[place, label]), int(rows[place]), label)


def _given_and_suggested(data: Dataset, doubt: _Doubt) -> tuple[str, str]:
    """With several labels, the one in doubt and what to do with it."""
    labels, truth = data.schema.labels, data.targets.truth[doubt.row]
    if data.schema.multi_label:
        return labels[doubt.label], "remove" if truth[doubt.label] else "add"
    return labels[truth.argmax()], labels[doubt.label]
