"""`meme predict` and `meme evaluate`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..support.errors import MemeError, first_few
from ..support.files import StrPath, check_output_file, write_atomically
from ..tasks import DataOptions, Dataset, load_dataset
from ..tasks.base import DEVELOPMENT
from ..tasks.reading.splits import SPLITS
from ..tasks.scoring import Examples, aligned_answers, score
from ..tasks.tables import cell_text, normalise
from .answers import WRITERS, check_threshold
from .bare import find_images
from .model import Model


def _named_split(data: Dataset, name: str) -> str:
    name = SPLITS.get(normalise(name), name)
    tests = [split for split in data.split_names if split not in DEVELOPMENT]
    if name in data.split_names:
        return name
    if "test" in name and len(tests) == 1:
        return tests[0]
    raise MemeError(f"{data.path} has no split {name!r}. It has: {first_few(data.split_names)}.")


def _splits_to_predict(data: Dataset) -> list[str]:
    """All of one table; of a folder, the test split, else validation."""
    if len(data.sources) == 1:
        return data.split_names
    preferred = ["unseen_test", "test", *(name for name in data.split_names if name not in DEVELOPMENT)]
    preferred += [] if data.carved else ["val"]
    return [name for name in preferred if name in data.split_names][:1] or data.split_names


def predict(
    model: StrPath,
    source: StrPath,
    out: StrPath,
    *,
    split: str | None = None,
    entities: Sequence[str] = (),
    ner: str | None = None,
    unsure_below: float = 0.0,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Labels a data set, a folder of images or one image, and writes the answers by the extension of `out`."""
    source, out = Path(source).expanduser(), Path(out)
    check_output_file(out, overwrite, tuple(WRITERS))
    check_threshold(unsure_below)
    if unsure_below and out.suffix.lower() == ".zip":
        raise MemeError("A submission has no place for unsure answers. Drop --unsure-below, or write .jsonl or .csv.")
    loaded = Model(model, cache, device, keep_loaded=False, ner=ner)
    if not load_dataset(source, options, loaded.schema, quiet=True).is_bare:
        if entities:
            raise MemeError(f"--entity is for bare images, but {source} is a table, which lists its own entities.")
        data, ledger = loaded.open(source, options)
        splits = [_named_split(data, split)] if split else _splits_to_predict(data)
        prediction = loaded.predict(data.only(splits), ledger, allow_missing_images)
    elif files := find_images(source):
        prediction, splits = loaded.predict_images(files, None, entities, allow_missing_images), []
    else:
        raise MemeError(f"{source} holds neither a table nor images.")
    answers = prediction.answers(unsure_below)
    write_atomically(out, WRITERS[out.suffix.lower()](prediction.data, answers))
    counts = dict(Counter(cell_text(answer.label) for answer in answers).most_common())
    return {
        "out": str(out),
        "splits": splits,
        "items": len(prediction.data.items),
        "examples": len(answers),
        "answers": counts,
    }


def evaluate(
    model: StrPath,
    data: StrPath,
    *,
    split: str | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Scores a model on the validation split, on another `split`, or on the whole of a table that is new to it."""
    loaded = Model(model, cache, device, keep_loaded=False)
    dataset, ledger = loaded.open(data, options)
    manifest = loaded.run.manifest
    trained_on = loaded.run.held_out()[0]
    familiar = np.isin(Examples.of(dataset).content, trained_on.content)
    if split:
        splits = [_named_split(dataset, split)]
    elif "val" in dataset.split_names and (not dataset.carved or familiar[dataset.rows("val")].all()):
        splits = ["val"]
    else:
        splits = [
            name for name in dataset.split_names if (dataset.y[dataset.rows(name)] >= 0).any()
        ] or dataset.split_names
    chosen = dataset.only(splits)
    _check_labelled(chosen)
    prediction = loaded.predict(chosen, ledger, allow_missing_images)
    examples = Examples.of(prediction.data)
    train, val = trained_on.split == "train", trained_on.split == "val"
    examples = replace(
        examples,
        in_train=np.isin(examples.content, trained_on.content[train]),
        query_in_train=np.isin(examples.query, trained_on.query[train]),
    )
    result = score(dataset.schema, examples, aligned_answers(prediction.scores, examples), prediction.probabilities)
    result |= {"model": manifest.name, "split": "+".join(splits), "chose": []}
    if np.isin(examples.content, trained_on.content[val]).mean() > 0.5:
        result["chose"] = manifest.scores["val"]["chose"]
        if manifest.scores["val"].get("cross_fitted"):
            result |= {"chose": [*result["chose"], "final fit"], "cross_fitted_score": loaded.run.score}
    return result


def _check_labelled(data: Dataset) -> None:
    if not len(data):
        raise MemeError(f"{data.path} has no examples in this split.")
    for row in np.flatnonzero(data.y < 0)[:1]:
        item = data.items[data.item_of[row]]
        label = cell_text(item.examples[0].label)
        cause = f"unknown label {label!r}; the model knows {first_few(data.schema.labels, 12)}" if label else "no label"
        raise MemeError(
            f"{data.path}, {item.split} split, line {item.line}: {cause}. To answer it, use `meme predict`."
        )
