"""Search and grouping on a large cached corpus, with FAISS's flat index beside the search.

    python benchmarks/explore_scale.py FOLDER make [--memes 100000]
    python benchmarks/explore_scale.py FOLDER search
    python benchmarks/explore_scale.py FOLDER group

`make` draws the memes and sketches them, and can be stopped and run again. Of each twenty, twelve have a picture of
their own, five share a template, and three are reposts. Their vectors are random, since encoding is not what is timed.
"""

import argparse
import csv
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from edits import EDITS, captioned
from PIL import Image
from sklearn.metrics.cluster import pair_confusion_matrix

from meme.cache import Cache, Writer
from meme.featurize.corpus import Corpus
from meme.featurize.engine.featurizer import Featurizer
from meme.featurize.reposts import cached as reposts
from meme.study.memes import Memes
from meme.study.search import SearchIndex, best_first, standard_scores

QUERIES = ("face mask", "a dog at a desk", "empty shelves", "the weekend", "a politician", "toilet paper", "a cartoon")


def origin(row):
    """The row that this one is a repost of, or itself."""
    return row - 14 if row % 20 >= 17 else row


def picture_seed(row):
    """Templates are popular by a power law: the commonest serves about a twentieth of their memes."""
    return row if row % 20 >= 5 else 10**9 + int(random.Random(row).paretovariate(0.5) * 10) % 3000


def draw(row):
    rng = random.Random(origin(row))
    noise = np.random.default_rng(picture_seed(origin(row)))
    layers = [Image.fromarray(noise.integers(0, 256, (side, side, 3), np.uint8)) for side in (7, 24)]
    picture = Image.blend(*(layer.resize((220, 220), Image.Resampling.BICUBIC) for layer in layers), 0.35)
    meme = captioned(picture, rng, rng.choice(["band", "cover", "over"]))
    return meme if origin(row) == row else EDITS[row % len(EDITS)](meme, random.Random(row))


def make(folder, count):
    rows = [["id", "image", "text"]]
    for row in range(count):
        name = f"images/{row // 1000}/{row}.jpg"
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draw(row).save(folder / "partial.jpg")
            (folder / "partial.jpg").rename(folder / name)
        rng = random.Random(origin(row))
        rows.append([row, name, " ".join(f"word{int(rng.paretovariate(0.3)) % 20000}" for _ in range(18))])
    with (folder / "memes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    memes = Memes.of(open_corpus(folder))
    noise = np.random.default_rng(0)
    for field, spec in memes.encoders.items():
        encoder = memes.corpus.featurizer.choose(spec, memes.corpus)
        block = memes.corpus.block(encoder, field)
        topics = noise.standard_normal((50, memes.corpus.embed_texts(encoder, ["a"]).shape[1]))
        writer = Writer(block.store.folder, seconds=float("inf"))
        for key in block.keys[~block.store.contains(block.keys)]:
            writer.add(key.tobytes(), (noise.choice(topics) + noise.standard_normal(topics.shape[1])).astype("f2"))
        writer.flush()
    memes.encode()
    reposts.find_copies(memes.corpus)


def open_corpus(folder):
    return Corpus.open(folder / "memes.csv", Featurizer(Cache(folder / "cache"), "cpu", keep_loaded=True))


def report(name, ask, queries):
    """The median of each clock. On a busy machine only the CPU time means anything."""
    ask(queries[0])
    walls, cpus = [], []
    for query in queries * 3:
        wall, cpu = time.perf_counter(), time.process_time()
        ask(query)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    print(f"{name:52} {statistics.median(walls) * 1000:7.1f} ms  {statistics.median(cpus) * 1000:7.1f} ms of CPU")


def search(folder):
    import faiss

    started = time.process_time()
    index = SearchIndex.build(open_corpus(folder))
    print(f"Opened {len(index.memes):,} memes in {time.process_time() - started:.1f} s of CPU")
    report(
        "words to best 100, pictures and captions, embedding", lambda text: best_first(index.scores(text), 100), QUERIES
    )
    pictures = index.pictures
    flat = faiss.IndexFlatIP(pictures.matrix.shape[1])
    flat.add(pictures.matrix.astype(np.float32) / pictures.lengths[:, None])
    queries = list(pictures.matrix[:10].astype(np.float32))
    report("vector to best 100, ours", lambda query: best_first(standard_scores(pictures, query), 100), queries)
    report("vector to best 100, FAISS IndexFlatIP", lambda query: flat.search(query[None], 100), queries)
    ours = [pictures.index[best_first(standard_scores(pictures, query), 100)] for query in queries]
    theirs = flat.search(np.stack(queries), 100)[1]
    agreement = np.mean([np.isin(*pair).mean() for pair in zip(ours, theirs, strict=True)])
    print(f"Results that FAISS gives too: {agreement:.1%}")
    print(f"Index: ours {pictures.matrix.nbytes / 1e6:.0f} MB, FAISS {flat.ntotal * flat.code_size / 1e6:.0f} MB")


def group(folder):
    shutil.rmtree(folder / "cache" / reposts.FINGERPRINT / "corpus-links-2", ignore_errors=True)
    out = folder / "groups.csv"
    command = [Path(sys.executable).with_name("meme"), "group", folder / "memes.csv", "--out", out, "--overwrite"]
    started = time.perf_counter()
    subprocess.run([*command, "--cache", folder / "cache"], check=True, stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{time.perf_counter() - started:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, {peak / 1e9:.2f} GB")
    with out.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    truths = {"repost": origin, "template": lambda row: picture_seed(origin(row))}
    for kind, truth in truths.items():
        found = [f"{kind} {row[kind]}" if row[kind] else f"repost {row['repost'] or '-' + row['id']}" for row in rows]
        (_, wrong), (missed, right) = pair_confusion_matrix([truth(int(row["id"])) for row in rows], found)
        print(f"{kind} pairs: precision {right / (right + wrong):.1%}, recall {right / (right + missed):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("step", choices=["make", "search", "group"])
    parser.add_argument("--memes", type=int, default=100_000)
    given = parser.parse_args()
    if given.step == "make":
        make(given.folder, given.memes)
    else:
        {"search": search, "group": group}[given.step](given.folder)
