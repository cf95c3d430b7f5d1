"""Getting checkpoints from the hub, and knowing them again."""

import hashlib
import io
import json
import shutil
import sys
import threading
import time
from email.utils import formatdate
from pathlib import Path

import checkpoints
import numpy as np
import open_clip
import pytest
import torch
import transformers
from huggingface_hub import constants, snapshot_download
from local_hub import LocalHub
from samples import table_data, write_table

from meme.cache import Cache
from meme.support.checkpoints.hub import download
from meme.support.checkpoints.published import published
from meme.support.files import content_key, digest
from meme.support.retries import seconds_before_retry

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def online(hub, tmp_path, monkeypatch):
    """An empty hub cache, and a hub that holds `someone/net`."""
    with LocalHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        server.publish("someone/net", hub(MINILM))
        yield server
        server.shutdown()


@pytest.fixture
def few(tmp_path):
    return table_data(tmp_path / "few", train=12, val=6, test=0)


def pinned(meme, data, encoder, *more):
    return meme("featurize", data, "--encoder", encoder, *more)["encoders"][0]


def new_text():
    write_table(Path("new.csv"), [["text"], ["words that nobody has encoded"]])
    return "new.csv"


@pytest.mark.parametrize("fetched", [["config.json", "model.safetensors"], ["config.json"]])
def test_what_another_library_left_out_is_fetched(meme, online, hub, few, fetched):
    snapshot_download("someone/net", allow_patterns=fetched)
    shutil.rmtree("hub/models--someone--net/trees")  # Only whole downloads leave the list of files.
    online.downloaded.clear()
    assert pinned(meme, few, "text:someone/net")["weights"] == pinned(meme, few, f"text:{hub(MINILM)}")["weights"]
    assert sorted(fetched + online.downloaded) == sorted(path.name for path in hub(MINILM).iterdir())


def test_a_half_download_is_refused_offline_and_resumed_online(meme, online, few, monkeypatch):
    online.withheld = {"tokenizer_config.json"}
    assert "403" in meme.fails("featurize", few, "--encoder", "text:someone/net")
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert "not whole on this machine" in meme.fails("featurize", few, "--encoder", "text:someone/net")
    online.withheld = set()
    assert "Downloading someone/net (" in meme.run("featurize", few, "--encoder", "text:someone/net").err
    assert len(online.downloaded) == len(set(online.downloaded)) == 4
    online.refusals = [(500, {})]
    pinned(meme, few, "text:someone/net", "--cache", "another")
    assert online.refusals, "a whole snapshot needs no request"


def test_a_tokenizer_without_a_vocabulary_is_an_error(meme, hub, few):
    folder = shutil.copytree(hub(MINILM), Path("net"))
    transformers.BertTokenizer().save_pretrained(folder)
    assert "has only 5 tokens" in meme.fails("featurize", few, "--encoder", "text:net")


def test_a_busy_hub_is_asked_again_when_it_says(meme, online, few, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    online.refusals = [(429, {"Retry-After": "7"}), (503, {})]
    pinned(meme, few, "text:someone/net")
    assert waits == [7, 2]
    online.refusals = [(429, {})] * 9
    assert "429 Too Many Requests" in meme.fails("featurize", few, "--encoder", "text:someone/else")
    assert len(online.refusals) == 5


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (429, {"RateLimit": '"api";r=0;t=55', "RateLimit-Policy": '"fixed window";"api";q=500;w=300'}, [56]),
        (429, {"ratelimit": '"api";r=0;t=300', "Retry-After": "7"}, [301]),
        (429, {"RateLimit": '"api";r=12;t=55', "Retry-After": "7"}, [7]),
        (503, {"RateLimit": '"api";r=0;t=55'}, [1]),
        (429, {"RateLimit": "soon"}, [1]),
    ],
)
def test_the_hubs_rate_limit_is_waited_out(online, monkeypatch, status, headers, expected):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    online.refusals = [(status, headers)]
    assert (download("someone/net", None, weights=False) / "config.json").is_file()
    assert waits == expected


def test_retry_after_may_be_a_date_and_is_bounded():
    assert seconds_before_retry(503, formatdate(time.time() + 60, usegmt=True), 1) == pytest.approx(60, abs=10)
    assert seconds_before_retry(429, "86400", 1) is None
    assert seconds_before_retry(404, "1", 1) is None


def test_a_gated_model_comes_with_the_way_in(meme, online, few):
    online.refusals = [(401, {"X-Error-Code": "GatedRepo"})]
    message = meme.fails("featurize", few, "--encoder", "text:someone/net")
    assert "accept its terms at https://huggingface.co/someone/net" in message and "hf auth login" in message


def test_a_default_checkpoint_ignores_an_upstream_edit(meme, online, hub, few):
    online.publish(MINILM, hub(MINILM), published(MINILM).commit)
    checkpoints.bert(Path("edited"), seed=1)
    online.publish(MINILM, Path("edited"))
    default = pinned(meme, few, "text")
    assert default["revision"] == published(MINILM).commit
    assert default["weights"] == pinned(meme, few, f"text:{hub(MINILM)}")["weights"]


def test_a_timeout_that_means_for_ever_does_not_stop_a_download(meme, online, few, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 10**9)
    assert pinned(meme, few, "text:someone/net")["revision"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_received_model_asks_and_then_fetches_its_own_commit(meme, online, few, monkeypatch):
    pinned(meme, few, "text:someone/net")
    meme("train-head", few, "--out", "runs", "--features", "text", "--head", "linear")
    predict = ["predict", "runs", new_text(), "--overwrite", "--out"]
    meme(*predict, "here.csv")
    checkpoints.bert(Path("edited"), seed=1)
    online.publish("someone/net", Path("edited"))

    def receive():
        for folder in ("hub", "cache"):
            shutil.rmtree(folder, ignore_errors=True)
        online.downloaded.clear()

    receive()
    assert "pass --yes" in meme.fails(*predict, "there.csv")
    monkeypatch.setattr(sys, "stdin", Terminal("\n"))
    assert "someone/net" in meme.fails(*predict, "there.csv") and not online.downloaded
    for answer, options in (("y\n", []), ("", ["--yes"])):
        receive()
        monkeypatch.setattr(sys, "stdin", Terminal(answer))
        meme(*predict, "there.csv", *options)
        assert Path("there.csv").read_text() == Path("here.csv").read_text()


def test_only_the_files_that_are_read_count(meme, hub, few):
    folder = shutil.copytree(hub(MINILM), Path("net"))
    first = pinned(meme, few, "text:net")["fingerprint"]
    for unread in ("data_config.json", "notes.txt", "training_args.bin", "old.safetensors"):
        (folder / unread).write_text("{}")
    assert pinned(meme, few, "text:net", "--cache", "other")["fingerprint"] == first
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 8}')
    assert pinned(meme, few, "text:net")["fingerprint"] != first


def test_a_fingerprint_of_the_first_release_stays_valid(meme, hub, few):
    folder = shutil.copytree(hub(MINILM), Path("net"))
    (folder / "modules.json").write_text("[]")
    today = Path("cache", pinned(meme, few, "text:net")["fingerprint"])
    description = json.loads((today / "encoder.json").read_text())
    hashes = sorted(hashlib.sha256(path.read_bytes()).hexdigest()[:32] for path in folder.iterdir())
    description["identity"]["weights"] = digest(["", hashes])
    former = today.rename(today.with_name(digest(description["identity"])))
    assert former != today
    (former / "encoder.json").write_text(json.dumps(description))

    (folder / "data_config.json").write_text("{}")  # This laptop's copy has one more file.
    meme("train-head", few, "--out", "runs", "--features", "text:net", "--head", "linear")
    meme("predict", "runs", new_text(), "--out", "a.csv")
    grown = meme("featurize", table_data(Path("grown"), train=13, val=6, test=0), "--encoder", "text:net")
    assert grown["encoders"][0]["fingerprint"] == former.name and 0 < grown["encoded"] < 19


def test_a_bare_file_is_never_given_an_activation_by_guess(meme, hub, few, monkeypatch):
    settings = json.loads((hub("tests/clip") / "open_clip_config.json").read_text())["model_cfg"]
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", settings)
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny-quickgelu", settings | {"quick_gelu": True})
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", {"openai": {"quick_gelu": True}, "laion": {}})
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny-quickgelu", {"openai": {"quick_gelu": True}})
    file, text = hub("tests/clip") / "open_clip_model.safetensors", "the dog is bad 1"
    assert "clip:Tiny:TAG:" in meme.fails("featurize", few, "--encoder", f"clip:Tiny:{file}")
    for prefix, quick_gelu in (("Tiny:openai", True), ("Tiny-quickgelu", True), ("Tiny:laion", False)):
        fingerprint = pinned(meme, few, f"clip:{prefix}:{file}", "--precision", "fp32")["fingerprint"]
        (ours,) = Cache().store(fingerprint, "text-pooled").read([content_key(text)])
        model = open_clip.create_model("Tiny", str(file), force_quick_gelu=quick_gelu)
        with torch.no_grad():
            np.testing.assert_allclose(ours, model.encode_text(open_clip.tokenize([text], 24))[0], 6e-4, 1e-4)
