import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import sentencepiece
import torch
from reloading import assert_reloads
from samples import claims_data, roles_data

from meme.artifacts import Run
from meme.features import FeatureSet
from meme.featurize import Corpus
from meme.finetune import FAMILIES, finetune, loop
from meme.finetune.fitting import FamilyChoice
from meme.support.device import _OneDnnLinear, computing
from meme.support.errors import MemeError
from meme.training.examples import development
from meme.training.search import Search

pytestmark = pytest.mark.slow

FAST = ["--learning-rate", 0.002, "--batch-size", 8]


@pytest.mark.parametrize(
    "arguments",
    [
        ["ofa", "--mode", "head", "--image-size", 32, "--epochs", 5, "--gradient-checkpointing"],
        ["ofa", "--mode", "seq2seq", "--image-size", 32, "--epochs", 4],
        ["visualbert", "--mode", "mlp", "--features", "resnet50", "--epochs", 8, "--hidden", 32],
        ["visualbert", "--mode", "attention", "--features", "resnet50", "--epochs", 8, "--hidden", 32],
        ["text", "--features", "resnet50", "--epochs", 12, "--gradient-checkpointing"],
    ],
    ids=lambda arguments: f"{arguments[0]}-{arguments[2]}",
)
def test_a_task_that_needs_the_image_is_learned_and_reloads(meme, tmp_path, arguments):
    data = roles_data(tmp_path / "roles", telling_text=False, bystanders=False)
    (data / "images/70.png").unlink()
    meme("featurize", data, "--encoder", "resnet50", "--tokens", "--allow-missing-images")
    run = Run(meme("finetune", arguments[0], data, "--out", "runs", *FAST, *arguments[1:])["runs"][0]["path"])
    assert run.score > 0.85
    assert_reloads(run, data)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize(("family", "mode"), [(name, mode) for name, kind in FAMILIES.items() for mode in kind.modes])
def test_mixed_precision_gives_nearly_the_same_gradients(meme, request, family, mode, precision):
    path = request.getfixturevalue("claims" if family == "bigbird" else "roles")
    names = "resnet50" if family == "visualbert" else ""
    corpus = development(Corpus.open(path))
    data, features = corpus.data, FeatureSet.parse(names)
    features = features.pinned(corpus.encode(features.specs, tokens=True))
    torch.manual_seed(0)
    small = {"visualbert": {"hidden": 32}, "ofa": {"image_size": 32}}.get(family, {})
    network = FamilyChoice.of(family, {"mode": mode, **small}).pretrained()
    network.add_head(data.schema.labels, [block.store.width for block in network.image_blocks(corpus, features)])
    network.eval().bind(corpus, features)

    def gradients(precision):
        network.zero_grad()
        with computing(network.device, precision):
            loss = torch.nn.functional.cross_entropy(network(np.arange(2)).float(), torch.tensor(data.targets.y[:2]))
        loss.backward()
        return torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None])

    assert torch.cosine_similarity(gradients(precision), gradients("fp32"), 0) > 0.9


@pytest.mark.parametrize("mode", ["joint", "pair"])
def test_a_text_run_outlives_its_checkpoint_and_joins_an_ensemble(meme, hub, roles, mode):
    shutil.copytree(hub("FacebookAI/roberta-base"), "base")
    finished = meme.run(
        "finetune", "text", roles, "--out", "runs", "--model", "base", "--mode", mode, *FAST, "--epochs", 10
    )
    assert "Training will take about" in finished.err
    shutil.rmtree("base")
    meme("train-head", roles, "--out", "runs", "--head", "linear", "--features", "words")
    assert len(meme("ensemble", "runs", "--out", "model", "--cutoff", 0.9)["members"]) == 2
    assert meme("evaluate", "model", roles)["score"] > 0.9
    assert len(meme("report", "runs")["comparison"]) == 2


@pytest.mark.parametrize("task", ["table", "claims"])
def test_text_serves_every_task(meme, request, task):
    data = request.getfixturevalue(task)
    view = ["--view", "text"] * (task == "claims")
    assert meme("finetune", "text", data, "--out", "runs", *FAST, "--epochs", 10, *view)["runs"][0]["score"] > 0.9
    assert meme("predict", "runs", data, "--out", "a.csv")["examples"] in (5, 6)


def test_bigbird_learns_from_distant_context_and_feeds_the_tree(meme, tmp_path):
    data = claims_data(tmp_path / "claims", train=40, val=20, filler=78, emphasis=25)
    run = Run(
        meme(
            "finetune",
            "bigbird",
            data,
            "--out",
            "runs",
            *FAST[:2],
            "--batch-size",
            4,
            "--epochs",
            8,
            "--max-length",
            672,
        )["runs"][0]["path"]
    )
    assert run.score > 0.9 and run.manifest.schema.labels == ("Support", "Insufficient", "Refute")
    assert_reloads(run, data)
    meme("featurize", data, "--encoder", "resnet50")
    meme("train-head", data, "--head", "tree", "--entailment", "runs", "--out", "tree")
    assert meme("evaluate", "tree", data)["score"] > 0.9


def test_bigbird_stays_sparse_cuts_only_the_document_and_spares_numpys_generator(hub, tmp_path):
    corpus = Corpus.open(claims_data(tmp_path / "claims", 5, 5, 1))
    data = corpus.data
    data.items[0].texts |= {"claim": "cat " * 900, "document": "dog " * 900}
    network = FamilyChoice.of("bigbird", {"epochs": 1}).pretrained()
    network.add_head(data.schema.labels, [])
    network.bind(corpus, FeatureSet())
    seen = []
    network.base.register_forward_pre_hook(lambda _, __, given: seen.extend(given["input_ids"]), with_kwargs=True)
    np.random.seed(5)
    loop.ResumableLoop(network, data, data.rows("train"), 0, Search(), tmp_path / "saved").run()
    assert np.random.random() == np.random.RandomState(5).random()
    assert network.base.attention_type == "block_sparse"
    cat, dog = network.tokenizer.convert_tokens_to_ids(["▁cat", "▁dog"])
    longest = max(seen, key=torch.count_nonzero)
    assert ((longest == cat).sum(), (longest == dog).sum()) == (900, 1396 - 903)


@pytest.mark.parametrize("stop_at", [3, 7])
def test_an_interrupted_run_ends_as_an_unbroken_one(hub, roles, monkeypatch, stop_at):
    settings = {
        "epochs": 3,
        "batch_size": 8,
        "accumulate": 2,
        "learning_rate": 1e-3,
        "sampler": "short-cycle",
        "device": "cpu",  # A GPU's sums vary from run to run.
    }
    (unbroken,) = finetune("text", roles, "a", **settings)
    step, steps = loop.ResumableLoop.take_step, []

    def interrupted(self, batches):
        steps.append(self.step)
        if len(steps) == stop_at + 1:
            raise KeyboardInterrupt
        step(self, batches)

    monkeypatch.setattr(loop.ResumableLoop, "take_step", interrupted), monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        finetune("text", roles, "b", **settings)
    (resumed,) = finetune("text", roles, "b", **settings)
    assert steps[stop_at + 1] == stop_at and resumed.manifest.checksums == unbroken.manifest.checksums
    assert list(resumed.path.parent.iterdir()) == [resumed.path]


def test_frozen_layers_stay_and_patience_stops(hub, roles):
    (run,) = finetune("text", roles, "runs", freeze=1, epochs=2, learning_rate=1e-3)
    before = dict(FamilyChoice.of("text", {}).pretrained().named_parameters())
    moved = {
        name for name, tensor in before.items() if (run.weights()[f"network/{name}"] != tensor.detach().numpy()).any()
    }
    assert any("layer.1." in name for name in moved) and not any(
        "layer.0." in name or "word_emb" in name for name in moved
    )
    assert len(finetune("text", roles, "runs", epochs=9, patience=2, learning_rate=0.0)[0].manifest.history) == 3


def test_batches_hold_like_lengths_and_whole_memes():
    items = np.arange(512) // 4
    batches = loop.bucketed(np.arange(512), items, items % 2 * 100 + 1, 32, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(512))
    assert all(len(set(items[batch])) == 8 and len(set(items[batch] % 2)) == 1 for batch in batches)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_model_is_checked_before_anything_else(meme, family):
    message = meme.fails("finetune", family, "no-such-data", "--out", "runs", "--model", "nobody/nothing")
    assert "nobody/nothing" in message and "--model /path/to/folder" in message


def test_a_checkpoint_of_another_family_is_refused(meme, claims):
    assert "big_bird is needed" in meme.fails(
        "finetune", "bigbird", claims, "--out", "runs", "--model", "FacebookAI/roberta-base"
    )


def test_rerouted_layers_give_the_same_values_and_gradients():
    torch.manual_seed(0)
    layer, inputs, found = torch.nn.Linear(256, 512), torch.randn(4, 64, 256, requires_grad=True), []
    for mode in (nullcontext(), _OneDnnLinear()):
        with mode:
            output = layer(inputs)
        found.append((output, *torch.autograd.grad(output.square().mean(), [inputs, *layer.parameters()])))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("precisions", [("bf16", "fp16"), ("fp16", "bf16")])
def test_a_run_resumes_on_a_card_of_another_precision(meme, roles, monkeypatch, precisions):
    command = ["finetune", "text", roles, "--out", "runs", "--epochs", 2, "--epoch-size", 16, "--batch-size", 8]
    step = loop.ResumableLoop.take_step

    def interrupted(self, batches):
        if self.step == 2:
            raise MemeError("stopped")
        step(self, batches)

    with monkeypatch.context() as first_card:
        first_card.setattr(loop, "training_precision", lambda *_: precisions[0])
        first_card.setattr(loop.ResumableLoop, "take_step", interrupted)
        assert "stopped" in meme.fails(*command)
    monkeypatch.setattr(loop, "training_precision", lambda *_: precisions[1])
    finished = meme.run(*command)
    assert finished.status == 0 and "Resuming at step 2." in finished.err and "Fine-tuning on " in finished.err


def test_running_out_of_memory_gets_advice(meme, roles, monkeypatch):
    monkeypatch.setattr(loop.ResumableLoop, "backward", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    message = meme.fails("finetune", "text", roles, "--out", "runs", "--batch-size", 8, "--accumulate", 3)
    assert "ran out of memory" in message and "--batch-size 4 --accumulate 6, --gradient-checkpointing" in message


def test_bigbird_reads_a_line_break_as_a_space(hub):
    pieces = sentencepiece.SentencePieceProcessor(str(hub("google/bigbird-roberta-base") / "spiece.model"))
    assert pieces.unk_id() in pieces.encode("the hero\nsaves")
    (encoding,) = FamilyChoice.of("bigbird", {}).pretrained().tokenised(["the hero\r\n\nsaves\tthe town"])
    assert encoding.ids[1:-1] == pieces.encode("the hero saves the town")
