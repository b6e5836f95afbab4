"""The engine for small inputs, and the short way to it."""

import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust import _express, backends
from gpu_hclust.backends import cpu
from gpu_hclust.backends.cpu import small
from tests.datasets import METHODS, METRICS, blobs, grid
from tests.test_contract import assert_same, rows_for


def short(y, method="average", metric="euclidean", task=_express.LINKAGE):
    return _express.attempt(task, y, method, metric, "cpu")


@pytest.mark.parametrize("method", METHODS)
def test_every_size_up_to_a_few_squeezes(method):
    for n in [*range(2, 135), small.TINY_ROWS]:
        X = grid(n, 1 + n % 4 if n > 4 else 1, seed=n) / 10
        expected = hierarchy.linkage(X, method)
        assert_same(short(X, method), expected)
        assert_same(short(distance.pdist(X), method), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_takes_the_short_way(metric):
    X = rows_for(metric, 37, 5)
    expected = distance.pdist(X.astype(float), metric)
    if gh.plan(X, "average", metric, backend="cpu").algorithm != small.SQUARE:
        pytest.skip("only SciPy can compute this metric's bits here")
    assert_same(short(X, "", metric, _express.PDIST), expected)
    assert_same(short(X, "average", metric), hierarchy.linkage(expected, "average"))


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4", ">f8", "g"])
def test_any_dtype_order_and_write_flag(dtype):
    X = np.asfortranarray(grid(40, 6).astype(dtype))[::-1, ::2]
    X.flags.writeable = False
    assert_same(short(X), hierarchy.average(X.astype(float)))


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "canberra", "hamming", "jaccard"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("method", ["single", "average"])
def test_a_metric_cannot_hide_a_bad_cell(metric, value, method):
    X = blobs(30, 3)
    X[29, 2] = value
    with pytest.raises(ValueError, match="in row 29"):
        gh.linkage(X, method, metric, backend="cpu")


@pytest.mark.parametrize("n", [2, 3, 5, 18, 33])
def test_every_given_distance_is_checked(n):
    for k in range(n * (n - 1) // 2):
        y = np.ones(n * (n - 1) // 2)
        y[k] = (np.nan, np.inf, -np.inf)[k % 3]
        assert short(y) is None


@pytest.mark.parametrize("method", METHODS)
def test_huge_distances_go_to_the_rows(method):
    X = blobs(50, 40) * 1e120
    assert short(X, method) is None
    assert_same(gh.linkage(X, method, backend="cpu"), hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("match_scipy", [True, False])
def test_the_short_way_is_the_plan_that_ranking_gives(method, match_scipy):
    """Otherwise ties could depend on whether a memory limit is set."""
    for shape in ((2, 1), (30, 2), (100, 400), (small.TINY_ROWS, 1), (small.TINY_ROWS, 25)):
        with gh.config_context(memory_limit=2**40):
            plan = gh.plan(shape, method, backend="cpu", match_scipy=match_scipy)
        by_prim = method == "single" and shape[1] <= 32
        assert plan.algorithm == (small.PRIM if by_prim else small.SQUARE)


def test_settings_hold_on_the_short_way(monkeypatch):
    X = blobs(200, 3)
    gh.linkage(X, "average", backend="cpu")
    with gh.config_context(memory_limit=1000), pytest.raises(gh.InsufficientMemoryError):
        gh.linkage(X, "average", backend="cpu")
    monkeypatch.setattr(cpu.small, "engine", None)
    monkeypatch.setenv("GPU_HCLUST_BACKEND", "scipy")
    assert _express.attempt(_express.LINKAGE, X, "average", "euclidean", None) is None
    assert_same(gh.linkage(X, "average"), hierarchy.average(X))


@pytest.mark.parametrize("shape", [(2, 100_000), (10, 20_000)])
def test_a_few_wide_rows_are_left_to_scipy(shape, monkeypatch):
    monkeypatch.setattr(backends.get("scipy"), "_seconds_spent", 0.0)
    assert short(blobs(20, 3)) is not None  # so our kernels are loaded
    assert short(np.ones(shape)) is None
    assert gh.plan(shape, "ward").backend == "scipy"


@pytest.mark.parametrize("shape", [(3, 500), (64, 450), (400, 25), (64, 900), (1900, 32)])
@pytest.mark.parametrize("method", ["single", "ward"])
def test_memory_stays_within_the_plan(shape, method):
    X = blobs(*shape)
    gh.linkage(X, method, backend="cpu")
    tracemalloc.start()
    try:
        gh.linkage(X, method, backend="cpu")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert X.nbytes < peak <= gh.plan(X, method, backend="cpu").host_bytes


def test_linkage_vector_refuses_the_same_at_any_size():
    X = blobs(20, 3)
    assert_same(gh.linkage_vector(X, "ward", backend="cpu"), hierarchy.ward(X))
    with pytest.raises(ValueError, match="needs a matrix"):
        gh.linkage_vector(X, "complete", backend="cpu")
    with pytest.raises(ValueError, match="takes observations"):
        gh.linkage_vector(distance.pdist(X), backend="cpu")


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_dear_distances(threads):
    X = blobs(301, 700)
    with gh.config_context(threads=threads):
        assert gh.plan(X, "ward", backend="cpu").algorithm == small.SQUARE
        assert_same(gh.linkage(X, "ward", backend="cpu"), hierarchy.ward(X))
