"""Sparse rows give the result of the dense rows, without a dense copy."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust import _distance


def documents(n, d, density=0.1, seed=0):
    """Counts with a skewed vocabulary, scaled per column. No row is empty."""
    rng = np.random.default_rng(seed)
    X = rng.poisson(density * 4 / np.sqrt(1 + np.arange(d)), size=(n, d)) * rng.normal(size=d)
    X[np.arange(n), rng.integers(d, size=n)] = 1.5
    return X


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        ("ward", "euclidean"),
        ("centroid", "euclidean"),
        ("single", "euclidean"),
        ("single", "cosine"),
        ("average", "cosine"),
        ("complete", "jaccard"),
    ],
)
@pytest.mark.parametrize(
    ("backend", "n"), [("cpu", 300), ("cpu-rows", 1100), ("cuda", 70)], indirect=["backend"]
)
def test_linkage(backend, n, method, metric):
    X = documents(n, 61)
    Z = gh.linkage(sparse.csr_matrix(X), method, metric, backend=backend)
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard", "canberra", "chebyshev"])
@given(n=st.integers(2, 140), d=st.integers(1, 30), density=st.sampled_from([0, 0.1, 3]))
def test_pdist(metric, n, d, density):
    X = documents(n, d, density, seed=n)
    X[0] *= n % 3 > 0
    np.testing.assert_array_equal(gh.pdist(sparse.csr_array(X), metric), distance.pdist(X, metric))


def test_untidy_formats_are_left_as_they_are():
    # Unsorted, with a repeated entry and a stored zero.
    X = sparse.csr_array(([2, 1, 3, 0, 5, 4], [2, 0, 2, 1, 0, 1], [0, 3, 5, 6]), shape=(3, 4))
    before = X.indices.copy(), X.data.copy()
    for metric in ("jaccard", "euclidean"):
        expected = distance.pdist(X.toarray(), metric)
        for form in (X, X.tocoo(), sparse.csc_matrix(X.toarray()), sparse.lil_array(X.toarray())):
            np.testing.assert_array_equal(gh.pdist(form, metric), expected)
    np.testing.assert_array_equal((X.indices, X.data), before)


def test_no_dense_copy_is_made():
    X = sparse.random_array((1000, 200_000), density=1e-4, format="csr", rng=0)
    for metric in ("euclidean", "cosine", "jaccard"):
        gh.linkage(X, "average", metric)
        tracemalloc.start()
        try:
            gh.linkage(X, "average", metric)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak <= gh.plan(X, "average", metric).host_bytes < 30e6


def test_scipy_computes_where_no_variant_matches(monkeypatch):
    monkeypatch.setattr(_distance, "matching_variant", lambda *args: None)
    X = documents(30, 9)
    Z = gh.linkage(sparse.csr_array(X), "average", "cosine", backend="cpu")
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, "average", "cosine"))


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (0.0, {"metric": "cosine"}, "all-zero row 1"),
        (np.nan, {}, "NaN in row 1"),
        (1e200, {}, "overflow"),
        (1.0, {"metric": "correlation"}, "needs dense rows"),
        (1.0, {"metric_params": {"w": [1, 2, 3]}}, "with parameters needs dense rows"),
        (1.0, {"metric": "precomputed"}, "must be dense"),
        (1.0, {"backend": "scipy"}, "cannot run this job"),
    ],
)
def test_refusals(cell, options, message):
    with pytest.raises(ValueError, match=message):
        gh.linkage(sparse.csr_array(np.diag([1.0, cell, 2.0])), **options)
