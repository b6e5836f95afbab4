"""Progress reports, and stopping a call."""

import gc
import signal
import sys
import threading
import tracemalloc

import numba
import numpy as np
import pytest

import gpu_hclust as gh
from gpu_hclust import _progress
from tests.datasets import blobs


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
def test_a_function_sees_rising_shares(backend, rows, method):
    seen = []
    gh.linkage(blobs(rows, 70), method, backend=backend, progress=seen.append)
    assert seen == sorted(seen)
    assert seen[0] >= 0
    assert seen[-1] == 1
    assert backend == "scipy" or len(seen) > 1


@pytest.mark.parametrize(
    ("progress", "terminal", "delay", "shown"),
    [
        (True, False, 2, True),
        (False, True, 0, False),
        (None, True, 0, True),
        (None, True, 1000, False),
        (None, False, 0, False),
    ],
)
def test_when_the_bar_shows(capsys, monkeypatch, progress, terminal, delay, shown):
    monkeypatch.setattr(_progress, "_DELAY_SECONDS", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    gh.linkage(blobs(2500, 3), "average", backend="cpu", progress=progress)
    assert ("average linkage" in capsys.readouterr().err) == shown


ENGINES = {
    "boruvka and prim": (3, "single", True),
    "chain": (3, "average", True),
    "generic": (100, "centroid", True),
    "guided generic": (3, "centroid", True),
    "stored": (100, "average", True),
    "guided chain": (3, "ward", True),
    "rounds": (3, "ward", False),
    "rounds on products": (100, "ward", False),
    "boruvka": (3, "single", False),
    "cheapest pair": (3, "centroid", False),
}


@pytest.mark.parametrize("engine", [*ENGINES, "spanning"])
def test_ctrl_c_frees_memory_and_threads(engine):
    d, method, match_scipy = ENGINES.get(engine, (40, "single", True))
    metric = "euclidean" if engine in ENGINES else "canberra"
    X, options = blobs(6000, d), {"backend": "cpu", "match_scipy": match_scipy, "metric": metric}
    assert (gh.plan(X, method, **options).algorithm == "spanning") == (engine == "spanning")
    expected = gh.linkage(X, method, **options)
    threads, seen = threading.active_count(), []

    def press_ctrl_c(done):
        seen.append(done)
        if done > 0.1:
            signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # the memory must not wait for a collection
    tracemalloc.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            gh.linkage(X, method, progress=press_ctrl_c, **options)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
        signal.signal(signal.SIGINT, previous)
    assert seen[-1] < 1
    assert held < peak / 10
    assert threading.active_count() == threads
    assert np.array_equal(gh.linkage(X, method, **options), expected)


@numba.njit
def dear(u, v):
    total = 0.0
    for _ in range(20_000):
        total = np.sqrt(total + abs(u[0] - v[0]))
    return total


def test_a_dear_metric_comes_back_early():
    def stop(done):
        raise InterruptedError(done)

    with gh.config_context(threads=1), pytest.raises(InterruptedError) as stopped:
        gh.linkage(blobs(200, 2), "single", dear, backend="cpu", progress=stop)
    assert stopped.value.args[0] < 0.5


@pytest.mark.parametrize("name", ["divisive", "suggest_k"])
def test_a_pass_with_a_dear_metric_comes_back_early(name):
    def stop(done):
        raise InterruptedError(done)

    X = blobs(400, 2)
    calls = {"divisive": [X], "suggest_k": [gh.linkage(X), X]}
    with gh.config_context(threads=1, backend="cpu"), pytest.raises(InterruptedError) as stopped:
        getattr(gh, name)(*calls[name], metric=dear, progress=stop)
    assert stopped.value.args[0] < 0.05
