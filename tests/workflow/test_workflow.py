import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from samples import roles_data

from meme.artifacts import Run, find_runs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SMALL = """
[recipe.every-head]
seeds = 1
epochs = 1
epoch_size = 16
[recipe.every-finetune]
seeds = 1
epochs = 1
epoch_size = 8
image_size = 32
[recipe.checkpoints]
clip = "tests/clip"
efficientnet = "timm/efficientnet_b0.ra_in1k"
finetune-ofa = "OFA-Sys/ofa-base"
"""


def test_the_paper_preset_checks_checkpoints_first_then_runs_whole(meme, hub, tmp_path):
    data = roles_data(tmp_path / "roles", 8, 4, 0)
    for image in sorted(data.glob("images/*"))[2:]:  # The detector is slow even with random weights.
        image.unlink()
    command = ["run", data, "--out", "out", "--preset", "paper", "--config", "a.toml", "--allow-missing-images"]
    Path("a.toml").write_text(SMALL + f'frcnn = "{hub("tests/clip") / "open_clip_model.safetensors"}"')
    assert "Cannot load the checkpoint" in meme.fails(*command) and not list(tmp_path.rglob("*.h5"))
    Path("a.toml").write_text(SMALL + f'frcnn = "{hub("torchvision/frcnn") / "frcnn.pth"}"')
    meme(*command)
    manifests = [run.manifest for run in find_runs(["out/runs"])]
    assert (
        sorted(m.name.split()[0] for m in manifests)
        == ["attention"] * 2 + ["mlp"] * 4 + ["ofa"] * 2 + ["visualbert"] * 2
    )
    assert {encoder.preprocess for m in manifests for encoder in m.encoders} == {"library"}
    assert meme("evaluate", "out", data)["examples"] >= 4


def test_the_paper_preset_for_claims(meme, claims, table):
    Path("a.toml").write_text("[recipe.every-finetune]\nepochs = 1\nepoch_size = 8")
    assert meme("run", claims, "--out", "out", "--preset", "paper", "--config", "a.toml")["validation"]["cross_fitted"]
    (tree,) = Run("out/model").members
    assert tree.manifest.settings["depth"] == 8 and tree.members[0].manifest.settings["family"] == "bigbird"
    assert "Rules of Decision tree" in Path("out/report.html").read_text()
    assert "nothing for classify data" in meme.fails("run", table, "--out", "other", "--preset", "paper")


@pytest.mark.parametrize("task", ["roles", "claims", "table"])
def test_the_best_preset_resumes_and_guards_its_folder(meme, request, task):
    data = request.getfixturevalue(task)
    command = ["run", data, "--out", "out", "--preset", "best"]
    first = meme(*command)["validation"]
    written = {path: path.stat().st_mtime_ns for path in Path("out/runs").rglob("*")}
    shutil.rmtree("out/model")
    assert meme(*command)["validation"] == first and first["score"] > 0.8
    assert written == {path: path.stat().st_mtime_ns for path in Path("out/runs").rglob("*")}
    assert "other settings" in meme.fails("run", data, "--out", "out")


def test_the_demo_ends_with_predictions_and_a_command_that_works(meme):
    finished = meme.run("demo")
    assert finished.status == 0 and "synthetic" in finished.out and "probability" in finished.out
    assert meme(*shlex.split(finished.out.splitlines()[-1])[1:], "--epochs", 1)["runs"]


def test_the_wheel_holds_every_source_file_and_no_other(tmp_path):
    folders = [path.parent for path in ROOT.glob("*/__init__.py")]
    sources = {
        ROOT / "cli.py",
        *(p for folder in folders for p in folder.rglob("*") if p.is_file() and p.suffix != ".pyc"),
    }
    copy = shutil.copytree(
        ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "meme-demo*")
    )
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", copy], check=True, capture_output=True)
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as wheel:
        assert {n for n in wheel.namelist() if ".dist-info" not in n} == {
            f"meme/{p.relative_to(ROOT).as_posix()}" for p in sources
        }


def test_help_imports_no_heavy_library():
    code = "import sys, meme.cli; print(sorted({'numpy', 'torch', 'h5py', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_another_versions_folder_is_refused_before_any_work(meme, table, monkeypatch):
    meme("run", table, "--out", "out")
    files = sorted(Path("out").rglob("*"))
    for module in ("training.plan", "workflow.run"):
        monkeypatch.setattr(sys.modules[f"meme.{module}"], "shared_code", lambda: ["other"])
    assert "another version of meme" in meme.fails("run", table, "--out", "out")
    assert sorted(Path("out").rglob("*")) == files
