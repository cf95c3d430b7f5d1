"""`meme predict`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..featurize import Corpus
from ..outside.sources import Files
from ..pages.aliases import read_aliases
from ..pages.answer_cards import predictions_page
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import StrPath, write_atomically
from ..tables.label_store.files import check_output
from ..tables.own_output import LEARNED_FROM
from ..tables.splits import SPLITS, UNLABELLED
from ..tables.table import cell_text, normalise
from ..tasks import DataOptions, Dataset
from ..tasks.base import DEVELOPMENT, Answer
from .answers import WRITERS, check_threshold
from .explaining import deciding_passages
from .model import Model
from .related import learned_from


def named_split(data: Dataset, name: str) -> str:
    name = next(
        (split for split in (name, normalise(name)) if split in data.split_names), SPLITS.get(normalise(name), name)
    )
    tests = [split for split in data.split_names if split not in DEVELOPMENT]
    if name in data.split_names:
        return name
    if "test" in name and len(tests) == 1:
        return tests[0]
    raise MemeError(f"{data.path} has no split {name!r}. It has: {first_few(data.split_names)}.")


def _is_plain_folder(data: Dataset) -> bool:
    """Images alone, with no subfolder for each split."""
    return data.is_bare and len(data.sources) == 1 and "split" not in data.items[0].cells


def _splits_to_predict(data: Dataset) -> list[str]:
    """All of one table; of a folder, the test split, else validation."""
    if _is_plain_folder(data) or (len(data.sources) == 1 and not data.is_bare):
        return data.split_names
    tests = [name for name in data.split_names if name not in DEVELOPMENT]
    usual = [name for name in ("unseen_test", "test") if name in tests]
    if len(tests) > 1 and not usual:
        raise MemeError(
            f"{data.path} has several test splits: {', '.join(tests)}. Choose one, as in --split {tests[0]}."
        )
    return (usual or tests or [name for name in data.split_names if name == "val"] or data.split_names)[:1]


def _rows_to_predict(corpus: Corpus, split: str | None) -> Corpus:
    """Says which it takes."""
    data = corpus.data
    if split and normalise(split) in (UNLABELLED, "unlabeled") and UNLABELLED not in data.split_names:
        return corpus.where(lambda item: not any(example.votes for example in item.examples))
    splits = [named_split(data, split)] if split else _splits_to_predict(data)
    if others := [name for name in data.split_names if name not in splits]:
        say(f"Answering the {splits[0]} split, and not {', '.join(others)}; --split takes another.")
    elif "train" in splits and not split and not data.is_bare:
        say("Answering every row. For any that the model was trained on, it mostly repeats the label.")
    return corpus.only(splits)


def predict(
    model: StrPath,
    source: StrPath,
    out: StrPath,
    *,
    split: str | None = None,
    entities: Sequence[str] = (),
    ner: str | None = None,
    unsure_below: float = 0.0,
    aliases: StrPath | None = None,
    explain: bool | None = None,
    answers: Files = None,
    vectors: Files = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    overwrite: bool = False,
    yes: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Labels a data set, a folder of images or one image, and writes the answers by the extension of `out`.

    `explain` finds the passage that decided each claim's verdict. A gallery does so by default.
    A model that was trained with `answers` or `vectors` needs those of this data too.
    """
    source, out = Path(source).expanduser(), Path(out)
    check_output(out, overwrite, tuple(WRITERS))
    if unsure_below and out.suffix.lower() == ".zip":
        raise MemeError("A submission has no place for unsure answers. Drop --unsure-below, or write .jsonl or .csv.")
    if aliases and out.suffix.lower() != ".html":
        raise MemeError("--aliases is for the gallery's summary. Drop it, or write .html.")
    if explain and out.suffix.lower() == ".zip":
        raise MemeError("A submission has no place for passages. Drop --explain, or write .jsonl, .csv or .html.")
    same_names = read_aliases(aliases) if aliases else None
    loaded = Model(model, cache, device, keep_loaded=False, ner=ner, yes=yes)
    check_threshold(unsure_below, loaded.labels)
    loaded.check_entities(entities)
    if explain and not loaded.task.long_context:
        raise MemeError(f"--explain is for models of claims; this is a {loaded.task.name} model.")
    corpus = Corpus.open(
        source, loaded.featurizer, options, loaded.schema, outputs=[out], answers=answers, vectors=vectors
    )
    if entities and not corpus.data.is_bare:
        raise MemeError(f"--entity is for bare images, but {source} is a table, which lists its own entities.")
    if ner and not (corpus.data.is_bare and loaded.task.query):
        raise MemeError("--ner finds the names in bare images, for a model of entity roles. Drop it.")
    is_whole_folder = _is_plain_folder(corpus.data)
    corpus = _rows_to_predict(corpus, split)
    if corpus.data.is_bare:
        corpus.files.remembers = False
        prediction = loaded.predict_bare(corpus, entities, allow_missing_images)
    else:
        prediction = loaded.predict(corpus, allow_missing_images)
    prediction.corpus.outside.say_coverage(prediction.data)
    given = _marked_if_learned(prediction.answers(unsure_below), learned_from(prediction.corpus, loaded.run))
    if explain and prediction.retriever is None and given:
        raise MemeError("--explain needs a model that reads `passages`, `nli` or `prompt`, and this one reads none.")
    if prediction.retriever and (out.suffix.lower() == ".html" if explain is None else explain):
        found = deciding_passages(loaded, prediction, allow_missing_images)
        given = [replace(answer, notes=answer.notes | found[answer.row]) for answer in given]
    write = WRITERS[out.suffix.lower()]
    if write is predictions_page:
        write = partial(predictions_page, aliases=same_names, warning=loaded.warning)
    write_atomically(out, write(prediction.data, given))
    return {
        "out": str(out),
        "splits": [] if is_whole_folder else corpus.data.split_names,
        "items": len(prediction.data.items),
        "examples": len(given),
        "answers": dict(_counts(given).most_common()),
        "unsure": _removed_as_unsure(prediction.answers(), given) if unsure_below else None,
        "warning": loaded.warning or None,
    }


def _marked_if_learned(answers: list[Answer], learned: np.ndarray) -> list[Answer]:
    """The mark keeps `--answers` from taking a label that the model repeats for a prediction."""
    if not learned.any():
        return answers
    return [replace(answer, notes=answer.notes | {LEARNED_FROM: bool(learned[answer.row])}) for answer in answers]


def _counts(answers: Sequence[Answer]) -> Counter[str]:
    given = (answer.label if isinstance(answer.label, list) else [answer.label] for answer in answers)
    return Counter(cell_text(label) for labels in given for label in labels)


def _removed_as_unsure(every: Sequence[Answer], kept: Sequence[Answer]) -> dict[str, dict[str, int]]:
    """By class. A rare class wins with a low probability, so a threshold takes far more of it."""
    left = _counts(kept)
    return {label: {"removed": count - left[label], "of": count} for label, count in _counts(every).most_common()}
