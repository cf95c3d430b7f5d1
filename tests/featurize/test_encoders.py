"""Stored outputs against each library's own model."""

import json

import checkpoints
import numpy as np
import onnx
import open_clip
import pytest
import timm
import torch
import transformers
from PIL import Image
from samples import claims_data, picture, roles_data, table_data, write_table

from meme.cache import Cache
from meme.cache.cache import default_folder
from meme.featurize import featurize
from meme.featurize.encoders.int8 import Int8Tower
from meme.featurize.encoders.int8_layers import Int8Linear
from meme.featurize.encoders.ocr.encoder import reading_order
from meme.featurize.inputs import split_passages
from meme.inference import load_vectors
from meme.support.device import has_int8_layers
from meme.support.files import content_key, file_key
from meme.tasks import load_dataset

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hub")]


@pytest.fixture
def few(tmp_path):
    return table_data(tmp_path / "few", train=3, val=2, test=0)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def stored(data, encoder, **settings):
    fingerprint = featurize(data, [encoder], tokens=True, precision="fp32", **settings)["encoders"][0]["fingerprint"]
    return lambda output, key: Cache().store(fingerprint, output).read([key])[0].astype(np.float32)


def cosine(ours, theirs):
    return float(torch.cosine_similarity(torch.as_tensor(ours).flatten(), torch.as_tensor(theirs).flatten(), 0))


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs.numpy(), rtol=3e-3, atol=2e-3 * float(theirs.abs().max()))
    assert cosine(ours, theirs) >= 0.9999


@pytest.mark.parametrize("name", ["tests/clip", "timm/ViT-B-16-SigLIP", "timm/ViT-B-16-SigLIP2"])
def test_clip(hub, few, name):
    model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{hub(name)}")
    read, path, text = stored(few, f"clip:{name}", preprocess="library"), few / "img/1.png", "the dog is bad 1"
    agree(read("image-pooled", file_key(path)), model.eval().encode_image(transform(Image.open(path))[None])[0])
    agree(
        read("text-pooled", content_key(text)),
        model.encode_text(open_clip.get_tokenizer(f"local-dir:{hub(name)}")([text]))[0],
    )
    assert len(read("text-tokens", content_key(text))) == (6 if name.endswith("SigLIP") else 7)
    assert len(read("image-tokens", file_key(path))) == (16 if name == "tests/clip" else 100)


def test_a_listed_architecture_gets_quickgelu_for_openai_weights(hub, few, monkeypatch):
    config = hub("tests/clip") / "open_clip_config.json"
    settings = json.loads(config.read_text())["model_cfg"]
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", settings)
    monkeypatch.setitem(
        open_clip.pretrained._PRETRAINED, "Tiny", {"openai": {"hf_hub": "tests/clip/", "quick_gelu": True}}
    )
    model = open_clip.create_model("Tiny", str(config.with_name("open_clip_model.safetensors")), force_quick_gelu=True)
    ours = stored(few, "clip:Tiny:openai")("text-pooled", content_key("the dog is bad 1"))
    np.testing.assert_allclose(
        ours, model.encode_text(open_clip.tokenize(["the dog is bad 1"], 24))[0], rtol=6e-4, atol=1e-4
    )


def test_by_default_nothing_is_cropped_or_cut(tmp_path):
    strip = Image.new("RGB", (40, 600), "white")
    strip.save(tmp_path / "a.png")
    strip.paste("red", (0, 0, 40, 60)), strip.save(tmp_path / "b.png")
    rows = [["a.png", "the cat " * 100 + "good", "x"], ["b.png", "the cat " * 100 + "bad", "y"]]
    write_table(tmp_path / "val.csv", [["image", "text", "label"], *rows])
    for preprocess, differ in (("library", False), ("whole", True)):
        featurize("val.csv", ["clip:tests/clip", "text"], preprocess=preprocess, cache=preprocess)
        found = load_vectors("val.csv", "clip:tests/clip+text", split="val", cache=preprocess)
        assert [bool(np.ptp(found.X[:, columns], axis=0).max() > 1e-3) for columns in found.columns.values()] == [
            differ
        ] * 3


def test_text(hub, few):
    folder, text = hub("sentence-transformers/all-MiniLM-L6-v2"), "the dog is bad 1"
    states = transformers.AutoModel.from_pretrained(folder)(**checkpoints.tokenizer()(text, return_tensors="pt"))[0][0]
    read = stored(few, "text")
    agree(read("text-pooled", content_key(text)), states.mean(0))
    agree(read("text-tokens", content_key(text)), states)


@pytest.mark.parametrize(
    ("architecture", "settings"), [("test_resnet", {}), ("test_efficientnet", {}), ("vgg11", {"mlp_ratio": 0.01})]
)
def test_cnn(few, tmp_path, architecture, settings):
    checkpoints.cnn(tmp_path / "net", architecture, **settings)
    model, path = (
        timm.create_model(f"local-dir:{tmp_path / 'net'}", pretrained=True, num_classes=0).eval(),
        few / "img/1.png",
    )
    config = timm.data.resolve_model_data_config(model)
    pixels = timm.data.create_transform(**config)(Image.open(path))[None]
    read = stored(few, f"resnet50:{tmp_path / 'net'}", preprocess="library")
    agree(read("image-pooled", file_key(path)), model(pixels)[0])
    agree(read("image-tokens", file_key(path)), model.forward_features(pixels)[0].flatten(1).T)
    squashed = timm.data.create_transform(**config | {"crop_mode": "squash", "crop_pct": 1})(Image.open(path))[None]
    assert cosine(stored(few, f"resnet50:{tmp_path / 'net'}")("image-pooled", file_key(path)), model(squashed)) > 0.9999


def test_detr(hub, few):
    folder, path = hub("facebook/detr-resnet-50"), few / "img/1.png"
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    found = transformers.AutoModelForObjectDetection.from_pretrained(folder)(
        **processor(Image.open(path), return_tensors="pt")
    )
    expected = processor.post_process_object_detection(found, threshold=0, target_sizes=[(1, 1)])[0]
    best, read = expected["scores"].argsort(descending=True)[:36], stored(few, "detr", preprocess="library")
    agree(read("image-scores", file_key(path))[:, 0], expected["scores"][best])
    agree(read("image-boxes", file_key(path)), expected["boxes"][best].clamp(0, 1))
    agree(read("image-tokens", file_key(path)), found.last_hidden_state[0, best])


def test_frcnn_keeps_the_best_regions_even_where_nothing_is_detected(hub, tmp_path):
    from torchvision.models.detection import fasterrcnn_resnet50_fpn
    from torchvision.transforms.functional import to_tensor

    picture(path := tmp_path / "a.png", (90, 120, 200), 0, (416, 416))
    write_table(tmp_path / "val.csv", [["image", "label"], ["a.png", "x"]])
    weights = hub("torchvision/frcnn") / "frcnn.pth"
    model = fasterrcnn_resnet50_fpn(
        weights_backbone=None, min_size=416, rpn_post_nms_top_n_test=300, box_score_thresh=0
    ).eval()
    model.load_state_dict(torch.load(weights))
    best = model([to_tensor(Image.open(path))])[0]["scores"].max()
    read = stored("val.csv", f"frcnn:{weights}")
    scores, boxes = read("image-scores", file_key(path))[:, 0], read("image-boxes", file_key(path))
    assert scores[0] == pytest.approx(float(best), rel=0.01) and (np.diff(scores) <= 0).all()
    assert read("image-tokens", file_key(path)).shape == (36, 1024) and (boxes[:, :2] < boxes[:, 2:]).all()
    state = torch.load(weights)
    state["rpn.head.bbox_pred.bias"][:] = -50  # Every proposal shrinks to nothing.
    torch.save(state, tmp_path / "blind.pth")
    assert stored("val.csv", f"frcnn:{tmp_path / 'blind.pth'}")("image-boxes", file_key(path)).tolist() == [
        [0, 0, 1, 1]
    ]


def test_visualbert_and_its_key(hub, meme, few):
    text, image = "the dog is bad 1", file_key(few / "img/1.png")
    encoder = meme("featurize", few, "--encoder", "visualbert", "--precision", "fp32")["encoders"][0]
    source = meme("featurize", few, "--encoder", "vgg", "--precision", "fp32")["encoders"][0]["fingerprint"]
    grid = torch.tensor(Cache().store(source, "image-tokens").read([image])[0]).float()[None]
    model = transformers.VisualBertModel.from_pretrained(hub("uclanlp/visualbert-vcr-coco-pre"))
    expected = model(**checkpoints.tokenizer()(text, return_tensors="pt"), visual_embeds=grid).pooler_output[0]
    agree(
        Cache()
        .store(encoder["fingerprint"], "grounded-pooled")
        .read([content_key(text, image, source)])[0]
        .astype("f"),
        expected,
    )
    assert "takes visual features of 512 numbers, but its source gives 32" in meme.fails(
        "featurize", few, "--encoder", "visualbert@detr"
    )


def test_entailment_and_prompt(hub, tmp_path):
    data = load_dataset(roles_data(tmp_path / "roles", 3, 2, 1))
    text, entity = data.contexts[0], data.queries[0]
    words = transformers.AutoTokenizer.from_pretrained(hub("facebook/bart-large-mnli"))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(hub("facebook/bart-large-mnli"))
    logits = model(words(text, f"{entity} is good.", return_tensors="pt")["input_ids"]).logits[0]
    agree(stored(data.path, "nli")("probe-verdict", content_key(text, f"{entity} is good.")), logits.log_softmax(0))
    question = data.task.question.format(context=text, query=entity)
    words = transformers.AutoTokenizer.from_pretrained(hub("google/flan-t5-large"))
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(hub("google/flan-t5-large"))
    found = model(
        words(question, return_tensors="pt")["input_ids"],
        decoder_input_ids=torch.tensor([[0]]),
        output_hidden_states=True,
    )
    read = stored(data.path, "prompt")
    answer = model.decoder.final_layer_norm(found.decoder_hidden_states[2])[0, 0]
    agree(read("question-answer", content_key(question, entity)), answer)
    place = max(index for index, piece in enumerate(words.tokenize(question)) if piece == f"▁{entity}")
    agree(read("question-subject", content_key(question, entity)), found.encoder_last_hidden_state[0, place])


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        (name, "bf16")
        for name in ("clip", "text", "resnet50", "frcnn", "detr", "visualbert", "passages", "nli", "prompt", "vlm")
    ]
    + [(name, "fp16") for name in ("clip", "text", "passages", "nli")],
)
def test_half_precision_is_near_full(hub, tmp_path, small_detector, name, precision):
    data = claims_data(tmp_path / "claims", 1, 1, 0) if name != "frcnn" else table_data(tmp_path / "one", 0, 1, 0)
    spec = f"frcnn:{hub('torchvision/frcnn') / 'frcnn.pth'}" if name == "frcnn" else name
    found = []
    for each in ("fp32", precision):
        featurize(data, [spec], precision=each, cache=tmp_path / each)
        found.append(np.nan_to_num(load_vectors(data, spec, split="val", cache=tmp_path / each).X))
    assert cosine(*found) > (0.9 if name == "frcnn" else 0.98)  # Rounding can change which regions are kept.


def test_passages_cover_the_document():
    document = "Short one. " + "word " * 120 + "\nA last line"
    assert [len(passage.split()) for passage in split_passages(document)] == [52, 50, 20, 3]
    assert " ".join(split_passages(document)).split() == document.split()


def test_reading_order():
    def box(x, y):
        return [[x, y], [x + 40, y], [x + 40, y + 20], [x, y + 20]]

    boxes = np.array([box(0, 60), box(50, 0), box(0, 4), box(50, 58)])
    assert reading_order(boxes, ["c", "b", "a", "d"]) == "a b\nc d"


@pytest.mark.parametrize("encoder", ["clip", "clip:tests/clip", "text"])
def test_int8_is_near_and_has_its_own_fingerprint(few, encoder):
    results = [featurize(few, [encoder], device="cpu", precision=each, cache=each) for each in ("fp32", "int8")]
    assert results[0]["encoders"][0]["fingerprint"] != results[1]["encoders"][0]["fingerprint"]
    exact, rough = (load_vectors(few, encoder, cache=precision) for precision in ("fp32", "int8"))
    assert all(cosine(exact.X[:, part], rough.X[:, part]) > 0.98 for part in exact.columns.values())
    assert not np.array_equal(exact.X, rough.X)
    # AVX2 adds two products of a weight and a byte in 16 bits. Other processors would not show an overflow.
    stored = [weight for path in default_folder().glob("int8/*.onnx") for weight in onnx.load(path).graph.initializer]
    signed = [onnx.numpy_helper.to_array(weight) for weight in stored if weight.data_type == onnx.TensorProto.INT8]
    assert 2 * 255 * max(np.abs(weights.astype(int)).max() for weights in signed) < 2**15


def test_int8_keeps_ordinary_tokens_beside_a_huge_one_and_an_empty_one():
    class Tower(torch.nn.Linear):
        def forward(self, tokens):
            return (torch.cat([tokens @ half.T for half in self.weight.chunk(2)], -1),)

    torch.manual_seed(0)
    tower, tokens = Tower(64, 256), torch.randn(1, 6, 64) * torch.tensor([1, 1, 1, 1, 1e4, 0])[:, None]
    rough = Int8Tower(tower, "outliers")
    found, exact = rough(tokens)[0][0], tower(tokens)[0][0]
    assert torch.cosine_similarity(found[:5], exact[:5]).min() > 0.999
    assert not found[5].any()
    assert "MatMul" not in {node.op_type for node in onnx.load(rough.path).graph.node}


@pytest.mark.skipif(not has_int8_layers(), reason="It needs an x86 processor with AVX2.")
@pytest.mark.parametrize("encoder", ["nli", "prompt"])
def test_int8_layers_are_near_and_keep_tokens_apart(tmp_path, encoder):
    data = roles_data(tmp_path / "roles", 3, 2, 1)
    for precision in ("fp32", "int8"):
        featurize(data, [encoder], device="cpu", precision=precision, cache=precision)
    exact, rough = (load_vectors(data, encoder, cache=precision).X for precision in ("fp32", "int8"))
    assert cosine(exact - exact.mean(0), rough - exact.mean(0)) > 0.95 and not np.array_equal(exact, rough)

    torch.manual_seed(0)
    layer, tokens = torch.nn.Linear(64, 32), torch.randn(1, 6, 64) * torch.tensor([1, 1, 1, 1, 1e4, 0])[:, None]
    assert torch.cosine_similarity(Int8Linear(layer)(tokens), layer(tokens), -1).min() > 0.999

    # As in a feed-forward block's output layer: a huge channel that the weights hardly read.
    tokens = torch.randn(50, 64) + 100 * torch.eye(64)[0]
    layer.weight.data[:, 0] = 0
    plainly_rounded = layer((tokens / 100 * 127).round() * 100 / 127)
    errors = [(found - layer(tokens)).norm() for found in (Int8Linear(layer)(tokens), plainly_rounded)]
    assert errors[0] < errors[1]
