"""transformers can download compiled kernels and run them. No model of ours may."""

import json
import re
import shutil
from pathlib import Path

import pytest
from checkpoints import save_clip
from samples import table_data

import meme as package
from meme.finetune.text import CrossEncoder

KERNEL = "kernels-community/some-attention"


@pytest.fixture
def fetched(monkeypatch):
    asked = []

    def fetch(name, **_):
        asked.append(name)
        raise FileNotFoundError(name)

    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", fetch)
    return asked


def ask_for_a_kernel(folder):
    path = Path(folder, "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"attn_implementation": KERNEL}))


@pytest.mark.parametrize("pretrained", [True, False], ids=["checkpoint", "run"])
def test_a_configuration_cannot_ask_for_one(hub, fetched, pretrained):
    ask_for_a_kernel(folder := shutil.copytree(hub("FacebookAI/roberta-base"), Path("base")))
    network = CrossEncoder(CrossEncoder.Settings())
    network.load_base(folder, pretrained)
    assert not fetched and not network.base.use_kernels


def test_nor_can_the_text_tower_of_a_clip(meme, hub, fetched):
    import open_clip

    tower = str(shutil.copytree(hub("FacebookAI/roberta-base"), Path("tower").absolute()))
    config = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 32, "patch_size": 8, "head_width": 16},
        "text_cfg": {"hf_model_name": tower, "hf_tokenizer_name": tower, "context_length": 24},
    }
    save_clip(Path("clip"), open_clip.CustomTextCLIP(**config), config)
    ask_for_a_kernel(tower)
    assert meme("featurize", table_data(Path("few"), 2, 0, 0), "--encoder", "clip:clip")["encoded"] == 4
    assert not fetched


def test_every_model_of_transformers_is_made_in_one_file():
    """Elsewhere, only configurations and processors are read. The simulated CUDA tests what that file does."""
    root = Path(package.__path__[0])
    folders = [path.parent for path in root.glob("*/__init__.py")]
    making = re.compile(r"(?<!Config)(?<!Processor)\.from_(pretrained|config)\(")
    found = [path for folder in folders for path in folder.rglob("*.py") if making.search(path.read_text("utf-8"))]
    assert found == [root / "support" / "checkpoints" / "pretrained.py"]
