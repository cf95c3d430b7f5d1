"""How much 200 suggested labels teach, beside random ones and plain uncertainty sampling.

    python benchmarks/suggest.py harm/labels.csv --negative "not harmful"
    python benchmarks/suggest.py hvv/uspolitics --role villain

Each seed holds out a third of the memes, with their reposts, and labels from the rest in rounds of 25, starting from
none. Each set of labels then trains two learners: the one inside `suggest`, and scikit-learn's class-balanced logistic
regression on the raw vectors, with the C that suits that way of choosing best. Without --negative or --role, the
table's own classes are used.
"""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from studies import World, corpus_parser, open_memes, run_study, yes_or_no

from meme.study.statistics.kernel_features import meme_space
from meme.study.statistics.ridge import fit

ROUND = 25
STRENGTHS = (0.1, 0.3, 1, 3)


def truth_of(data, negative, role):
    """(items, classes) booleans."""
    if role:
        has_role = data.targets.truth[:, data.schema.labels.index(role)]
        return yes_or_no(np.bincount(data.item_of, has_role, minlength=len(data.items)) > 0)
    return yes_or_no(~data.targets.truth[:, data.schema.labels.index(negative)]) if negative else data.targets.truth


def raw_vectors(fields):
    parts = []
    for field in fields:
        part = np.zeros((len(field.present), field.matrix.shape[1]), np.float32)
        part[field.present] = field.directions(np.flatnonzero(field.present))
        parts.append(part)
    return np.hstack(parts)


def logistic(vectors, y, strength):
    return LogisticRegression(alpha=1 / strength, class_weight="balanced", max_iter=300).fit(vectors, y)


def least_certain(vectors, y, count, rng):
    rows = list(rng.permutation(len(y))[:ROUND])
    while len(rows) < count:
        second, best = np.sort(logistic(vectors[rows], y[rows], 1).predict_proba(vectors), axis=1)[:, -2:].T
        margins = best - second
        margins[rows] = np.inf
        rows += list(np.argsort(margins)[:ROUND])
    return np.array(rows)


def choices(pool, vectors, rng):
    """By way of choosing: rows of the pool."""
    shuffled = rng.permutation(len(vectors))
    suggested = run_study(pool, [("suggested", ROUND)] * (200 // ROUND), rng).labelled()[0]
    return {
        "200 random": shuffled[:200],
        "400 random": shuffled[:400],
        "200 least certain": least_certain(vectors, pool.truth.argmax(1), 200, rng),
        "200 suggested": suggested,
    }


def one_seed(world, vectors, seed):
    """By way of choosing: examples of the rarest class, and the macro-F1 of the own learner and of each C."""
    rng = np.random.default_rng(seed)
    is_held_out = rng.random(world.groups.max() + 1)[world.groups] < 1 / 3
    kept, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    pool = replace(world, space=world.space[kept], groups=world.groups[kept], truth=world.truth[kept])
    y = world.truth.argmax(1)
    found = {}
    for way, places in choices(pool, vectors[kept], rng).items():
        rows = kept[places]
        answers = [fit(world.space, rows, world.truth[rows].astype(float)).answers(held_out).argmax(1)]
        answers += [logistic(vectors[rows], y[rows], strength).predict(vectors[held_out]) for strength in STRENGTHS]
        scores = [100 * f1_score(y[held_out], answer, average="macro") for answer in answers]
        found[way] = [np.sum(y[rows] == np.bincount(y).argmin()), *scores]
    return found


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--negative", help="This class against all the others.")
    parser.add_argument("--role", help="Whether any entity of a meme has this role.")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    memes, fields = open_memes(arguments)
    truth = truth_of(memes.source.data, arguments.negative, arguments.role)
    world = World(meme_space(fields), memes.groups, truth, [str(place) for place in range(truth.shape[1])])
    vectors = raw_vectors(fields)
    runs = [one_seed(world, vectors, arguments.seed + seed) for seed in range(arguments.seeds)]

    scores = {}
    print(f"{'':20}own learner  logistic regression  of the rarest class")
    for way in runs[0]:
        table = np.array([run[way] for run in runs])
        best = 2 + table[:, 2:].mean(0).argmax()
        scores[way] = table[:, [1, best]]
        own, independent = scores[way].mean(0)
        print(f"{way:20}{own:11.1f}{independent:21.1f}{table[:, 0].mean():21.1f}")
    gaps = scores["200 suggested"] - scores["400 random"]
    margins = 1.96 * gaps.std(0, ddof=1) / np.sqrt(len(gaps))
    shown = " and ".join(f"{gap:+.1f} ± {margin:.1f}" for gap, margin in zip(gaps.mean(0), margins, strict=True))
    print(f"200 suggested less 400 random: {shown}")


if __name__ == "__main__":
    main()
