import csv
import json
import random
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont
from samples import COLOURS, ROLES, read_lines, roles_data, write_lines, write_table
from sklearn.metrics import f1_score

from meme.featurize.encoders.base import Encoder
from meme.inference import load_model

pytestmark = pytest.mark.slow


def test_the_three_formats_agree_and_handle_the_quirks(meme, roles, model):
    memes = read_lines(path := roles / "annotations/unseen_test.jsonl")
    memes[0]["entity_list"], memes[1]["entity_list"] = [], ["", "Cat", "=cmd", "Cat"]
    write_lines(path, memes)
    for name in ("a.jsonl", "a.csv", "a.zip"):
        assert meme("predict", model, roles, "--out", name)["splits"] == ["unseen_test"]
    records = read_lines(Path("a.jsonl"))
    submitted = [json.loads(line) for line in zipfile.ZipFile("a.zip").read("answer.jsonl").splitlines()]
    assert submitted == [{key: record[key] for key in ("image", *ROLES)} for record in records]
    assert [sorted(e for role in ROLES for e in r[role]) for r in records] == [sorted(m["entity_list"]) for m in memes]
    assert "" in records[1]["other"] and sum("Cat" in records[1][role] for role in ROLES) == 2
    assert sum(records[1]["probabilities"]["Cat"].values()) == pytest.approx(1, abs=1e-4)
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert [row["entity"] for row in rows[:4]] == ["", "'=cmd", "Cat", "Cat"]


def test_shuffling_entities_changes_no_answer(meme, roles):
    def answers(name):
        meme("run", roles, "--out", name)
        meme("predict", name, roles, "--split", "test", "--out", f"{name}.jsonl")
        return Path(f"{name}.jsonl").read_text()

    for seed in range(2):
        for path in (roles / "annotations").iterdir():
            memes = read_lines(path)
            for record in memes:
                names = record.get("entity_list", record.get("other"))
                names += ["day", "story", "key"] * (seed == 0)
                random.Random(seed).shuffle(names)
            write_lines(path, memes)
        found = answers(f"run{seed}")
    assert found == Path("run0.jsonl").read_text()


def test_evaluate_agrees_with_scikit_learn_on_predictions(meme, table):
    meme("featurize", table, "--encoder", "text")
    meme("train-head", table, "--out", "runs", "--epochs", 1, "--epoch-size", 4, "--metric", "weighted-f1")
    meme("predict", "runs", table, "--split", "validation", "--out", "a.jsonl")
    truth = {row["id"]: row["label"] for row in csv.DictReader((table / "val.csv").read_text().splitlines())}
    records = read_lines(Path("a.jsonl"))
    expected = f1_score([truth[r["id"]] for r in records], [r["label"] for r in records], average="weighted")
    assert meme("evaluate", "runs", table)["score"] == pytest.approx(expected)
    assert "meme predict" in meme.fails("evaluate", "runs", table, "--split", "test")


@pytest.mark.parametrize("fields", [("image", "text"), ("image",), ("text",)])
def test_one_table_of_own_labels_needs_no_configuration(meme, table, fields):
    rows = list(csv.DictReader((table / "train.csv").read_text().splitlines()))
    records = [{"id": int(r["id"]), "label": int(r["label"] == "Harmful"), **{f: r[f] for f in fields}} for r in rows]
    write_lines(path := table / "mine.jsonl", records)
    assert meme("run", path, "--out", "out")["validation"]["score"] > 0.9
    assert meme("evaluate", "out", path)["examples"] == 60
    meme("predict", "out", path, "--out", "a.jsonl")
    assert [(r["id"], r["label"]) for r in read_lines(Path("a.jsonl"))] == [(r["id"], r["label"]) for r in records]
    write_lines(
        table / "new.jsonl", [r | {"text": f"{r.get('text')} day", "image": "img/70.png"} for r in records[:20]]
    )
    assert meme("evaluate", "out", table / "new.jsonl")["examples"] == 20


def test_claims_end_to_end(meme, claims):
    result = meme("run", claims, "--out", "out")["validation"]
    assert result["metric"] == "weighted-f1" and result["score"] > 0.8 and result["views"]["text"] >= result["score"]
    meme("predict", "out", claims, "--out", "answer.zip"), meme("predict", "out", claims, "--out", "a.jsonl")
    lines, records = zipfile.ZipFile("answer.zip").read("answer.csv").decode().splitlines(), read_lines(Path("a.jsonl"))
    assert lines == ["Id,Category", *(f"{r['id']},{r['label']}" for r in records)]
    document = " ".join((claims / "test.csv").read_text().split())
    assert all(record["passage"] in document and record["passage"] in record["evidence"] for record in records)
    assert "cannot label a bare image" in meme.fails("predict", "out", claims / "images", "--out", "b.jsonl")


def test_a_model_refuses_data_that_lacks_its_inputs(meme, table, roles, tmp_path):
    meme("featurize", table), meme("train-head", table, "--out", "runs", "--epochs", 1)
    write_table(tmp_path / "new.csv", [["text"], ["words"]])
    assert "reads `image`" in meme.fails("predict", "runs", "new.csv", "--out", "a.csv")
    assert "classify data is expected" in meme.fails("predict", "runs", roles, "--out", "a.csv")
    write_table(tmp_path / "new.csv", [["text", "image"], ["words", "gone.png"]])
    assert "gone.png" in meme.fails("predict", "runs", "new.csv", "--out", "a.csv")
    assert meme("predict", "runs", "new.csv", "--out", "a.csv", "--allow-missing-images")["examples"] == 1


def test_a_blank_text_column_gives_a_model_of_images_alone(meme, table):
    """`meme suggest` writes such a table for a folder of images."""
    rows = list(csv.DictReader((table / "train.csv").read_text().splitlines()))
    write_lines(table / "blank.jsonl", [row | {"text": ""} for row in rows])
    meme("featurize", table / "blank.jsonl")
    meme("train-head", table / "blank.jsonl", "--out", "runs", "--features", "clip+signals+lengths", "--epochs", 2)

    bare = meme.run("predict", "runs", table / "img", "--out", "bare.jsonl")
    assert bare.status == 0 and "OCR" not in bare.err
    with_text = meme.run("predict", "runs", table / "val.csv", "--out", "with-text.csv")
    assert "trained without `text`" in with_text.err
    of_image = {f"img/{record['id']}": record["probabilities"] for record in read_lines(Path("bare.jsonl"))}
    for answer in csv.DictReader(Path("with-text.csv").read_text().splitlines()):
        assert answer["text"]
        assert float(answer["p_Harmful"]) == pytest.approx(of_image[answer["image"]]["Harmful"], abs=1e-4)


def test_a_model_of_text_alone_needs_no_images(meme, table):
    rows = list(csv.DictReader((table / "train.csv").read_text().splitlines()))
    write_lines(table / "words.jsonl", [row | {"image": ""} for row in rows])
    meme("run", table / "words.jsonl", "--out", "out")
    write_lines(table / "new.jsonl", [row | {"image": "gone.png"} for row in rows])
    assert meme("predict", "out", table / "new.jsonl", "--out", "a.csv")["answers"] == {
        "Harmful": 30,
        "not harmful": 30,
    }
    write_lines(table / "nothing.jsonl", [row | {"image": "", "text": ""} for row in rows])
    assert "no text or image" in meme.fails("run", table / "nothing.jsonl", "--out", "other")


def test_a_class_called_unsure_is_not_mixed_with_doubt(meme, table):
    (table / "mine.csv").write_text((table / "train.csv").read_text().replace("not harmful", "Unsure"))
    meme("train-head", table / "mine.csv", "--out", "runs", "--head", "linear", "--features", "words")
    assert "confidence" in meme.fails("predict", "runs", table / "mine.csv", "--out", "a.csv", "--unsure-below", 0.6)


def test_a_tiny_table_claims_nothing(meme, table):
    (table / "six.csv").write_text("\n".join((table / "train.csv").read_text().splitlines()[:7]))
    printed = meme.run("run", table / "six.csv", "--out", "out").out
    assert "too narrow" in printed and "too narrow" in Path("out/model/MODEL_CARD.md").read_text(encoding="utf-8")
    assert [row["p_value"] for row in meme("report", "out")["comparison"]] == [None] * 3


def test_slips_in_using_a_model_are_named(meme, table):
    meme("featurize", table), meme("train-head", table, "--out", "runs", "--head", "linear")
    assert "Keeping 1 run" in meme.run("train-head", table, "--out", "runs", "--head", "linear").err
    assert "model first" in meme.fails("evaluate", table / "val.csv", "runs")
    assert "entity roles" in meme.fails("predict", "runs", table, "--out", "a.csv", "--entity", "the mayor")
    assert "--ner" in meme.fails("predict", "runs", table, "--out", "a.csv", "--ner", "another")
    write_table(table / "blank.csv", [["image", "text"], ["img/1.png", ""], ["img/2.png", ""]])
    assert "blank in every row" in meme.run("predict", "runs", table / "blank.csv", "--out", "a.csv").err
    write_table(table / "words.csv", [["image", "text"], ["", "good"], ["", "bad"]])
    assert "`image`, which is blank" in meme.run("predict", "runs", table / "words.csv", "--out", "b.csv").err


def test_unsure(meme, roles, model):
    (
        meme("predict", model, roles, "--out", "a.csv"),
        meme("predict", model, roles, "--out", "b.csv", "--unsure-below", 0.99),
    )
    sure, unsure = (list(csv.DictReader(Path(name).read_text().splitlines())) for name in ("a.csv", "b.csv"))
    assert [row["label"] for row in unsure] == [
        r["label"] if float(r["confidence"]) >= 0.99 else "unsure" for r in sure
    ]
    assert "unsure" in {row["label"] for row in unsure}


def test_a_model_from_half_precision_vectors_works_on_a_cpu(meme, table, tmp_path):
    meme("featurize", table, "--encoder", "text", "--precision", "fp16", "--device", "cpu")
    meme("train-head", table, "--out", "runs", "--head", "linear")
    finished = meme.run("evaluate", "runs", table, "--cache", "laptop", "--device", "cpu", "--json")
    assert (
        "encoded in fp32" in finished.err
        and json.loads(finished.out)["score"] == meme("evaluate", "runs", table)["score"]
    )


def captioned(*lines):
    image = Image.new("RGB", (420, 240), COLOURS[1])
    for place, line in enumerate(lines):
        ImageDraw.Draw(image).text((20, 30 + 120 * place), line, "white", ImageFont.load_default(44))
    return image


def test_bare_images_get_text_entities_and_roles(meme, model, tmp_path):
    (tmp_path / "bare/more").mkdir(parents=True)
    captioned("THE FOX STEALS", "TOWN").save("bare/more/a.PNG"), captioned().save("bare/b.jpg")
    assert "(OCR)" in meme.run("predict", model, "bare", "--out", "bare/a.jsonl", "--entity", "The Mayor").err
    empty, found = read_lines(Path("bare/a.jsonl"))
    assert (found["image"], found["OCR"]) == ("more/a.PNG", "THE FOX STEALS\nTOWN")
    assert {"fox", "The Mayor"} <= set(found["probabilities"]) and list(empty["probabilities"]) == ["The Mayor"]
    assert meme("predict", model, "bare/b.jpg", "--out", "b.csv")["examples"] == 0
    assert meme("predict", model, "bare", "--out", "c.html")["items"] == 2


def test_ocr_fills_empty_text_for_other_tasks(meme, tmp_path):
    from meme.inference import load_vectors
    from meme.tasks import DataOptions

    captioned("GOOD DAY").save("a.png")
    write_table(tmp_path / "val.csv", [["image", "text", "label"], ["a.png", "", "x"], ["", "GOOD DAY", "y"]])
    assert meme("featurize", "val.csv", "--encoder", "text", "--ocr")["encoded"] == 2
    found = load_vectors("val.csv", "text", split="val", options=DataOptions(ocr=True)).X
    assert (found[0] == found[1]).all()


def test_without_the_extra_it_says_what_to_install(meme, roles, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    assert 'pip install ".[ocr]"' in meme.fails("predict", model, roles / "images", "--out", "a.csv")


def test_a_loaded_model_does_not_reload(roles, model, monkeypatch):
    loaded = load_model(model)
    loaded(roles / "images/1.png", texts=["the owl is new"], entities=["elk"]), loaded(captioned(), texts=["x"])
    monkeypatch.setattr(Encoder, "__init__", None)
    shutil.rmtree(model)
    image = Image.open(roles / "images/2.png").rotate(180)
    image.save("turned.png")
    first, second = loaded([image, "turned.png"], texts=["the dog steals"] * 2, entities=["dog"])
    assert first["probabilities"] == second["probabilities"] and "dog" in first["villain"]


def test_a_foreign_model_is_checked(meme, roles, model, tmp_path):
    manifest, weights = (model / "manifest.json").read_text(), model / "weights.safetensors"
    (model / "manifest.json").write_text(manifest.replace('"format_version": 3', '"format_version": 7'))
    assert "format version 7" in meme.fails("evaluate", model, roles)
    (model / "manifest.json").write_text(manifest)
    weights.rename(tmp_path / "outside"), weights.symlink_to(tmp_path / "outside")
    assert "is a link" in meme.fails("evaluate", model, roles)
    weights.unlink(), weights.write_bytes(b"junk")
    assert "missing or damaged" in meme.fails("evaluate", model, roles)


def test_a_folder_with_one_table_of_any_name_is_that_table(meme, table):
    (table / "val.csv").unlink(), (table / "test.csv").unlink(), (table / "train.csv").rename(table / "mine.csv")
    meme("featurize", table, "--encoder", "text"), meme("featurize", "--encoder", "clip", roles_data(Path("other")))
    meme("train-head", table, "--out", "runs", "--epochs", 1)
    assert meme("predict", "runs", table, "--out", "a.csv")["examples"] == 60
