"""A laptop fills the gaps among a GPU's vectors in fp32. Here the CPU, told to use fp16, stands in for the GPU."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from page_client import Client
from samples import COLOURS, claims_data, picture, read_csv, rewrite, table_data, write_table

from meme.app import open_page
from meme.artifacts import Run
from meme.cache import Cache, list_cache
from meme.featurize import ENCODERS, Corpus, featurize
from meme.featurize.blocks import blocks
from meme.featurize.engine.local import Engine
from meme.support.device import has_int8_layers
from meme.support.files import content_key

pytestmark = pytest.mark.slow


@pytest.fixture
def work(monkeypatch):
    """The precision of each input that was encoded."""
    done, run = [], Engine.run

    def noting(engine, jobs):
        done.extend(job.encoder.precision for job in jobs for _ in job.inputs)
        return run(engine, jobs)

    monkeypatch.setattr(Engine, "run", noting)
    monkeypatch.setattr("meme.featurize.engine.local.choose_device", lambda _: torch.device("cpu"))
    return done


@pytest.fixture
def grown(hub, work):
    """Twenty memes in fp16, and one more that is not encoded."""
    featurize(table_data(Path("data"), 20, 0, 0), ["clip", "text"], precision="fp16")
    work.clear()
    return table_data(Path("data"), 21, 0, 0)


def test_only_the_gap_is_encoded_and_each_vector_lies_under_its_own_precision(grown, work):
    shards = {path: path.read_bytes() for path in Path("cache").rglob("*.h5")}
    assert featurize(grown, ["text"])["encoded"] == 1
    assert featurize(grown, ["text"])["encoded"] == 0
    entries = {row["precision"]: row["entries"] for row in list_cache()["stores"] if row["encoder"] == "text"}
    assert work == ["fp32"] and entries == {"fp16": 20, "fp32": 1}
    assert all(path.read_bytes() == content for path, content in shards.items())

    corpus = Corpus.open(grown)
    keys = [content_key(text) for text in corpus.data.contexts]
    expected = []
    for precision, own_keys in (("fp16", keys[:20]), ("fp32", keys[20:])):
        (pure,) = featurize(grown, ["text"], precision=precision, cache=precision)["encoders"]
        expected += Cache(precision).store(pure["fingerprint"], "text-pooled").read(own_keys)
    np.testing.assert_allclose(corpus.vectors("text", "text"), np.array(expected, np.float32), atol=0.002)


@pytest.mark.parametrize("name", [name for name in ENCODERS if name not in ("frcnn", "ocr")])
def test_every_encoder_mixes_with_its_tokens_and_its_source(meme, work, name):
    featurize(claims_data(Path("data"), 2, 1, 0), [name], tokens=True, precision="fp16", cache="mixed")
    featurize("data", [name], tokens=True, precision="fp32", cache="exact")
    data = claims_data(Path("data"), 2, 2, 0)
    one_more = featurize(data, [name], tokens=True, precision="fp32", cache="exact")["encoded"]
    work.clear()
    (mixed,) = featurize(data, [name], tokens=True, cache="mixed")["encoders"]
    assert one_more and work == ["fp32"] * one_more
    assert (mixed["precision"], mixed["filled_with"]) == (ENCODERS[name].half, "fp32")

    meme("cache", "prune", "--keep", data, "--yes", "--cache", "mixed")
    meme("cache", "export", data, "--out", "exported", "--cache", "mixed", "--encoder", name)
    shutil.rmtree("data/images")
    found, expected = (Corpus.open(data, cache) for cache in ("exported", "exact"))
    encoders = [corpus.encode([name], tokens=True)[0] for corpus in (found, expected)]
    assert len(work) == one_more
    rows = np.arange(len(found))
    kind = ENCODERS[name]
    # Rounding reorders a detector's regions.
    for output in kind.vectors if "boxes" in kind.tokens else kind.vectors + kind.tokens:
        for pair in zip(blocks(found, encoders[0], output), blocks(expected, encoders[1], output), strict=True):
            for entry, exact in zip(*(block.entries(rows) for block in pair), strict=True):
                assert (entry is None) == (exact is None)
                if exact is not None:
                    np.testing.assert_allclose(entry, exact, atol=0.05 * np.abs(exact).max())


@pytest.mark.parametrize(
    "command",
    [
        ["search", "the cat"],
        ["group", "--out", "groups.csv"],
        ["vectors", "--out", "vectors.csv"],
        ["audit"],
    ],
    ids=lambda command: command[0],
)
def test_a_study_encodes_only_the_new_meme(meme, grown, work, command):
    meme(command[0], grown, *command[1:])
    assert work in (["fp32"], ["fp32"] * 2, ["fp32"] * 3)


def test_suggesting_and_estimating_encode_only_the_new_meme(meme, grown, work):
    rewrite(grown / "train.csv", [row | {"label": ""} for row in read_csv(grown / "train.csv")])
    meme("suggest", grown, "--random", "--count", 16, "--out", "labels.csv")
    rewrite("labels.csv", [row | {"label": "ab"[place % 2]} for place, row in enumerate(read_csv("labels.csv"))])
    meme("estimate", grown, "--labels", "labels.csv")
    meme("suggest", grown, "--labels", "labels.csv", "--count", 2)
    assert work == ["fp32"] * 2


def test_a_laptop_without_the_gpus_images_adds_a_table(meme, hub, work):
    featurize(table_data(Path("box"), 20, 0, 0), ["clip"], precision="fp16", cache="box's cache")
    meme("cache", "export", "box", "--out", "exported", "--cache", "box's cache")
    meme("cache", "merge", "exported")
    shutil.rmtree(table_data(Path("laptop"), 20, 0, 0) / "img")
    picture(Path("laptop/new.png"), COLOURS[0], 21)
    write_table(Path("laptop/val.csv"), [["id", "image", "text", "label"], ["021", "new.png", "a bad cat", "Harmful"]])
    assert meme("featurize", "laptop")["encoded"] == 2
    meme("train-head", "laptop", "--out", "runs", "--head", "linear")


def test_the_page_searches_all_and_encodes_only_the_new_meme(grown, work):
    with open_page(grown) as served:
        served.prepare()
        assert Client(served.address).ask("select", q="the cat")["total"] == 21
    assert work == ["fp32"] * 2


def test_a_run_records_it_and_goes_on_and_answers(meme, grown, work):
    meme("run", grown, "--out", "out")
    assert work == ["fp32"] * 3
    for member in Run("out/model").members:
        assert {(each.precision, each.filled_with) for each in member.manifest.encoders} == {("fp16", "fp32")}
    card = Path("out/model/MODEL_CARD.md").read_text("utf-8")
    assert card.count("fp16 with gaps filled in fp32") == 4  # Two encoders, in the methods and in the table.
    meme("run", grown, "--out", "out")

    meme("predict", "out", table_data(Path("data"), 22, 0, 0) / "train.csv", "--out", "answers.csv")
    assert work == ["fp32"] * 6 and len(read_csv("answers.csv")) == 22


def test_a_model_of_the_gpus_vectors_encodes_only_what_is_new_and_is_another_run(meme, grown, work):
    options = ("--out", "runs", "--head", "linear", "--features", "text")
    (before,) = meme("train-head", table_data(Path("fewer"), 20, 0, 0), *options)["runs"]
    assert json.loads(Path(before["path"], "manifest.json").read_text())["encoders"][0]["filled_with"] is None
    meme("predict", before["path"], grown / "train.csv", "--out", "answers.csv")
    assert work == ["fp32"]

    (mixed,) = meme("train-head", grown, *options)["runs"]
    meme("featurize", grown, "--encoder", "text", "--precision", "fp16")
    (pure,) = meme("train-head", grown, *options)["runs"]
    assert mixed["path"] != pure["path"]


def test_fine_tuning_reads_mixed_tokens(meme, work):
    featurize(table_data(Path("data"), 4, 4, 0), ["resnet50"], tokens=True, precision="fp16")
    featurize(table_data(Path("data"), 4, 5, 0), ["resnet50"], tokens=True)
    (run,) = meme("finetune", "visualbert", "data", "--out", "runs", "--features", "resnet50", "--epochs", 1)["runs"]
    assert Run(run["path"]).manifest.encoders[0].filled_with == "fp32"


def test_a_new_question_reads_the_gpus_image_tokens_and_is_not_called_mixed(grown, work):
    featurize(grown, ["vlm"], precision="fp16")
    work.clear()
    (asked,) = featurize(grown, ["vlm?Is it red?"])["encoders"]
    assert work == ["fp32"] * 21
    assert (asked["precision"], asked["filled_with"], asked["source"]["precision"]) == ("fp32", None, "fp16")


def test_a_named_precision_never_mixes(meme, grown):
    featurize(grown, ["text"])
    for precision in ("fp32", "fp16"):
        assert "lacks" in meme.fails(
            "train-head", grown, "--out", "runs", "--features", "text", "--precision", precision
        )
    assert featurize(grown, ["text"], precision="fp32")["encoded"] == 20


def test_int8_never_mixes(meme, work):
    if not has_int8_layers():
        pytest.skip("It needs an x86 processor with AVX2.")
    featurize(table_data(Path("data"), 20, 0, 0), ["prompt"], precision="int8")
    featurize(table_data(Path("data"), 10, 0, 0), ["prompt"], precision="fp16", cache="half")
    assert featurize(table_data(Path("data"), 21, 0, 0), ["prompt"])["encoded"] == 21
    assert featurize("data", ["prompt"], precision="int8", cache="half")["encoded"] == 21


def test_a_damaged_shard_of_the_gpus_is_removed_and_filled(meme, grown):
    (shard,) = (path for path in Path("cache").glob("*/image-pooled/*.h5"))
    shard.write_bytes(b"")
    assert featurize(grown, ["clip"])["encoded"] == 21 + 1  # Every image, and the new text.
    assert meme("cache", "verify")["ok"]


def test_a_new_image_may_join_a_table_whose_others_stayed_on_the_box(meme):
    box, laptop = table_data(Path("box"), 12, 0, 0), table_data(Path("laptop"), 13, 0, 0)
    meme("featurize", box, "--encoder", "resnet50", "--cache", "on box")
    meme("cache", "export", box, "--out", "exported", "--cache", "on box")
    meme("cache", "merge", "exported")
    whole = shutil.copytree(laptop, "whole")
    for image in (box / "img").iterdir():
        (laptop / "img" / image.name).unlink()
    for encoded in (1, 0):
        result = meme("featurize", laptop, "--encoder", "resnet50", "--allow-missing-images")
        assert (result["encoded"], result["masked_images"]) == (encoded, 0)
    assert not meme("cache", "prune", "--keep", laptop, "--yes")["plan"]
    Path(whole, "img/3.png").unlink()
    assert "1 images" in meme.fails("featurize", whole, "--encoder", "resnet50")
