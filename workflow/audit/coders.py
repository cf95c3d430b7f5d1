"""How far coders agree, where examples have several votes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy import special

from ...report.wording import sentences, with_share
from ...support.errors import counted
from ...tasks import Dataset
from ...tasks.items import Vote
from .check import Check

Ballots = Sequence[Sequence[Vote]]
"""The votes on each example that has at least two."""

_RELIABLE = 0.8
_TENTATIVE = 0.667


def agreement(data: Dataset) -> list[Check]:
    """`data` holds training and validation examples only."""
    ballots = [example.votes for item in data.items for example in item.examples if len(example.votes) > 1]
    if not ballots:
        return []
    by_coder = _by_coder(ballots, len(data.schema.labels), data.schema.multi_label)
    return [check for check in (_alphas(ballots, data), by_coder) if check.rows]


def _alpha(values_by_example: Iterable[Sequence[Hashable]]) -> float | None:
    """Krippendorff's, for nominal values. It is undefined if every vote is the same."""
    totals: Counter[Hashable] = Counter()
    observed = 0.0
    for values in values_by_example:
        totals.update(values)
        observed += _unequal_pairs(Counter(values)) / (len(values) - 1)
    if len(totals) < 2:
        return None
    expected = _unequal_pairs(totals) / (totals.total() - 1)
    return 1 - observed / expected


def _unequal_pairs(counts: Counter[Hashable]) -> int:
    """How many ordered pairs of the votes differ."""
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def _alphas(ballots: Ballots, data: Dataset) -> Check:
    labels, rows, alphas = data.schema.labels, [], []
    if not data.schema.multi_label:
        alphas.append(_alpha([vote.classes for vote in votes] for votes in ballots))
        unanimous = sum(len({vote.classes for vote in votes}) == 1 for votes in ballots)
        rows.append(["(all classes)", _figure(alphas[0]), with_share(unanimous, len(ballots))])
    # Of two classes, each against the rest is the same question again.
    one_by_one = labels if data.schema.multi_label or len(labels) > 2 else []
    for place, label in enumerate(one_by_one):
        chosen = [[place in vote.classes for vote in votes] for votes in ballots]
        alphas.append(_alpha(chosen))
        rows.append([label, _figure(alphas[-1]), with_share(sum(len(set(own)) == 1 for own in chosen), len(ballots))])

    defined = [alpha for alpha in (alphas if data.schema.multi_label else alphas[:1]) if alpha is not None]
    voted = f"{counted(sum(map(len, ballots)), 'vote')} on {counted(len(ballots), 'example')}"
    if defined:
        alpha = float(np.median(defined))
        which = " for the median label" if data.schema.multi_label else ""
        finding = f"{_judgement(alpha)}: Krippendorff's alpha is {alpha:.2f}{which}, from {voted}."
    else:
        finding = f"All {voted} are the same, so agreement beyond chance cannot be measured."
    note = sentences(
        "Krippendorff's alpha (nominal) is 1 if coders always agree, and 0 if they agree only as often as by chance.",
        f"By the usual rule, {_RELIABLE} is reliable, and under {_TENTATIVE} is too low to draw conclusions.",
        "A named row asks only whether that label applies." if len(rows) > 1 else "",
    )
    return Check("Coders' agreement", ["class", "alpha", "unanimous examples"], rows, note, finding)


def _judgement(alpha: float) -> str:
    if alpha >= _RELIABLE:
        return "Coders agree well"
    return "Coders agree only moderately" if alpha >= _TENTATIVE else "Coders often disagree"


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _by_coder(ballots: Ballots, classes: int, multi_label: bool) -> Check:
    """Each named coder against the majority of the others."""
    from sklearn.metrics import cohen_kappa_score

    votes_cast, compared = defaultdict(int), defaultdict(list)
    for votes in ballots:
        ticks = np.array([[label in vote.classes for label in range(classes)] for vote in votes], int)
        coders = np.array([vote.coder for vote in votes])
        for vote, own in zip(votes, ticks, strict=True):
            others = ticks[coders != vote.coder]
            if vote.coder and len(others):
                votes_cast[vote.coder] += 1
                compared[vote.coder] += _against_majority(own, others, multi_label)

    rows = []
    for coder, pairs in compared.items():
        own, majority = np.array(pairs, int).reshape(-1, 2).T
        kappa = float(cohen_kappa_score(own, majority)) if len({*own, *majority}) > 1 else None
        agreed = int((own == majority).sum())
        # The top of the agreement's likely range, so that a coder with three unlucky votes does not lead the list.
        at_most = float(special.betaincinv(agreed + 1, len(pairs) - agreed + 1, 0.95))
        cells = [coder, f"{votes_cast[coder]:,}", f"{len(pairs):,}", with_share(agreed, len(pairs)), _figure(kappa)]
        rows.append((at_most, cells))
    note = sentences(
        "Each coder beside the majority of the same example's other coders, unless those are tied.",
        "Each label of an example is one yes-or-no comparison." if multi_label else "",
        "Cohen's kappa is that agreement beyond chance: 1 is full, and 0 is none.",
        "Those whose agreement is most surely low come first. A few comparisons tell little.",
    )
    header = ["coder", "votes", "comparisons", "agrees with the others", "kappa"]
    return Check("Each coder", header, [cells for _, cells in sorted(rows)], note, is_listing=True)


def _against_majority(own: np.ndarray, others: np.ndarray, multi_label: bool) -> list[tuple[int, int]]:
    """Pairs of one's own decision and the majority's. `own` is (classes,) and `others` (votes, classes), of 0 and 1."""
    shares = others.mean(0)
    if multi_label:
        return [(int(own[label]), int(shares[label] > 0.5)) for label in np.flatnonzero(shares != 0.5)]
    is_tied = (shares == shares.max()).sum() > 1
    return [] if is_tied else [(int(own.argmax()), int(shares.argmax()))]
