"""`meme audit`: class balance, duplicates across splits, and shortcuts that would flatter a model."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from ..cache import Cache
from ..features.cosine import cosines
from ..featurize import Corpus
from ..featurize.blocks import Block
from ..featurize.pipeline import Featurizer
from ..report.html import render
from ..report.tables import FORMATS, Table, percent
from ..support.files import StrPath, check_output_file, write_atomically
from ..support.probability import to_probabilities
from ..tasks import DataOptions, Dataset
from ..tasks.base import DEVELOPMENT
from ..tasks.decision import Decision
from ..tasks.metrics import measure
from ..tasks.words import plain
from ..training.examples import development, examples_of
from ..training.holdout import fold_splits
from ..training.logistic import class_balance, fit_logistic, logits_of

_CAVEAT = "A model that scores well on part of the input has found a shortcut, which may not hold on other data."
_MOST_CATEGORIES = 12


def audit(
    data: StrPath,
    out: StrPath | None = None,
    *,
    image_encoder: str | None = "resnet50",
    cache: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> list[Table]:
    """Images are encoded only if a probe of the task reads them. Missing ones are counted and left out."""
    if out:
        check_output_file(Path(out), overwrite, (".html", ".json", *FORMATS))
    whole = Corpus.open(data, Featurizer(Cache(cache), device), options).ready(needs_images=False)
    corpus, images = development(whole), {}
    probed = {name for names in corpus.data.task.shortcuts.values() for name in names}
    if image_encoder and any(any(keys) for name, keys in corpus.image_keys.items() if name in probed):
        corpus.files.remembers = False  # Looking at the data gives later stages no leave to mask images.
        (encoder,) = corpus.encode([image_encoder], allow_missing=True)
        images = {name: corpus.block(encoder, name) for name in corpus.data.images}
    tables = [
        _balance(whole),
        _duplicates(whole),
        _shortcuts(corpus, images),
        _by_class(corpus, images),
        *_categories(corpus.data),
    ]
    if out:
        write_atomically(Path(out), _document(tables, Path(out).suffix.lower()))
    return tables


def _document(tables: list[Table], suffix: str) -> str:
    if suffix == ".html":
        return render("audit.html", title="Audit", caveat=_CAVEAT, tables=tables)
    if suffix == ".json":
        return json.dumps({"tables": [asdict(table) for table in tables]}, indent=1)
    return "\n".join(f"{table.title}\n\n{FORMATS[suffix](table)}" for table in tables)


def _balance(corpus: Corpus) -> Table:
    data, rows = corpus.data, []
    for split in data.split_names:
        part = data.only([split])
        counts = part.targets.truth.sum(0) if split in DEVELOPMENT else None
        shares = [""] * len(data.schema.labels) if counts is None else [f"{n} ({n / len(part):.0%})" for n in counts]
        refs = {ref.path for item in part.items for ref in item.images.values() if ref}
        rows.append([split, str(len(part)), *shares, str(len(refs - corpus.files.keys.keys()))])
    return Table(
        "Class balance",
        ["split", "examples", *data.schema.labels, "missing images"],
        rows,
        "Test labels are not counted.",
    )


def _duplicates(corpus: Corpus) -> Table:
    data = corpus.data
    columns: dict[str, Sequence[Any]] = {"whole example": corpus.gists.tolist()}
    columns |= {name: [plain(text) for text in texts] for name, texts in data.texts.items()} | corpus.image_keys
    rows, order = [], sorted(data.split_names, key=lambda split: (*DEVELOPMENT, split).index(split))
    for first, second in combinations(order, 2):
        known = [{values[row] for row in data.rows(first)} - {None, ""} for values in columns.values()]
        shared = [
            sum(values[row] in seen for row in data.rows(second))
            for values, seen in zip(columns.values(), known, strict=True)
        ]
        rows.append([f"{second} in {first}", *map(str, shared)])
    return Table(
        "Duplicates across splits",
        ["splits", *columns],
        rows,
        "Examples of one split whose value also occurs in the other.",
    )


def _shortcuts(corpus: Corpus, images: dict[str, Block]) -> Table:
    data, examples = corpus.data, examples_of(corpus)
    train, val, targets = data.rows("train"), data.rows("val"), data.targets
    splits = [(train, val)] if len(val) else fold_splits(examples, train, 5)
    scored_rows = np.concatenate([held_out for _, held_out in splits])

    def scored(raw: np.ndarray) -> str:
        held_out = examples.take(scored_rows)
        answers, kept = held_out.answers(Decision.plain(targets.classes, targets.multi_label), raw), held_out.scorable
        return percent(measure(data.schema.metric, held_out.targets.truth[kept], answers[kept], raw[kept]))

    def probed(inputs: list[Any], rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        own = targets.take(rows)
        weights = fit_logistic([part[rows] for part in inputs], own.shares, 1.0, own.multi_label, class_balance(own, 1))
        return to_probabilities(logits_of([part[held_out] for part in inputs], weights), own.multi_label)

    def inputs_of(name: str) -> Any:
        if name in images:
            vectors = np.nan_to_num(images[name].vectors(np.arange(len(data))))
            return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
        settings: Any = {"token_pattern": r"\w+", "ngram_range": (1, 2), "alternate_sign": False, "dtype": np.float32}
        counts: Any = HashingVectorizer(**settings).transform(data.texts[name])
        weighted: Any = TfidfTransformer().fit(counts[train]).transform(counts)
        return weighted[:, np.unique(counts[train].indices)]

    rows = [["always the commonest class", scored(np.tile(targets.shares[train].mean(0), (len(scored_rows), 1)))]]
    for name, fields in data.task.shortcuts.items():
        if all(field in images or field in data.texts for field in fields):
            inputs = [inputs_of(field) for field in fields]
            rows.append([name, scored(np.vstack([probed(inputs, *split) for split in splits]))])
    note = "Class-balanced logistic regression on TF-IDF and image vectors, scored on held-out rows."
    return Table("Shortcuts", ["model", data.schema.metric], rows, note)


def _by_class(corpus: Corpus, images: dict[str, Block]) -> Table:
    data = corpus.data
    columns: dict[str, Any] = {
        f"{name} length": [len(text.split()) for text in texts] for name, texts in data.texts.items()
    }
    if len(images) == 2:
        columns["image similarity"] = cosines(corpus, *images.values())
    columns |= data.task.signals(data)
    members = [data.targets.truth[:, label] & (data.splits == "train") for label in range(len(data.schema.labels))]

    def mean(values: np.ndarray) -> str:
        return "" if np.isnan(values).all() else f"{np.nanmean(values):.2f}"

    rows = [
        [name.replace("_", " "), *(mean(np.array(v, float)[rows]) for rows in members)] for name, v in columns.items()
    ]
    note = 'On the training split. Lengths are in words, and "log" is the logarithm of one more than a count.'
    return Table("Means by class", ["measure", *data.schema.labels], rows, note)


def _categories(data: Dataset) -> list[Table]:
    tables, train, labels = [], data.rows("train"), data.schema.labels
    for name, values in data.task.categories(data).items():
        counts = Counter((values[row], int(data.y[row])) for row in train)
        common = Counter(values[row] for row in train).most_common(_MOST_CATEGORIES)
        rows = [
            [value or "(none)", *(str(counts[value, label]) for label in range(len(labels)))] for value, _ in common
        ]
        tables.append(Table(f"{name.replace('_', ' ').capitalize()}s by class", [name, *labels], rows))
    return tables
