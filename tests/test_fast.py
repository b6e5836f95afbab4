"""`match_scipy=False` without a matrix: the promise, on every backend and in every CPU engine."""

import math
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster import hierarchy

import gpu_hclust as gh
from gpu_hclust import _planning, backends
from gpu_hclust._inputs import linkage_job
from gpu_hclust.backends.cpu import means, small
from gpu_hclust.backends.cpu.means import engines, searchers
from gpu_hclust.backends.means import boruvka, rounds
from tests.datasets import SAMPLES, blobs
from tests.hard_inputs import HARD_INPUTS
from tests.replay import absolute_term, assert_correct_tree

pytestmark = pytest.mark.filterwarnings("ignore::scipy.cluster.hierarchy.ClusterWarning")

CASES = [
    *[(method, "euclidean") for method in ("ward", "centroid", "median", "single")],
    ("average", "sqeuclidean"),
    ("average", "cosine"),
]
OTHER_METRICS = [
    ("average", "correlation"),
    *[("single", metric) for metric in ("sqeuclidean", "seuclidean", "cosine", "correlation")],
]
RELAXED = {"match_scipy": False, "dtype": "float64", "metric_params": None, "sample_weight": None}
every_case = pytest.mark.parametrize(("method", "metric"), CASES)


@pytest.fixture(params=["tree", "products"])
def space(request, monkeypatch):
    """Makes every call run on means, in the given space, however small its input."""

    def on_means(job, names):
        return (p for p in backends.get("cpu").plans(job) if p.algorithm in means.RELAXED.values())

    monkeypatch.setattr(small, "is_sure", lambda backend: False)
    monkeypatch.setattr(_planning, "_candidates", on_means)
    for name in ("SURELY_TREE", "SURELY_PRODUCTS"):
        monkeypatch.setattr(engines, name, math.inf if request.param == "tree" else 0)
    return request.param


@pytest.fixture
def patient(monkeypatch):
    """Rounds go on to the end, where they would leave a small input to the chain."""
    monkeypatch.setattr(rounds, "_PATIENCE", math.inf)


def check(X, method, metric, weights=None, backend="cpu", **params):
    Z = gh.linkage_vector(
        X, method, metric, backend=backend, sample_weight=weights, metric_params=params
    )
    assert_correct_tree(Z, X, method, metric, weights=weights, **params)


def assert_scipys_tree(Z, X, method, metric):
    expected = hierarchy.linkage(X, method, metric)
    np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    atol = absolute_term(X, method, metric)
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-10, atol=atol)


@pytest.mark.parametrize(("method", "metric"), CASES + OTHER_METRICS)
def test_linkage_gives_scipys_tree_without_ties(backend, rows, method, metric):
    X = blobs(rows, 5)
    Z = gh.linkage(X, method, metric, backend=backend, match_scipy=False)
    assert_scipys_tree(Z, X, method, metric)


@pytest.mark.parametrize(("method", "metric"), CASES + OTHER_METRICS)
def test_engines_give_scipys_tree_without_ties(space, method, metric):
    for X in (blobs(1100, 3), blobs(700, 37), blobs(300, 4) + 1e8 * ("co" not in metric)):
        assert_scipys_tree(gh.linkage_vector(X, method, metric), X, method, metric)


@every_case
@pytest.mark.parametrize("name", HARD_INPUTS)
def test_hard_inputs(space, patient, name, method, metric):
    for n, d in ((300, 3), (70, 70)):
        check(HARD_INPUTS[name](n, d), method, metric)


@pytest.mark.parametrize("name", HARD_INPUTS)
def test_chain_on_hard_inputs(space, monkeypatch, name):
    monkeypatch.setattr(rounds, "_PATIENCE", 0.0)
    check(HARD_INPUTS[name](300, 3), "ward", "euclidean")
    check(HARD_INPUTS[name](70, 70), "average", "sqeuclidean")


@pytest.mark.parametrize("metric", ["cityblock", "chebyshev"])
def test_single_linkage_in_other_norms(space, metric):
    for make in HARD_INPUTS.values():
        check(make(300, 3), "single", metric)
    check(blobs(90, 3) * 1e200, "single", metric)
    check(blobs(90, 5), "single", metric, w=np.array([0.3, 0.0, 1.7, 2.2, 0.9]))


@pytest.mark.parametrize(("method", "metric"), CASES[:5])
def test_small_values_keep_their_digits_beside_huge_ones(space, patient, method, metric):
    X = HARD_INPUTS["geometric"](120, 2)
    assert_correct_tree(gh.linkage_vector(X, method, metric), X, method, metric, atol=0.0)


@every_case
@pytest.mark.parametrize("sample", ["iris", "digits", "pixels", "decimal grid", "long chain"])
def test_tied_samples(space, sample, method, metric):
    check(SAMPLES[sample](400) + 1.0, method, metric)


@every_case
def test_sizes_around_leaf_and_node_edges(space, patient, method, metric):
    for n in (2, 3, 15, 16, 17, 33, 255, 256, 257):
        check(blobs(n, 2 + n % 3, seed=n), method, metric)


CELLS = st.sampled_from([0.0, 0.1, 0.2, 0.3, 0.7, 1.0, -0.1, 1e-3, 50.0])


@pytest.mark.parametrize(("method", "metric"), CASES[:5])
@given(X=arrays(float, st.tuples(st.integers(2, 60), st.integers(1, 5)), elements=CELLS))
def test_random_observations(space, patient, method, metric, X):
    check(X, method, metric)


@every_case
def test_weights(space, patient, method, metric):
    rng, X = np.random.default_rng(0), HARD_INPUTS["duplicates"](200, 4)
    for weights in (rng.integers(1, 9, 200), 10 ** rng.uniform(-3, 3, 200)):
        check(X, method, metric, weights)


@every_case
def test_integer_weights_repeat_rows(space, method, metric):
    X, weights = blobs(80, 4), np.arange(80) % 4 + 1
    heights = gh.linkage_vector(X, method, metric, sample_weight=weights)[:, 2]
    expected = hierarchy.linkage(np.repeat(X, weights, axis=0), method, metric)[-79:, 2]
    np.testing.assert_allclose(heights, expected, rtol=1e-9)


@pytest.mark.parametrize(("method", "metric"), [CASES[0], *CASES[3:], OTHER_METRICS[0]])
def test_column_weights(space, method, metric):
    check(blobs(90, 5), method, metric, w=np.array([0.3, 0.0, 1.7, 2.2, 0.9]))


def test_input_is_left_alone_whatever_its_layout(space):
    X = blobs(80, 12).round(1) + 100
    for view in (X, np.asfortranarray(X), X[::2, ::-3], X.astype(">f4"), X.astype(np.int16)):
        before = view.copy()
        check(view, "ward", "euclidean")
        check(view, "average", "correlation")
        np.testing.assert_array_equal(view, before)


@every_case
@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_extreme_scales(space, patient, scale, method, metric):
    check(blobs(100, 3) * scale, method, metric)


@every_case
def test_overflow_is_named(space, method, metric):
    with pytest.raises(ValueError, match="overflow"):
        gh.linkage_vector([[1e200, 1], [2e200, 1], [4e200, 1]], method, metric)


@every_case
def test_threads_change_nothing(space, monkeypatch, method, metric):
    monkeypatch.setattr(boruvka, "_PART", 320)
    X = np.random.default_rng(0).integers(1, 4, size=(3000, 9))
    trees = []
    for threads in (1, 2, 5):
        with gh.config_context(threads=threads):
            trees.append(gh.linkage_vector(X, method, metric))
    np.testing.assert_array_equal(trees[0], trees[1])
    np.testing.assert_array_equal(trees[0], trees[2])


@every_case
def test_progress_rises_to_one(space, method, metric):
    shares = []
    gh.linkage_vector(blobs(2500, 8), method, metric, progress=shares.append)
    assert any(0 < share < 1 for share in shares)
    assert shares[-1] == 1


@every_case
def test_an_interrupt_ends_the_call_and_its_threads(space, method, metric):
    def interrupt(share):
        if share > 0.1:
            raise KeyboardInterrupt

    before = threading.active_count()
    with gh.config_context(threads=3), pytest.raises(KeyboardInterrupt):
        gh.linkage_vector(blobs(2500, 8), method, metric, progress=interrupt)
    assert threading.active_count() == before


@pytest.mark.parametrize("method", ["ward", "single", "centroid"])
@pytest.mark.parametrize(("n", "d"), [(60_000, 2), (4000, 30), (1500, 300)])
def test_memory_stays_within_the_plan(method, n, d):
    X = np.random.default_rng(0).normal(size=(n, d)).astype(np.float32)
    job = linkage_job(X, method, "euclidean", **RELAXED)
    cpu = backends.get("cpu")
    (plan,) = (p for p in cpu.plans(job) if p.algorithm in means.RELAXED.values())
    cpu.linkage(job, plan, id)  # compiling takes memory too
    tracemalloc.start()
    try:
        cpu.linkage(job, plan, id)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < plan.host_bytes < 5 * peak


@every_case
def test_large_jobs_are_planned_without_a_matrix(method, metric):
    for shape in ((1_000_000, 2), (119_000, 384)):
        plan = gh.plan(shape, method, metric, backend="cpu", match_scipy=False)
        assert plan.algorithm == means.RELAXED[method]
        assert plan.linear_memory
        assert plan.host_bytes < 1e9


@every_case
def test_small_jobs_and_the_default_are_left_to_other_engines(method, metric):
    small = gh.plan((100, 50), method, metric, backend="cpu", match_scipy=False)
    default = gh.plan((5000, 2), method, metric, backend="cpu")
    assert {small.algorithm, default.algorithm}.isdisjoint(means.RELAXED.values())


@pytest.fixture
def searches(monkeypatch):
    """For each search that the rounds ask for, its queries and the live clusters."""
    calls, search = [], searchers.ListSearcher.search

    def counted(self, queries, live, report):
        calls.append((len(queries), len(live)))
        return search(self, queries, live, report)

    monkeypatch.setattr(searchers.ListSearcher, "search", counted)
    return calls


@pytest.mark.parametrize("space", ["products"], indirect=True)
def test_rounds_meet_under_two_n_squared_pairs(space, patient, searches):
    gh.linkage_vector(np.random.default_rng(0).normal(size=(3000, 32)), "ward")
    assert 3000**2 <= sum(queries * live for queries, live in searches) < 2 * 3000**2


@pytest.mark.parametrize("space", ["products"], indirect=True)
@pytest.mark.parametrize(("method", "metric"), [CASES[0], CASES[4]])
@pytest.mark.parametrize("name", ["one_hot", "hub", "geometric"])
def test_rounds_that_merge_little_hand_over(space, searches, name, method, metric):
    gh.linkage_vector(HARD_INPUTS[name](400, 400), method, metric)
    assert 400 <= sum(queries for queries, _ in searches) <= 8 * 400
