"""`image` and `clip` on the checkpoints of transformers and timm, against each library's own output."""

import json
from pathlib import Path

import checkpoints
import image_checkpoints
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from samples import picture, write_table

from meme.features import FeatureSet
from meme.featurize import Corpus, defaults, featurize
from meme.featurize.blocks import blocks
from meme.study.search import search

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hub")]

TEXTS = ["the dog is bad", "a cat"]
NET = Path("net")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def memes():
    picture(Path("0.png"), (200, 30, 30), 0, (90, 40))
    picture(Path("1.png"), (30, 30, 200), 1, (40, 70))
    write_table(Path("memes.csv"), [("image", "text"), *zip(["0.png", "1.png"], TEXTS, strict=True)])
    return Corpus.open("memes.csv")


def images():
    return [Image.open(f"{row}.png") for row in range(2)]


def stored(corpus, spec, field="image", preprocess="library"):
    """Each row's vector, and each row's tokens."""
    (encoder,) = corpus.encode([spec], tokens=True, precision="fp32", preprocess=preprocess)
    found = (each for output in ("pooled", "tokens") for each in blocks(corpus, encoder, output))
    return [block.entries(np.arange(len(corpus))) for block in found if block.slot.name == field]


def agree(ours, theirs, share=2e-3):
    for found, expected in zip(ours, theirs, strict=True):
        assert expected.abs().max() > 1e-3
        np.testing.assert_allclose(found, expected, atol=share * float(expected.abs().max()))


def library_output(model_class=transformers.AutoModel, **settings):
    inputs = transformers.AutoImageProcessor.from_pretrained(NET)(images(), return_tensors="pt", **settings)
    return model_class.from_pretrained(NET)(**inputs)


@pytest.mark.parametrize("write", [checkpoints.dinov2, image_checkpoints.resnet, image_checkpoints.bgr_vit])
def test_a_model_of_transformers(memes, write):
    write(NET)
    pooled, tokens = stored(memes, "image:net")
    expected = library_output()
    states = expected.last_hidden_state
    agree(pooled, expected.pooler_output.flatten(1))
    agree(tokens, states if states.ndim == 3 else states.flatten(2).mT)


@pytest.mark.parametrize("write", [checkpoints.dinov2, image_checkpoints.bgr_vit])
def test_by_default_the_whole_image_is_squashed(memes, write):
    write(NET)
    expected = library_output(size={"height": 32, "width": 32}, do_center_crop=False).last_hidden_state
    cropped = library_output().last_hidden_state
    assert (cropped - expected).abs().max() > 0.02 * expected.abs().max()
    agree(stored(memes, "image:net", preprocess="whole")[1], expected)


def test_a_pooler_is_used_only_if_the_checkpoint_has_it(memes):
    image_checkpoints.vit(NET)
    classifier = transformers.AutoModelForImageClassification.from_pretrained(NET).classifier
    pooled = torch.tensor(np.array(stored(memes, "image:net")[0])).float()
    agree(classifier(pooled), library_output(transformers.AutoModelForImageClassification).logits)

    image_checkpoints.vit(NET, "ViTModel")
    agree(stored(Corpus.open("memes.csv"), "image:net")[0], library_output().pooler_output)


@pytest.mark.parametrize(
    ("architecture", "settings", "shape"),
    [
        ("test_vit", {}, (101, 64)),
        ("swin_tiny_patch4_window7_224", {"embed_dim": 12, "depths": (1, 1, 1, 1)}, (49, 96)),
    ],
)
def test_a_transformer_of_timm(memes, architecture, settings, shape):
    checkpoints.cnn(NET, architecture, **settings)
    model = timm.create_model(f"local-dir:{NET}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = torch.stack([transform(image) for image in images()])
    pooled, tokens = stored(memes, "image:net")
    agree(pooled, model(pixels))
    agree(tokens, model.forward_features(pixels).reshape(2, *shape))


def test_a_checkpoint_of_timm_is_encoded_once_under_either_name(memes):
    assert featurize("memes.csv", ["resnet50:timm/efficientnet_b0.ra_in1k"])["encoded"] == 2
    assert featurize("memes.csv", ["image:timm/efficientnet_b0.ra_in1k"])["encoded"] == 0
    checkpoints.cnn(NET, "test_efficientnet")  # The same files under another name.
    assert featurize("memes.csv", ["image:net"])["encoded"] == 0


@pytest.mark.parametrize(("write", "spec"), [(checkpoints.dinov2, "image:net"), (image_checkpoints.clip, "clip:net")])
def test_the_processor_is_part_of_the_fingerprint(memes, write, spec):
    write(NET)
    first = featurize("memes.csv", [spec])["encoders"][0]["fingerprint"]
    (settings,) = NET.glob("*processor_config.json")
    settings.write_text(settings.read_text().replace('"do_normalize": true', '"do_normalize": false'))
    assert featurize("memes.csv", [spec])["encoders"][0]["fingerprint"] != first


def test_files_of_transformers_beside_open_clips_change_nothing(memes):
    checkpoints.clip(NET)
    first = featurize("memes.csv", ["clip:net"])["encoders"][0]["fingerprint"]
    image_checkpoints.vit(NET)
    assert featurize("memes.csv", ["clip:net"], cache="other")["encoders"][0]["fingerprint"] == first


@pytest.mark.parametrize("write", [image_checkpoints.clip, image_checkpoints.siglip, image_checkpoints.siglip2_naflex])
def test_a_dual_encoder_of_transformers(memes, write):
    write(NET)
    processor = transformers.AutoProcessor.from_pretrained(NET)
    length = processor.tokenizer.model_max_length
    inputs = processor(text=TEXTS, images=images(), padding="max_length", max_length=length, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(NET)(**inputs)

    def unit(vectors):
        return torch.nn.functional.normalize(torch.tensor(np.array(vectors)).float())

    pooled, tokens = stored(memes, "clip:net")
    agree(unit(pooled), expected.image_embeds)
    real = inputs.get("pixel_attention_mask", torch.ones(2, len(tokens[0]))).bool()
    agree(tokens, [row[kept] for row, kept in zip(expected.vision_model_output.last_hidden_state, real, strict=True)])
    agree(unit(stored(memes, "image:net")[0]), expected.image_embeds)
    pooled, tokens = stored(memes, "clip:net", "text")
    agree(unit(pooled), expected.text_embeds)
    agree(tokens[1:], [expected.text_model_output.last_hidden_state[1, : len(processor.tokenizer.encode(TEXTS[1]))]])

    (encoder,) = memes.encode(["clip-image:net"], precision="fp32", preprocess="library")
    agree(unit(memes.embed_images(encoder, images())), expected.image_embeds)
    agree(unit(memes.embed_texts(encoder, TEXTS)), expected.text_embeds)


def test_search_ranks_by_a_dual_encoders_own_logits(memes, monkeypatch):
    image_checkpoints.siglip(NET)
    monkeypatch.setitem(defaults.FOR_ENGLISH, "clip", str(NET.absolute()))
    names = [f"{row}.png" for row in range(6)]
    for row, name in enumerate(names):
        picture(Path(name), (50 * row, 250 - 40 * row, 120 * (row % 3)), row)
    write_table(Path("bare.csv"), [("image",), *zip(names, strict=True)])
    pictures = [Image.open(name) for name in names]
    processor = transformers.AutoProcessor.from_pretrained(NET)
    inputs = processor(text=TEXTS[:1], images=pictures, padding="max_length", return_tensors="pt")
    logits = transformers.AutoModel.from_pretrained(NET)(**inputs).logits_per_text[0]
    found = [Path(row["image"]).name for row in search("bare.csv", TEXTS[0])["results"]]
    assert found == [names[row] for row in logits.argsort(descending=True)]


@pytest.mark.parametrize("start", ["the cat " * 30, "<|endoftext|> "])
def test_the_end_of_a_caption_is_always_read(start):
    image_checkpoints.clip(NET)
    write_table(Path("texts.csv"), [("text",), (start + "good",), (start + "bad",)])
    (good, bad), _ = stored(Corpus.open("texts.csv"), "clip:net", "text", "whole")
    assert np.abs(good - bad).max() > 1e-2


def test_image_is_both_an_encoder_and_a_field():
    features = FeatureSet.parse("image=clip+image:some/net+image=image:other/net+cosine=image")
    assert [(each.spec.name, each.spec.checkpoint) for each in features.encoded] == [
        ("clip", None),
        ("image", "some/net"),
        ("image", "other/net"),
        ("image", None),
    ]
    assert [each.part for each in features.vectors] == ["image", None, "image"]
    assert FeatureSet.parse(str(features)) == features


def test_a_run_names_its_checkpoint_and_answers_from_it(meme, table):
    image_checkpoints.vit(Path("my-vit"))
    meme("featurize", table, "--encoder", "image", "--encoder", "image:my-vit")
    meme("train-head", table, "--out", "runs", "--head", "linear", "--features", "image", "--features", "image:my-vit")
    report = " ".join(meme.run("report", "runs").out.split())
    assert "on dinov2-small" in report and "on my-vit" in report
    (run,) = Path("runs").glob("*my-vit*")
    meme("predict", run, table, "--out", "cached.csv")
    meme("predict", run, table, "--out", "anew.csv", "--cache", "empty")
    assert Path("cached.csv").read_text() == Path("anew.csv").read_text()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("image:google/flan-t5-large", "reads an image model of transformers or timm"),
        ("image:HuggingFaceTB/SmolVLM-256M-Instruct", "This one is idefics3"),
        ("image:tests/clip", "not a folder with a config.json"),
        ("clip:facebook/dinov2-small", "This one is dinov2"),
        ("resnet50:facebook/dinov2-small", "use `image`"),
    ],
)
def test_another_kind_of_checkpoint_is_refused(meme, memes, spec, message):
    assert message in meme.fails("featurize", "memes.csv", "--encoder", spec)


def test_nothing_random_or_remote_is_run(meme, memes):
    command = ("featurize", "memes.csv", "--encoder", "image:net")
    image_checkpoints.vit(NET, "ViTMAEModel")
    assert "draws random numbers" in meme.fails(*command)

    image_checkpoints.vit(NET)
    config = json.loads((NET / "config.json").read_text())
    (NET / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    assert "lacks weights" in meme.fails(*command)

    (NET / "own.py").write_text("open('ran', 'w')")
    (NET / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    assert "needs code of its own" in meme.fails(*command)
    assert not Path("ran").exists()
