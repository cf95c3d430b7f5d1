"""Opening the weights of a head of run format 1, which matched its columns by position."""

from itertools import combinations

import numpy as np

from ..artifacts.arrays import State, nest, pack, under, unpack
from ..artifacts.manifest import Manifest
from ..features import FeatureSet, Reading
from ..features.cosine import Cosine, pair_name
from ..features.memory import memory_names
from ..features.neighbours import neighbour_names
from ..tasks import TASKS, Dataset
from ..tasks.loading.from_records import IN_MEMORY

_TERM_KINDS = ("context", "query", "query words", "nearby words", "peers")


def upgraded_weights(manifest: Manifest, weights: State, features: FeatureSet, reading: Reading) -> State:
    """The same arrays under today's names, with the names of the columns in the order that the head learned them."""
    if manifest.weights_layout != 1:
        return weights
    head = {name: array for name, array in weights.items() if not name.startswith(("design/", "words/"))}
    if reading.form == "tokens":
        state = _no_numbers() | {"columns": pack(_attention_columns(head))}
    elif reading.form == "raw":
        encoders = features.encoded if manifest.settings["head"] == "multimodal" else []
        images = [f"{feature.label} {field}" for feature in encoders for field in _fields(manifest, images=True)]
        state = _no_numbers() | {"columns": pack(["context", "query", *images])}
    else:
        state = _matrix_state(manifest, under("design", weights), features) | nest("words", under("words", weights))
    return nest("features", state) | nest("head", head)


def _no_numbers() -> State:
    return dict.fromkeys(("numbers/mean", "numbers/scale"), np.zeros(0, np.float32))


def _fields(manifest: Manifest, images: bool) -> list[str]:
    return [field for field in manifest.data.fields if field.endswith("image") == images]


def _attention_columns(head: State) -> list[str]:
    """Also gives each list of entities the statistics that it shared with its query."""
    layout = unpack(head.pop("layout"))
    for name in layout["listed"]:
        head |= nest(f"{name} list", under(name, head))
    return [*layout["queries"], *layout["tokens"], *(f"{name} list" for name in layout["listed"])]


def _matrix_state(manifest: Manifest, design: State, features: FeatureSet) -> State:
    layout, named = unpack(design["layout"]), features.versions
    state = nest("numbers", under("numbers", design)) | nest("memory", under("memory", design))
    state["domains/values"] = pack(layout["categories"])
    vectors = []
    for name, flagged in layout["blocks"].items():
        label, field, *_ = name.split(" ")
        state |= nest(f"{label}/{name}", under(name, design)) | {f"{label}/flag {name}": np.array([flagged])}
        vectors.append(name)
        if "entities" in named and field == TASKS[manifest.schema.task].query:
            state |= nest(f"entities/{name}", under(name, design))
            vectors.append(f"mean {name}")
    for name, array in design.items():
        if name.startswith("neighbours by "):
            state[f"{name.split(' ')[2]}/{name}"] = array
    numbers = _number_names(manifest, design, features)
    return state | {"columns": pack([*vectors, *numbers, *(["words"] if "words" in named else [])])}


def _number_names(manifest: Manifest, design: State, features: FeatureSet) -> list[str]:
    layout, named, labels = unpack(design["layout"]), features.versions, manifest.schema.labels
    task = TASKS[manifest.schema.task]
    names = [f"{name} absent" for name, flagged in layout["blocks"].items() if flagged]
    neighbours = []
    for feature in features.encoded:
        fields = _read_fields(manifest, feature.spec.kind.reads, feature.with_caption)
        if isinstance(feature, Cosine):
            names += [pair_name("cosine", feature.label, *pair) for pair in combinations(fields, 2)]
        for name in (f"neighbours by {feature.label} {field}" for field in fields):
            neighbours += neighbour_names(name, labels) if f"{name}/labels" in design else []
    if "signals" in named:
        names += task.signals(Dataset(task, manifest.schema, IN_MEMORY, []))
    if "lengths" in named:
        names += [f"{field} length" for field in _fields(manifest, images=False)]
    names += [f"{name} is {value}" for name, values in layout["categories"].items() for value in values]
    kinds = [kind for kind in _TERM_KINDS if f"memory/{kind} counts" in design]
    from_labels = [*neighbours, *(name for kind in kinds for name in memory_names(kind, labels))]
    # The stacked run's columns came between, and are all that is left over.
    stacked = len(design["numbers/mean"]) - len(names) - len(from_labels)
    if stacked and manifest.settings["head"] == "tree":
        return [*names, "stacked class", "stacked probability", *from_labels]
    return [*names, *(f"stacked {label}" for label in range(stacked)), *from_labels]


def _read_fields(manifest: Manifest, modalities: tuple[str, ...], with_caption: bool) -> list[str]:
    """The fields for which an encoder had pooled vectors, in order."""
    query = TASKS[manifest.schema.task].query
    by_modality = {
        "image": _fields(manifest, images=True),
        "text": [field for field in _fields(manifest, images=False) if field != "caption" or with_caption],
        "pair": ["pair"],
        "grounded": ["meme", *([query] if query else [])],
    }
    return [field for modality in modalities for field in by_modality.get(modality, ())]
