"""Many callers, forks, shared caches, read-only installs and memory caps."""

import gc
import os
import shutil
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.cluster import hierarchy

import gpu_hclust as gh
from gpu_hclust.kernels.cpu import jit
from tests.datasets import METHODS, blobs, grid
from tests.processes import ROOT, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and resource limits")


def test_eight_threads_with_their_own_settings():
    together = threading.Barrier(8)

    def call(k):
        X, method = grid(2100, 3 + 60 * (k % 2), seed=k) / 10, METHODS[k % 7]
        settings = {"backend": "scipy" if k == 7 else "cpu", "threads": 1 + k % 3}
        with gh.config_context(**settings):
            together.wait()
            Z = gh.linkage(X, method)
            assert gh.get_config() == {**settings, "memory_limit": None}
        np.testing.assert_array_equal(Z, hierarchy.linkage(X, method))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(8)))


@linux_only
def test_a_call_after_a_fork_in_the_middle_of_another():
    printed = run_python("""
        import os, signal, numpy as np, gpu_hclust as gh
        gh.set_config(backend="cpu", threads=2)
        X = np.random.default_rng(0).normal(size=(3000, 4))
        expected, children = gh.linkage(X, "average"), []

        def fork_once(done):
            if not children and done > 0.3:
                children.append(os.fork())
                if children[0] == 0:
                    signal.alarm(300)
                    os._exit(0 if np.array_equal(gh.linkage(X, "average"), expected) else 1)

        print(np.array_equal(gh.linkage(X, "average", progress=fork_once), expected))
        print(os.waitpid(children[0], 0)[1])
    """)
    assert printed.split() == ["True", "0"]


def test_workers_that_share_a_cold_cache(tmp_path):
    script = """
        import multiprocessing, functools, joblib, numpy as np, gpu_hclust as gh
        from scipy.spatial import distance
        X = np.random.default_rng(0).random((40, 5))
        metrics = ["cityblock", "chebyshev", "canberra", "sqeuclidean"]
        call = functools.partial(gh.pdist, X, backend="cpu")
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            cold = pool.map(call, metrics, chunksize=1)
        warm = joblib.Parallel(2)(joblib.delayed(call)(metric) for metric in metrics)
        expected = [distance.pdist(X, metric) for metric in metrics]
        print(np.array_equal(cold, expected), np.array_equal(warm, expected))
    """
    assert run_python(script, NUMBA_CACHE_DIR=str(tmp_path)) == "True True"
    assert list(tmp_path.rglob("*.nbc"))


def test_metrics_that_separate_processes_compiled_stay_apart(tmp_path):
    script = """
        import gpu_hclust as gh
        from scipy import sparse
        X = sparse.csr_array([[3.0, 0], [0, 4]])
        print(*[gh.pdist(X, metric)[0] for metric in {}])
    """
    for metrics, expected in (
        (["chebyshev"], "4.0"),  # compiles what all metrics share
        (["cityblock"], "7.0"),
        (["sqeuclidean"], "25.0"),
        (["cityblock", "sqeuclidean"], "7.0 25.0"),
    ):
        assert run_python(script.format(metrics), NUMBA_CACHE_DIR=str(tmp_path)) == expected


def test_a_damaged_cache_file_is_ignored(tmp_path):
    files = jit._Files(tmp_path / "kernel")
    files.save("key", list(range(100)))
    assert files.load("key") == list(range(100))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:50])
    assert files.load("key") is None


@linux_only
def test_nowhere_to_write(tmp_path):
    # Permissions do not stop root, but no folder can be made where a file is.
    install, home = tmp_path / "site" / "gpu_hclust", tmp_path / "home"
    shutil.copytree(ROOT / "gpu_hclust", install, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [install, *(path for path in install.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    home.touch()
    script = f"""
        import sys
        sys.path.insert(0, {os.fspath(install.parent)!r})
        import gpu_hclust as gh
        print(gh.__file__, gh.pdist([[0, 0], [3, 4]], backend="cpu"))
    """
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(home))
    assert run_python(script, **homes) == f"{install / '__init__.py'} [5.]"
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_thousand_calls_leave_nothing_behind():
    X, threads = blobs(60, 3), threading.active_count()

    def calls(count):
        for k in range(count):
            gh.linkage(X, METHODS[k % 7], backend="cpu", match_scipy=k % 2)
        gc.collect()
        # The interpreter's attribute cache holds on to a bounded number of names.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    calls(14)
    tracemalloc.start()
    try:
        before = calls(100)
        assert calls(1000) - before < 20_000
    finally:
        tracemalloc.stop()
    assert threading.active_count() == threads


@linux_only
def test_under_ulimit_a_job_is_refused_or_right():
    printed = run_python("""
        import resource, psutil, numpy as np, gpu_hclust as gh
        gh.set_config(backend="cpu", threads=4)
        X = np.random.default_rng(0).normal(size=(5000, 3))
        expected, outcomes = gh.linkage(X, "average"), set()
        for room in (20e6, 60e6, 70e6, 80e6, 100e6, 500e6):
            cap = int(psutil.Process().memory_info().vms + room)
            resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
            try:
                outcomes.add(str(np.array_equal(gh.linkage(X, "average"), expected)))
            except gh.InsufficientMemoryError as error:
                outcomes.add("refused" if "ulimit -v" in str(error) else str(error))
        print(*sorted(outcomes))
    """)
    assert printed == "True refused"


def test_a_call_goes_on_alone_when_no_thread_can_start(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    X = blobs(2500, 70)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with gh.config_context(threads=3):
        Z = gh.linkage(X, "average", backend="cpu")
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, "average"))
