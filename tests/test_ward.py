"""Ward linkage without a matrix gives SciPy's bits."""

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
from gpu_hclust.backends.cpu.guided import engine, values
from tests.datasets import SAMPLES, blobs, grid
from tests.hard_inputs import HARD_INPUTS


def job_for(X):
    options = {"match_scipy": True, "dtype": "float64", "metric_params": None}
    return linkage_job(X, "ward", "euclidean", sample_weight=None, **options)


def assert_guided_chain_is_scipys(X):
    job = job_for(X)
    Z = cpu.linkage(job, replace(cpu.plans(job)[0], algorithm=guided.STRICT), lambda done: None)
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, "ward"))


@pytest.mark.parametrize("sample", SAMPLES)
def test_samples(sample):
    assert_guided_chain_is_scipys(SAMPLES[sample](1500))


@pytest.mark.parametrize("name", HARD_INPUTS)
@pytest.mark.parametrize("d", [2, 70])
def test_hard_inputs(name, d):
    assert_guided_chain_is_scipys(HARD_INPUTS[name](900, d))


@pytest.mark.parametrize(
    "X",
    [
        blobs(400, 3) * [1e-9, 1, 1e9],
        grid(400) / 10 + np.arange(400)[:, None] % 2 * 1e12,
        grid(200, 2) * 1e-162,
        grid(300, 2) * [1e-170, 1],
        blobs(300, 3) * 1e140,
        np.vstack([np.full((300, 1), 1e17), np.arange(20)[:, None] % 3]),
    ],
    ids=["mixed scales", "far apart", "underflow", "hidden column", "huge", "equal once shifted"],
)
def test_extreme_scales(X):
    assert_guided_chain_is_scipys(X)


@pytest.mark.parametrize("threads", [1, 3])
def test_large_merges_are_shared_among_threads(monkeypatch, threads):
    monkeypatch.setattr(values, "_SPLIT_FROM", 5000)
    with gh.config_context(threads=threads):
        assert_guided_chain_is_scipys(grid(2000, 13, side=3))


@given(
    n=st.integers(2, 400),
    d=st.integers(1, 4),
    side=st.integers(1, 9),
    step=st.sampled_from([1, 0.1, 1 / 3]),
    offset=st.sampled_from([0, 0.7, 1e6]),
)
def test_random_grids(n, d, side, step, offset):
    assert_guided_chain_is_scipys(grid(n, d, side, seed=n) * step + offset)


def test_gives_way_to_rows_when_everything_is_tied(monkeypatch):
    monkeypatch.setattr(engine, "run_seconds", lambda *args: 0.0)
    X = np.eye(60)[np.arange(180) % 60]
    job = job_for(X)
    with pytest.raises(engine.Unsuited):
        engine.merges(job, True, lambda done: None)
    Z = cpu.linkage(job, replace(cpu.plans(job)[0], algorithm=guided.FLEXIBLE), lambda done: None)
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, "ward"))


def test_gives_way_to_rows_when_the_tree_does_not_prune():
    with pytest.raises(engine.Unsuited):
        engine.merges(job_for(np.random.default_rng(0).normal(size=(3000, 30))), True, print)


def test_is_taken_when_rows_do_not_fit():
    X = blobs(5000, 20)
    with gh.config_context(memory_limit=40e6, threads=2):
        assert gh.plan(X, "ward", backend="cpu").algorithm == guided.STRICT
        Z = gh.linkage(X, "ward", backend="cpu")
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, "ward"))
