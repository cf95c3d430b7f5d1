"""How well reposts and templates are found, beside a 64-bit perceptual hash.

    python benchmarks/explore_quality.py reposts FOLDER_OF_MEMES [--seed 3]
    python benchmarks/explore_quality.py templates TABLE_WITH_A_TEMPLATE_COLUMN
    python benchmarks/explore_quality.py wordings TABLE_WITH_CAPTIONS

The hash is given the distance that suits it best on these very images.
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from edits import EDITS, captioned
from PIL import Image
from rapidfuzz import fuzz
from rapidfuzz.process import cdist
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.fft import dctn
from scipy.spatial.distance import pdist
from sklearn.metrics.cluster import pair_confusion_matrix

from meme.featurize.corpus import Corpus
from meme.featurize.reposts.cached import find_copies
from meme.study.groups import find_groups
from meme.study.memes import Memes
from meme.support.language import split_words

ALIKE = 80
"""Of two captions' sorted words, from 0 to 100. Published captions are mostly OCR's too."""


def hash_groups(paths):
    """Groups by pHash with average linkage, for each greatest distance in bits."""
    bits = []
    for path in paths:
        grey = Image.open(path).convert("L").resize((32, 32), Image.Resampling.LANCZOS)
        lowest = dctn(np.asarray(grey, float))[:8, :8].ravel()
        bits.append(lowest > np.median(lowest))
    tree = linkage(pdist(np.array(bits), "hamming") * 64, "average")
    return [fcluster(tree, distance, "distance") for distance in range(0, 28, 2)]


def alone_apart(groups):
    return np.where(groups < 0, -1 - np.arange(len(groups)), groups)


def templates(table, scratch):
    corpus = Corpus.open(table, scratch)
    truth = [item.cells["template"] for item in corpus.data.items]

    def f1(groups):
        (_, wrong), (missed, right) = pair_confusion_matrix(truth, groups)
        return 2 * right / (2 * right + wrong + missed)

    found = find_copies(corpus)
    print(f"Pairwise F1 on {len(truth)} memes: ours {f1(alone_apart(found.template)):.3f}", end=", ")
    print(f"hash {max(map(f1, hash_groups(item.images['image'].path for item in corpus.data.items))):.3f}")
    print(f"Called reposts: {(found.repost >= 0).sum()}")


def wordings(table):
    """Groups the images without their captions, and judges the groups by those. It uses the usual cache."""
    items = Corpus.open(table).data.items
    captions = np.array([" ".join(split_words(item.texts["text"])) for item in items], object)
    bare = Corpus.from_records([{"image": item.images["image"].path} for item in items])
    for name, found in (("pixels alone", find_copies(bare)), ("meme group", find_groups(Memes.of(bare)))):
        for kind, wanted in (("template", "two wordings"), ("repost", "one wording")):
            groups = getattr(found, kind)
            members = [captions[groups == group] for group in range(groups.max() + 1)]
            differ = np.array([cdist(own, own, scorer=fuzz.token_sort_ratio).min() < ALIKE for own in members])
            share = differ.mean() if kind == "template" else 1 - differ.mean()
            print(f"{name}: {share:.1%} of {len(members)} {kind} groups have {wanted}")


def reposts(folder, scratch, seed):
    """900 memes get an edited copy, and 300 others two new captions each. The rest of the folder stays as it is."""
    rng = random.Random(seed)
    paths = sorted(folder.iterdir())
    originals = len(paths)
    sources, kinds = [], []
    for number, source in enumerate(rng.sample(range(originals), 1200)):
        image = Image.open(paths[source]).convert("RGB")
        if number < 900:
            edit = EDITS[number % len(EDITS)]
            made = [(edit.__name__, edit(image, rng))]
        else:
            style = ["cover", "over"][number % 2]
            made = [("other words", captioned(image, rng, style)) for _ in range(2)]
        for kind, new in made:
            paths.append(scratch / f"{len(paths)}.jpg")
            new.save(paths[-1], quality=90)
            sources.append(source)
            kinds.append(kind)
    sources, kinds = np.array(sources), np.array(kinds)
    is_copy = kinds != "other words"

    def judge(groups):
        """Whether each made image is with its source, and how many are in a group that they should not be in."""
        own, sizes = groups[originals:], Counter(groups.tolist())
        in_a_group = np.array([sizes[group] > 1 for group in own.tolist()])
        right = is_copy & (own == groups[sources])
        # A copy that is with a repost of its source, but not with the source, counts as wrong too.
        return right, int((in_a_group & ~right).sum())

    def summary(right, wrong):
        return f"recall {right[is_copy].mean():.1%}, precision {right.sum() / (right.sum() + wrong):.1%}"

    corpus = Corpus.from_records([{"image": str(path)} for path in paths], cache=scratch / "cache")
    right, wrong = judge(alone_apart(find_copies(corpus).repost))
    print(f"ours: {summary(right, wrong)} ({wrong} wrong)")
    for edit in EDITS:
        print(f"  {edit.__name__:13} {right[kinds == edit.__name__].mean():.1%}")
    best = max(map(judge, hash_groups(paths)), key=lambda tried: tried[0].sum() / (tried[0].sum() + tried[1] + 900))
    print(f"hash: {summary(*best)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["reposts", "templates", "wordings"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.kind == "reposts":
            reposts(given.data, Path(scratch), given.seed)
        elif given.kind == "wordings":
            wordings(given.data)
        else:
            templates(given.data, Path(scratch))
