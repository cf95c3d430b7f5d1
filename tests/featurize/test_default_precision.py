"""Where `meme run` encodes in int8 unasked, and where it does not."""

from pathlib import Path

import pytest
from samples import read_lines, write_lines

from meme.artifacts.run import Run
from meme.featurize.engine.local import Engine
from meme.support.device import has_int8_layers

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not has_int8_layers(), reason="It needs an x86 processor with AVX2."),
]


@pytest.fixture
def run(meme, roles):
    Path("one.toml").write_text('[recipe.roles.steps]\ntrees = false\nmlp = false\n"prompt-mlp" = false')

    def precisions(*options):
        options = ("--preset", "best", "--config", "one.toml", "--device", "cpu", "--overwrite", *options)
        meme("run", roles, "--out", "out", *options)
        (member,) = Run("out/model").members
        return {encoder.name: encoder.precision for encoder in member.manifest.encoders}

    return precisions


def test_only_the_listed_encoder_is_lossy_and_a_named_precision_wins(run):
    assert run() == {"prompt": "int8", "text": "fp32"}
    assert run("--precision", "fp32") == {"prompt": "fp32", "text": "fp32"}


def test_a_table_that_grew_keeps_its_exact_vectors(roles, run):
    run("--precision", "fp32")
    table = roles / "annotations/train.jsonl"
    first, *rest = read_lines(table)
    write_lines(table, [first | {"OCR": "a new caption"}, *rest])
    assert run()["prompt"] == "fp32"


def test_a_machine_without_int8_trains_and_answers_in_float32(meme, roles, run, monkeypatch):
    run()
    monkeypatch.setattr(Engine, "runs_int8_layers", lambda _: False)
    finished = meme.run("predict", "out", roles, "--out", "answers.csv")
    assert finished.status == 0 and "encoded in fp32" in finished.err
    assert run("--cache", "empty")["prompt"] == "fp32"
