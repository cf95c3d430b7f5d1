"""What the report's charts show. `plots.py` draws them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..artifacts.run import Run
from ..featurize import Corpus
from ..featurize.catalog import ENCODERS
from ..featurize.mixing import entries_of
from ..support.files import content_key
from ..support.numerics import principal_axes
from ..tasks.metrics import confusion
from ..training.samplers import SAMPLERS, target_frequencies
from .statistics import Configuration, configurations_of
from .subject import Subject
from .wording import metric_name

COLOURS = ("#009e73", "#d55e00", "#0072b2", "#999999", "#cc79a7", "#e69f00", "#56b4e9", "#8e6bd1")
"""Told apart by most colour-blind readers."""
_MOST_CLASSES = 20
_FREQUENT = 30
_LEAST_ENTITIES = 16
_MOST_ENTITIES_NAMED = 40
_ROOM_FOR_A_NAME = (0.14, 0.05)


@dataclass
class Confusion:
    rows: list[str]
    columns: list[str]
    counts: np.ndarray
    """(rows, columns)."""
    shades: np.ndarray
    """(rows, columns), from 0 to 1."""
    multi_label: bool


@dataclass
class EntityMap:
    names: list[str]
    """Empty where there is no room to write one."""
    places: np.ndarray
    """(entities, 2), from 0 to 1."""
    sizes: np.ndarray
    """(entities,), up to 1."""
    shares: np.ndarray
    """(entities, classes): each class's share of the entity's training labels."""


@dataclass
class Charts:
    labels: Sequence[str]
    confusion: Confusion | None
    curves: dict[str, dict[str, list[float]]]
    """By measure and then by run, the value in each epoch."""
    schedules: dict[str, np.ndarray]
    """By sampler, (epochs, classes): each class's share of the examples drawn."""
    entities: EntityMap | None


def charts_of(subject: Subject, configurations: Sequence[Configuration], corpus: Corpus | None) -> Charts:
    """For runs of the subject's labelling, and the runs inside them."""
    schema = subject.schema
    runs = [part for each in configurations for run in each.runs for part in run.within()]
    alike = [run for run in runs if run.manifest.schema.labels == schema.labels]
    has_colours = len(schema.labels) <= len(COLOURS) and not schema.multi_label
    outcomes = _outcomes_by_label if schema.multi_label else _confusion
    return Charts(
        schema.labels,
        outcomes(subject) if subject.has_score else None,
        _curves([run for run in alike if run.manifest.schema.metric == schema.metric]),
        _schedules(alike) if has_colours else {},
        _entity_map(runs, corpus.viewed(schema.view)) if corpus and has_colours else None,
    )


def _confusion(subject: Subject) -> Confusion:
    labels = list(subject.schema.labels)
    counts = confusion(subject.scored.examples.targets.truth, subject.scored.answers)
    if len(labels) > _MOST_CLASSES:
        commonest = np.argsort(-counts.sum(1), kind="stable")[: _MOST_CLASSES - 1]
        place = np.full(len(labels), len(commonest))
        place[commonest] = np.arange(len(commonest))
        merge = np.eye(_MOST_CLASSES, dtype=int)[place]
        counts = merge.T @ counts @ merge
        labels = [*(labels[label] for label in commonest), f"{len(labels) - len(commonest)} other classes"]
    return Confusion(labels, labels, counts, counts / np.maximum(counts.sum(1, keepdims=True), 1), False)


def _outcomes_by_label(subject: Subject) -> Confusion:
    """With several labels, each has a yes-or-no confusion of its own."""
    truth, answers = subject.scored.examples.targets.truth, subject.scored.answers
    outcomes = {
        "found": truth & answers,
        "missed": truth & ~answers,
        "given wrongly": ~truth & answers,
        "rightly left out": ~truth & ~answers,
    }
    counts = np.stack([outcome.sum(0) for outcome in outcomes.values()], 1)
    # The last column would outshine the rest, so it is not shaded.
    shaded = counts * (1, 1, 1, 0)
    shades = shaded / np.maximum(shaded.sum(1, keepdims=True), 1)
    return Confusion(list(subject.schema.labels), list(outcomes), counts, shades, True)


def _curves(runs: Sequence[Run]) -> dict[str, dict[str, list[float]]]:
    trained = configurations_of([run for run in runs if len(run.manifest.history) > 1])[: len(COLOURS)]
    if not trained:
        return {}
    losses = {each.name: _mean_by_epoch(each, "loss") for each in trained}
    scores = {each.name: [100 * score for score in _mean_by_epoch(each, "score")] for each in trained}
    return {"training loss": losses, f"held-out {metric_name(trained[0].manifest.schema.metric)}": scores}


def _mean_by_epoch(configuration: Configuration, measure: str) -> list[float]:
    """Over the seeds that had not yet stopped."""
    histories = [run.manifest.history for run in configuration.runs]
    return [
        float(np.mean([getattr(history[epoch], measure) for history in histories if epoch < len(history)]))
        for epoch in range(max(map(len, histories)))
    ]


def _schedules(runs: Sequence[Run]) -> dict[str, np.ndarray]:
    """Each sampler that was used, over the epochs of the first run that used it."""
    schedules = {}
    for manifest in (run.manifest for run in runs):
        sampler = manifest.settings.get("sampler")
        if sampler and sampler in SAMPLERS and sampler not in schedules:
            counts, epochs = np.array(manifest.data.class_counts), manifest.settings["epochs"]
            shares = [target_frequencies(sampler, counts, epoch, epochs) for epoch in range(epochs)]
            schedules[sampler] = np.array(shares)
    return schedules


def _entity_map(runs: Sequence[Run], corpus: Corpus) -> EntityMap | None:
    """The frequent training entities by the first two principal components of their vectors, if those are cached."""
    data, counts = corpus.data, dict[str, np.ndarray]()
    queries, train = data.queries, data.rows("train")
    for row in train.tolist():
        if data.names[row].strip():
            counts[queries[row]] = counts.get(queries[row], 0) + data.targets.shares[row]
    ranked = sorted(counts, key=lambda name: (-counts[name].sum(), name))
    names = [name for place, name in enumerate(ranked) if place < _LEAST_ENTITIES or counts[name].sum() > _FREQUENT]
    vectors = _cached_vectors(names, runs, corpus) if len(names) > 2 else None
    if vectors is None:
        return None

    centred = vectors - vectors.mean(0)
    components = centred @ principal_axes(centred, 2)
    places = (components - components.min(0)) / np.maximum(np.ptp(components, axis=0), 1e-9)
    by_class = np.array([counts[name] for name in names])
    sizes = np.sqrt(by_class.sum(1) / by_class.sum(1).max())
    return EntityMap(_with_room(names, places), places, sizes, by_class / by_class.sum(1, keepdims=True))


def _cached_vectors(names: Sequence[str], runs: Sequence[Run], corpus: Corpus) -> np.ndarray | None:
    """(names, width), from the first of the runs' encoders that has them all."""
    keys = [content_key(name) for name in names]
    for encoder in (encoder for run in runs for encoder in run.manifest.encoders if encoder.name in ENCODERS):
        store = entries_of(corpus.cache, encoder, "text-pooled")
        if store.contains(keys).all():
            return np.array(store.read(keys), np.float32)
    return None


def _with_room(names: Sequence[str], places: np.ndarray) -> list[str]:
    """The names that can be written without covering an earlier one. The others are empty."""
    written, taken = [], []
    for name, place in zip(names, places, strict=True):
        is_clear = all((np.abs(place - other) > _ROOM_FOR_A_NAME).any() for other in taken)
        has_room = is_clear and len(taken) < _MOST_ENTITIES_NAMED
        written.append(name[:30] if has_room else "")
        if has_room:
            taken.append(place)
    return written
