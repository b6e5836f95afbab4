"""Single linkage by a search and Prim's algorithm on its edges: SciPy's Z, ties included."""

import math
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import linalg
from scipy.cluster import hierarchy
from sklearn import cluster

import gpu_hclust as gh
from gpu_hclust import _planning, backends
from gpu_hclust._distance import resolve
from gpu_hclust._inputs import linkage_job
from gpu_hclust.backends.cpu import means, sequential, small
from gpu_hclust.backends.cpu.means import engines, matching, prices
from gpu_hclust.backends.means import boruvka
from gpu_hclust.kernels.cpu.means import lengths
from gpu_hclust.kernels.formulas import reference
from gpu_hclust.kernels.formulas.metrics import METRICS
from tests.datasets import SAMPLES, blobs
from tests.hard_inputs import HARD_INPUTS

pytestmark = pytest.mark.filterwarnings("ignore::scipy.cluster.hierarchy.ClusterWarning")

COVERED = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"]
every_metric = pytest.mark.parametrize("metric", COVERED)


def job_for(X, metric="euclidean"):
    options = {"dtype": "float64", "metric_params": None, "sample_weight": None}
    return linkage_job(X, "single", metric, match_scipy=True, **options)


@pytest.fixture
def chosen(monkeypatch):
    """Makes every call run this engine, however small its input."""

    def matching_plans(job, names):
        return (p for p in backends.get("cpu").plans(job) if p.algorithm == means.MATCHING)

    monkeypatch.setattr(small, "is_sure", lambda backend: False)
    monkeypatch.setattr(_planning, "_candidates", matching_plans)


@pytest.fixture(params=["tree", "products"])
def space(request, chosen, monkeypatch):
    """Makes it search the given space, and never hand over."""
    for name in ("SURELY_TREE", "SURELY_PRODUCTS"):
        monkeypatch.setattr(engines, name, math.inf if request.param == "tree" else 0)
    monkeypatch.setattr(prices, "most_edges", lambda n, d: n * min(n, 500))
    monkeypatch.delattr(sequential, "merges")


def check(X, metric="euclidean"):
    Z = gh.linkage(X, "single", metric)
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, "single", metric))


@every_metric
def test_without_ties(space, metric):
    for n, d in ((2, 3), (17, 4), (1100, 3), (500, 37)):
        check(blobs(n, d), metric)


@every_metric
@pytest.mark.parametrize("name", HARD_INPUTS)
def test_hard_inputs(space, name, metric):
    for n, d in ((300, 3), (60, 60)):
        check(HARD_INPUTS[name](n, d), metric)


@every_metric
@pytest.mark.parametrize("sample", ["iris", "digits", "pixels", "decimal grid"])
def test_tied_samples(space, sample, metric):
    X = SAMPLES[sample](400)
    check(X + np.pi * np.arange(1, X.shape[1] + 1) if "co" in metric else X, metric)


CELLS = st.sampled_from([0.0, 1e-170, 1e-161, 0.1, 0.2, 0.3, 0.1 + 0.2, 0.7, 1.0, -0.1, 1e9])


@pytest.mark.parametrize("metric", COVERED[:4])
@given(X=arrays(float, st.tuples(st.integers(2, 60), st.integers(1, 5)), elements=CELLS))
def test_random_observations(space, metric, X):
    check(X, metric)


@every_metric
def test_distances_that_differ_in_their_last_bits(space, metric):
    rng = np.random.default_rng(0)
    for d in (3, 5, 20):
        X = rng.integers(1, 5, size=(400, d)) * 0.1 + np.arange(d)
        check(X + np.spacing(X) * rng.integers(-2, 3, size=X.shape), metric)


@every_metric
def test_rings_whose_longest_edge_only_rounding_decides(space, metric):
    for d in range(20, 60):
        check(linalg.circulant(2 + np.sin(2 * np.pi * np.arange(d) / d + 1)), metric)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_equal_and_proportional_rows_are_not_quite_at_distance_zero(space, metric):
    rng = np.random.default_rng(0)
    check(blobs(40, 5)[rng.integers(40, size=300)] * rng.integers(1, 5, size=(300, 1)), metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_input_is_left_alone_whatever_its_layout(space, metric):
    X = blobs(80, 12).round(1) + 100
    for view in (X, np.asfortranarray(X), X[::2, ::-3], X.astype(">f4"), X.astype(np.int16)):
        before = view.copy()
        check(view, metric)
        np.testing.assert_array_equal(view, before)


def test_slices_and_threads_change_nothing(space, monkeypatch):
    monkeypatch.setattr(matching, "_ROWS_PER_SLICE", 7)
    monkeypatch.setattr(boruvka, "_PART", 320)
    X = np.random.default_rng(0).integers(4, size=(3000, 6))
    for threads in (1, 5):
        with gh.config_context(threads=threads):
            check(X)


@pytest.mark.parametrize("X", [blobs(300, 3) + 1e3, blobs(300, 2).round(1)], ids=["free", "tied"])
def test_scikit_learns_children_keep_their_order(space, X):
    ours, theirs = (m.AgglomerativeClustering(5, linkage="single").fit(X) for m in (gh, cluster))
    np.testing.assert_array_equal(ours.children_, theirs.children_)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (np.eye(80), "euclidean"),
        (blobs(90, 3) * 1e-170, "euclidean"),
        (blobs(90, 3) * 1e200, "cityblock"),
        (blobs(90, 3) * 1e-160, "cosine"),
    ],
)
def test_mass_ties_and_extreme_scales_go_to_prim_on_rows(chosen, X, metric):
    with pytest.raises(matching.Unsuited):
        matching.merges(job_for(X, metric), id)
    check(X, metric)


def test_progress_rises_and_an_interrupt_ends_the_threads(space):
    shares, before = [], threading.active_count()

    def interrupt(share):
        shares.append(share)
        if share >= 0.9:
            raise KeyboardInterrupt

    with gh.config_context(threads=3), pytest.raises(KeyboardInterrupt):
        gh.linkage(blobs(2500, 8).round(), "single", progress=interrupt)
    assert 0 < shares[len(shares) // 2] < shares[-1] < 1
    assert threading.active_count() == before


def test_overflow_is_named(chosen):
    with pytest.raises(ValueError, match="overflow"):
        gh.linkage([[1e200, 1], [2e200, 1], [4e200, 1]], "single")


def test_lengths_follow_the_variants_of_other_builds():
    X, out = blobs(12, 7), np.empty(6)
    for name, paired in (("euclidean", True), ("cosine", False)):
        fold = replace(METRICS[name].formula, fused=True, paired=paired)
        lengths.measure(fold, X, np.arange(12, dtype=np.int32).reshape(6, 2), out)
        assert list(out) == [reference.distance(fold, u, v, None) for u, v in X.reshape(6, 2, 7)]


def test_a_lattice_does_not_use_up_the_room_for_ties():
    for d, side in ((2, 60), (3, 15), (6, 4)):
        X = np.transpose(np.unravel_index(np.arange(side**d), (side,) * d))
        _, heights = matching.merges(job_for(X), id)
        assert (heights == 1).all()


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (blobs(60_000, 2).round(2), "euclidean"),
        (HARD_INPUTS["lattice"](20_000, 3), "chebyshev"),
        (blobs(1500, 300).astype(np.float32), "correlation"),
    ],
)
def test_memory_stays_within_the_plan(chosen, X, metric):
    gh.linkage(X[:500], "single", metric)  # compiling takes memory too
    tracemalloc.start()
    try:
        gh.linkage(X, "single", metric)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < gh.plan(X, "single", metric).host_bytes < 5 * peak


def test_which_jobs_it_is_planned_for():
    def algorithm(shape, metric="euclidean", **params):
        return gh.plan(shape, "single", metric, backend="cpu", metric_params=params).algorithm

    assert {algorithm((1_000_000, 2), metric) for metric in COVERED} == {means.MATCHING}
    assert algorithm((20_000, 384), "cosine") == means.MATCHING
    assert algorithm((20_000, 384), "cityblock") == "spanning"
    # On aarch64 only SciPy can compute the weighted distances, so they are stored.
    ours = resolve("euclidean", {"w": [1, 2]}, None, 2, match_scipy=True).formula
    assert algorithm((20_000, 2), w=[1, 2]) == ("spanning" if ours else "spanning+matrix")
