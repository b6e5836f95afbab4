"""The contract of every backend: SciPy's result, bit for bit."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from tests import datasets
from tests.datasets import ANY_METRIC_METHODS, BINARY_METRICS, METHODS, METRICS, SAMPLES

every_method = pytest.mark.parametrize("method", METHODS)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def is_tree(Z):
    children = np.sort(Z[:, :2], axis=None)
    return np.array_equal(children, np.arange(2 * len(Z))) and np.isfinite(Z).all()


def assert_scipys_tree(backend, y, method, metric="euclidean", **params):
    distances = y if np.ndim(y) == 1 else distance.pdist(np.asarray(y, float), metric, **params)
    expected = hierarchy.linkage(distances, method)
    Z = gh.linkage(y, method, metric, backend=backend, metric_params=params)
    assert is_tree(Z)
    if is_tree(expected):
        assert_same(Z, expected)


def params_for(metric):
    return {"p": 3} if metric == "minkowski" else {}


def rows_for(metric, n, d):
    if metric in BINARY_METRICS:
        return datasets.bits(n, d)
    return np.abs(datasets.blobs(n, d)).round(1) + 0.1 * np.arange(1, d + 1)


@every_method
@pytest.mark.parametrize("sample", SAMPLES)
def test_samples(backend, rows, sample, method):
    assert_scipys_tree(backend, SAMPLES[sample](rows), method)


@every_method
def test_sizes_around_tile_and_warp_edges(backend, method):
    for n in (2, 3, 4, 5, 7, 8, 9, 31, 32, 33, 63, 64, 65, 127, 129):
        assert_scipys_tree(backend, datasets.grid(n, 3, seed=n) / 10, method)


@every_method
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, np.float16])
def test_given_distances(backend, rows, method, dtype):
    condensed = (4 * distance.pdist(datasets.grid(rows // 2, 4))).astype(dtype)
    assert_scipys_tree(backend, condensed, method)
    Z = gh.linkage(distance.squareform(condensed), method, "precomputed", backend=backend)
    assert_same(Z, hierarchy.linkage(condensed, method))


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric(backend, metric):
    for d, method in zip((4, 7, 66, 9), ANY_METRIC_METHODS, strict=True):
        assert_scipys_tree(backend, rows_for(metric, 70, d), method, metric, **params_for(metric))


@pytest.mark.parametrize("metric", METRICS)
def test_pdist(backend, metric):
    for n, d in ((2, 1), (3, 2), (33, 3), (70, 16), (67, 17), (131, 65), (40, 130)):
        if metric == "mahalanobis" and n <= d:
            continue
        X = np.random.default_rng(d).random((n, d))
        for data in (X, X < 0.4, (3 * X).astype(np.int8)):
            if metric in ("mahalanobis", "seuclidean", "jensenshannon") and data is not X:
                continue
            with np.errstate(all="ignore"):
                expected = distance.pdist(data.astype(float), metric, **params_for(metric))
            assert_same(gh.pdist(data, metric, backend=backend, **params_for(metric)), expected)


WEIGHTS = np.array([0.3, 0.0, 1.7, 2.2, 0.9])


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *[("minkowski", {"p": p}) for p in (0.5, 1, 2, np.inf)],
        ("minkowski", {"p": 3, "w": WEIGHTS}),
        ("seuclidean", {"V": WEIGHTS + 0.1}),
        ("mahalanobis", {"VI": np.diag(WEIGHTS) + 0.1}),
        *[
            (metric, {"w": WEIGHTS})
            for metric in METRICS
            if metric not in ("seuclidean", "mahalanobis", "jensenshannon", "sokalsneath")
        ],
    ],
)
def test_metric_params(backend, metric, params):
    X = datasets.grid(40, 5) / 7 + [0.1, 0, 0, 0, 0.75]
    assert_scipys_tree(backend, X, "average", metric, **params)


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("manhattan", "cityblock"),
        ("l1", "cityblock"),
        ("L2", "euclidean"),
        ("cos", "cosine"),
        ("sokalmichener", "rogerstanimoto"),
    ],
)
def test_aliases(backend, alias, name):
    X = datasets.blobs(30, 3)
    Z = gh.linkage(X, "average", alias, backend=backend)
    assert_same(Z, hierarchy.linkage(X, "average", name))


def lopsided(u, v, tilt=0.3):
    """Asymmetric, and full of products that a compiler would like to fuse."""
    total = 0.0
    for k in range(len(u)):
        gap = u[k] - v[k]
        total += gap * gap + tilt * abs(u[k])
    return total


LOPSIDED_JITTED = numba.njit(lopsided)


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize("function", [lopsided, LOPSIDED_JITTED], ids=["plain", "jitted"])
@pytest.mark.parametrize("params", [{}, {"tilt": 0.7}])
def test_own_metric(backend, function, method, params):
    assert_scipys_tree(backend, datasets.blobs(45, 5), method, function, **params)


def test_plain_function_keeps_numpys_summation(backend):
    assert_scipys_tree(backend, datasets.blobs(30, 40), "average", lambda u, v: abs(u - v).sum())


@pytest.mark.parametrize("layout", ["observations", "condensed", "square"])
def test_optimal_ordering(backend, layout):
    X = datasets.blobs(40, 3)
    y = {"observations": X, "condensed": distance.pdist(X), "square": distance.cdist(X, X)}[layout]
    metric = "precomputed" if layout == "square" else "euclidean"
    Z = gh.linkage(y, "ward", metric, optimal_ordering=True, backend=backend)
    assert_same(Z, hierarchy.linkage(X, "ward", optimal_ordering=True))


def test_valid_tree_where_scipy_merges_a_dead_cluster(backend):
    X = datasets.dead_cluster()
    Z = gh.linkage(X, "average", backend=backend)
    assert is_tree(Z)
    assert_same(Z, gh.linkage(X, "average", backend="cpu"))


@every_method
def test_negative_distances(backend, method):
    condensed = distance.pdist(datasets.grid(60, 2, side=4))
    condensed -= np.random.default_rng(0).random(len(condensed)) * 2e-7
    Z = gh.linkage(condensed, method, backend=backend)
    assert is_tree(Z)
    assert_same(Z, gh.linkage(condensed, method, backend="cpu"))
    if method in ANY_METRIC_METHODS:
        assert_same(Z, hierarchy.linkage(condensed, method))


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
def test_input_is_left_alone(backend, method):
    X = datasets.blobs(50, 3)
    for y in (X, distance.pdist(X)):
        before = y.copy()
        y.setflags(write=False)
        Z = gh.linkage(y, method, backend=backend)
        assert_same(y, before)
        assert type(Z) is np.ndarray
        assert Z.flags.writeable
        assert Z.flags.c_contiguous


def test_memory_order_and_strides(backend):
    X = datasets.blobs(80, 40)
    for view in (np.asfortranarray(X), X[::2, ::-3], X.astype(">f8"), X.astype(np.float32)):
        for metric in ("euclidean", "correlation"):
            Z = gh.linkage(view, "average", metric, backend=backend)
            assert_same(Z, hierarchy.linkage(view, "average", metric))
    assert_scipys_tree(backend, np.repeat(distance.pdist(X), 2)[::2], "average")


CELLS = st.sampled_from([0.0, 0.1, 0.2, 0.3, 0.7, 1.0, -0.1, 1e-3, 1e6])


@every_method
@given(X=arrays(float, st.tuples(st.integers(2, 40), st.integers(1, 5)), elements=CELLS))
@pytest.mark.filterwarnings("ignore::scipy.cluster.hierarchy.ClusterWarning")
def test_random_observations(backend, method, X):
    assert_scipys_tree(backend, X, method)


@pytest.mark.parametrize("method", ANY_METRIC_METHODS)
@given(n=st.integers(2, 40), levels=st.integers(1, 6), seed=st.integers(0, 2**32))
def test_random_distances(backend, method, n, levels, seed):
    condensed = np.random.default_rng(seed).integers(levels, size=n * (n - 1) // 2) / 10
    assert_scipys_tree(backend, condensed, method)
