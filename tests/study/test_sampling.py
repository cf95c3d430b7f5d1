"""The statistics behind `meme suggest` and `meme estimate`, on arrays."""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binom, binomtest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

from meme.study.labels.rounds import fit_coding, suggestions
from meme.study.statistics.draws import Coding, Draw
from meme.study.statistics.kernel_features import meme_space
from meme.study.statistics.ridge import PENALTY, fit
from meme.study.statistics.sampling import draw_at_random, draw_from_strata, uncertainty_weights
from meme.study.statistics.score import held_out_score
from meme.study.statistics.shares import Interval, difference, estimate_shares
from meme.study.statistics.skips import Samples
from meme.study.statistics.weights import weigh

pytestmark = pytest.mark.slow

STUDIES = 1000


def world(size=600, offset=0.0, noise=0.5, seed=0):
    """Points, and a class that follows their first column."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(size, 8)).astype(np.float32)
    return points / 4, (points[:, 0] + noise * rng.normal(size=size) > offset).astype(int)


def answer(coding, draws, y):
    for draw in draws:
        coding.record(draw)
        coding.vote(draw.row, [y[draw.row]])
    return coding


def random_sample(y, count, seed=0):
    coding = Coding(len(y), ["no", "yes"])
    return answer(coding, draw_at_random(coding.pool(), count, np.random.default_rng(seed), None), y)


def first_rows(size, cases, count):
    y = np.arange(count) < cases
    return answer(Coding(size, ["no", "yes"]), [Draw(row, "random") for row in range(count)], y.astype(int))


def test_a_labelled_meme_gets_the_answer_of_a_fit_without_it():
    space, y = world()
    rows = np.arange(60)
    scores = fit(space, rows, np.eye(2)[y[rows]]).scores[:, 1]
    whole = Ridge(PENALTY).fit(space[rows], y[rows])
    assert scores[60:] == pytest.approx(whole.predict(space[60:]), abs=1e-3)
    for row in (0, 17, 59):
        others = np.delete(rows, row)
        without = Ridge(PENALTY).fit(space[others], y[others])
        assert scores[row] == pytest.approx(without.predict(space[[row]])[0], abs=1e-3)


def test_every_meme_gets_the_answer_of_a_fit_without_its_group():
    space, y = world()
    groups = np.random.default_rng(0).integers(150, size=600) * (np.arange(600) % 7 > 0)
    rows = np.arange(200)
    scores = fit(space, rows, np.eye(2)[y[rows]], groups=groups).scores[:, 1]
    for group in range(12):
        others, members = rows[groups[rows] != group], groups == group
        without = Ridge(PENALTY).fit(space[others], y[others])
        assert scores[members] == pytest.approx(without.predict(space[members]), abs=1e-3)


def test_the_estimate_is_that_of_ppi_python_less_the_corpus_own_variance():
    """The expected values are `ppi_mean_pointestimate` and `ppi_mean_ci` of ppi-python 0.2.3."""
    y = np.repeat([0, 0, 1, 1], [365, 56, 62, 317])
    predicted = np.repeat([0, 1, 0, 1, 0, 1], [365, 56, 62, 317, 3686, 3514])
    coding = answer(Coding(8000, ["no", "yes"]), [Draw(row, "random") for row in range(800)], y)
    ours = Interval(*(part[0, 1] for part in estimate_shares(weigh(coding), np.eye(2)[predicted])))
    assert abs(ours.estimate - y.mean()) > 0.01
    assert ours.estimate == pytest.approx(0.487525, abs=2e-4)
    variance = ((0.513281 - 0.461770) / 2 / 1.96) ** 2 - y.var() / 8000
    assert (ours.high - ours.low) / 2 == pytest.approx(1.96 * np.sqrt(variance), rel=0.02)


def test_labels_alone_give_wilsons_interval_narrowed_for_a_finite_corpus():
    for size, factor in ((10**6, 1), (200, 2)):
        found = estimate_shares(weigh(first_rows(size, 45, 100)), None)
        expected = binomtest(45 * factor, 100 * factor).proportion_ci(method="wilson")
        assert [part[0, 1] for part in found] == pytest.approx([0.45, *expected], abs=1e-4)


@pytest.mark.parametrize("count", [10, 30])
def test_a_rare_class_in_a_small_sample_is_covered(count):
    intervals = [estimate_shares(weigh(first_rows(20_000, cases, count)), None) for cases in range(count + 1)]
    for share in np.linspace(0.002, 0.15, 75):
        holds = [interval.low[0, 1] <= share <= interval.high[0, 1] for interval in intervals]
        assert binom.pmf(np.flatnonzero(holds), count, share).sum() > 0.93


def test_a_difference_has_newcombes_interval():
    first, second = Interval(0.5, 0.47, 0.55), Interval(0.3, 0.18, 0.34)
    # Below, 3 and 4 points make 5. Above, 5 and 12 make 13.
    assert difference(first, second) == pytest.approx((0.2, 0.15, 0.33))


def test_the_weights_are_unbiased_when_choices_follow_the_labels():
    """Over every course of a study: a weighted draw, a suggestion that hunts for cases, and another weighted draw."""
    y = np.array([1, 1, 0, 1, 0, 0, 0])
    expected_total = 0
    for first, second in permutations(range(7), 2):
        hunted = next(row for row in range(7) if row != first and y[row] == y[first])
        if second == hunted:
            continue
        early, late = np.arange(1.0, 8), 1.0 + 3 * (y != y[first])
        late[[first, hunted]] = 0
        draws = [
            Draw(first, "weighted", early[first] / early.sum(), 7, 7),
            Draw(hunted, "suggested", None, 6, 7),
            Draw(second, "weighted", late[second] / late.sum(), 5, 7),
        ]
        sample = weigh(answer(Coding(7, ["no", "yes"]), draws[::-1], y))
        expected_total += draws[0].probability * draws[2].probability * sample.weights @ sample.truth
    assert expected_total == pytest.approx([4, 3])


def test_labels_of_unknown_origin_count_only_if_they_were_out_of_the_pool():
    y = np.array([1] * 20 + [0] * 80)
    for pool, share in ((90, 0.1 + 0.9 * 0.2), (100, 0.2)):
        draws = [Draw(row, "random", None, pool - place, 100) for place, row in enumerate(range(18, 28))]
        coding = answer(Coding(100, ["no", "yes"]), draws, y)
        for row in range(10):
            coding.vote(row, [1])
        assert estimate_shares(weigh(coding), None).estimate[0, 1] == pytest.approx(share)


def test_draws_come_as_often_as_they_say():
    draw_weights, pool = np.array([1.0, 9, 2, 5]), np.array([True, False, True, True])
    rng = np.random.default_rng(0)
    pairs = [tuple(draw_at_random(pool, 2, rng, draw_weights)) for _ in range(3000)]
    assert len(set(pairs)) == 6
    for first, second in set(pairs):
        assert (first.pool, second.pool) == (3, 2)
        assert pairs.count((first, second)) / 3000 == pytest.approx(first.probability * second.probability, abs=0.03)


def test_intervals_hold_with_suggestions_mixed_in_and_beat_the_labels_alone():
    space, y = world(offset=0.6)
    hits, widths, pooled = [], [], []
    for seed in range(150):
        rng, coding = np.random.default_rng(seed), random_sample(y, 40, seed)
        answer(coding, suggestions(space, fit_coding(space, coding), coding, np.arange(600), 50, rng), y)
        answer(coding, draw_at_random(coding.pool(), 80, rng, uncertainty_weights(fit_coding(space, coding))), y)
        sample, predictions = weigh(coding), fit_coding(space, coding).probabilities
        ours, alone = (estimate_shares(sample, each) for each in (predictions, None))
        assert ours.estimate.sum() == pytest.approx(1)
        hits.append(ours.low[0, 1] <= y.mean() <= ours.high[0, 1])
        widths.append([(each.high - each.low)[0, 1] for each in (ours, alone)])
        pooled.append(sample.truth[:, 1].mean())
    assert np.mean(pooled) > y.mean() + 0.04, "the labels as a whole must be a biased sample"
    assert np.mean(hits) >= 0.92
    with_model, without = np.mean(widths, axis=0)
    assert with_model < 0.85 * without


@pytest.mark.parametrize("misses", [20, 30])
def test_intervals_hold_when_the_sample_may_show_none_of_a_good_models_errors(misses):
    y = (np.arange(3000) < 1000).astype(int)
    predictions = np.eye(2)[y * (np.arange(3000) >= misses)]
    intervals = [estimate_shares(weigh(random_sample(y, 200, seed)), predictions) for seed in range(150)]
    assert np.mean([each.low[0, 1] <= y.mean() <= each.high[0, 1] for each in intervals]) >= 0.93


def covers(y, sample):
    found = estimate_shares(sample, None)
    return found.low[0, 1] <= y.mean() <= found.high[0, 1], found.estimate[0, 1]


@pytest.mark.parametrize(
    "strata",
    [[(500, 0.6, 250), (9500, 0.02, 50)], [(300, 0.1, 100), (100, 0.9, 10)], [(100, 0.3, 3)] * 12],
    ids=["a thin one", "unlike ones", "many small ones"],
)
def test_samples_of_a_growing_corpus_are_joined_without_bias(strata):
    """Each stratum is its size, its share and how many are drawn from it."""
    y = np.concatenate([np.arange(size) < share * size for size, share, _ in strata]).astype(int)
    numbers = np.repeat(np.arange(len(strata)), [size for size, _, _ in strata])
    results = []
    for seed in range(200):
        rng, coding = np.random.default_rng(seed), Coding(len(y), ["no", "yes"], strata=numbers)
        for number, (size, _, count) in enumerate(strata):
            draws = draw_at_random(numbers == number, count, rng, None)
            answer(coding, [replace(draw, corpus_size=size) for draw in draws], y)
        results.append(covers(y, weigh(coding)))
    coverage, mean = np.mean(results, axis=0)
    assert coverage >= 0.93 and mean == pytest.approx(y.mean(), abs=0.012)


@pytest.mark.parametrize("has_model", [False, True])
def test_a_stratified_sample_of_the_users_own_design_is_covered(has_model):
    y = np.r_[np.arange(500) < 300, np.arange(9500) < 190].astype(int)
    guesses = np.r_[np.full(500, 0.6), np.full(9500, 0.02)]
    hits = []
    for seed in range(STUDIES):
        rng = np.random.default_rng(seed)
        draws = [Draw(row, "weighted", 0.5) for row in rng.choice(500, 250, replace=False)]
        draws += [Draw(500 + row, "weighted", 50 / 9500) for row in rng.choice(9500, 50, replace=False)]
        sample = weigh(answer(Coding(len(y), ["no", "yes"]), draws, y))
        found = estimate_shares(sample, np.column_stack([1 - guesses, guesses]) if has_model else None)
        hits.append(found.low[0, 1] <= y.mean() <= found.high[0, 1])
    assert np.mean(hits) >= 0.93


@pytest.mark.parametrize("are_named", [True, False])
def test_intervals_hold_for_a_coder_who_skips_a_fifth_of_one_class(are_named):
    space, y = world(size=3000, offset=0.4)
    halves = np.arange(3000) % 2
    hits, hits_if_alike = [], []
    for seed in range(STUDIES // 2):
        coding, rng = random_sample(y, 300, seed), np.random.default_rng([seed, 1])
        skipped = [row for row in coding.votes if y[row] and rng.random() < 0.2]
        for row in skipped:
            del coding.votes[row]
            if not are_named:
                del coding.draws[row]
        samples = Samples(coding, skipped) if are_named else Samples(coding, (), len(skipped))
        predictions = fit_coding(space, coding).probabilities
        ours, alone = (samples.shares(each).take(0) for each in (predictions, None))
        by_half = samples.shares(predictions, halves)
        gap, true_gap = by_half.take(0).minus(by_half.take(1)), y[::2].mean() - y[1::2].mean()
        cases = (ours.interval, y.mean()), (alone.interval, y.mean()), (gap, true_gap)
        hits.append([interval.low[1] <= truth <= interval.high[1] for interval, truth in cases])
        hits_if_alike.append(alone.if_alike.low[1] <= y.mean() <= alone.if_alike.high[1])
    assert np.mean(hits, 0).min() >= 0.93 and np.mean(hits_if_alike) < 0.8


def test_draws_that_take_their_copies_along_are_unbiased():
    """Over every course of two draws from five memes, of which three are identical."""
    y, copies = np.array([1, 1, 1, 0, 1]), np.array([0, 0, 0, 3, 4])
    expected_total = 0
    for first, second in permutations(range(5), 2):
        if copies[first] != copies[second]:
            left = int((copies != copies[first]).sum())
            draws = [Draw(first, "random", 1 / 5, 5, 5), Draw(second, "random", 1 / left, left, 5)]
            sample = weigh(answer(Coding(5, ["no", "yes"], copies=copies), draws, y))
            expected_total += sample.weights @ sample.truth / 5 / left
    assert expected_total == pytest.approx([1, 4])


def test_intervals_hold_where_a_few_memes_have_many_copies():
    sizes = np.maximum(300 // np.arange(1, 601), 1)
    copies = np.repeat(np.cumsum(sizes) - sizes, sizes)
    y = np.repeat(np.arange(600) % 3 == 0, sizes).astype(int)
    results = []
    for seed in range(200):
        coding = Coding(len(y), ["no", "yes"], copies=copies)
        draws = draw_from_strata(coding, 80, np.random.default_rng(seed), None)
        assert len({copies[draw.row] for draw in draws}) == 80
        results.append(covers(y, weigh(answer(coding, draws, y))))
    coverage, mean = np.mean(results, axis=0)
    assert coverage >= 0.93 and mean == pytest.approx(y.mean(), abs=0.01)


def test_only_a_model_that_knows_something_steers():
    space, y = world()
    coding = random_sample(y, 150)
    draw_weights = uncertainty_weights(fit_coding(space, coding))
    near = np.abs(space[:, 0]) < 0.1
    assert draw_weights[near].mean() > 1.2 * draw_weights[~near].mean()
    assert uncertainty_weights(fit_coding(world(seed=1)[0], coding)) is None


def test_suggestions_find_a_rare_class_and_leave_reposts_to_the_last():
    space, y = world(size=2000, offset=2, noise=0.2)
    copies, rng = np.arange(2000) // 2, np.random.default_rng(0)
    coding = Coding(2000, ["no", "yes"])
    for _ in range(6):
        answer(coding, suggestions(space, fit_coding(space, coding), coding, copies, 20, rng), y)
    rows = list(coding.votes)
    assert len(set(copies[rows])) == 120
    assert y[rows].mean() > 5 * y.mean()

    few = Coding(6, [])
    last = [draw.row for draw in suggestions(space[:6], fit_coding(space[:6], few), few, copies[:6], 9, rng)]
    assert sorted(copies[last[:3]]) == [0, 1, 2]
    assert sorted(last) == list(range(6))


def test_the_score_rests_on_the_memes_drawn_by_chance():
    space, y = world()
    coding = random_sample(y, 80)
    drawn = list(coding.votes)
    hard = suggestions(space, fit_coding(space, coding), coding, np.arange(600), 80, np.random.default_rng(0))
    model = fit_coding(space, answer(coding, hard, y))
    score = held_out_score(model, coding)
    assert score.rows == 80
    assert score.value == pytest.approx(f1_score(y[drawn], model.answers(drawn).argmax(1), average="macro"))
    rest = np.flatnonzero(coding.pool())
    assert score.low < f1_score(y[rest], model.answers(rest).argmax(1), average="macro") < score.high
    assert held_out_score(model, replace(coding, draws={})) is None


@dataclass
class Field:
    vectors: np.ndarray
    present: np.ndarray

    def directions(self, items):
        return self.vectors[items]


@pytest.mark.parametrize("size", [1, 2, 9])
def test_a_tiny_corpus_of_equal_or_absent_vectors_can_be_suggested_from(size):
    space = meme_space([Field(np.ones((size, 4), np.float32) / 2, np.arange(size) % 3 == 0)])
    coding = Coding(size, ["one"])
    drawn = suggestions(space, fit_coding(space, coding), coding, np.arange(size), 20, np.random.default_rng(0))
    assert sorted(draw.row for draw in drawn) == list(range(size))
