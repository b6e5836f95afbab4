import os
import threading
import time

import joblib
import numpy as np
import pytest
from scipy.cluster import hierarchy

import gpu_hclust as gh
from gpu_hclust import _many
from tests.datasets import blobs, grid

INPUTS = [grid(n, seed=n) for n in (950, 2, 30, 900, 7, 120)]


def assert_scipys(trees, inputs=INPUTS, method="ward"):
    for Z, y in zip(trees, inputs, strict=True):
        assert np.array_equal(Z, hierarchy.linkage(y, method))


@pytest.mark.parametrize("n_jobs", [None, 1, 3])
def test_lists_generators_and_mappings(n_jobs):
    options, shares = {"n_jobs": n_jobs, "backend": "cpu"}, []
    assert_scipys(gh.linkage_many(INPUTS, "ward", progress=shares.append, **options))
    assert 0 < shares[0] < shares[-1] == 1
    assert_scipys(gh.linkage_many(iter(INPUTS), "ward", **options))
    found = gh.linkage_many(dict(zip("fedcba", INPUTS, strict=True)), "ward", **options)
    assert list(found) == list("fedcba")
    assert_scipys(found.values())
    assert gh.linkage_many([], **options) == []


def test_each_input_has_its_own_weights():
    X, weights = blobs(20, 2), [np.arange(1, 21), None]
    for Z, w in zip(gh.linkage_many([X, X], "ward", sample_weight=weights), weights, strict=True):
        assert np.array_equal(Z, gh.linkage(X, "ward", sample_weight=w))
    with pytest.raises(ValueError, match="3 inputs, but weights for 2"):
        gh.linkage_many([X] * 3, sample_weight=weights)


def test_an_error_names_the_input():
    with pytest.raises(ValueError, match=r"^inputs\[2\]: .*NaN in row 1"):
        gh.linkage_many([INPUTS[0], INPUTS[1], [[0], [np.nan]]])
    with pytest.raises(KeyError, match=r"inputs\['b'\]"):
        gh.linkage_many({"b": INPUTS[1]}, metric=lambda u, v: {}["missing"])


def test_settings_reach_the_threads_which_share_the_cores_and_the_memory(monkeypatch):
    seen, running = [], threading.Lock()

    def spy(y, **options):
        assert running.acquire(blocking=False), "two trees that do not fit together overlap"
        time.sleep(0.02)
        seen.append(gh.get_config())
        running.release()

    monkeypatch.setattr(_many, "linkage", spy)
    limit = int(1.5 * gh.plan(INPUTS[0], "ward", backend="cpu").host_bytes)
    with gh.config_context(backend="cpu", threads=6, memory_limit=limit):
        gh.linkage_many([INPUTS[0]] * 3, "ward", n_jobs=3)
    assert seen == [{"backend": "cpu", "threads": 2, "memory_limit": limit}] * 3


def test_a_failure_stops_the_other_threads(monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def spy(y, progress, **options):
        if y is INPUTS[0]:
            started.wait(10)
            raise ValueError("first")
        started.set()
        with pytest.raises(InterruptedError):  # noqa: PT012
            for _ in range(1000):
                time.sleep(0.01)
                progress(0.5)
        stopped.set()

    monkeypatch.setattr(_many, "linkage", spy)
    with pytest.raises(ValueError, match="first"):
        gh.linkage_many([INPUTS[0], INPUTS[3]], n_jobs=2)
    assert stopped.wait(10)


def test_a_dask_cluster():
    from dask.distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, processes=True, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert_scipys(gh.linkage_many(INPUTS, "ward", backend="cpu"))
        (Z,) = gh.linkage_many([[[0], [1]]], metric=lambda u, v: os.getpid())
        assert Z[0, 2] in client.run(os.getpid).values()
        with (
            pytest.raises(MemoryError, match=r"inputs\[1\].*memory_limit"),
            gh.config_context(memory_limit=1e6),
        ):
            gh.linkage_many([INPUTS[1], INPUTS[0]], "ward")
