"""The commands under CUDA's rules, in a simulation, against what they give on the CPU."""

from functools import partial
from pathlib import Path
from unittest import mock

import chat_checkpoints
import image_checkpoints
import numpy as np
import pytest
import torch
from samples import claims_data, read_csv, roles_data, table_data
from simulated_cuda import simulated_cuda
from sklearn.metrics.pairwise import cosine_similarity

from meme.artifacts import Run
from meme.cache import Cache
from meme.featurize import ENCODERS, featurize
from meme.finetune import FAMILIES, finetune
from meme.inference import evaluate, predict
from meme.study.search import search
from meme.support.device import DTYPES, describe_device, has_int8_layers
from meme.workflow.run import run

pytestmark = pytest.mark.slow

IN_FP16, IN_BF16, IN_FP32 = (("cuda", DTYPES[name]) for name in ("fp16", "bf16", "fp32"))


@pytest.fixture(scope="module")
def on_cuda(hub):
    with simulated_cuda() as call:
        yield call


def evaluated(expression):
    on_card = torch.arange(3.0, device="cuda")
    return repr(eval(expression, {"torch": torch, "on_card": on_card, "on_cpu": torch.arange(3.0)}))


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("on_card + on_cpu", "device"),
        ("torch.cat([on_cpu, on_card])", "device"),
        ("torch.nn.Linear(3, 1)(on_card)", "device"),
        ("on_cpu[on_card.long()]", "device"),
        ("on_card.numpy()", "(?i)numpy"),
        ("on_card[1:].sum().__array__()", "(?i)numpy"),
    ],
)
def test_the_simulation_refuses_what_a_card_would(on_cuda, expression, error):
    with pytest.raises((RuntimeError, TypeError), match=error):
        on_cuda(evaluated, expression)


def types_under_autocast():
    numbers = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda", torch.float16):
        return (numbers @ numbers).dtype, (numbers @ numbers).softmax(1).dtype


def test_the_simulation_has_cudas_autocast_and_leaves_this_process_alone(on_cuda):
    assert on_cuda(types_under_autocast).result == (torch.float16, torch.float32)  # The CPU's leaves softmax in half.
    assert on_cuda(evaluated, "(on_card[on_cpu.long()] * on_cpu[2]).cpu()").result == "tensor([0., 2., 4.])"
    assert not torch.cuda.is_available()


def entries(folder, fingerprint):
    """By output, the entries in the order of their keys."""
    cache = Cache(folder)
    stores = {output: cache.store(fingerprint, output) for output in cache.outputs(fingerprint)}
    return {output: store.read(sorted(map(bytes, store.keys()))) for output, store in stores.items()}


def assert_alike(found, expected, share):
    """In any order, since a key can hold the fingerprint of a source."""
    assert len(found) == len(expected)
    for entry in found:
        alike = [other for other in expected if other.shape == entry.shape]
        error = min(np.abs(entry.astype(float) - other).max(initial=0) for other in alike)
        assert error <= share * np.abs(entry).max(initial=0)


@pytest.mark.parametrize("name", ENCODERS)
def test_every_encoder_gives_the_cpus_numbers(on_cuda, hub, name):
    spec = f"frcnn:{hub('torchvision/frcnn') / 'frcnn.pth'}" if name == "frcnn" else name
    data = claims_data(Path("claims"), 1, 1, 0)
    if name in ("frcnn", "ocr"):  # These two are full size, so they get one image.
        data = Path("one.csv")
        data.write_text("image,label\nclaims/images/c1.png,x\n")
    assert_as_on_the_cpu(on_cuda, name, spec, data)


def assert_as_on_the_cpu(on_cuda, name, spec, data):
    (exact,) = featurize(data, [spec], tokens=True, device="cpu", cache="cpu")["encoders"]
    called = on_cuda(featurize, data, [spec], tokens=True, cache="cuda")
    (half,) = called.result["encoders"]

    if name == "ocr":  # Its networks are not torch's.
        assert half == exact
    else:
        assert half["precision"] == ENCODERS[name].half
        assert ("cuda", DTYPES[half["precision"]]) in called.layers
        assert IN_FP32 not in called.layers
    found, expected = entries("cuda", half["fingerprint"]), entries("cpu", exact["fingerprint"])
    assert found.keys() == expected.keys()
    if "image-boxes" in expected:  # Under random weights the regions' scores nearly tie, so rounding picks others.
        assert_alike(found["image-scores"], expected["image-scores"], 0.05)
        assert cosine_similarity(found["image-pooled"], expected["image-pooled"]).diagonal().min() > 0.95
        return
    for output in expected:
        assert_alike(found[output], expected[output], 0.05 if half["precision"] == "bf16" else 0.01)


OTHER_KINDS = {
    "image-vit": ("image", image_checkpoints.vit),
    "image-resnet": ("image", image_checkpoints.resnet),
    "clip": ("clip", image_checkpoints.clip),
    "clip-naflex": ("clip", image_checkpoints.siglip2_naflex),
    "prompt-packed": ("prompt", partial(chat_checkpoints.decoder, initializer_range=0.1)),
    "prompt-alone": ("prompt", partial(chat_checkpoints.decoder, model_type="bloom")),
    **{f"vlm-{kind}": ("vlm", chat_checkpoints.VISION_LANGUAGE[kind]) for kind in ("llava", "qwen2_vl", "qwen3_vl")},
}


@pytest.mark.parametrize(("name", "write"), OTHER_KINDS.values(), ids=OTHER_KINDS)
def test_so_does_every_kind_of_checkpoint(on_cuda, name, write):
    write(Path("net"))
    assert_as_on_the_cpu(on_cuda, name, f"{name}:net", roles_data(Path("roles"), 2, 1, 1))


def probabilities(path):
    return np.array([[float(cell) for name, cell in row.items() if name.startswith("p_")] for row in read_csv(path)])


def answers_on_both(on_cuda, model, data):
    """The probabilities from CUDA and from the CPU, each with an empty cache, and CUDA's layers."""
    layers = on_cuda(predict, model, data, "cuda.csv", cache="empty on cuda").layers
    predict(model, data, "cpu.csv", cache="empty on cpu", device="cpu")
    assert probabilities("cpu.csv").size
    return probabilities("cuda.csv"), probabilities("cpu.csv"), layers


@pytest.mark.parametrize(("preset", "make"), [("quick", table_data), ("best", roles_data)])
def test_run_and_predict(on_cuda, preset, make):
    data = make(Path("data"), 20, 10, 4)
    briefly = {"roles": {"steps": {name: {"epochs": 1} for name in ("mlp", "prompt-mlp")}}}  # They train on the CPU.
    called = on_cuda(run, data, "out", preset=preset, overrides=briefly if preset == "best" else None)
    assert IN_FP16 in called.layers
    runs = [Run(path).manifest for path in Path("out/runs").iterdir()]
    for encoder in (encoder for manifest in runs for encoder in manifest.encoders):
        assert encoder.precision == ENCODERS[encoder.name].half
    fine_tuned = [manifest.machine["device"] for manifest in runs if manifest.kind == "finetune"]
    assert fine_tuned == [on_cuda(describe_device, torch.device("cuda")).result] * (preset == "best")

    found, expected, layers = answers_on_both(on_cuda, "out", data)
    assert IN_FP16 in layers
    np.testing.assert_allclose(found, expected, atol=0.05)


def test_search(on_cuda):
    data = table_data(Path("data"), 8, 0, 0)
    asked = {"text": "the cat is good", "like": data / "img/1.png"}
    called = on_cuda(search, data, **asked, cache="cuda")
    found, expected = (
        {row["id"]: row["score"] for row in result["results"]}
        for result in (called.result, search(data, **asked, device="cpu", cache="cpu"))
    )
    assert called.layers == {IN_FP16}
    assert len(found) == 8 and found == pytest.approx(expected, abs=0.05)


SMALL = {
    "ofa": {"image_size": 32},
    "visualbert": {"features": "resnet50", "hidden": 32},
    "text": {"features": "resnet50"},
    "bigbird": {"max_length": 64},
}


@pytest.mark.parametrize(("family", "mode"), [(name, mode) for name, kind in FAMILIES.items() for mode in kind.modes])
def test_every_family_trains_and_answers(on_cuda, family, mode):
    data = claims_data(Path("data"), 5, 5, 2) if family == "bigbird" else roles_data(Path("data"), 4, 4, 2)
    featurize(data, ["resnet50"], tokens=True)
    settings = {"mode": mode, "epochs": 1, "learning_rate": 0.002, **SMALL.get(family, {})}
    called = on_cuda(finetune, family, data, "runs", **settings)
    assert IN_BF16 in called.layers and {device for device, _ in called.layers} == {"cuda"}
    found, expected, layers = answers_on_both(on_cuda, "runs", data)
    assert IN_FP32 in layers
    np.testing.assert_allclose(found, expected, atol=0.002)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_fine_tuning_follows_the_cpu_step_by_step(on_cuda, precision):
    """Without dropout, whose random numbers differ. fp16 is for older cards, and scales its gradients."""
    data = roles_data(Path("data"), 8, 4, 2)
    settings = {"epochs": 4, "learning_rate": 0.002, "gradient_checkpointing": True}
    found = on_cuda(losses_without_dropout, data, "cuda", precision=precision, **settings)
    expected = losses_without_dropout(data, "cpu", **settings)
    assert ("cuda", DTYPES[precision]) in found.layers
    assert expected[-1] < 0.9 * expected[0]
    assert found.result == pytest.approx(expected, rel=0.001 if precision == "fp32" else 0.05)


def losses_without_dropout(data, device, **settings):
    attention = torch.nn.functional.scaled_dot_product_attention
    with mock.patch.multiple(
        torch.nn.functional,
        dropout=lambda values, *_, **__: values,
        scaled_dot_product_attention=lambda *args, **kwargs: attention(*args, **kwargs | {"dropout_p": 0}),
    ):
        (trained,) = finetune("text", data, f"runs on {device}", device=device, **settings)
    return [epoch.loss for epoch in trained.manifest.history]


@pytest.mark.parametrize("name", ["text", "prompt"])
def test_a_model_of_int8_vectors_answers_as_on_the_cpu(on_cuda, meme, name):
    if name == "prompt" and not has_int8_layers():
        pytest.skip("It needs an x86 processor with AVX2.")
    data = table_data(Path("data"), 12, 6, 4)
    meme("featurize", data, "--encoder", name, "--precision", "int8", "--device", "cpu")
    meme("train-head", data, "--out", "runs", "--head", "linear")
    found, expected, layers = answers_on_both(on_cuda, "runs", data)
    np.testing.assert_array_equal(found, expected)
    assert {device for device, _ in layers} <= {"cpu"}
    assert on_cuda(evaluate, "runs", data, cache="empty").result["score"] == meme("evaluate", "runs", data)["score"]


def test_a_preset_that_took_int8_for_a_cpu_answers_on_the_card(on_cuda):
    if not has_int8_layers():
        pytest.skip("It needs an x86 processor with AVX2.")
    data = roles_data(Path("data"), 20, 10, 4)
    only_linear = {"roles": {"steps": {"trees": False, "mlp": False, "prompt-mlp": False}}}
    run(data, "out", preset="best", overrides=only_linear, device="cpu")
    assert on_cuda(predict, "out", data, "answers.csv", cache="empty").layers == {IN_FP32}


def test_a_laptop_and_a_card_go_on_from_each_others_vectors(on_cuda):
    def encoded(call, rows, cache):
        result = call(featurize, table_data(Path(str(rows)), rows, 0, 0), ["text"], cache=cache)
        (encoder,) = result["encoders"]
        return result["encoded"], encoder["precision"], encoder["filled_with"]

    def card(*args, **kwargs):
        return on_cuda(*args, **kwargs).result

    def laptop(function, *args, **kwargs):
        return function(*args, **kwargs, device="cpu")

    assert encoded(card, 20, "card first") == (20, "fp16", None)
    assert encoded(laptop, 21, "card first") == (1, "fp16", "fp32")
    assert encoded(card, 21, "card first") == (0, "fp16", "fp32")
    assert encoded(card, 22, "card first") == (2, "fp16", None)

    assert encoded(laptop, 20, "laptop first") == (20, "fp32", None)
    assert encoded(card, 21, "laptop first") == (1, "fp32", None)
    assert encoded(card, 60, "laptop first") == (60, "fp16", None)
