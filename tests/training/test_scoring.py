import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from meme.report.statistics import welch_p
from meme.support.probability import softmax
from meme.tasks import metrics
from meme.tasks.decision import Decision, credit_mentions
from meme.tasks.folds import assign_folds, link, number
from meme.tasks.targets import Targets
from meme.training.decision import calibrate, tune
from meme.training.fold_offsets import without_fold_offsets
from meme.training.resampling import interval_of, paired_p, resampled_scores
from meme.training.samplers import SAMPLERS, draw_epoch, target_frequencies

COUNTS = np.array([475, 2427, 910, 13702])
F = COUNTS / COUNTS.sum()


def one_hot(classes, count):
    return np.eye(count, dtype=bool)[classes]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(10))
def test_metrics_agree_with_scikit_learn(seed):
    truth, answers = np.random.default_rng(seed).integers(5, size=(2, 5 + seed**2))
    expected = {
        **{f"{kind}-f1": reference.f1_score(truth, answers, average=kind) for kind in ("macro", "weighted", "micro")},
        "accuracy": reference.accuracy_score(truth, answers),
        "balanced-accuracy": reference.balanced_accuracy_score(truth, answers),
    }
    found = {name: metrics.measure(name, one_hot(truth, 6), one_hot(answers, 6), None) for name in expected}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_multi_label_and_ranking_metrics_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = random.random((80, 4)) < [0.1, 0.3, 0.5, 0.7]
    probabilities = (random.random((80, 4)) + 0.4 * truth).round(1) / 1.4  # Rounded, so that many are tied.
    answers = probabilities > 0.5
    expected = {
        **{f"{kind}-f1": reference.f1_score(truth, answers, average=kind) for kind in ("macro", "weighted", "micro")},
        "auroc": reference.roc_auc_score(truth, probabilities),
        "average-precision": reference.average_precision_score(truth, probabilities),
    }
    assert {name: metrics.measure(name, truth, answers, probabilities) for name in expected} == pytest.approx(expected)
    rare, probability = truth[:, 1], probabilities[:, 1]
    binary = np.stack([rare, ~rare], 1), None, np.stack([probability, 1 - probability], 1)
    assert metrics.measure("auroc", *binary) == pytest.approx(reference.roc_auc_score(rare, probability))
    assert metrics.measure("average-precision", *binary) == pytest.approx(
        reference.average_precision_score(rare, probability)
    )


def test_calibration_error_by_hand():
    probabilities = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]])
    error = metrics.calibration_error(one_hot([0, 1, 1, 1], 2), one_hot([0, 0, 1, 1], 2), probabilities)
    assert error == pytest.approx((0.45 + 0.35) / 2)


@pytest.mark.parametrize(
    ("sampler", "targets"),
    [
        ("micro", [F]),
        ("macro", [np.ones(4)]),
        ("in-between", [0.762 * F + 0.06]),
        ("interpolate", [F, (F + 0.25) / 2, np.ones(4)]),
        ("short-cycle", [np.ones(4), F, np.ones(4)]),
        ("long-cycle", [np.ones(4), 0.1 * F + 0.05, F, 0.7 * F + 0.05, np.ones(4)]),
        ("super-macro", [np.array([2, 1.5, 1.75, 1])]),
    ],
)
def test_sampled_frequencies_match_the_published_targets(sampler, targets):
    y = np.repeat(np.arange(4), COUNTS)
    for epoch, target in enumerate(targets):
        drawn = y[draw_epoch(sampler, y, 4096, epoch, len(targets), seed=0)]
        np.testing.assert_allclose(np.bincount(drawn), 4096 * target / target.sum(), atol=1)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("seed", range(5))
def test_samplers_serve_any_classes(sampler, seed):
    random = np.random.default_rng(seed)
    counts = np.r_[0, random.integers(1, 90, random.integers(2, 9))]
    y, size = random.permutation(np.repeat(np.arange(len(counts)), counts)), int(random.integers(1, 500))
    drawn = draw_epoch(sampler, y, size, seed, 5, seed)
    assert len(drawn) == size and (drawn == draw_epoch(sampler, y, size, seed, 5, seed)).all()
    np.testing.assert_allclose(
        np.bincount(y[drawn], minlength=len(counts)), size * target_frequencies(sampler, counts, seed, 5), atol=1
    )
    assert all(np.ptp(np.bincount(drawn, minlength=len(y))[y == label]) <= 1 for label in set(y))


@pytest.mark.parametrize("seed", range(5))
def test_a_group_keeps_its_fold_as_others_are_added(seed):
    random = np.random.default_rng(seed)
    groups = random.choice(random.integers(-(2**63), 2**63, size=300), 900)
    folds = assign_folds(groups, 5)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups)) and np.bincount(folds).min() > 100
    assert (assign_folds(groups[:200], 5) == folds[:200]).all()
    assert set(assign_folds(np.arange(5) * 5, 5)) == set(range(5))


def test_links_are_followed_through_other_rows():
    assert link([number(["a", "a", "b", "b", None, None]), number([1, 2, 2, 3, 3, None])]).tolist() == [
        0,
        0,
        0,
        0,
        0,
        1,
    ]


def test_a_repeated_entity_takes_its_roles_in_order_and_is_scored_as_a_set():
    scores = np.array([[0.1, 0.5, 0.3, 0.1]] * 4)
    mention_sets, fixed = np.array([0, 0, 1, 2]), np.array([-1, -1, -1, 3])
    answers = Decision.plain(4, False).answers(scores, mention_sets, fixed)
    assert answers.argmax(1).tolist() == [1, 2, 1, 3]
    assert credit_mentions(answers, one_hot([2, 3, 1, 3], 4), mention_sets).argmax(1).tolist() == [2, 1, 1, 3]


def answers_of(decision, raw):
    return decision.answers(raw, np.arange(len(raw)), np.full(len(raw), -1)).argmax(1)


def imbalanced(seed):
    random = np.random.default_rng(seed)
    true = softmax(random.normal(size=(20_000, 3)) + np.array([3, 0, -0.5]))
    return true, (true.cumsum(1) < random.random((20_000, 1))).sum(1)


def test_calibration_undoes_a_distortion_and_changes_no_answer():
    true, y = imbalanced(0)
    distorted = softmax(2 * np.log(true) + np.array([-3, 0, 1]))
    decision = calibrate(distorted, Targets(np.eye(3, dtype=np.float32)[y]))
    assert np.abs(decision.probabilities(distorted) - true).mean() < 0.005
    assert (answers_of(decision, distorted) == distorted.argmax(1)).all()


def test_the_tuned_rule_serves_its_metric_on_new_data():
    (fit, fit_y), (new, y) = imbalanced(0), imbalanced(1)
    answers = {
        metric: answers_of(tune(fit, Targets(np.eye(3, dtype=np.float32)[fit_y]), metric), new)
        for metric in ("macro-f1", "accuracy")
    }
    assert (
        reference.f1_score(y, answers["macro-f1"], average="macro")
        > reference.f1_score(y, new.argmax(1), average="macro") + 0.03
    )
    assert (answers["accuracy"] == y).mean() > (answers["macro-f1"] == y).mean()


def test_welch_agrees_with_scipy():
    better, worse = np.array([0.45, 0.47, 0.44, 0.48, 0.46]), np.array([0.43, 0.46, 0.40])
    assert welch_p(better, worse) == pytest.approx(
        stats.ttest_ind(better, worse, equal_var=False, alternative="greater").pvalue
    )
    assert welch_p(better, worse[:1]) is None


def test_the_bootstrap_resamples_groups_not_rows():
    truth, answers = one_hot(np.zeros(1600, int), 2), one_hot(np.repeat(np.arange(100) % 2, 16), 2)
    spread = resampled_scores("accuracy", truth, answers, None, np.arange(1600) // 16).std()
    assert spread == pytest.approx(np.sqrt(0.25 / 100), rel=0.1)


def test_many_groups_joined_into_blocks_keep_their_spread():
    truth, answers = one_hot(np.zeros(20_000, int), 2), one_hot(np.arange(20_000) % 2, 2)
    spread = resampled_scores("accuracy", truth, answers, None, np.arange(20_000)).std()
    assert spread == pytest.approx(np.sqrt(0.25 / 20_000), rel=0.1)


def test_a_class_that_a_resample_lacks_still_counts():
    truth, answers = np.r_[2, np.arange(59) % 2], np.r_[0, np.arange(59) % 2]
    _, high = interval_of(resampled_scores("macro-f1", one_hot(truth, 3), one_hot(answers, 3), None, np.arange(60)))
    assert high == pytest.approx(2 / 3)


def test_the_spread_of_auroc_is_that_of_scikit_learn_over_resamples():
    random = np.random.default_rng(0)
    y = random.random(700) < 0.3
    probability = softmax(np.stack([np.zeros(700), y + random.normal(size=700)], 1))
    expected = [
        reference.roc_auc_score(y[rows], probability[rows, 1]) for rows in random.integers(700, size=(200, 700))
    ]
    found = resampled_scores("auroc", one_hot(y * 1, 2), None, probability, np.arange(700))
    assert found.mean() == pytest.approx(np.mean(expected), abs=0.005)
    assert found.std() == pytest.approx(np.std(expected), rel=0.2)


def test_equally_good_models_seldom_differ_and_a_better_one_does():
    random, truth = np.random.default_rng(0), np.arange(200) % 2

    def resampled(accuracy):
        answers = np.where(random.random(200) < accuracy, truth, 1 - truth)
        return resampled_scores("macro-f1", one_hot(truth, 2), one_hot(answers, 2), None, np.arange(200))

    assert np.mean([paired_p(resampled(0.7) - resampled(0.7)) < 0.05 for _ in range(200)]) < 0.09
    assert paired_p(resampled(0.9) - resampled(0.6)) < 0.01


def test_levelling_removes_a_folds_offset_and_leaves_a_strong_signal():
    random, folds = np.random.default_rng(0), np.arange(500) % 5
    noise, offsets = random.normal(size=(500, 2)), np.outer(folds - 2, [0.2, -0.2])
    levelled = without_fold_offsets(softmax(0.05 * noise + offsets), folds, np.arange(500), False)
    assert np.abs(levelled - softmax(0.05 * noise)).max() < 0.01
    strong = [softmax(3 * random.normal(size=(500, 2))) for _ in range(20)]
    assert np.mean([np.abs(without_fold_offsets(raw, folds, np.arange(500), False) - raw) for raw in strong]) < 0.02
