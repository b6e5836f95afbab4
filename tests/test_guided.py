"""Ward, centroid and median linkage without a matrix give SciPy's bits."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

import gpu_hclust as gh
from gpu_hclust._inputs import linkage_job
from gpu_hclust.backends import cpu
from gpu_hclust.backends.cpu import guided
from gpu_hclust.backends.cpu.guided import engine, prices, values
from gpu_hclust.kernels.faults import NonFiniteDistance
from tests.datasets import SAMPLES, blobs, grid
from tests.hard_inputs import HARD_INPUTS

METHODS = ["ward", "centroid", "median"]


@pytest.fixture(params=[*METHODS, "ward in a tree"], scope="module")
def method(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prices, "tree_wins", lambda *args: "tree" in request.param)
        yield request.param.split()[0]


def job_for(X, method):
    options = {"match_scipy": True, "dtype": "float64", "metric_params": None}
    return linkage_job(X, method, "euclidean", sample_weight=None, **options)


def linkage(X, method, names=guided.STRICT, report=lambda done: None):
    job = job_for(X, method)
    return cpu.linkage(job, replace(cpu.plans(job)[0], algorithm=names[job.method.order]), report)


def assert_is_scipys(X, method):
    np.testing.assert_array_equal(linkage(X, method), hierarchy.linkage(X, method))


@pytest.mark.parametrize("sample", SAMPLES)
def test_samples(sample, method):
    assert_is_scipys(SAMPLES[sample](1200), method)


@pytest.mark.parametrize("name", HARD_INPUTS)
@pytest.mark.parametrize("d", [1, 2, 70])
def test_hard_inputs(name, d, method):
    assert_is_scipys(HARD_INPUTS[name](500, d), method)


EXTREMES = {
    "mixed scales": blobs(400, 3) * [1e-9, 1, 1e9],
    "far apart": grid(400) / 10 + np.arange(400)[:, None] % 2 * 1e12,
    "underflow": grid(200, 2) * 1e-162,
    "underflow on a line": blobs(200, 1) * 1e-158,
    "hidden column": grid(300, 2) * [1e-170, 1],
    "huge": blobs(300, 3) * 1e140,
    "equal once shifted": np.vstack([np.full((300, 1), 1e17), np.arange(20)[:, None] % 3]),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_scales(name, method):
    assert_is_scipys(EXTREMES[name], method)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("X", [grid(1500, 13, side=3), blobs(1500, 2)], ids=["tied", "blobs"])
def test_large_merges_are_shared_among_threads(monkeypatch, threads, X, method):
    monkeypatch.setattr(values, "_LEAST_WIDTH", 40)
    with gh.config_context(threads=threads):
        assert_is_scipys(X, method)


@given(
    n=st.integers(2, 400),
    d=st.integers(1, 4),
    side=st.integers(1, 30),
    step=st.sampled_from([1, 0.1, 1 / 3]),
    offset=st.sampled_from([0, 0.7, 1e6]),
    nudge=st.sampled_from([0, 0, 2.0**-50, 2.0**-40, 2.0**-23]),
)
def test_random_grids(n, d, side, step, offset, nudge, method):
    X = grid(n, d, side, seed=n) * step + offset
    assert_is_scipys(X * (1 + nudge * grid(n, d, 3)), method)


@pytest.mark.parametrize("name", METHODS)
def test_gives_way_to_rows_when_everything_is_tied(name):
    X = np.eye(300)
    with pytest.raises(engine.Unsuited):
        engine.merges(job_for(X, name), True, lambda done: None)
    np.testing.assert_array_equal(linkage(X, name, guided.FLEXIBLE), hierarchy.linkage(X, name))


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(("side", "step"), [(3, 0.1), (12, 0.1), (5, 2047), (5, 2**25 - 1)])
def test_equal_rows_do_not_count_as_dear_ties(name, side, step):
    X = grid(2000, 2, side) * step
    _, heights = engine.merges(job_for(X, name), True, lambda done: None)
    np.testing.assert_array_equal(np.sort(heights), np.sort(hierarchy.linkage(X, name)[:, 2]))


@pytest.mark.parametrize("name", METHODS)
def test_tight_clumps_far_apart_do_not_count_as_dear_ties(name):
    X = blobs(1500, 2) + 1e9 * grid(1500, 1, 2)
    _, heights = engine.merges(job_for(X, name), True, lambda done: None)
    np.testing.assert_array_equal(np.sort(heights), np.sort(hierarchy.linkage(X, name)[:, 2]))


@pytest.mark.parametrize("name", METHODS)
def test_overflow_is_refused(name):
    with pytest.raises(NonFiniteDistance):
        linkage(blobs(50, 2) * 1e160, name)


@pytest.mark.parametrize("name", METHODS)
def test_is_taken_when_rows_do_not_fit(name):
    X = blobs(4000, 20)
    with gh.config_context(memory_limit=25e6, threads=2):
        assert gh.plan(X, name, backend="cpu").algorithm in guided.STRICT.values()
        Z = gh.linkage(X, name, backend="cpu")
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, name))


@pytest.mark.parametrize("X", [blobs(9000, 1), grid(4000, 40, 2)], ids=["narrow", "wide"])
def test_memory_stays_within_the_quote_and_progress_rises(X, method):
    linkage(X[:300], method)  # loads the kernels
    seen = []
    with gh.config_context(threads=2):
        tracemalloc.start()
        linkage(X, method, report=seen.append)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < prices.host_bytes(job_for(X, method), 2)
    assert 0 <= seen[0] < seen[-1] <= 1
    assert seen == sorted(seen)


@pytest.mark.parametrize("scale", [6.3e153, 9e153])
def test_median_near_overflow_goes_to_the_rows(scale):
    rng, n = np.random.default_rng(0), 3000
    X = ((1.2 + 0.45 * (np.arange(n) % 3) + 0.1 * rng.random(n)) * scale)[rng.permutation(n), None]
    assert gh.plan(X, "median", backend="cpu").algorithm == guided.FLEXIBLE["generic"]
    assert np.array_equal(gh.linkage(X, "median", backend="cpu"), hierarchy.linkage(X, "median"))
