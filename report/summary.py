"""A model's results in a few plain sentences."""

from dataclasses import asdict

import numpy as np

from ..artifacts.examples import Examples
from ..support.errors import counted
from ..tasks import TASKS
from .names import kind_of
from .remarks import after_choice, on_model_labels, on_new_material, on_outside, on_related_rows
from .subject import Subject
from .wording import chose_note, guess_in_words, interval_note, listed, metric_name, percent, quoted, sentences, span

_MOST_LABELS_NAMED = 6
_FEW_EXAMPLES = 30


def summary(subject: Subject) -> list[str]:
    """Paragraphs: what the model is, how well it does, and where it is weak."""
    scores = subject.scores
    if not subject.has_score:
        on_labels = on_model_labels(subject.manifest.data.model_labelled, [])
        why = sentences("It has no validation score.", scores["no_score"], on_related_rows(scores), on_labels)
        return [_what(subject), why]
    return [_what(subject), _how_well(subject), sentences(_weakest(subject), on_new_material(scores))]


def job_of(subject: Subject) -> str:
    """Such as: gives each entity one of 4 classes (…)."""
    labels, unit = subject.schema.labels, TASKS.named(subject.schema.task).query or "example"
    choice = f"any of {len(labels)} labels" if subject.schema.multi_label else f"one of {len(labels)} classes"
    named = f" ({quoted(labels)})" if len(labels) <= _MOST_LABELS_NAMED else ""
    return f"each {unit} {choice}{named}"


def size_of(examples: Examples, adjective: str) -> str:
    """A meme can hold several examples, one for each entity."""
    memes = len(np.unique(examples.item))
    within = f" from {counted(memes, 'meme')}" if memes < len(examples) else ""
    return counted(len(examples), f"{adjective} example") + within


def _what(subject: Subject) -> str:
    manifest = subject.manifest
    if manifest.kind == "ensemble":
        kinds = listed(dict.fromkeys(kind_of(member.manifest) for member in subject.run.members))
        verb = "combines the answers of" if manifest.members > 1 else "is"
        model = f"The model {verb} {counted(manifest.members, 'trained classifier')} ({kinds})."
    elif subject.rivals:
        model = f"The model is “{subject.configuration.name}”, the best of {subject.rivals + 1} runs."
    else:
        model = f"The model is “{subject.configuration.name}”."
    training = size_of(subject.examples("train"), "training")
    outside = on_outside(list(map(asdict, manifest.outside)))
    return sentences(f"{model} It gives {job_of(subject)}. Its data has {training}.", outside)


def _how_well(subject: Subject) -> str:
    scores, metric = subject.scores, subject.schema.metric
    if scores["split"] == "val":
        rows = counted(scores["examples"], "validation example")
    else:
        rows = f"{counted(scores['examples'], 'example')}, each answered by a fit that had not seen it,"
    seeds = f", the mean of {scores['seeds']} seeds" if scores["seeds"] > 1 else ""
    if scores["interval"]:
        sureness = f"Its true score on data of this kind is likely to be {span(scores['interval'])} (the 95% interval)."
    else:
        sureness = "The examples are all related to one another, so there is no telling how sure that is."
    return sentences(
        f"On {rows} its {metric_name(metric)} is {percent(scores['mean'])}{seeds}.",
        on_model_labels(subject.manifest.data.model_labelled, [scores["split"]]),
        sureness,
        interval_note(scores["interval"], scores["groups"]),
        chose_note(scores["chose"]),
        after_choice(scores) if subject.rivals else "",
        _against_guessing(subject),
        on_related_rows(scores),
    )


def _against_guessing(subject: Subject) -> str:
    guess, shuffled = subject.guess, subject.shuffled
    at_random = f", and guessing at random about {percent(shuffled)}" if shuffled > guess.score + 0.005 else ""
    scores = f"By comparison, {guess_in_words(guess, subject.schema)} scores {percent(guess.score)}{at_random}."
    if subject.beats_guessing:
        return f"{scores} The model is clearly better than guessing."
    return f"{scores} These examples do not show that the model is better than guessing."


def _weakest(subject: Subject) -> str:
    noun = "label" if subject.schema.multi_label else "class"
    per_class = subject.scores["per_class"]
    present = {label: found for label, found in per_class.items() if found["count"]}
    if not present:
        return "No scored example has a label."
    if all(found["f1"] == 1 for found in present.values()):
        return f"No {noun} is weaker than another: each has an F1 of 100."
    # Of equally weak ones, the commonest matters most.
    label = min(present, key=lambda label: (present[label]["f1"], -present[label]["count"]))
    found = present[label]
    examples = counted(round(found["count"]), "example")
    if found["recall"]:
        how = f"finds {found['recall']:.0%} of its {examples}, and {found['precision']:.0%} of such answers are right"
    else:
        how = f"finds none of its {examples}"
    never_found = sum(not other["recall"] for other in present.values())
    absent = [name for name in per_class if name not in present]
    return sentences(
        f"The weakest {noun} is “{label}” (F1 {percent(found['f1'])}): the model {how}.",
        "So few examples make that figure unsure." if found["count"] < _FEW_EXAMPLES else "",
        f"In all, {never_found} of the {len(present)} that occur are never found." if never_found > 1 else "",
        f"No scored example has {quoted(absent)}, so nothing is known of how well it does there." if absent else "",
    )
