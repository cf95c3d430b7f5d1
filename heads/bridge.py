"""The corpus in the form that heads, fine-tuning and inference read until they take it directly."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..featurize import inputs, pipeline, resolve
from ..featurize.corpus import Corpus
from ..featurize.images import ImageFiles
from ..support.errors import MemeError
from ..support.files import content_key
from ..tasks.base import DEVELOPMENT
from ..tasks.folds import assign_folds

ImageLedger = ImageFiles


class Dataset(Corpus):
    def __getattr__(self, name):
        if name == "data":
            raise AttributeError(name)
        return getattr(self.data, name)

    carved = property(lambda self: getattr(self.files, "carved", False))
    file_keys = property(lambda self: self.files.keys)
    twins = property(lambda self: self.data.mention_sets)
    contents = property(lambda self: [value.tobytes() for value in self.gists])
    memo = cached_property(lambda self: {})

    @property
    def hash(self):
        full = replace(self.data, schema=replace(self.schema, view=None, labels=self.task.labels or self.schema.labels))
        rows = zip(self.splits, self.ids, map(str, full.y), self.contents, strict=True)
        return content_key(b"".join(sorted(content_key(*row) for row in rows if row[0] in DEVELOPMENT))).hex()

    def development(self):
        data = self.only(DEVELOPMENT)
        if not len(data.rows("train")) or not len(data.rows("val")):
            raise MemeError(f"{self.path} has no labelled training examples.")
        return data


def open_data(path, cache, options=None, schema=None):
    data = Dataset.open(path, cache, options, schema)
    train = data.only(["train"])
    if "val" not in data.split_names and len(train) and (train.y >= 0).all():
        for item in np.unique(train.item_of[assign_folds(train.groups, train.y, 5) == 4]):
            train.items[item].split = "val"
        data, data.files.carved = data.with_data(replace(data.data)), True
    return data, data.files


class Featurizer(pipeline.Featurizer):
    def fill(self, data, ledger, wanted=None, allow_missing=False):
        if isinstance(ledger, ImageFiles):
            super().fill(data, [pipeline.Wanted(*pair) for pair in wanted], allow_missing)
        else:
            super().fill(data, ledger, bool(wanted))
        return data

    def read_text(self, data, ledger, allow_missing):
        return replace(data, featurizer=self).with_ocr(allow_missing)

    def open(self, path, options, images, allow_missing):
        data, ledger = open_data(path, self, options)
        return data.ready(images, allow_missing), ledger


def settle_missing(data, ledger, allowed, remember):
    ledger.settle_missing(data.data, allowed, remember)
    return data


def check_pixels(data, ledger, allowed):
    ledger.check_pixels(data.data, allowed)
    return data


def image_paths(data):
    return [ref.path for ref in ImageFiles.refs(data)]


def with_cached_ocr(data, ledger):
    return data.with_cached_ocr()


def find_cached(spec, data, ledger, *args, **kwargs):
    return resolve.find_cached(spec, data, *args, **kwargs)


def lacking(data, encoder, cache, tokens):
    return resolve.lacking(data, encoder, tokens)


def slots(data, encoder, cache):
    return inputs.slots(data, encoder)


def evidence(data, retriever, cache):
    return inputs.evidence(data, retriever)


def ranked_passages(data, retriever, cache):
    return inputs.ranked_passages(data, retriever)
