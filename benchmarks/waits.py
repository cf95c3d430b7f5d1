"""What users wait for most, beside another installation of `meme` and beside peers. Prints a Markdown table.

python benchmarks/waits.py TABLE [--first DATA]... [--against PATH/TO/meme] [--only NAME]...

TABLE is a CSV file with `image`, `text` and `label`, already featurized with `clip` and `text` in the usual cache.
Each `--first` is run from an empty cache; its checkpoints must be downloaded already. Times are of whole processes.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path
from statistics import median

OURS = Path(sys.executable).with_name("meme")
BASELINES = Path(__file__).with_name("baselines.py")
PREDICTED = 300
ROUNDS = 3
_numbers = count()


def seconds(*command):
    started = time.perf_counter()
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.perf_counter() - started


def fresh(options, suffix=""):
    return options.scratch / f"{next(_numbers)}{suffix}"


def row(work, ours, theirs=None):
    against = f"{theirs:.1f} | {theirs / ours:.1f}" if theirs else " | "
    print(f"| {work} | {ours:.1f} | {against} |", flush=True)


def programs(options):
    return [OURS, options.against.absolute()] if options.against else [OURS]


def compare(options, work, timing):
    row(work, *map(timing, programs(options)))


@contextmanager
def a_core_taken():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            yield
        finally:
            other.kill()


def first(options):
    for data in options.first:

        def from_nothing(program, data=data):
            return seconds(program, "run", data, "--cache", fresh(options), "--out", fresh(options))

        compare(options, f"first `run` on {data.name}", from_nothing)


def cached(options):
    models = {}

    def run(program):
        models[program] = fresh(options)
        return seconds(program, "run", options.table, "--out", models[program])

    def predict(program):
        return min(seconds(program, "predict", models[program], few, "--out", fresh(options, ".csv")) for _ in range(3))

    with options.table.open(newline="", encoding="utf-8") as file:
        rows = [[options.table.parent.absolute() / row["image"], row["text"]] for row in csv.DictReader(file)]
    with (few := fresh(options, ".csv")).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["image", "text"], *rows[:PREDICTED]])
    # In turn, so that a drift in the machine's speed falls on both alike.
    idle, busy = defaultdict(list), defaultdict(list)
    for _, program in product(range(ROUNDS), programs(options)):
        idle[program].append(run(program))
        with a_core_taken():
            busy[program].append(run(program))
    compare(options, f"`run` on {len(rows):,} cached memes", lambda program: median(idle[program]))
    compare(options, "that `run`, while another program takes a core", lambda program: median(busy[program]))
    compare(options, f"`predict` on {PREDICTED} cached memes", predict)


def peers(options):
    ours = seconds(OURS, "featurize", options.table, "--encoder", "text", "--cache", fresh(options))
    theirs = seconds(sys.executable, BASELINES, "sentences", options.table, fresh(options))
    row("encoding the captions, against sentence-transformers", ours, theirs)
    linear = "--head", "linear", "--features", "clip+text"
    ours = seconds(OURS, "train-head", options.table, *linear, "--out", fresh(options))
    theirs = seconds(sys.executable, BASELINES, "logistic", options.table)
    row("a linear head with an out-of-fold score, against scikit-learn", ours, theirs)


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (cached, peers, first)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--first", type=Path, action="append", default=[])
    parser.add_argument("--against", type=Path)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    options = parser.parse_args()
    print("| work | seconds | against | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name in options.only or BENCHMARKS:
            BENCHMARKS[name](options)
