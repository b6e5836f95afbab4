"""Metrics that are functions of two rows: where they run, and that their bits are right."""

import itertools
import math
import warnings
from unittest import mock

import numba
import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust.backends import cpu
from tests import datasets
from tests.emulator import emulated_card, emulated_device, has_numba_cuda, require
from tests.test_contract import LOPSIDED_JITTED, assert_same, lopsided

X = np.abs(datasets.blobs(40, 5))


@pytest.fixture
def host_pdist():
    """Records whether the distances were computed on the host."""
    require(has_numba_cuda(), "numba-cuda")
    with emulated_device(), mock.patch.object(cpu, "pdist", wraps=cpu.pdist) as spy:
        yield spy


@numba.njit
def logarithmic(u, v):
    return math.log(1.0 + abs(u[0] - v[0]))


@numba.njit
def allocating(u, v):
    return np.sort(np.abs(u - v))[1]


@numba.njit(fastmath=True)
def loose(u, v):
    return abs(u[0] - v[0])


@numba.njit
def nested(u, v, scales):
    return scales[1] * LOPSIDED_JITTED(u, v, scales[0])


@numba.njit
def refusing(u, v):
    if u[0] == v[0]:
        raise ValueError("twins")
    return 1.0


@pytest.mark.parametrize(
    ("metric", "params", "on_host"),
    [
        ("mahalanobis", {}, False),
        (LOPSIDED_JITTED, {"tilt": 0.7}, False),
        (nested, {"scales": np.array([0.1, 0.7])}, False),
        ("minkowski", {"p": 3}, True),
        (logarithmic, {}, True),
        (allocating, {}, True),
        (loose, {}, True),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_the_host_steps_in_only_where_it_must(host_pdist, metric, params, on_host):
    Z = gh.linkage(X, "average", metric, metric_params=params, backend="cuda")
    assert_same(Z, hierarchy.linkage(distance.pdist(X, metric, **params), "average"))
    assert host_pdist.called == on_host


@pytest.mark.parametrize(
    ("metric", "params"), [("minkowski", {"p": 3}), ("jensenshannon", {}), (lopsided, {})]
)
def test_everything_runs_on_the_device_when_bits_are_free(host_pdist, metric, params):
    Z = gh.linkage(X, "complete", metric, metric_params=params, match_scipy=False, backend="cuda")
    expected = hierarchy.linkage(distance.pdist(X, metric, **params), "complete")
    np.testing.assert_allclose(Z, expected, rtol=1e-10)
    assert not host_pdist.called


def test_a_slow_function_gets_one_row_a_launch():
    require(has_numba_cuda(), "numba-cuda")
    slow = mock.patch("time.perf_counter", side_effect=itertools.count(step=1000))
    with emulated_card() as card, slow:
        gh.pdist(X, "mahalanobis", backend="cuda")
        gh.linkage_vector(X, "single", "mahalanobis", backend="cuda")
    assert card.most_blocks["band"] == 1


def test_a_device_function(host_pdist):
    with warnings.catch_warnings(action="ignore"):
        from numba import cuda

    function = cuda.jit(lopsided, device=True)
    assert_same(gh.pdist(X, function, backend="cuda"), distance.pdist(X, lopsided))
    assert not host_pdist.called


def test_an_exception_in_the_function_reaches_the_caller(host_pdist):
    with pytest.raises(ValueError, match="twins"):
        gh.linkage(X[[0, 1, 2, 1]], "average", refusing, backend="cuda")
    assert not host_pdist.called


def test_numpy_and_numba_are_left_as_they_were(host_pdist):
    before = hasattr(np, "row_stack")
    gh.pdist(X, LOPSIDED_JITTED, backend="cuda", tilt=0.123)
    assert not host_pdist.called
    assert hasattr(np, "row_stack") == before
    assert numba.njit(lambda row: np.sort(row)[0])(X[0]) == X[0].min()
