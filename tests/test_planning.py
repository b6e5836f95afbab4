"""Configuration, the choice of a backend, and refusals for memory."""

import threading
import tracemalloc

import numpy as np
import pytest
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust import _resources
from tests.datasets import METHODS, SAMPLES, blobs


def test_settings_nest_and_are_restored():
    before = gh.get_config()
    with gh.config_context(threads=3, backend="CPU"):
        with pytest.raises(KeyError), gh.config_context(threads=None, memory_limit=1e9):  # noqa: PT012
            assert gh.get_config() == {"backend": "cpu", "threads": None, "memory_limit": 10**9}
            raise KeyError
        assert gh.get_config()["threads"] == 3
    assert gh.get_config() == before


def test_set_config_reaches_other_threads_and_a_context_does_not():
    seen = []
    gh.set_config(threads=5)
    try:
        with gh.config_context(memory_limit=1000):
            thread = threading.Thread(target=lambda: seen.append(gh.get_config()))
            thread.start()
            thread.join()
    finally:
        gh.set_config(threads=None)
    assert (seen[0]["threads"], seen[0]["memory_limit"]) == (5, None)


def test_environment_sets_the_default_backend(monkeypatch):
    monkeypatch.setenv("GPU_HCLUST_BACKEND", "scipy")
    assert gh.plan((5000, 3)).backend == "scipy"
    assert gh.plan((5000, 3), backend="cpu").backend == "cpu"
    monkeypatch.setenv("GPU_HCLUST_BACKEND", "fast")
    with pytest.raises(ValueError, match="GPU_HCLUST_BACKEND must be one of"):
        gh.plan((5000, 3))


@pytest.mark.parametrize(
    "setting", [{"threads": 0}, {"threads": "2"}, {"memory_limit": np.nan}, {"backend": "gpu"}]
)
def test_a_bad_setting_changes_nothing(setting):
    before = gh.get_config()
    with pytest.raises(ValueError, match=next(iter(setting))):
        gh.set_config(**{"threads": 7, **setting})
    assert gh.get_config() == before


def test_refusal_gives_the_bytes_and_the_call_that_fits(backend):
    X = np.broadcast_to(np.float32(1), (119_000, 384))
    expected = r"needs [\d,]+ bytes .* leaves [\d,]+ bytes .* It fits with match_scipy=False"
    with gh.config_context(memory_limit=2e9):
        with pytest.raises(gh.InsufficientMemoryError, match=expected):
            gh.linkage(X, "average", "cosine", backend=backend)
        assert gh.plan(X, "average", "cosine", match_scipy=False).linear_memory


def test_refusal_comes_before_any_allocation():
    X = np.broadcast_to(np.float32(1), (3_000_000, 100))
    gh.available_backends()
    tracemalloc.start()
    try:
        for call in (lambda: gh.linkage(X, "complete"), lambda: gh.pdist(X)):
            with pytest.raises(gh.InsufficientMemoryError, match="3,000,000 rows needs"):
                call()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_slower_plan_is_taken_when_the_faster_does_not_fit():
    X = blobs(2100, 100)
    stored = gh.plan(X, "average", backend="cpu")
    expected = gh.linkage(X, "average", backend="cpu")
    with gh.config_context(memory_limit=stored.host_bytes - 1):
        plan = gh.plan(X, "average", backend="cpu")
        assert (stored.algorithm, plan.algorithm) == ("chain+matrix", "chain")
        assert "would be faster" in plan.reason
        assert np.array_equal(gh.linkage(X, "average", backend="cpu"), expected)


@pytest.mark.parametrize("method", METHODS)
def test_quoted_worst_case_keeps_to_the_promised_bytes(method):
    n = 20_000
    for shape, bound in (((n, 16), 3), ((n * (n - 1) // 2,), 3), ((n, 384), 6)):
        assert gh.plan(shape, method, backend="cpu").host_bytes <= bound * n**2
    assert gh.plan((n, 384), "single", backend="cpu").linear_memory


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: SAMPLES["long chain"](2500),
        lambda: SAMPLES["all pairs first"](2500),
        lambda: blobs(2000, 100).astype(np.float32),
        lambda: distance.pdist(blobs(2000, 3)).astype(np.float32),
    ],
    ids=["long chain", "all pairs first", "wide", "float32 distances"],
)
def test_a_run_keeps_to_its_plan(make, method):
    y = make()
    gh.linkage(y, method, backend="cpu")  # the compiler's memory is not the job's
    tracemalloc.start()
    try:
        gh.linkage(y, method, backend="cpu")
        assert tracemalloc.get_traced_memory()[1] <= gh.plan(y, method, backend="cpu").host_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("membership", "folder", "files"),
    [
        ("0::/a/b", "a", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/a/b",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
    ids=["v2", "v1"],
)
@pytest.mark.skipif(_resources.sys.platform != "linux", reason="control groups are Linux's")
def test_a_control_groups_limit_counts(monkeypatch, tmp_path, membership, folder, files):
    group = tmp_path / folder
    group.mkdir()
    (tmp_path / "membership").write_text(membership + "\n")
    (group / files[0]).write_text("90000000\n")
    (group / files[1]).write_text("70000000\n")
    (group / "memory.stat").write_text(f"anon 5\n{files[2]} 10000000\n")
    monkeypatch.setattr(_resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(_resources, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    with pytest.raises(MemoryError, match="cgroup's memory limit leaves 30,000,000 bytes"):
        gh.plan((10_000, 3), "average", backend="cpu")
