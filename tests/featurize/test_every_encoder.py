"""What holds for every registered encoder, and for one that another package adds."""

import sys
from pathlib import Path

import numpy as np
import pytest
from samples import claims_data

from meme.cache import Cache
from meme.featurize import ENCODERS, featurize
from meme.featurize.encoders.base import Encoder
from meme.featurize.encoders.weights import encoder_class
from meme.featurize.inputs import outputs
from meme.support.checkpoints.layouts import file_names

pytestmark = pytest.mark.slow

PLUGIN = """
import json

import torch

from meme.featurize.catalog import EncoderKind
from meme.featurize.encoders.base import Encoder


class Letters(Encoder):
    def load(self, location):
        self.letters = json.loads(location.read_text())

    def encode(self, modality, batch):
        return {"pooled": torch.tensor([[float(text.count(letter)) for letter in self.letters] for text in batch])}


KIND = EncoderKind("letter_counts:Letters", "letters.json", ("text",))
"""


def stored(cache, fingerprint):
    """By output, every entry in the order of its key."""
    found = {}
    for output in cache.outputs(fingerprint):
        store = cache.store(fingerprint, output)
        found[output] = store.read(sorted(key.tobytes() for key in store.keys()))  # noqa: SIM118
    return found


@pytest.mark.parametrize("name", ENCODERS)
def test_it_stores_what_it_declares_whatever_the_batch(small_detector, hub, name, monkeypatch):
    kind = ENCODERS[name]
    assert issubclass(encoder_class(kind), Encoder)
    spec = f"frcnn:{hub('torchvision/frcnn') / 'frcnn.pth'}" if name == "frcnn" else name
    data = claims_data(Path("claims"), 1, 1, 0)
    if name in ("frcnn", "ocr"):  # These two are full size, so they get two images.
        data = Path("two.csv")
        data.write_text("image,label\n" + "".join(f"{path},x\n" for path in sorted(Path().rglob("*.png"))[:2]))

    def encode(cache):
        return featurize(data, [spec], tokens=True, precision="fp32", cache=cache)

    fingerprint = encode("together")["encoders"][0]["fingerprint"]
    assert encode("together")["encoded"] == 0
    together = stored(Cache("together"), fingerprint)
    if name == "vlm":  # Its source is the same network, and so has the same fingerprint.
        del together["image-pooled"], together["image-tokens"]
    assert set(together) == {f"{modality}-{output}" for modality in kind.reads for output in outputs(kind, True)}
    for output, entries in together.items():
        is_vector = output.partition("-")[2] in kind.vectors
        assert {entry.ndim for entry in entries} == {1 if is_vector else 2}
        assert len({entry.shape[-1] for entry in entries}) == 1

    monkeypatch.setattr(encoder_class(kind), "batch_size", dict.fromkeys(encoder_class(kind).batch_size, 1))
    encode("alone")
    one_by_one = stored(Cache("alone"), fingerprint)
    for output, entries in together.items():
        for alone, batched in zip(one_by_one[output], entries, strict=True):
            np.testing.assert_allclose(alone, batched, rtol=0.01, atol=0.01 * np.abs(batched).max(initial=0))


@pytest.mark.parametrize("name", [name for name, kind in ENCODERS.items() if "/" in kind.checkpoint])
def test_its_fingerprint_covers_its_weights_and_settings(hub, name):
    names = file_names(hub(ENCODERS[name].checkpoint.removeprefix("hf-hub:")))
    assert set(names) - set(ENCODERS[name].layout.files_read(names)) <= {"generation_config.json"}


def test_another_package_adds_one(meme, table, monkeypatch, tmp_path):
    (tmp_path / "letter_counts.py").write_text(PLUGIN)
    (tmp_path / "letters.json").write_text('["g", "b", "d"]')
    (installed := tmp_path / "letter_counts-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: letter-counts\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[meme.encoders]\nletters = letter_counts:KIND\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(vars(ENCODERS), "_entries")  # As in a new process.
    monkeypatch.delitem(sys.modules, "letter_counts", raising=False)

    fingerprint = meme("featurize", table, "--encoder", "letters")["encoders"][0]["fingerprint"]
    assert [1, 1, 2] in [entry.tolist() for entry in stored(Cache(), fingerprint)["text-pooled"]]  # the dog is bad
    meme("train-head", table, "--out", "runs", "--features", "letters", "--head", "linear")
    assert meme("predict", "runs", table, "--out", "a.csv", "--cache", "empty")["examples"] == 6


def test_the_names_in_released_caches_stay():
    released = {"clip-image": "clip", "vlm-image": "vlm", "resnet50": "cnn", "vgg": "cnn", "efficientnet": "cnn"}
    own = "clip text frcnn detr visualbert passages nli prompt vlm ner ocr"
    released |= {name: name for name in own.split()}
    assert {name: ENCODERS[name].cached_as for name in released} == released
