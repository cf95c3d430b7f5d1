"""Coverage and width of `meme estimate`'s intervals, over simulated studies of 300 labels.

    python benchmarks/estimate.py harm/labels.csv [--studies 1000] [--only random]

The table has HarMeme's three labels on every row. Any other fully labelled table is studied with its own classes.
"""

import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
from studies import World, corpus_parser, open_memes, run_study, yes_or_no

from meme.study.labels.rounds import fit_coding
from meme.study.statistics.kernel_features import meme_space
from meme.study.statistics.shares import difference, estimate_shares
from meme.study.statistics.weights import weigh

DESIGNS = {
    "random": [("random", 300)],
    "steered": [("random", 60), *[("weighted", 80)] * 3],
    "mixed": [("weighted", 50), ("suggested", 50)] * 3,
}
GROUP_SIZES = (30, 100, 300)


def worlds(arguments):
    memes, fields = open_memes(arguments)
    space = meme_space(fields)
    source = memes.source.data
    world = World(space, memes.groups, source.targets.truth, list(source.schema.labels), source.schema.multi_label)
    useless = space[np.random.default_rng(0).permutation(len(space))]
    found = {"own classes": world, "useless model": replace(world, space=useless)}
    if "not harmful" in world.classes:
        harmful = ~world.truth[:, world.classes.index("not harmful")]
        found["two classes"] = replace(world, truth=yes_or_no(harmful), classes=["harmful", "not harmful"])
    return found


def small_groups(size, rng):
    """Runs of neighbouring rows, which differ far more than random sets do, and then the rest."""
    groups = np.repeat(np.arange(len(GROUP_SIZES) + 1), [*GROUP_SIZES, size - sum(GROUP_SIZES)])
    return np.roll(groups, rng.integers(size))


def one_study(world, rounds, rng):
    """By what is estimated: the truth, the interval, and the interval without the model."""
    coding = run_study(world, rounds, rng)
    sample, predictions = weigh(coding), fit_coding(world.space, coding, world.groups).probabilities
    overall = [estimate_shares(sample, each).take(0) for each in (predictions, None)]
    found = {"corpus": (world.truth.mean(0), *overall)}
    groups = small_groups(len(world.truth), rng)
    grouped = [estimate_shares(sample, each, groups) for each in (predictions, None)]
    truths = [world.truth[groups == group].mean(0) for group in range(len(GROUP_SIZES))]
    for group, size in enumerate(GROUP_SIZES):
        found[f"group of {size}"] = (truths[group], *(shares.take(group) for shares in grouped))
    gaps = [difference(shares.take(2), shares.take(1)) for shares in grouped]
    found["their difference"] = (truths[2] - truths[1], *gaps)
    return found


def report(title, world, rounds, studies, seed):
    started = time.process_time()
    measures = defaultdict(list)
    for study in range(seed, seed + studies):
        for target, (truth, interval, alone) in one_study(world, rounds, np.random.default_rng(study)).items():
            # A study with no estimate for a group must not count as a hit.
            if not np.isnan(interval.estimate).any():
                holds = (interval.low <= truth + 1e-9) & (truth - 1e-9 <= interval.high)
                half_widths = (interval.high - interval.low) / 2, (alone.high - alone.low) / 2
                measures[target].append([holds, *half_widths, interval.estimate - truth])
    print(f"\n{title} ({time.process_time() - started:.0f} CPU seconds)")
    print(f"{'':52}studies  coverage  half-width  labels alone    bias")
    for target, values in measures.items():
        means = 100 * np.mean(values, axis=0)
        for name, (coverage, width, alone, bias) in zip(world.classes, means.T, strict=True):
            figures = f"{len(values):7} {coverage:9.1f} {width:11.2f} {alone:13.2f} {bias:+7.2f}"
            print(f"  {target:18}{name[:30]:32}{figures}", flush=True)


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--only", choices=DESIGNS, action="append")
    parser.add_argument("--world", choices=["own classes", "useless model", "two classes"], action="append")
    arguments = parser.parse_args()
    found = worlds(arguments)
    for name in arguments.world or found:
        for design in arguments.only or DESIGNS:
            report(f"{design}, {name}", found[name], DESIGNS[design], arguments.studies, arguments.seed)


if __name__ == "__main__":
    main()
