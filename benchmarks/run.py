"""Times each feature through the CLI and the Python API, beside its baseline, and prints a Markdown table.

python benchmarks/run.py HVV [--only NAME]... [--memes SMALL LARGE]

HVV is the HVVMemes folder, already featurized with `clip` in the usual cache. Every time is of a whole process.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from baselines import memes

from meme.cache import Cache, Store, Writer
from meme.featurize.corpus import Corpus
from meme.inference import load_vectors
from meme.support.files import content_key
from meme.training.samplers import SAMPLERS

HERE = Path(__file__).parent
SIGLIP = "clip:hf-hub:timm/ViT-B-16-SigLIP"
"""What the baseline encodes with."""
CNNS = {"resnet50": "resnet50.a1_in1k", "efficientnet": "efficientnet_b0.ra_in1k", "vgg": "vgg16.tv_in1k"}


@dataclass
class Timed:
    seconds: float
    megabytes: float
    output: str


# A child's peak memory starts from its parent's, so a small process in between does the measuring.
STOPWATCH = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def timed(*command):
    finished = subprocess.run([sys.executable, "-c", STOPWATCH, *map(str, command)], capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    output, _, measures = finished.stdout.rstrip().rpartition("\n")
    return Timed(*map(float, measures.split()), output)


def cli(*arguments):
    return timed(Path(sys.executable).with_name("meme"), *arguments)


def api(module, function, *arguments, **settings):
    call = f"{function}(*{json.dumps(arguments, default=str)}, **{json.dumps(settings, default=str)})"
    return timed(sys.executable, "-c", f"from meme.{module} import {function}; {call}")


def baseline(*arguments):
    return timed(sys.executable, HERE / "baselines.py", *arguments)


def row(work, ours, theirs=None, note=""):
    against = f"{theirs.seconds:.1f} | {theirs.seconds / ours.seconds:.2f}" if theirs else " | "
    print(f"| {work} | {ours.seconds:.2f} | {against} | {ours.megabytes:.0f} | {note} |", flush=True)


def subset(options, count):
    """The last memes that have their image."""
    folder, records = options.scratch / f"memes{count}", [r for r in memes(options.data, "train") if r["path"].exists()]
    if not folder.exists():
        (folder / "annotations").mkdir(parents=True), (folder / "images").mkdir()
        for record in records[-count:]:
            shutil.copyfile(record.pop("path"), folder / "images" / record["image"])
        (folder / "annotations/val.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records[-count:]))
    return folder


def start(options):
    row("`meme --help`", min((cli("--help") for _ in range(5)), key=lambda found: found.seconds))
    row("featurize with nothing to do, CLI", cli("featurize", options.data, "--allow-missing-images"))
    row("featurize with nothing to do, API", api("featurize", "featurize", options.data, allow_missing_images=1))


def clip(options):
    siglip = "--encoder", SIGLIP
    conversion = cli(
        "featurize", subset(options, 2), *siglip, "--precision", "int8", "--cache", options.scratch / "first"
    )
    row("`clip` int8, first use, 2 memes", conversion, note="converts the model unless that was done before")
    for count in options.memes:
        data, caches = subset(options, count), {name: options.scratch / f"{name}{count}" for name in ("fp32", "int8")}
        theirs = baseline("clip", data, options.scratch / "vectors")
        row(f"`clip`, {count} memes, CLI", cli("featurize", data, *siglip, "--cache", caches["fp32"]), theirs)
        ours = api("featurize", "featurize", data, encoders=[SIGLIP], cache=caches["int8"], precision="int8")
        exact, rough = (load_vectors(data, SIGLIP, split="val", cache=cache) for cache in caches.values())
        pairs = [(exact.X[:, part], rough.X[:, part]) for part in exact.columns.values()]
        cosines = np.concatenate(
            [(a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1) for a, b in pairs]
        )
        row(
            f"`clip` int8, {count} memes, API",
            ours,
            theirs,
            f"cosine: mean {np.nanmean(cosines):.3f}, least {np.nanmin(cosines):.3f}",
        )


def cnn(options):
    data = subset(options, count := options.memes[-1])
    for name, checkpoint in CNNS.items():
        ours = cli("featurize", data, "--encoder", name, "--cache", options.scratch / name)
        row(f"`{name}`, {count} images, CLI", ours, baseline("cnn", data, options.scratch / "vectors", checkpoint))


def heads(options):
    train, val = (load_vectors(options.data, split=split) for split in ("train", "val"))
    mean, spread = np.nanmean(train.X, 0), np.nanstd(train.X, 0)
    standard = {name: np.nan_to_num((part.X - mean) / spread) for name, part in (("train", train), ("val", val))}
    np.savez(vectors := options.scratch / "heads.npz", train_y=train.y, val_y=val.y, **standard)
    ours = api("heads", "train_head", options.data, options.scratch / "one", epoch_size=4096)
    row("one head, API", ours, baseline("heads", vectors, 1, "interpolate"))
    grid = [argument for sampler in SAMPLERS for argument in ("--sampler", sampler)]
    ours = cli(
        "train-head",
        options.data,
        "--out",
        options.scratch / "runs",
        *grid,
        "--seeds",
        5,
        "--epoch-size",
        4096,
        "--json",
    )
    theirs, score = (
        baseline("heads", vectors, 5, *SAMPLERS),
        np.mean([r["score"] for r in json.loads(ours.output)["runs"]]),
    )
    row(
        "7 samplers x 5 seeds, CLI",
        ours,
        theirs,
        f"mean macro-F1 {100 * score:.1f} against {100 * float(theirs.output):.1f}",
    )
    uncached = Timed(float(baseline("published_step", options.data).output) * 35 * 25 * 32, 0, "")
    row("the same, against encoding at every step", ours, uncached, "baseline extrapolated from 16 pairs")
    row(
        "ensemble of those 35 runs, CLI",
        cli("ensemble", options.scratch / "runs", "--out", model := options.scratch / "model"),
    )
    row(
        "HTML report of those 35 runs, CLI",
        cli("report", options.scratch / "runs", "--out", options.scratch / "report.html"),
    )
    row("predict the validation split, CLI", cli("predict", model, options.data, "--out", options.scratch / "a.zip"))
    row("evaluate, API", api("inference", "evaluate", model, options.data))
    row("audit, CLI", cli("audit", options.data))


def scale(options):
    """Random vectors stand under the fingerprint of the real `text` encoder."""
    for count in (100_000, 1_000_000):
        folder, random = options.scratch / f"scale{count}", np.random.default_rng(0)
        (table := options.scratch / "seed.csv").write_text("text,label\nwords,a\n")
        encoder = Corpus.open(table, folder).encode(["text"])[0]
        shutil.rmtree(shards := Cache(folder).store(encoder.fingerprint, "text-pooled").folder)
        writer, keys = Writer(shards), [content_key(f"text {index}") for index in range(count)]
        for first in range(0, count, 10_000):
            for key, vector in zip(
                keys[first : first + 10_000],
                random.standard_normal((10_000, 768), np.float32).astype("f2"),
                strict=True,
            ):
                writer.add(key, vector)
        writer.flush()
        started = time.perf_counter()
        store, opened = Store(shards), time.perf_counter()
        store.read([keys[index] for index in random.choice(count, 20_000, replace=False)])
        row(f"open {count:,} vectors of 768", Timed(opened - started, np.nan, ""))
        row(f"gather 20,000 scattered rows of {count:,}", Timed(time.perf_counter() - opened, np.nan, ""))
        table.write_text("text,label\n" + "".join(f"text {index},{index % 3}\n" for index in range(count)))
        row(f"featurize {count:,} cached rows, CLI", cli("featurize", table, "--encoder", "text", "--cache", folder))
        row(
            f"train one epoch on {count:,} rows, CLI",
            cli("train-head", table, "--out", folder / "runs", "--epochs", 1, "--cache", folder),
        )
        shutil.rmtree(folder)


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (start, heads, clip, cnn, scale)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    parser.add_argument("--memes", nargs="+", type=int, default=[20, 150])
    options = parser.parse_args()
    print("| work | seconds | baseline | ratio | peak MB | note |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name in options.only or BENCHMARKS:
            BENCHMARKS[name](options)
