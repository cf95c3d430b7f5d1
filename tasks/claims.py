"""Five-way multimodal fact verification, in the layouts of Factify 1 and 2."""

import html
import math
import os
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

from ..support.errors import MemeError
from ..tables.columns import LABEL_SHAPES, ColumnChooser
from ..tables.options import DataOptions
from ..tables.table import ImageRef, Row, Table
from ..tables.writing import csv_text
from .base import Dataset, Task, View
from .items import Example, Item
from .words import words

LABELS = ("Support_Multimodal", "Support_Text", "Insufficient_Multimodal", "Insufficient_Text", "Refute")
_SIDES = ("claim", "document")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/?#@]*@)?([^/?#:]*)", re.IGNORECASE)
_LEAD_WORDS = 60
_SAME_STORY_OVERLAP = 0.6
_CUES = {
    "denial": re.compile(
        r"\b(hoax\w*|fake\w*|false\w*|debunk\w*|den(y|ie[sd]|ial)|untrue|bogus|myth|prank\w*|satir\w+|fabricat\w+"
        r"|refute\w*|dismiss\w*|nope|lies?|lied|misleading|not (true|real)|no (evidence|truth))\b"
    ),
    "negation": re.compile(r"\b(no|not|never|t|none|nothing|neither|nor)\b"),
    "hedge": re.compile(
        r"\b(reported(ly)?|reports?|alleged(ly)?|claim\w*|apparently|purported(ly)?|unconfirmed|unverified|rumou?r\w*"
        r"|sources?|according|said to|may|might|could|appears?|suggests?|believed)\b"
    ),
}


class Claims(Task):
    name = "claims"
    columns = frozenset({"id", "category", *(side + part for side in _SIDES for part in ("", "_image", "_ocr"))})
    labels = LABELS
    metric = "weighted-f1"
    views: ClassVar[Mapping[str, View]] = {"text": View(("Support", "Insufficient", "Refute"), (0, 0, 1, 1, 2))}
    context = "document"
    query = "claim"
    long_context = True
    images_link = False
    ocr_fields: ClassVar[Mapping[str, str]] = {f"{side}_ocr": f"{side}_image" for side in _SIDES}
    probes: ClassVar[Mapping[str, tuple[str, str]]] = {
        "evidence": ("{context}", "{query}"),
        # A claim and a document disagree when just one of them calls the story false.
        "document_denies": ("{lead}", "The story is false."),
        "claim_denies": ("{query}", "The story is false."),
    }
    question = '{context}\nBased on the paragraph above can we conclude that "{query}"? Yes, no, or impossible to say?'
    shortcuts: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "claim only": ("claim",),
        "claim with its image": ("claim", "claim_image"),
        "document only": ("document",),
    }
    caveat = "A verdict is a model's estimate of whether the document supports the claim, not of whether it is true."

    @property
    def fixed_columns(self) -> frozenset[str]:
        return self.columns - {"id", "category"}

    def recognises(self, table: Table, options: DataOptions) -> bool:
        return not options.text_column and set(_SIDES) <= set(table.columns)

    def choose_columns(self, chooser: ColumnChooser) -> DataOptions:
        chooser.refuse(self.name, "text_column", "image_column", "caption_column", *LABEL_SHAPES)
        labels = chooser.labels(usual=("category", "label"))
        if len(labels) > 1:
            raise MemeError("A claim has one label. Drop the second --label-column.")
        id_column = chooser.choose("id", lambda: chooser.table.find("id", "unnamed_0", "index"))
        return replace(chooser.common(), id_column=id_column, label_column=labels)

    def read(self, table: Table, split: str, options: DataOptions) -> Iterator[Item]:
        id_column, label_column = table.named(options.id_column), table.named("".join(options.label_columns))
        home = Path(options.images) if options.images else table.path.parent
        for position, row in enumerate(table):
            name = row.text(id_column) if id_column else str(position)
            if not name:
                raise row.error("the id is empty")
            texts = {field: html.unescape(row.text(field)) for field in (*_SIDES, *self.ocr_fields)}
            images = {f"{side}_image": _image(row, side, name, split or table.path.stem, home) for side in _SIDES}
            yield Item(name, row.line, texts, images, [Example(name, row.text(label_column))])

    def grouping_columns(self, data: Dataset) -> list[Sequence[Hashable | None]]:
        """A story is its claims and the documents that use their words. Unrelated pairs would join all stories."""
        pairs = zip(data.queries, data.contexts, strict=True)
        return [[document if _is_about(claim, document) else None for claim, document in pairs]]

    def categories(self, data: Dataset) -> dict[str, list[str]]:
        # Only URLs count: a local path can hold the label.
        return {f"{name}_domain": [_domain(ref) for ref in refs] for name, refs in data.images.items()}

    def signals(self, data: Dataset) -> dict[str, Sequence[float]]:
        rows = [_overlap_and_cues(*pair) for pair in zip(data.queries, data.contexts, strict=True)]
        return {name: [row[name] for row in rows] for name in _overlap_and_cues("", "")}

    def submission(self, records: list[dict[str, Any]]) -> tuple[str, str]:
        rows = [("Id", "Category"), *((record["id"], record["label"]) for record in records)]
        return "answer.csv", csv_text(rows, exact=True)


def _image(row: Row, side: str, name: str, split: str, home: Path) -> ImageRef | None:
    written = row.text(f"{side}_image")
    if not written:
        return None
    is_url, local = _URL.match(written), written.replace("\\", "/")
    if not is_url and os.path.isfile(home / local):
        return ImageRef(local, str(home / local))
    file = f"{quote(name, safe='')}.jpg"
    # A data set downloaded as its organisers describe. The first place is where `fetch-images` saves.
    roots = [f"images-{split}", f"images_{split}", *(["images"] if split == "train" else [])]
    places = (Path(home, root, side, label, file) for root in roots for label in ("", *LABELS))
    found = next((str(place) for place in places if os.path.isfile(place)), "")
    if not is_url:
        return ImageRef(local, found)
    return ImageRef(written, found or str(home / roots[0] / side / file), written)


def _domain(ref: ImageRef | None) -> str:
    match = _URL.match(ref.url) if ref else None
    return match[1].lower().removeprefix("www.") if match else ""


@lru_cache(maxsize=1024)
def _profile(text: str) -> tuple[set[str], set[tuple[str, str]], dict[str, float]]:
    found = words(text)
    joined = " ".join(found)
    cues = {name: math.log1p(len(pattern.findall(joined))) for name, pattern in _CUES.items()}
    return {word[:5] for word in found if len(word) > 2}, set(pairwise(found)), cues


def _is_about(claim: str, document: str) -> bool:
    stems = _profile(claim)[0]
    return bool(stems) and len(stems & _profile(document)[0]) >= _SAME_STORY_OVERLAP * len(stems)


def _overlap_and_cues(claim: str, document: str) -> dict[str, float]:
    stems, bigrams, claim_cues = _profile(claim)
    signals = {f"log_claim_{name}": count for name, count in claim_cues.items()} | {"claim_asks": float("?" in claim)}
    for part, text in (("document", document), ("lead", " ".join(document.split(None, _LEAD_WORDS)[:_LEAD_WORDS]))):
        part_stems, part_bigrams, cues = _profile(text)
        signals[f"{part}_word_overlap"] = len(stems & part_stems) / max(len(stems), 1)
        signals[f"{part}_bigram_overlap"] = len(bigrams & part_bigrams) / max(len(bigrams), 1)
        signals |= {f"log_{part}_{name}": count for name, count in cues.items()}
        signals[f"{part}_denies_alone"] = (cues["denial"] > 0) != (claim_cues["denial"] + claim_cues["negation"] > 0)
    return signals
