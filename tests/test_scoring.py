import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from meme.ensemble.decision import Decision, softmax
from meme.heads.samplers import SAMPLERS, draw_epoch, target_frequencies
from meme.report.statistics import bootstrap_scores, welch_p
from meme.tasks import metrics
from meme.tasks.folds import assign_folds, link, number
from meme.tasks.scoring import Examples, aligned_answers, decide

COUNTS = np.array([475, 2427, 910, 13702])
F = COUNTS / COUNTS.sum()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(10))
def test_metrics_agree_with_scikit_learn(seed):
    truth, answers = np.random.default_rng(seed).integers(5, size=(2, 5 + seed**2))
    matrix = metrics.confusion(truth, answers, 6)
    assert {name: metric(matrix) for name, metric in metrics.METRICS.items()} == pytest.approx(
        {
            "macro-f1": reference.f1_score(truth, answers, average="macro"),
            "weighted-f1": reference.f1_score(truth, answers, average="weighted"),
            "accuracy": reference.accuracy_score(truth, answers),
            "balanced-accuracy": reference.balanced_accuracy_score(truth, answers),
        }
    )


def test_calibration_error_by_hand():
    probabilities = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]])
    error = metrics.calibration_error(probabilities, np.array([0, 1, 1, 1]), np.array([0, 0, 1, 1]))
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
def test_folds_keep_groups_whole_and_spread_a_rare_class(seed):
    random = np.random.default_rng(seed)
    groups, labels = random.integers(300, size=900), (random.random(900) < 0.05).astype(int)
    folds = assign_folds(groups, labels, 5)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert np.ptp(np.bincount(folds[labels == 1])) <= 1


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
    twin, fixed = np.array([0, 0, 1, 2]), np.array([-1, -1, -1, 3])
    assert decide(scores, twin, fixed).tolist() == [1, 2, 1, 3]
    unused = dict.fromkeys(Examples.__dataclass_fields__, twin)
    assert aligned_answers(scores, Examples(**unused | {"y": np.array([2, 3, 1, 3]), "fixed": fixed})).tolist() == [
        2,
        1,
        1,
        3,
    ]


def imbalanced(seed):
    random = np.random.default_rng(seed)
    true = softmax(random.normal(size=(20_000, 3)) + np.array([3, 0, -0.5]))
    return true, (true.cumsum(1) < random.random((20_000, 1))).sum(1)


def test_calibration_undoes_a_distortion_and_changes_no_answer():
    true, y = imbalanced(0)
    distorted = softmax(2 * np.log(true) + np.array([-3, 0, 1]))
    decision = Decision.calibrating(distorted, y)
    assert np.abs(decision.probabilities(distorted) - true).mean() < 0.005
    assert (decision.scores(distorted).argmax(1) == distorted.argmax(1)).all()


def test_the_tuned_rule_serves_its_metric_on_new_data():
    (fit, fit_y), (new, y) = imbalanced(0), imbalanced(1)
    answers = {metric: Decision.tuned(fit, fit_y, metric).scores(new).argmax(1) for metric in ("macro-f1", "accuracy")}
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


def test_the_bootstrap_resamples_memes_not_pairs():
    truth, answers = np.zeros(1600, int), np.repeat(np.arange(100) % 2, 16)
    spread = bootstrap_scores(np.arange(1600) // 16, truth, answers, 2, "accuracy").std()
    assert spread == pytest.approx(np.sqrt(0.25 / 100), rel=0.1)
