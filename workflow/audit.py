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
from ..featurize.catalog import EncoderSpec
from ..heads.bridge import Featurizer, settle_missing
from ..heads.design import cosines
from ..heads.features import Block, Features
from ..heads.linear import fit_logistic, logistic_probabilities
from ..report.html import render
from ..report.tables import FORMATS, Table, percent
from ..support.files import StrPath, check_output_file, write_atomically
from ..tasks import DataOptions, Dataset
from ..tasks.base import DEVELOPMENT
from ..tasks.metrics import METRICS, confusion
from ..tasks.words import plain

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
    featurizer = Featurizer(Cache(cache), device)
    whole, ledger = featurizer.open(data, options, False, False)
    dataset, images = whole.development(), {}
    probed = {name for names in dataset.task.shortcuts.values() for name in names}
    if image_encoder and any(any(keys) for name, keys in dataset.image_keys.items() if name in probed):
        ledger.remembers = False  # Looking at the data gives later stages no leave to mask images.
        dataset = settle_missing(dataset, ledger, True, remember=True)
        encoder = featurizer.choose(EncoderSpec.parse(image_encoder), dataset, False, None, "whole")
        dataset = featurizer.fill(dataset, ledger, [(encoder, False)], True)
        blocks = Features(dataset, image_encoder, [encoder], ledger.cache).blocks.values()
        images = {block.slot.name: block for block in blocks if block.slot.modality == "image"}
    tables = [
        _balance(whole),
        _duplicates(whole),
        _shortcuts(dataset, images),
        _by_class(dataset, images),
        *_categories(dataset),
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


def _balance(data: Dataset) -> Table:
    rows = []
    for split in data.split_names:
        part = data.only([split])
        counts = np.bincount(part.y, minlength=len(data.schema.labels)) if split in DEVELOPMENT else None
        shares = [""] * len(data.schema.labels) if counts is None else [f"{n} ({n / len(part):.0%})" for n in counts]
        refs = {ref.path for item in part.items for ref in item.images.values() if ref}
        rows.append([split, str(len(part)), *shares, str(len(refs - data.file_keys.keys()))])
    return Table(
        "Class balance",
        ["split", "examples", *data.schema.labels, "missing images"],
        rows,
        "Test labels are not counted.",
    )


def _duplicates(data: Dataset) -> Table:
    columns: dict[str, Sequence[Any]] = {"whole example": data.contents}
    columns |= {name: [plain(text) for text in texts] for name, texts in data.texts.items()} | data.image_keys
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


def _shortcuts(data: Dataset, images: dict[str, Block]) -> Table:
    train, val, classes = data.rows("train"), data.rows("val"), len(data.schema.labels)

    def scored(answers: np.ndarray) -> str:
        return percent(float(METRICS[data.schema.metric](confusion(data.y[val], answers, classes))))

    def inputs_of(name: str) -> Any:
        if name in images:
            vectors = np.nan_to_num(images[name].vectors(np.arange(len(data))))
            return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
        settings: Any = {"token_pattern": r"\w+", "ngram_range": (1, 2), "alternate_sign": False, "dtype": np.float32}
        counts: Any = HashingVectorizer(**settings).transform(data.texts[name])
        weighted: Any = TfidfTransformer().fit(counts[train]).transform(counts)
        return weighted[:, np.unique(counts[train].indices)]

    rows = [["always the commonest class", scored(np.full(len(val), np.bincount(data.y[train]).argmax()))]]
    for name, fields in data.task.shortcuts.items():
        if all(field in images or field in data.texts for field in fields):
            inputs = [inputs_of(field) for field in fields]
            start = np.zeros((sum(part.shape[1] for part in inputs) + 1, classes))
            weights = fit_logistic([part[train] for part in inputs], data.y[train], 1.0, start)
            rows.append([name, scored(logistic_probabilities([part[val] for part in inputs], weights).argmax(1))])
    note = "Class-balanced logistic regression on TF-IDF and image vectors, trained on train and scored on validation."
    return Table("Shortcuts", ["model", data.schema.metric], rows, note)


def _by_class(data: Dataset, images: dict[str, Block]) -> Table:
    columns: dict[str, Any] = {
        f"{name} length": [len(text.split()) for text in texts] for name, texts in data.texts.items()
    }
    if len(images) == 2:
        columns["image similarity"] = cosines(*images.values())
    columns |= data.task.signals(data)
    members = [(data.y == label) & (data.splits == "train") for label in range(len(data.schema.labels))]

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
