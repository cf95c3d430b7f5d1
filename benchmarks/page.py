"""How quickly `meme open` answers a search, and shows the next meme after a label, in Chromium.

    python benchmarks/page.py DATA [--cache FOLDER] [--labels 100]

`explore_scale.py FOLDER make` makes a cached corpus of 100,000 memes. The labels are arbitrary and are thrown away.
On a busy machine, only the server's CPU time means anything.
"""

import argparse
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

QUERIES = (
    "face mask",
    "a dog at a session",
    "empty shelves",
    "the weekend",
    "a politician",
    "toilet paper",
    "a cartoon",
)
READING_SECONDS = 0.5

# Milliseconds from an action until the page has changed, by the browser's clock.
TIMED = """([action, watched]) => new Promise((done) => {
  const started = performance.now();
  new MutationObserver(() => done(performance.now() - started)).observe(byId(watched), { childList: true });
  action.key ? document.body.dispatchEvent(new KeyboardEvent("keydown", { ...action, bubbles: true })) : go(action);
})"""


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def measure(name, page, server, actions, watched):
    times, cpus = [], []
    for action in actions:
        before = cpu_seconds(server)
        times.append(page.evaluate(TIMED, [action, watched]))
        cpus.append(cpu_seconds(server) - before)
        time.sleep(READING_SECONDS)
    median, slow = np.percentile(times, [50, 95])
    print(f"{name}: median {median:.0f} ms, 95th percentile {slow:.0f} ms; server's CPU {1000 * np.mean(cpus):.0f} ms")


def use(page, address, server, labels):
    page.goto(address)
    page.wait_for_selector("#cards li")
    print(f"{page.inner_text('#count')} shown after {cpu_seconds(server):.1f} s of CPU")
    page.wait_for_selector("#work", state="hidden", timeout=0)
    print(f"Ready after {cpu_seconds(server):.1f} s of CPU, in {server.memory_info().rss / 1e9:.1f} GB")
    searches = [{"q": f"{query} {ending}"} for ending in ("meme", "joke", "photo") for query in QUERIES]
    measure("Search", page, server, searches, "count")

    page.goto(f"{address}#/tab=label")
    page.get_by_label("Classes").fill("one\ntwo")
    page.get_by_label("Your name").fill("benchmark")
    page.keyboard.press("Enter")
    page.wait_for_selector("#session-id")
    keys = [{"key": str(key)} for key in np.random.default_rng(0).integers(1, 3, labels)]
    measure("Next meme", page, server, keys, "session-text")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--cache")
    parser.add_argument("--labels", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        command = [Path(sys.executable).with_name("meme"), "open", given.data, "--labels", f"{scratch}/labels.csv"]
        cache = ["--cache", given.cache] if given.cache else []
        server = psutil.Popen([*command, *cache, "--json"], stdout=subprocess.PIPE)
        try:
            address = json.loads(server.stdout.readline())["address"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            use(page, address, server, given.labels)
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()
