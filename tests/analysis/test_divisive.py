import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

import gpu_hclust as gh
from gpu_hclust import divisive
from gpu_hclust.backends.cpu import divisive as engine
from gpu_hclust.kernels.cpu.layout import BLOCK
from tests import datasets

either_method = pytest.mark.parametrize("method", ["diana", "farthest"])


def first_largest(values):
    return np.flatnonzero(values >= values.max() - 1e-10 * np.abs(values).max())[0]


def diana_split(D):
    leaving = np.arange(len(D)) == first_largest(D.sum(axis=1))
    while (rest := np.flatnonzero(~leaving)).size > 1:
        own = D[np.ix_(rest, rest)].sum(axis=1) / (len(rest) - 1)
        gains = own - D[np.ix_(rest, leaving)].mean(axis=1)
        if gains.max() <= 1e-10 * D.max():
            break
        leaving[rest[first_largest(gains)]] = True
    return leaving


def farthest_split(D):
    a, b = np.unravel_index(D.argmax(), D.shape)
    return D[b] < D[a]


def naive_cophenetic(distances, method):
    """For each pair, the diameter of the cluster whose split parts them."""
    D, split = squareform(distances), {"diana": diana_split, "farthest": farthest_split}[method]
    parted, clusters = np.zeros_like(D), [np.arange(len(D))]
    while clusters:
        rows = clusters.pop()
        within = D[np.ix_(rows, rows)]
        if within.max() > 0:
            leaving = split(within)
            parted[np.ix_(rows[leaving], rows[~leaving])] = within.max()
            clusters += [rows[leaving], rows[~leaving]]
    return squareform(parted + parted.T)


def assert_naive_tree(Z, distances, method):
    assert hierarchy.is_valid_linkage(Z, throw=True)
    assert hierarchy.is_monotonic(Z) or len(Z) == 1
    np.testing.assert_allclose(hierarchy.cophenet(Z), naive_cophenetic(distances, method), 1e-12)


@either_method
@pytest.mark.parametrize("sample", datasets.SAMPLES)
def test_samples_match_the_naive_algorithm(sample, method):
    X = datasets.SAMPLES[sample](150)
    assert_naive_tree(divisive(X, method), pdist(X), method)


@either_method
@given(n=st.integers(2, 70), d=st.integers(1, 3), seed=st.integers(0, 999))
def test_tied_grids_match_the_naive_algorithm(method, n, d, seed):
    X = datasets.grid(n, d, 3, seed) + 1
    assert_naive_tree(divisive(X, method), pdist(X), method)


@either_method
@pytest.mark.parametrize(
    "X",
    [np.eye(90, 91), 1.9 ** np.arange(90)[:, None], np.vstack([datasets.blobs(90, 2), [1e17, 0]])],
    ids=["one-hot", "geometric", "huge outlier"],
)
def test_rows_that_peel_off_one_by_one(X, method):
    assert_naive_tree(divisive(X, method), pdist(X), method)


@either_method
@pytest.mark.parametrize("metric", ["cosine", "jaccard", "minkowski"])
def test_metrics_and_given_distances_agree(metric, method):
    X = datasets.bits(130, 70) if metric == "jaccard" else datasets.blobs(130, 5)
    params = {"p": 3} if metric == "minkowski" else {}
    distances = pdist(X, metric, **params)
    assert_naive_tree(divisive(X, method, metric, metric_params=params), distances, method)
    Z = divisive(distances, method)
    assert_naive_tree(Z, distances, method)
    np.testing.assert_array_equal(divisive(squareform(distances), method, "precomputed"), Z)


@either_method
def test_short_slices_and_threads_change_nothing(method, monkeypatch):
    X = datasets.blobs(1300, 3).round(1)
    with gh.config_context(threads=1):
        expected = divisive(X, method)
    monkeypatch.setattr(engine, "_SLICE_SECONDS", 1e-5)
    shares = []
    with gh.config_context(threads=3):
        Z = divisive(X, method, progress=shares.append)
    np.testing.assert_array_equal(Z, expected)
    assert len(set(shares)) > 10
    assert_naive_tree(divisive(X[:400], method), pdist(X[:400]), method)


@either_method
def test_given_distances_longer_than_a_block(method):
    X = datasets.blobs(BLOCK + 200, 3)
    np.testing.assert_array_equal(divisive(pdist(X), method), divisive(X, method))


def test_sparse_rows_give_the_dense_tree():
    X = datasets.bits(140, 50) * datasets.blobs(140, 50)
    np.testing.assert_array_equal(
        divisive(csr_array(X), metric="cosine"), divisive(X, metric="cosine")
    )


def test_diana_on_the_example_of_kaufman_and_rousseeuw():
    Z = divisive([2, 6, 10, 9, 5, 9, 8, 4, 5, 3])
    assert Z.tolist() == [[0, 1, 2, 2], [3, 4, 3, 2], [2, 6, 5, 3], [5, 7, 10, 5]]


def test_wide_rows_give_one_tree_with_or_without_room_for_a_matrix():
    X = datasets.blobs(700, 80)
    with gh.config_context(memory_limit=1.5e6, threads=2):
        Z = divisive(X)
    np.testing.assert_array_equal(Z, divisive(X))


def test_a_matrix_that_cannot_fit_is_refused():
    class OnlyPython:
        def __call__(self, u, v):
            raise AssertionError("no distance should be computed")

    with pytest.raises(gh.InsufficientMemoryError, match="divisive clustering of 3,000,000 rows"):
        divisive(np.zeros((3_000_000, 1)), metric=OnlyPython())


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([[0.0], [np.nan], [1.0]], {}, "NaN in row 1"),
        ([1.0, 2.0, np.inf], {}, "between rows 1 and 2 is inf"),
        ([[1e200], [2e200], [4e200]], {}, "overflow"),
        ([1e308, 1e308, 1e308], {}, "overflow"),
        ([[1.0]], {}, "at least 2 rows"),
        ([[0.0], [1.0]], {"method": "ward"}, "Choose from diana, farthest"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        divisive(y, **options)


def test_a_survey_tile_by_tile(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 3))
    expected = gh.divisive(X)
    monkeypatch.setattr("gpu_hclust.backends.cpu.passes.SLICE_SECONDS", 0)
    monkeypatch.setattr("gpu_hclust.backends.cpu.divisive._SLICE_SECONDS", 1e-6)
    assert np.array_equal(gh.divisive(X), expected)
