import csv
import io
import shutil
import subprocess
import sys

import checkpoints
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from samples import picture, read_lines, table_data, write_lines, write_table

from meme.featurize.encoders import image_inputs
from meme.featurize.encoders.text import Text
from meme.inference import load_vectors
from meme.support.images import decode_image


def test_each_input_is_encoded_once_and_each_image_decoded_once(meme, table, monkeypatch):
    decoded = []
    monkeypatch.setattr(image_inputs, "decode_image", lambda content: decoded.append(1) or decode_image(content))
    shutil.copy(table / "img/1.png", table / "img/2.png")
    assert meme("featurize", table, "--encoder", "clip", "--encoder", "resnet50")["encoded"] == 95 * 2 + 96
    assert len(decoded) == 95
    assert meme("featurize", table.rename("moved"), "--encoder", "clip-image", "--encoder", "clip")["encoded"] == 0


def test_with_nothing_to_do_no_model_library_is_imported(meme, table):
    meme("featurize", table)
    code = "import sys; from meme.featurize import featurize; featurize(sys.argv[1]); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, table], capture_output=True, text=True).stdout == "False\n"


def test_missing_images_stop_work_unless_allowed_and_that_is_remembered(meme, table, tmp_path):
    (table / "img/1.png").unlink(), (table / "img/91.png").unlink()
    message = meme.fails("featurize", table)
    assert "2 images" in message and "img/1.png" in message and not list(tmp_path.rglob("*.h5"))
    assert meme("featurize", table, "--allow-missing-images")["masked_images"] == 2
    found = load_vectors(table)
    assert np.isnan(found.X[:, found.columns["clip image"]]).all(1).tolist() == [True] + [False] * 59
    meme("train-head", table, "--out", "runs", "--epochs", 1)
    assert meme("predict", "runs", table, "--out", "a.csv")["examples"] == 6


@pytest.mark.parametrize("damage", [lambda content: content[:200], lambda content: b"", lambda content: b"<html>"])
@pytest.mark.slow
def test_one_bad_image_is_named_and_the_rest_stay_aligned(meme, table, damage):
    meme("featurize", table, "--cache", "clean")
    path = table / "img/5.png"
    path.write_bytes(damage(path.read_bytes()))
    assert "img/5.png" in meme.fails("featurize", table)
    assert "img/5.png" in meme.fails("featurize", table)
    assert "img/5.png" in meme.fails("train-head", table, "--out", "runs")
    assert meme("featurize", table, "--allow-missing-images")["encoded"] == 0
    meme("train-head", table, "--out", "runs", "--epochs", 1)
    found = load_vectors(table).X
    assert np.isnan(found[4, 0])
    clean = load_vectors(table_data(table), cache="clean").X
    np.testing.assert_allclose(np.delete(found, 4, 0), np.delete(clean, 4, 0), atol=0.02)


def test_a_replaced_image_is_never_stale(meme, table):
    meme("featurize", table)
    before = load_vectors(table).X
    picture(table / "img/1.png", (0, 0, 0), 0)
    assert "1 images have changed" in meme.fails("train-head", table, "--out", "runs")
    assert meme("featurize", table)["encoded"] == 1
    assert (before != load_vectors(table).X).any(1).tolist() == [True] + [False] * 59


def test_changed_weights_or_preprocessing_are_never_stale(meme, table, tmp_path):
    checkpoints.bert(tmp_path / "net")
    first = meme("featurize", table, "--encoder", "text:net")
    meme("train-head", table, "--out", "runs", "--features", "text", "--epochs", 1)
    checkpoints.bert(tmp_path / "net", seed=1)
    assert "weights of text" in meme.fails("train-head", table, "--out", "runs", "--features", "text:net")
    write_table(tmp_path / "new.csv", [["text"], ["new words"]])
    assert "not those that the model was trained with" in meme.fails("predict", "runs", "new.csv", "--out", "a.csv")
    later = [meme("featurize", table, "--encoder", "text:net", *more) for more in ([], ["--preprocess", "library"])]
    assert [result["encoded"] for result in later] == [96, 96]
    assert len({result["encoders"][0]["fingerprint"] for result in [first, *later]}) == 3


def saved(image, kind, **settings):
    image.save(content := io.BytesIO(), kind, **settings)
    return content.getvalue()


def test_images_are_decoded_as_a_person_sees_them():
    seen = Image.new("L", (32, 48), 255)
    seen.paste(100, (0, 0, 16, 24))
    (exif := Image.Exif())[274] = 6
    clear = Image.new("RGBA", seen.size, (0, 0, 0, 0))
    clear.paste((100, 100, 100, 255), (0, 0, 16, 24))
    forms = {
        "rotated": saved(seen.rotate(90, expand=True), "JPEG", exif=exif, quality=100),
        "transparent": saved(clear, "PNG"),
        "palette": saved(clear.quantize(), "PNG"),
        "16-bit": saved(Image.fromarray(np.array(seen, np.uint16) * 257), "PNG"),
        "CMYK": saved(seen.convert("RGB").convert("CMYK"), "JPEG", quality=100),
        "animated": saved(seen, "GIF", save_all=True, append_images=[Image.new("L", seen.size)]),
        "WebP": saved(clear, "WEBP", lossless=True),
    }
    errors = {
        name: np.abs(np.array(decode_image(form), int) - np.array(seen)[..., None]).max()
        for name, form in forms.items()
    }
    assert max(errors.values()) <= 2, errors


def test_the_content_of_an_image_counts_not_its_name(meme, tmp_path):
    content = saved(Image.effect_noise((30, 30), 50).convert("RGB"), "JPEG")
    (tmp_path / "a.png").write_bytes(content), decode_image(content).save(tmp_path / "b.png")
    write_table(tmp_path / "val.csv", [["image", "label"], ["a.png", "x"], ["b.png", "y"]])
    meme("featurize", "val.csv")
    np.testing.assert_allclose(*load_vectors("val.csv", split="val").X, atol=1e-3)


@pytest.mark.parametrize("scale", [float("nan"), 1e7])
def test_output_that_is_not_finite_is_never_stored(meme, table, tmp_path, scale):
    checkpoints.bert(tmp_path / "net")
    weights = load_file(path := tmp_path / "net/model.safetensors")
    save_file(
        {n: w * scale if "1.output.LayerNorm" in n else w.clone() for n, w in weights.items()}, path.with_name("new")
    )
    path.with_name("new").replace(path)
    assert "96 outputs are NaN or overflow float16" in meme.fails("featurize", table, "--encoder", "text:net")
    assert not list(tmp_path.rglob("*.h5"))


def test_batches_shrink_when_memory_runs_out(meme, table, monkeypatch):
    encode = Text.encode

    def small_device(self, modality, batch):
        if len(batch) > 5:
            raise torch.OutOfMemoryError
        return encode(self, modality, batch)

    monkeypatch.setattr(Text, "encode", small_device)
    assert meme("featurize", table, "--encoder", "text")["encoded"] == 96


def test_token_size_is_announced_and_checked(meme, table, monkeypatch, tmp_path):
    siglip = "clip:hf-hub:timm/ViT-B-16-SigLIP"
    assert "image tokens will take about 1.24MB" in meme.run("featurize", table, "--tokens", "--encoder", siglip).err
    usage = shutil.disk_usage(table)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=10**5))
    assert "of free space" in meme.fails("featurize", table, "--tokens", "--cache", "full")
    assert not list((tmp_path / "full").rglob("*.h5"))


@pytest.mark.parametrize(
    "encoder",
    ["clip:nobody/nothing", "text:./nowhere", "vgg:nobody/nothing", "frcnn:/nowhere.pth", "clip:ViT-B-16:openai"],
)
def test_a_checkpoint_that_cannot_be_had_is_named(meme, table, encoder):
    message = meme.fails("featurize", table, "--encoder", encoder)
    assert "Cannot get the checkpoint" in message and "To use a local copy" in message


def test_weights_are_never_filled_in_at_random(meme, table):
    assert "lacks weights" in meme.fails("featurize", table, "--encoder", "nli:FacebookAI/roberta-base")


def test_an_export_trains_on_a_laptop_without_images_or_weights(meme, roles, table, tmp_path):
    checkpoints.clip(tmp_path / "net")
    (roles / "images/3.png").unlink()
    encoded = meme("featurize", roles, "--encoder", "clip:net", "--allow-missing-images")["encoded"]
    meme("featurize", table, "--encoder", "clip:net")
    here = meme("train-head", roles, "--out", "here", "--epochs", 2)["comparison"][0]
    assert meme("cache", "export", roles, "--out", "packed")["entries"] == encoded
    shutil.copytree(roles / "annotations", tmp_path / "laptop/annotations")
    shutil.rmtree(roles), shutil.rmtree(tmp_path / "net"), shutil.rmtree(tmp_path / "cache")
    meme("cache", "merge", "packed")
    there = meme("train-head", "laptop", "--out", "there", "--epochs", 2)["comparison"][0]
    assert there["per_class"] == here["per_class"] and there["calibration_error"] == here["calibration_error"]
    assert meme("predict", "there", "laptop", "--out", "a.zip")["items"] == 8
    assert meme.run("evaluate", "there", "laptop").err.count("but the cache knows them") == 1
    write_lines(path := tmp_path / "laptop/annotations/train.jsonl", read_lines(path)[:40])
    meme("train-head", "laptop", "--out", "fewer", "--epochs", 1)


def test_another_data_set_with_the_same_file_names_gets_no_vectors(meme, table, tmp_path):
    meme("featurize", table)
    write_table(tmp_path / "other/val.csv", [["image", "text", "label"], ["img/1.png", "else", "x"]])
    assert "1 images" in meme.fails("featurize", "other")


def test_prune_keeps_what_a_grown_table_will_need(meme, claims, table):
    meme("featurize", claims, "--encoder", "nli")
    stores = meme("cache", "list")["stores"]
    with (claims / "train.csv").open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    rows.append(rows[0] | {"": "new", "claim": "a claim that came later"})
    write_table(claims / "train.csv", [list(rows[0]), *(row.values() for row in rows)])
    assert not meme("cache", "prune", "--keep", claims, "--yes")["plan"]
    assert meme("cache", "list")["stores"] == stores
    meme("cache", "prune", "--keep", table, "--yes")
    assert not sum(store["entries"] for store in meme("cache", "list")["stores"])


def test_prune_shows_and_asks(meme, roles, table, monkeypatch):
    meme("featurize", roles), meme("featurize", table, "--encoder", "clip", "--encoder", "text")

    def entries():
        return sum(store["entries"] for store in meme("cache", "list")["stores"])

    before = entries()
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    assert ".h5: " in meme.run("cache", "prune", "--keep", table).err and entries() == before
    meme("cache", "prune", "--keep", table, "--yes")
    assert entries() == 96 * 3
    meme("cache", "prune", "--encoder", "text", "--yes")
    assert entries() == 96 * 2 and meme("featurize", table)["encoded"] == 0


@pytest.mark.parametrize("damage", [lambda content: content[:-50], lambda content: content[:-9] + b"x" + content[-8:]])
def test_a_damaged_shard_is_named_unused_and_repaired(meme, table, tmp_path, damage):
    meme("featurize", table)
    before, shard = load_vectors(table).X, next(tmp_path.glob("cache/*/image-pooled/*.h5"))
    shard.write_bytes(damage(shard.read_bytes()))
    assert shard.name in meme.fails("cache", "verify")
    assert shard.name in meme.fails("train-head", table, "--out", "runs")
    assert shard.name in meme.run("featurize", table).err
    assert meme("cache", "verify")["ok"]
    np.testing.assert_allclose(load_vectors(table).X, before, atol=0.02)
