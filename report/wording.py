"""Numbers, lists and terms as a reader meets them."""

from collections.abc import Iterable, Sequence

from ..tasks import Schema
from ..training.guessing import Guess

_FEW_GROUPS = 30
_MOST_LABELS_NAMED = 3
_METRICS = {
    "macro-f1": ("macro-F1", "the mean of each class's F1, so a rare class counts as much as a common one"),
    "weighted-f1": ("weighted F1", "the mean of each class's F1, in which common classes count more"),
    "micro-f1": ("micro-F1", "the F1 of all labels taken together, so common labels count more"),
    "accuracy": ("accuracy", "the share of answers that are right"),
    "balanced-accuracy": ("balanced accuracy", "the share of each class that is found, averaged over the classes"),
    "auroc": ("AUROC", "how often an example of a class gets a higher probability for it than one that is not"),
    "average-precision": (
        "average precision",
        "the precision of a list of examples ranked by probability, averaged down the list",
    ),
}


def percent(value: float | None) -> str:
    """A score from 0 to 1, out of 100."""
    return "" if value is None else f"{100 * value:.1f}"


def probability_text(probability: float) -> str:
    """Never 0% or 100%, which would claim certainty."""
    if 0.01 <= probability <= 0.99:
        return f"{probability:.0%}"
    return "over 99%" if probability > 0.99 else "under 1%"


def span(interval: Sequence[float] | None) -> str:
    return " to ".join(map(percent, interval or ()))


def interval_note(interval: Sequence[float] | None, groups: int) -> str:
    """Resampling shows only the variety that the examples have."""
    if interval and groups < _FEW_GROUPS:
        return "With so few examples that interval is too narrow, and the score says little."
    if interval and percent(interval[0]) == percent(interval[1]):
        return "That interval is too narrow: these examples all score alike, but new ones may not."
    return ""


def with_share(count: int, total: int) -> str:
    return f"{count:,} ({percent(count / max(total, 1))}%)"


def listed(parts: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = list(parts) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def quoted(labels: Iterable[str]) -> str:
    return listed(f"“{label}”" for label in labels)


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def sentences(*parts: str) -> str:
    """A paragraph of the parts that are not empty."""
    return " ".join(filter(None, parts))


def metric_name(metric: str) -> str:
    return _METRICS[metric][0]


def metric_meaning(metric: str) -> str:
    name, meaning = _METRICS[metric]
    about_f1 = "F1 is high only if a class is seldom missed and seldom given wrongly." if "f1" in metric else ""
    return sentences(f"{capitalised(name)}, out of 100, is {meaning}.", about_f1)


def chose_note(chose: Sequence[str]) -> str:
    return f"This split also chose the {listed(chose)}, so the score flatters a little." if chose else ""


def guess_in_words(guess: Guess, schema: Schema) -> str:
    """The subject of a sentence."""
    given = [schema.labels[label] for label in guess.given.tolist()]
    if len(given) == 1:
        return f"always guessing the commonest {'label' if schema.multi_label else 'class'}, {quoted(given)},"
    if len(given) == len(schema.labels):
        return "always giving every label"
    named = f", {quoted(given)}," if len(given) <= _MOST_LABELS_NAMED else ""
    return f"always giving the {len(given)} commonest labels{named}"
