"""Text in images: scripts, spaces, and what cannot be read."""

import shutil
import subprocess
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from samples import read_csv, rewrite, write_table

from meme.cache.shard import write_shard
from meme.featurize.corpus import Corpus
from meme.featurize.encoders.ocr.languages import ocr_checkpoint
from meme.featurize.encoders.ocr.lines import decode
from meme.featurize.encoders.ocr.reading_order import join_words, reading_order
from meme.featurize.fingerprint import PinnedEncoder
from meme.tasks import DataOptions

RUSSIAN = "кот съел обед"
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf")


def need_tesseract(language):
    if not shutil.which("tesseract"):
        pytest.skip("Tesseract is not installed.")
    listing = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True).stdout
    if language not in listing.splitlines():
        pytest.skip(f"Tesseract lacks {language}.traineddata.")
    if '"' not in listing:  # Only from version 5 on does it name its folder of data.
        pytest.skip("Tesseract is older than version 5.")


def meme_table(*captions):
    """Each caption in white with a black outline, on a light and busy picture."""
    font = ImageFont.truetype(FONT, 40)
    noise = np.random.default_rng(0).integers(120, 256, (6, 12, 3), np.uint8)
    for number, caption in enumerate(captions):
        image = Image.fromarray(noise).resize((480, 400))
        ImageDraw.Draw(image).text((240, 50), caption, "white", font, "mm", stroke_width=3, stroke_fill="black")
        image.save(f"{number}.png")
    write_table(Path("memes.csv"), [["image", "text"], *([f"{number}.png", ""] for number in range(len(captions)))])
    return "memes.csv"


def texts(table, language=None):
    return Corpus.open(table, options=DataOptions(ocr=True, language=language)).ready().data.contexts


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def test_a_script_that_is_not_read_is_absent_and_counted(meme):
    table = meme_table("the cat ate lunch", RUSSIAN, "")
    said = meme.run("featurize", table, "--encoder", "text", "--ocr").err
    assert "1 of 3 images have lettering that could not be read" in said and "1.png" in said
    assert texts(table) == ["the cat ate lunch", "", ""]


def test_text_that_is_read_does_not_change_which_meme_a_label_is_of(meme):
    table = meme_table("the cat ate lunch", "the dog had tea")
    rows = meme("suggest", table, "--random", "--ocr")["rows"]
    assert {row["text"] for row in rows} == {"the cat ate lunch", "the dog had tea"}
    rewrite("memes.labels.csv", [row | {"label": row["text"][4:7]} for row in read_csv("memes.labels.csv")])
    assert meme("estimate", table)["counts"] == {"cat": 1, "dog": 1}
    assert all(row["label"] in row["text"] for row in read_csv("memes.labels.csv"))


def test_a_named_language_is_read_and_so_is_english_beside_it():
    need_tesseract("rus")
    assert texts(meme_table(RUSSIAN, "the cat ate lunch"), "Russian") == [RUSSIAN, "the cat ate lunch"]


def test_a_language_that_cannot_be_read_says_what_to_do(meme, monkeypatch):
    command = ("featurize", meme_table(RUSSIAN), "--encoder", "text", "--ocr", "--language")
    assert "Unknown language 'Rushian'" in meme.fails(*command, "Rushian")
    assert "Unknown language 'Hindi and Urdu'" in meme.fails(*command, "Hindi and Urdu")
    monkeypatch.setenv("PATH", "")
    assert "apt install tesseract-ocr-rus" in meme.fails(*command, "ru")


@pytest.mark.parametrize(
    ("names", "checkpoint"),
    [
        (["de", "Spanish", "zh-TW", "ja,en", "Haitian Creole", "Tagalog"], ocr_checkpoint(None)),
        (["hi", "hin", "HINDI", "en, hi-IN"], "tesseract-hin:rapidocr"),
        (["bn", "Bengali", "Bangla"], "tesseract-ben:rapidocr"),
        (["ur,ru", "Russian+Urdu"], "tesseract-rus-urd:rapidocr"),
    ],
)
def test_every_spelling_of_a_language_shares_one_checkpoint(names, checkpoint):
    assert {ocr_checkpoint(name) for name in names} == {checkpoint}


def test_text_in_an_older_cache_is_kept_until_a_language_is_named(capsys):
    table = meme_table("the cat ate lunch")
    corpus = Corpus.open(table)
    older = PinnedEncoder("ocr", "rapidocr", "0" * 20, "fp32", "whole", 1)
    description = {"identity": older.identity, "checkpoints": ["rapidocr"], "specs": ["ocr:rapidocr"]}
    corpus.cache.describe(older.fingerprint, description)
    stored = corpus.cache.store(older.fingerprint, "image-text")
    write_shard(stored.folder, corpus.image_keys["image"], [np.frombuffer(b"thecat ate lunch", np.uint8)[:, None]])
    assert texts(table) == ["thecat ate lunch"]
    assert "meme 0.1" in capsys.readouterr().err
    assert texts(table, "en") == texts(table) == ["the cat ate lunch"]


def test_a_faint_space_parts_words_and_a_fainter_one_does_not():
    alphabet = ["blank", "A", "B", " "]
    steps = [
        [0.1, 0.9, 0, 0],  # A
        [0.2, 0.8, 0, 0],  # the same A
        [0.9, 0, 0, 0.1],  # a faint space
        [0.3, 0, 0.7, 0],  # B
        [0.999, 0, 0, 0.001],
        [0.2, 0, 0.8, 0],  # another B
        [0, 0, 0, 1],
    ]
    assert decode(np.array(steps), alphabet) == ("A BB", pytest.approx(0.8))


def test_rows_are_read_in_the_direction_of_their_script():
    boxes = np.array([box(0, 0, 40, 20), box(50, 2, 90, 22), box(50, 40, 90, 60), box(0, 40, 40, 60)])
    assert reading_order(boxes, ["שני", "ראשון", "two", "one"]) == "ראשון שני\none two"


def test_words_join_into_lines_but_not_across_columns():
    boxes = np.array([box(45, 2, 90, 22), box(0, 0, 40, 20), box(200, 0, 240, 20)])
    assert join_words(boxes).tolist() == [box(0, 0, 90, 22), box(200, 0, 240, 20)]
