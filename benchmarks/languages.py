"""How well the encoders and OCR read each language, on memes that exist in several.

python benchmarks/languages.py TABLE [--part translation|ocr]

TABLE is a CSV file with the columns meme, language (a code), image and text (the true caption).
"""

import argparse
import csv
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from rapidfuzz.distance import Levenshtein

from meme.featurize.catalog import ENCODERS
from meme.featurize.corpus import Corpus
from meme.featurize.defaults import FOR_ANY_LANGUAGE
from meme.featurize.encoders.ocr.reading_order import reading_order
from meme.tasks import DataOptions


def read_memes(table):
    """By language, the rows in the order of their memes."""
    by_language = defaultdict(list)
    with table.open(encoding="utf-8", newline="") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: row["meme"]):
            by_language[row["language"]].append(row | {"image": str(table.parent / row["image"])})
    return dict(sorted(by_language.items()))


def caption_vectors(rows, encoder):
    corpus = Corpus.from_records([{"text": row["text"]} for row in rows])
    vectors = corpus.vectors(encoder, "text")
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def translation(memes):
    """How often the nearest English caption is the caption's own translation."""
    for name in ("text", "clip"):
        for checkpoint in (ENCODERS[name].checkpoint, FOR_ANY_LANGUAGE[name]):
            vectors = {language: caption_vectors(rows, f"{name}:{checkpoint}") for language, rows in memes.items()}
            english_memes = np.array([row["meme"] for row in memes["en"]])
            print(checkpoint)
            for language, rows in memes.items():
                if language != "en":
                    nearest = (vectors[language] @ vectors["en"].T).argmax(1)
                    share = np.mean(english_memes[nearest] == [row["meme"] for row in rows])
                    print(f"  {language}: {share:.0%} of {len(rows)}")


def comparable(text, language):
    """Without letter case and line breaks, and for Chinese without spaces, which it does not write."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return ("" if language == "zh" else " ").join(words)


def error_rate(texts, rows):
    edits = characters = 0
    for text, row in zip(texts, rows, strict=True):
        truth = comparable(row["text"], row["language"])
        edits += Levenshtein.distance(comparable(text, row["language"]), truth)
        characters += len(truth)
    return edits / characters


def our_texts(rows, language):
    records = [{"image": row["image"], "text": ""} for row in rows]
    return Corpus.from_records(records, options=DataOptions(ocr=True, language=language)).ready().data.contexts


def rapidocr_texts(rows):
    """RapidOCR's own answers, under the settings that serve memes best."""
    from rapidocr import RapidOCR

    settings = {"Global.log_level": "error", "Global.use_cls": False, "Det.limit_side_len": 480}
    reader = RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads()})
    results = [reader(Image.open(row["image"]).convert("RGB")) for row in rows]
    return [reading_order(found.boxes, found.txts) if getattr(found, "txts", None) else "" for found in results]


def ocr(memes):
    """Edits for each character of the true captions, and the images that are given any text."""
    for language, rows in memes.items():
        readings = {
            "RapidOCR alone": rapidocr_texts(rows),
            "no language named": our_texts(rows, None),
            f"--language {language}": our_texts(rows, language),
        }
        for name, texts in readings.items():
            with_text = sum(map(bool, texts))
            print(f"{language}, {name}: {error_rate(texts, rows):.1%} errors; text for {with_text} of {len(rows)}")


if __name__ == "__main__":
    parts = {"translation": translation, "ocr": ocr}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--part", choices=parts)
    arguments = parser.parse_args()
    for part in [arguments.part] if arguments.part else parts:
        parts[part](read_memes(arguments.table))
