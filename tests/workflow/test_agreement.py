"""Krippendorff's alpha."""

from itertools import permutations
from statistics import fmean

import numpy as np
import pytest

from meme.workflow.audit.coders import _alpha


def test_alpha_of_uneven_ballots_worked_out_by_hand():
    """Observed disagreement is (0 + 4/2 + 2/1) / 7. Expected, from four a and three b, it is 24 / (7 * 6)."""
    assert _alpha(["aa", "abb", "ab"]) == pytest.approx(1 - (4 / 7) / (24 / 42))
    assert _alpha(["aa", "bbb", "ab"]) == pytest.approx(0.5)
    assert _alpha(["aa", "bbb"]) == 1
    assert _alpha(["aa", "aaa"]) is None


@pytest.mark.parametrize("seed", range(5))
def test_alpha_compares_disagreement_within_examples_with_that_among_all_votes(seed):
    random = np.random.default_rng(seed)
    ballots = [(example % 3 + random.integers(0, 2, random.integers(2, 6))).tolist() for example in range(12)]

    def disagreement(votes):
        return fmean(one != other for one, other in permutations(votes, 2))

    within = fmean(map(disagreement, ballots), weights=list(map(len, ballots)))
    among_all = disagreement([vote for votes in ballots for vote in votes])
    assert _alpha(ballots) == pytest.approx(1 - within / among_all)
