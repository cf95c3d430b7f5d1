"""How long a coder waits until a label is on disk, and what reading the labels costs, as the labels grow.

    python benchmarks/labels.py [--labels 3000 30000] [--cache FOLDER]

The corpus is short texts, a third more than the labels. The page's server is asked as a browser would ask it, while
its model refits and its table is written. Beside it stands a plain rewrite of the same table, synced to disk.
"""

import argparse
import csv
import json
import os
import random
import tempfile
import time
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
from run import cli

from meme import study
from meme.app import open_page

ANSWERS = 60
READING_SECONDS = 0.5
WORDS = ("mask", "lockdown", "vaccine", "zoom", "school", "office", "cat", "dog", "paper", "soap", "week", "news")


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
        file.flush()
        os.fsync(file.fileno())


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def seconds_of(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def make_study(folder, labels, cache):
    generator = random.Random(0)
    data, table = folder / "posts.csv", folder / "posts.labels.csv"
    write_rows(data, [{"id": row, "text": " ".join(generator.choices(WORDS, k=8))} for row in range(labels * 4 // 3)])
    study.suggest(data, labels, random=True, cache=cache)
    write_rows(table, [row | {"label": "yes" if "cat" in row["text"] else "no"} for row in read_rows(table)])
    study.estimate(data, cache=cache)
    return data, table


def waits_on_page(data, cache):
    with open_page(data, cache=cache) as page:
        page.prepare()

        def tell(action, **details):
            address = page.address.replace("/?", f"/label/{action}?")
            with urlopen(Request(address, json.dumps({"tab": "a", "coder": "Ann", **details}).encode())) as response:
                return json.load(response)

        state, waits = tell("setup", setup={"classes": ["yes", "no"]}), []
        for _ in range(ANSWERS):
            time.sleep(READING_SECONDS)
            started = time.perf_counter()
            state = tell("answer", key=state["card"]["key"], labels=["yes"], before=state["before"])
            waits.append(time.perf_counter() - started)
        return waits, seconds_of(lambda: tell("undo"))


def main(sizes, cache):
    print("| labels | a label, median | 95th percentile | plain rewrite | undo | `estimate` | from Python |")
    print("|---|---|---|---|---|---|---|")
    for labels in sizes:
        with tempfile.TemporaryDirectory() as folder:
            data, table = make_study(Path(folder), labels, cache)
            waits, undo = waits_on_page(data, cache)
            plain = seconds_of(lambda table=table: write_rows(table.with_name("plain.csv"), read_rows(table)))
            command = cli("estimate", data, *(["--cache", cache] if cache else [])).seconds
            call = seconds_of(lambda data=data: study.estimate(data, cache=cache))
        times = " | ".join(f"{1000 * seconds:.0f} ms" for seconds in (*np.percentile(waits, [50, 95]), plain, undo))
        print(f"| {labels:,} | {times} | {command:.1f} s | {call:.1f} s |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labels", type=int, nargs="+", default=[3000, 30_000])
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    main(given.labels, given.cache)
