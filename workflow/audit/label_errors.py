"""The labels that a probe, fitted on the other examples, most firmly disagrees with. Nothing is changed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...report.exhibits import Exhibit
from ...report.wording import sentences, with_share
from ...tasks import Dataset
from ...tasks.reading.account import counted
from ...tasks.tables import cell_text
from ...tasks.targets import Targets
from ...training.decision import calibrate
from .check import Check
from .probes import Probes

_MOST_SHOWN = 12
_NOTE = (
    "The training and validation labels that a probe of the whole input, fitted without the example, most firmly "
    "disagrees with. The probability is the probe's, for what it suggests. Many will be hard cases and not errors. "
    "Correcting only these in a validation split would flatter later scores."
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
        remark = suggested if targets.multi_label else f"labelled “{given}”, but looks like “{suggested}”"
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
    """`probabilities` is (rows, classes).

    A label is doubted where the probe is surer of the opposite than it is on average when the opposite is the label.
    """
    truth, decided = targets.truth, targets.decided[:, None]
    sides = [(probabilities, truth)]
    if targets.multi_label:
        sides.append((1 - probabilities, ~truth))
    for sureness, holds in sides:
        usual = (sureness * (holds & decided)).sum(0) / np.maximum((holds & decided).sum(0), 1)
        for place, label in np.argwhere(decided & ~holds & (sureness > np.maximum(usual, 0.5))).tolist():
            yield _Doubt(float(sureness[place, label]), int(rows[place]), label)


def _given_and_suggested(data: Dataset, doubt: _Doubt) -> tuple[str, str]:
    labels, truth = data.schema.labels, data.targets.truth[doubt.row]
    if not data.schema.multi_label:
        return labels[truth.argmax()], labels[doubt.label]
    given = "; ".join(labels[label] for label in np.flatnonzero(truth))
    return given, f"{'remove' if truth[doubt.label] else 'add'} “{labels[doubt.label]}”"
