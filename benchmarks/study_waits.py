"""Times each question about a corpus, as a command and as a call in a process that has asked before.

python benchmarks/study_waits.py TABLE [--cache FOLDER]

TABLE has no labels and is already encoded. `explore_scale.py FOLDER make` makes one of any size.
The labels that `suggest` and `estimate` read are arbitrary, and are thrown away.
"""

import argparse
import csv
import random
import tempfile
import time
from functools import partial
from pathlib import Path

from run import cli

from meme import study

LABELLED = 300
QUERY = "empty shelves"


def label_some(table, labels, cache):
    drawn = study.suggest(table, LABELLED, random=True, out=labels, cache=cache)["rows"]
    rng = random.Random(0)
    with labels.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(drawn[0]))
        writer.writeheader()
        writer.writerows(row | {"label": rng.choice(["one", "two"])} for row in drawn)


def second_call(call):
    call()
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def main(table, cache, scratch):
    labels = scratch / "labels.csv"
    label_some(table, labels, cache)
    questions = {
        "search": ([QUERY], {"text": QUERY}, ".csv"),
        "group": ([], {}, ".csv"),
        "vectors": ([], {}, ".parquet"),
        "suggest": (["--labels", labels], {"labels": labels}, ".csv"),
        "estimate": (["--labels", labels], {"labels": labels}, ".html"),
    }
    print("| command | seconds | its peak MB | seconds from Python |\n|---|---|---|---|")
    for name, (arguments, settings, suffix) in questions.items():
        out = scratch / f"{name}{suffix}"
        call = partial(getattr(study, name), table, **settings, out=out, cache=cache, overwrite=True)
        in_python = second_call(call)
        command = cli(name, table, *arguments, "--out", out, "--overwrite", *(["--cache", cache] if cache else []))
        print(f"| `{name}` | {command.seconds:.1f} | {command.megabytes:.0f} | {in_python:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(given.table, given.cache, Path(folder))
