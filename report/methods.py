"""The methods paragraphs for a paper. Each sentence states what `training/` or `ensemble/` did for this model."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..artifacts.manifest import InputDescription, Manifest
from ..artifacts.run import Run
from ..ensemble.methods import METHODS
from ..support.checkpoints.published import published
from ..support.errors import counted
from ..tasks.folds import FOLDS
from ..training.resampling import RESAMPLES
from .names import description_of, features_of, inputs_in_words, questions_of
from .remarks import on_model_labels
from .sources import SAMPLER_REFERENCE, checkpoints_of, cite
from .subject import Subject
from .summary import job_of, size_of
from .wording import capitalised, guess_in_words, listed, metric_name, percent, sentences, span


def methods(subject: Subject) -> list[str]:
    """The data, the model and the evaluation. References are written as [@key], for `sources.bibtex_for`."""
    parts = subject.parts
    return [
        sentences(_data(subject), _labeller(subject), _votes(subject), _missing_images(subject)),
        sentences(
            _encoders(parts), _questions(parts), _model(subject.configuration.runs), _answers(subject), _software(parts)
        ),
        sentences(_protocol(subject), _choices(subject), _left_out(subject), _result(subject)),
    ]


def _data(subject: Subject) -> str:
    training, validation = subject.examples("train"), subject.examples("val")
    if len(validation):
        sizes = f"{size_of(training, 'training')} and {size_of(validation, 'validation')}"
    else:
        sizes = size_of(training, "labelled")
    return f"We trained a classifier to give {job_of(subject)}. The data had {sizes}."


def _labeller(subject: Subject) -> str:
    return on_model_labels(subject.manifest.data.model_labelled, [subject.manifest.headline_split])


def _answers(subject: Subject) -> str:
    records = [record for record in subject.manifest.outside if record.origin]
    return sentences(*(f"The answers that it read came from {record.origin}." for record in records))


def _votes(subject: Subject) -> str:
    if np.isin(subject.held_out.examples.shares, (0, 1)).all():
        return ""
    return "Where coders disagreed, it learned from the shares of their votes and was scored against the majority."


def _missing_images(subject: Subject) -> str:
    missing = subject.manifest.data.masked_images
    return f"Missing images ({missing:,}) were marked as absent, and their examples were kept." if missing else ""


def _encoders(manifests: Sequence[Manifest]) -> str:
    described = [
        f"“{each.use}” is {each.name} ({each.version}){cite(published(each.name).reference)}"
        for each in checkpoints_of(manifests)
        if each.is_frozen_encoder
    ]
    return (
        f"Inputs were turned into vectors by frozen pretrained encoders: {'; '.join(described)}." if described else ""
    )


def _questions(manifests: Sequence[Manifest]) -> str:
    asked = dict.fromkeys(question for manifest in manifests for question in questions_of(manifest))
    return f"The encoders' states were read just before they answered {listed(asked)}." if asked else ""


def _model(runs: Sequence[Run]) -> str:
    """`runs` differ in their seed alone."""
    manifest = runs[0].manifest
    if manifest.kind != "ensemble":
        return _stage("The classifier", runs)
    candidates = manifest.settings["candidates"]
    dropped = f"The model's members were chosen from {candidates} candidates, by their held-out results."
    tuned = f"The model was calibrated, and its decision rule was tuned for {metric_name(manifest.schema.metric)}."
    return sentences(
        _stage("The model", runs),
        dropped if manifest.members < candidates else "",
        tuned if manifest.settings["tune"] or manifest.schema.multi_label else "",
    )


def _stage(name: str, runs: Sequence[Run]) -> str:
    """Sentences about a classifier or an ensemble, and then about the runs that it is stacked on."""
    run = runs[0]
    described = f"{name} was {_ensemble(run) if run.manifest.kind == 'ensemble' else _classifier(runs)}."
    earlier = {stage.manifest.config: stage for each in _outermost_classifiers(run) for stage in each.members}
    for stage in earlier.values():
        described += " " + _stage(f"The earlier stage, with {len(stage.manifest.schema.labels)} classes,", [stage])
    return described


def _ensemble(run: Run) -> str:
    by_config = defaultdict(list)
    for member in run.members:
        by_config[member.manifest.config].append(member)
    if len(run.members) == 1:
        return f"an ensemble of one classifier, {_classifier(run.members)}"
    features = [features_of(seeds[0].manifest) for seeds in by_config.values()]
    shared = [name for name in features[0] if len(features) > 1 and all(name in own for own in features)]
    members = "; ".join(_classifier(seeds, shared) for seeds in by_config.values())
    combined = METHODS[run.manifest.settings["method"]].description
    opening = f"an ensemble of {counted(len(run.members), 'classifier')}, combined by {combined}"
    if shared:
        return f"{opening}. All of them read {inputs_in_words(shared)}. They were: {members}"
    return f"{opening}: {members}"


def _classifier(seeds: Sequence[Run], said_elsewhere: Sequence[InputDescription] = ()) -> str:
    """`seeds` are runs that differ in nothing else. `said_elsewhere` are features to leave out."""
    manifest = seeds[0].manifest
    if manifest.kind == "ensemble":
        return f"({_ensemble(seeds[0])})"
    description = description_of(manifest)
    described = description.kind + cite(description.reference)
    if features := [name for name in features_of(manifest) if name not in said_elsewhere]:
        described += f"{', which also read' if said_elsewhere else ' on'} {inputs_in_words(features)}"
    numbers = listed(str(each.manifest.seed) for each in seeds)
    details = [f"seeds {numbers}" if len(seeds) > 1 else f"seed {numbers}"]
    if sampler := manifest.settings.get("sampler"):
        details.append(f"“{sampler}” class sampling{cite(SAMPLER_REFERENCE)}")
    if manifest.follows:
        details.append(f"giving the answer of “{manifest.follows}” where there was one, as it did no better")
    return f"{described} ({', '.join(details)})"


def _software(manifests: Sequence[Manifest]) -> str:
    versions = sorted({f"{name} {version}" for each in manifests for name, version in each.versions.items()})
    return f"The software was {listed(versions)}." if versions else ""


def _protocol(subject: Subject) -> str:
    classifiers = _outermost_classifiers(subject.run)
    if subject.manifest.headline_split == "train":
        folds = listed(sorted({str(run.manifest.settings.get("folds") or FOLDS) for run in classifiers}))
        return (
            f"Scores are from {folds}-fold cross-validation, in which related examples (such as repeats and reposts) "
            "share a fold. The final model was then fitted on all the examples."
        )
    # A stage without folds has honest answers for the validation split alone, so what reads them must learn there.
    if any("oof" not in stage.manifest.scores for run in classifiers for stage in run.members):
        return (
            "Scores are on the validation split. A classifier that read an earlier stage was fitted on that split, "
            "so its scores come from cross-validation within it."
        )
    protocol = "Classifiers were fitted on the training split, and scores are on the validation split."
    refitted = [bool(run.manifest.settings.get("learn_from_val")) for run in classifiers]
    if not any(refitted):
        return protocol
    return (
        f"{protocol} {'They' if all(refitted) else 'Some'} were then fitted again on both splits for the final model."
    )


def _outermost_classifiers(run: Run) -> list[Run]:
    if run.manifest.kind != "ensemble":
        return [run]
    return [inner for member in run.members for inner in _outermost_classifiers(member)]


def _choices(subject: Subject) -> str:
    """What the scored rows helped to choose, and what was done about it."""
    manifest, chose = subject.manifest, subject.scores["chose"]
    found = []
    if chose:
        found.append(f"The validation split also chose the {listed(chose)}, so the score is somewhat optimistic.")
    elif all(part.cross_fits_choices for part in subject.parts):
        found.append(
            "Wherever held-out examples chose a penalty, a stopping point or a threshold, each example was scored "
            "under the choice that other folds made."
        )
    if manifest.kind == "ensemble" and manifest.headline.cross_fitted:
        found.append(
            "The ensemble was fitted on its members' held-out probabilities, including those for the scored examples, "
            "so each fold of these was scored by an ensemble fitted without it."
        )
    if subject.rivals and (after_choice := subject.scores["score_after_choice"]) is not None:
        found.append(
            f"The model was the best of {subject.rivals + 1} on this score. Picking the best in each bootstrap "
            f"resample, and scoring it on the groups left out, gave {percent(after_choice)}."
        )
    return sentences(*found)


def _left_out(subject: Subject) -> str:
    examples = subject.examples(subject.manifest.headline_split)
    counts = {
        "repeated a training example": int(examples.repeat.sum()),
        "were related to a training example": subject.scores["related_to_training"],
        "had tied votes": int((~examples.targets.decided & ~examples.repeat).sum()),
    }
    reasons = [f"{counted(count, 'example')} that {reason}" for reason, count in counts.items() if count]
    return f"Scores leave out {listed(reasons)}." if reasons else ""


def _result(subject: Subject) -> str:
    scores = subject.scores
    if not subject.has_score:
        return "Too few examples were left to be scored."
    score = f"{capitalised(metric_name(scores['metric']))} was {percent(scores['mean'])}"
    score += f" on {counted(scores['examples'], 'example')}"
    if scores["deviation"] is not None:
        score += f", averaged over {scores['seeds']} seeds with a standard deviation of {percent(scores['deviation'])}"
    if scores["interval"]:
        bootstrap = f"{RESAMPLES:,} resamples of {scores['groups']:,} groups of related examples"
        score += f" (95% percentile bootstrap interval {span(scores['interval'])}, from {bootstrap})"
    return (
        f"{score}. {capitalised(guess_in_words(subject.guess, subject.schema))} scored {percent(subject.guess.score)}."
    )
