"""The page's threads share networks and a device."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from page_client import Client
from samples import roles_data, write_table
from torch.overrides import TorchFunctionMode

from meme.app import open_page
from meme.featurize import Corpus
from meme.featurize.encoders.text import Text
from meme.inference import predict
from meme.support import locks


@contextmanager
def meanwhile(work):
    """Repeats `work` in another thread, and gives its results so far. What it raises is raised at the end."""
    results, is_over = [], threading.Event()

    def repeat():
        while not is_over.is_set():
            results.append(work(len(results)))

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield results
        finally:
            is_over.set()
        repeating.result()


def test_searching_leaves_the_encoding_whole(hub, monkeypatch):
    """To count its tokens, a search turns padding off, which spoils a batch that has just turned it on."""
    from transformers import TokenizersBackend

    set_padding = TokenizersBackend.set_truncation_and_padding

    def dawdling(tokenizer, **settings):
        set_padding(tokenizer, **settings)
        is_encoding = threading.current_thread() is threading.main_thread()
        if bool(tokenizer.backend_tokenizer.padding) == is_encoding:
            time.sleep(0.02)  # The other thread now gets in.

    monkeypatch.setattr(TokenizersBackend, "set_truncation_and_padding", dawdling)
    monkeypatch.setattr(Text, "batch_size", {"text": 8})
    write_table(Path("memes.csv"), [["text"], *([f"the cat {'walks ' * (n % 7)}{n}"] for n in range(160))])
    with open_page("memes.csv") as served:
        client = Client(served.address)
        with meanwhile(lambda number: client.ask("select", q=f"a dog {number}")["total"]) as totals:
            served.prepare()
        assert not client.ask("status")["failures"]
        assert client.ask("select", q="a cat")["total"] == 160
    assert any(0 < total < 160 for total in totals), "a search is answered while the encoding goes on"


class Overlaps(TorchFunctionMode):
    """Notes, for the threads that enter it, each layer that began while another thread's was being computed."""

    def __init__(self):
        super().__init__()
        self.found, self._computing = [], threading.Lock()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.nn.functional.linear:
            if self._computing.acquire(blocking=False):
                time.sleep(0.001)
                self._computing.release()
            else:
                self.found.append(threading.current_thread().name)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("is_apples", [True, False])
def test_different_networks_take_turns_only_on_apples_gpu(meme, monkeypatch, is_apples):
    """The CPU stands in for it. A model answers, with an encoder and a fine-tuned network, beside a search."""
    data = roles_data(Path("roles"), 8, 4, 8)
    meme("featurize", data, "--encoder", "clip-image")
    meme("finetune", "text", data, "--out", "runs", "--features", "clip-image", "--epochs", 1, "--batch-size", 2)
    if is_apples:
        monkeypatch.setattr(locks, "_ONE_THREAD_AT_A_TIME", "cpu")
    corpus, overlaps = Corpus.open(data), Overlaps()
    (encoder,) = corpus.encode(["text"])

    def search(_):
        with overlaps:
            return corpus.embed_texts(encoder, ["a cat"])

    with meanwhile(search) as answers, overlaps:
        predict("runs", data, "answers.csv", cache="empty")
    assert answers and bool(overlaps.found) != is_apples


def test_a_thread_that_waits_goes_before_one_that_comes_back():
    shared, order = locks.FairLock(), []

    def search():
        with shared:
            order.append("search")

    with shared:
        (searching := threading.Thread(target=search)).start()
        while not shared._next.locked():
            time.sleep(0.001)
    with shared:
        order.append("next batch")
    searching.join()
    assert order == ["search", "next batch"]
