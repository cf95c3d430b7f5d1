"""Parts of the input that are enough to tell the label."""

from ...report.wording import capitalised, guess_in_words, listed, metric_meaning, metric_name, percent, sentences, span
from .check import Check, field_name
from .probes import Inputs, Probes, ProbeScore, numbers, one_hot

_LARGE = 0.5
"""A part is a shortcut if it gives this share of what the whole input gains over chance."""


def shortcuts(probes: Probes) -> Check:
    whole = probes.score(probes.whole)
    parts = {name: probes.score(probes.answers(inputs)) for name, inputs in _parts(probes).items()}
    rows = [
        [name, percent(found.score), span((found.low, found.high)), percent(found.chance), _gain_text(found, whole)]
        for name, found in {"whole input": whole, **parts}.items()
    ]
    where = "on the validation rows that are unrelated to training" if probes.on_validation else "out of fold"
    guess = guess_in_words(probes.guess_for(probes.whole), probes.corpus.data.schema)
    note = sentences(
        f"Each row is a probe: a quick logistic regression that reads only that part, scored {where}.",
        "A trained model usually scores higher than the whole input does here.",
        metric_meaning(probes.metric),
        f"Chance is the better of {guess} and dealing the probe's answers at random.",
        "The gain is what a probe scores above chance.",
    )
    header = ["probe", probes.metric, "95% interval", "chance", "share of the whole gain"]
    finding = _finding(parts, whole, metric_name(probes.metric))
    if probes.corpus.data.images and not probes.vectors.keys() & probes.corpus.data.images.keys():
        finding += " No probe looked at the pictures."
    return Check("Shortcuts", header, rows, note, finding)


def _parts(probes: Probes) -> dict[str, Inputs]:
    """The task's own suspects, and accidents of collection that should tell nothing."""
    corpus, by_field = probes.corpus, probes.by_field
    data, parts = corpus.data, {}
    for name, fields in data.task.shortcuts.items():
        if set(fields) < by_field.keys():
            parts[name] = [matrix for field in fields for matrix in by_field[field]]
    if lengths := [[len(text) ** 0.5 for text in texts] for texts in data.texts.values() if any(texts)]:
        parts["text length only"] = [numbers(lengths)]
    if absences := [[not key for key in keys] for keys in corpus.image_keys.values() if any(keys) and not all(keys)]:
        parts["absence of an image only"] = [numbers(absences)]
    for name, values in data.task.categories(data).items():
        if len(set(values)) > 1:
            parts[f"{field_name(name)} only"] = [one_hot(values)]
    return parts


def _share_of_gain(part: ProbeScore, whole: ProbeScore) -> float:
    return (part.score - part.chance) / (whole.score - whole.chance)


def _gain_text(part: ProbeScore, whole: ProbeScore) -> str:
    return f"{_share_of_gain(part, whole):.0%}" if part.beats_chance and whole.beats_chance else ""


def _finding(parts: dict[str, ProbeScore], whole: ProbeScore, metric: str) -> str:
    reference = f"the whole input's {metric} is {percent(whole.score)}, where chance gives {percent(whole.chance)}"
    if not parts:
        return f"The input has no part that could be tried by itself as a shortcut. {capitalised(reference)}."
    telling = {name: found for name, found in parts.items() if found.beats_chance}
    if not telling:
        too = "" if whole.beats_chance else " That is not clearly better either, so a shortcut could go unseen."
        return (
            f"No shortcut found: no part that was tried clearly beats chance by itself. {capitalised(reference)}.{too}"
        )

    def described(name: str) -> str:
        gain = _gain_text(telling[name], whole)
        return f"“{name}” scores {percent(telling[name].score)}" + (
            f" ({gain} of the gain over chance)" if gain else ""
        )

    strongest_first = sorted(telling, key=lambda name: -telling[name].score)
    large = [
        name for name in strongest_first if not whole.beats_chance or _share_of_gain(telling[name], whole) >= _LARGE
    ]
    if not large:
        return f"No large shortcut found: {reference}, and the best part, {described(strongest_first[0])}."
    return (
        f"Shortcut found: {reference}, but {listed(map(described, large))}. "
        "A model can score well here without reading the rest, and may then fail on other data."
    )
