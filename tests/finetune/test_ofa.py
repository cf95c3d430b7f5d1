import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import FIXTURES

from meme.features import FeatureSet
from meme.featurize import Corpus
from meme.finetune.fitting import FamilyChoice
from meme.finetune.ofa import positions
from meme.finetune.ofa.classifier import load_weights
from meme.finetune.ofa.config import OfaConfig
from meme.finetune.ofa.model import OfaModel

SIZES = json.loads((FIXTURES / "ofa_shapes.json").read_text())


def build(size):
    return OfaModel(
        OfaConfig(**{k: v for k, v in SIZES[size]["config"].items() if k in OfaConfig.__dataclass_fields__})
    )


@pytest.mark.parametrize("size", SIZES)
def test_every_published_name_and_shape(size):
    positions.token_buckets(), positions.image_buckets()
    with torch.device("meta"):
        assert {name: list(tensor.shape) for name, tensor in build(size).state_dict().items()} == SIZES[size]["shapes"]


def test_bucket_check_values():
    assert positions.token_buckets()[[0, 1, 128, 129, 130, 200, 512, 1023], 0].tolist() == [
        255,
        256,
        383,
        384,
        384,
        411,
        468,
        510,
    ]
    assert positions.image_buckets()[[1, 1, 43, 0, 1, 0], [1, 2, 1, 1, 0, 0]].tolist() == [
        3444,
        3443,
        3527,
        6889,
        6890,
        6891,
    ]


def reference_weight(name, shape):
    if name in ("decoder.embed_tokens.weight", "decoder.output_projection.weight"):
        name = "encoder.embed_tokens.weight"
    noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) == 4:
        return noise / np.sqrt(np.prod(shape[1:]))
    return 1 + 0.1 * noise if len(shape) == 1 and not name.endswith(("bias", "running_mean")) else 0.2 * noise


@torch.no_grad()
def test_reference_logits_through_the_real_loader(tmp_path):
    model, reference = build("reference").eval(), np.load(FIXTURES / "ofa_reference.npz")
    state = {
        f"model.{name}": torch.tensor(reference_weight(name, tensor.shape)).float()
        if tensor.is_floating_point()
        else tensor
        for name, tensor in model.state_dict().items()
        if "num_batches_tracked" not in name
    }
    torch.save(state | {"model.encoder.version": torch.ones(1)}, tmp_path / "pytorch_model.bin")
    load_weights(model, tmp_path)
    source, target, image = (torch.tensor(reference[name]) for name in ("source", "target", "image"))
    np.testing.assert_allclose(model(source, target, image), reference["logits"], atol=1e-4)
    np.testing.assert_allclose(model(source, target), reference["logits_text_only"], atol=1e-4)
    encoded = model.encoder(source, model.encoder.embed_images(image), torch.tensor([True, False]))
    mixed = model.decoder.output_projection(model.decoder(target, encoded))
    np.testing.assert_allclose(mixed, [reference["logits"][0], reference["logits_text_only"][1]], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state, config: state.pop("encoder.pos_ln.bias"), "encoder.pos_ln.bias"),
        (lambda state, config: state.update(extra=torch.ones(1)), "extra"),
        (lambda state, config: state["decoder.embed_tokens.weight"].add_(1), "three copies"),
        (lambda state, config: config.update(normformer=False), "normformer"),
        (lambda state, config: state.update(code=Path()), "Cannot load"),
    ],
)
def test_loading_is_strict_and_comes_first(meme, hub, tmp_path, change, message):
    folder = shutil.copytree(hub("OFA-Sys/ofa-base"), tmp_path / "ofa")
    state, config = torch.load(folder / "pytorch_model.bin"), json.loads((folder / "config.json").read_text())
    change(state, config)
    torch.save(state, folder / "pytorch_model.bin"), (folder / "config.json").write_text(json.dumps(config))
    assert message in meme.fails("finetune", "ofa", "no-such-data", "--out", "runs", "--model", folder)


@torch.no_grad()
def test_seq2seq_sums_constrained_log_likelihoods_and_runs_the_stem_once_a_meme(hub, roles):
    corpus = Corpus.open(roles)
    data = corpus.data
    network = FamilyChoice.of("ofa", {"mode": "seq2seq", "image_size": 32}).pretrained().eval()
    network.add_head(data.schema.labels, [])
    network.bind(corpus, FeatureSet())
    prompt = f" what is the category of {data.queries[0]} between hero, villain and victim? {data.contexts[0]}"
    assert network.tokenizer.decode(network.prompts[0][1:]) == prompt
    seen = []
    network.base.encoder.embed_images.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    rows = np.flatnonzero(data.item_of < 6)
    ours = network(rows)
    assert len(seen[0]) == 6 < len(rows)
    source, expected = network.prompts[0], []
    for answer in network.answers:
        logits = network.base(torch.tensor([[*source, 2]]), torch.tensor([[*source, *answer[:-1]]]), seen[0][:1])[
            0, len(source) - 1 :
        ]
        allowed = [
            sorted({a[step] for a in network.answers if a[:step] == answer[:step]}) for step in range(len(answer))
        ]
        expected.append(sum(logits[s, answer[s]] - logits[s, allowed[s]].logsumexp(0) for s in range(len(answer))))
    torch.testing.assert_close(ours[0], torch.stack(expected), atol=1e-4, rtol=1e-4)
