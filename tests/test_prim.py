"""Single linkage of short rows that stay in cache."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust.backends.cpu import small
from tests.datasets import METRICS, SAMPLES, bits, blobs
from tests.test_contract import assert_same, rows_for


def assert_prims_tree(X, metric="euclidean", **params):
    options = {"backend": "cpu", "metric_params": params}
    if gh.plan(X, "single", metric, **options).algorithm != small.PRIM:
        assert metric != "euclidean" or params
        pytest.skip("this metric is not summed column by column")
    expected = hierarchy.single(distance.pdist(X.astype(float), metric, **params))
    assert_same(gh.linkage(X, "single", metric, **options), expected)


@pytest.mark.parametrize("sample", sorted(set(SAMPLES) - {"digits"}))
def test_samples(sample):
    assert_prims_tree(SAMPLES[sample](1200))


@pytest.mark.parametrize("metric", METRICS)
def test_metrics(metric):
    for n, d in ((450, 3), (49, 7), (17, 32)):
        assert_prims_tree(rows_for(metric, max(n, d + 2), d), metric)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_column_weights(metric):
    assert_prims_tree(rows_for(metric, 90, 4), metric, w=np.array([0.3, 0, 2, 1.1]))


def test_long_rows_of_bits():
    assert_prims_tree(bits(500, 2048), "jaccard")


def test_squares_that_share_a_root_are_a_tie():
    """The rows lie on a sphere around the first, and the lowest of the nearest must join it."""
    misleading = 0
    for seed in range(40):
        X = np.random.default_rng(seed).normal(size=(12, 30))
        X *= 1.4 / np.linalg.norm(X, axis=1, keepdims=True)
        X[0] = 0
        squares = distance.cdist(X[:1], X[1:], "sqeuclidean")
        misleading += squares.argmin() != np.sqrt(squares).argmin()
        assert_prims_tree(X)
    assert misleading > 5


@pytest.mark.parametrize("scale", [1e-320, 1e-162, 1e120, 3e152])
def test_extreme_scales(scale):
    assert_prims_tree(blobs(70, 3) * scale)


def test_an_overflow_is_refused_though_the_tree_would_not_use_it():
    X = np.linspace(-1e154, 1e154, 50)[:, None]
    with pytest.raises(ValueError, match="finite"):
        gh.linkage(X, "single", backend="cpu")


def test_row_weights_give_the_tree_of_the_general_engine():
    X, weights = blobs(60, 3), np.arange(1.0, 61)
    given = gh.linkage(distance.pdist(X), "single", backend="cpu", sample_weight=weights)
    assert_same(gh.linkage(X, "single", backend="cpu", sample_weight=weights), given)
