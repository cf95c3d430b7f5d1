import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise
from sklearn.preprocessing import normalize

from meme.support.numerics import nystroem_map, principal_axes, rbf_kernel, unit_rows


def test_unit_rows_are_scikit_learns():
    vectors = np.vstack([np.random.default_rng(0).normal(size=(5, 4)), np.zeros(4)])
    np.testing.assert_allclose(unit_rows(vectors), normalize(vectors), atol=1e-6)


@pytest.mark.parametrize("shape", [(60, 10), (10, 60), (1030, 1030)])
def test_principal_axes_are_scikit_learns(shape):
    vectors = np.random.default_rng(0).normal(size=shape) * 0.7 ** np.arange(shape[1])
    ours = principal_axes(vectors - vectors.mean(0), 4)
    theirs = PCA(4, random_state=0).fit(vectors).components_
    np.testing.assert_allclose(np.abs(theirs @ ours), np.eye(4), atol=1e-4)


@pytest.mark.parametrize("components", [None, 30])
def test_nystroem_features_multiply_to_the_kernel(components):
    points = np.random.default_rng(0).normal(size=(30, 5)).astype(np.float32)
    features = rbf_kernel(points, points, 0.3) @ nystroem_map(points, 0.3, components)
    np.testing.assert_allclose(features @ features.T, pairwise.rbf_kernel(points, gamma=0.3), atol=2e-3)
