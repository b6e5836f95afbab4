"""The CUDA engines for `match_scipy=False`. Each test names the engine that it runs."""

import itertools
import math
import tracemalloc
from collections import Counter
from unittest import mock

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from gpu_hclust._inputs import linkage_job
from gpu_hclust.backends import cuda
from gpu_hclust.backends.cuda import distances, ingest, tiles
from gpu_hclust.backends.cuda.costs import ON_MEANS, ROUNDS, ROWS
from gpu_hclust.backends.means import rounds
from gpu_hclust.kernels.faults import NonFiniteDistance
from tests import datasets
from tests.datasets import blobs
from tests.emulator import emulated_card, emulated_device, has_numba_cuda, require, to_device
from tests.hard_inputs import HARD_INPUTS
from tests.replay import assert_correct_tree
from tests.test_contract import LOPSIDED_JITTED
from tests.test_cuda_functions import allocating, refusing
from tests.test_fast import CELLS, RELAXED, assert_scipys_tree

pytestmark = pytest.mark.filterwarnings("ignore::scipy.cluster.hierarchy.ClusterWarning")

FLOAT32_RTOL = 1e-6
MATRIX_METHODS = ["complete", "average", "weighted", "ward"]
MEANS_CASES = [("ward", "euclidean"), ("average", "sqeuclidean"), ("single", "euclidean")]
ENGINES = [(ROUNDS, "average", "euclidean")] + [(ON_MEANS[m], m, d) for m, d in MEANS_CASES]
every_matrix_method = pytest.mark.parametrize("method", MATRIX_METHODS)
every_means_case = pytest.mark.parametrize(("method", "metric"), MEANS_CASES)
every_engine = pytest.mark.parametrize(("engine", "method", "metric"), ENGINES)


@pytest.fixture(params=["rounds", "both", "chain"])
def patience(request, monkeypatch):
    """Small inputs would go straight to the chain. "both" hands over about halfway."""
    value = {"rounds": math.inf, "both": 0.6, "chain": 0.0}[request.param]
    monkeypatch.setattr(rounds, "_PATIENCE", value)
    return request.param


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(rounds, "_PATIENCE", math.inf)


def planned(engine, y, method, metric="euclidean", **options):
    job = linkage_job(y, method, metric, **RELAXED | options)
    (plan,) = (plan for plan in cuda.plans(job) if plan.algorithm == engine)
    return job, plan


def run(engine, y, method, metric="euclidean", report=id, **options):
    return cuda.linkage(*planned(engine, y, method, metric, **options), report)


def check(engine, y, method, metric="euclidean", weights=None, dtype="float64", **params):
    Z = run(engine, y, method, metric, sample_weight=weights, dtype=dtype, metric_params=params)
    rtol = FLOAT32_RTOL if dtype == "float32" else 1e-10
    assert_correct_tree(Z, y, method, metric, weights=weights, rtol=rtol, **params)


# Every engine


@every_engine
@pytest.mark.parametrize("name", HARD_INPUTS)
def test_hard_inputs(device, patient, name, engine, method, metric):
    for n, d in ((140, 3), (40, 40)):
        check(engine, HARD_INPUTS[name](n, d), method, metric)


@every_engine
def test_sizes_around_tile_edges(device, patient, engine, method, metric):
    for n, d in ((2, 1), (3, 8), (33, 9), (128, 2), (129, 17), (257, 4)):
        check(engine, blobs(n, d, seed=n), method, metric)


@every_engine
@settings(max_examples=15)
@given(X=arrays(float, st.tuples(st.integers(2, 50), st.integers(1, 5)), elements=CELLS))
def test_random_observations(device, patient, engine, method, metric, X):
    check(engine, X, method, metric)


@every_engine
def test_weights(device, patience, engine, method, metric):
    weights = 10 ** np.random.default_rng(0).uniform(-3, 3, 100)
    check(engine, blobs(100, 4), method, metric, weights)


@every_engine
def test_runs_repeat_on_any_card_at_any_speed(patient, monkeypatch, engine, method, metric):
    X = datasets.grid(300, 6)
    monkeypatch.setattr(tiles, "MOST_CLASSES", 16)  # or no class would span several blocks
    with emulated_device(seed=0, processors=2):
        Z = run(engine, X, method, metric)
    slow = mock.patch("time.perf_counter", side_effect=itertools.count(step=1000))
    small = mock.patch("gpu_hclust.backends.cuda.tiles.MOST_QUERY_TILES", 1)
    with emulated_device(seed=1, processors=40), slow, small:
        np.testing.assert_array_equal(run(engine, X, method, metric), Z)
    assert_correct_tree(Z, X, method, metric)


@every_engine
def test_plan_bounds_the_memory(card, patience, engine, method, metric):
    job, plan = planned(engine, blobs(150, 9), method, metric)
    cuda.linkage(job, plan, id)
    assert card.peak_bytes <= plan.device_bytes < 3 * card.peak_bytes


@every_engine
def test_progress_and_interrupt(card, patient, engine, method, metric):
    def interrupt(share):
        shares.append(share)
        if share > 0.7:
            raise KeyboardInterrupt

    shares = []
    with pytest.raises(KeyboardInterrupt):
        run(engine, blobs(150, 3), method, metric, interrupt)
    assert 0 < max(shares[:-1]) <= 0.7 < shares[-1] <= 1
    assert card.peak_bytes > card.used_bytes == 0


@every_engine
def test_rows_on_the_device(device, patient, engine, method, metric):
    X = blobs(60, 10).astype(np.float32)
    Z = run(engine, to_device(X)[:, ::2], method, metric)
    assert_correct_tree(Z, X[:, ::2], method, metric)


@pytest.mark.parametrize(("engine", "method", "metric"), ENGINES[:3])
@pytest.mark.parametrize("name", ["one_hot", "hub", "geometric", "lattice"])
def test_the_chain_takes_over(card, monkeypatch, name, engine, method, metric):
    monkeypatch.setattr(rounds, "_PATIENCE", 0.6)
    check(engine, HARD_INPUTS[name](100, 100), method, metric)
    assert card.launches["chain_merges"]
    assert 0 < card.launches["unite_pairs"] + card.launches["update_unions"] < 15
    assert card.grid_barriers.total() <= 3 * 100


# Rounds on the matrix


@every_matrix_method
def test_matrix_gives_scipys_tree_without_ties(card, patience, method):
    X = blobs(150, 5)
    assert_scipys_tree(run(ROUNDS, X, method), X, method, "euclidean")
    assert bool(card.launches["update_unions"]) == (patience != "chain")
    assert bool(card.launches["chain_merges"]) == (patience != "rounds")


@every_matrix_method
def test_matrix_with_ties_and_weights(device, patient, method):
    check(ROUNDS, datasets.grid(90, 3), method, weights=1 + np.arange(90) % 5)


def test_matrix_from_other_metrics_and_given_distances(device, patient):
    check(ROUNDS, datasets.bits(80, 20), "complete", "jaccard")
    condensed = distance.pdist(blobs(70, 3)) - 2  # some are negative
    check(ROUNDS, condensed, "complete")
    square = to_device(distance.squareform(condensed))
    assert_correct_tree(run(ROUNDS, square, "complete", "precomputed"), condensed, "complete")


def test_equal_distances_take_few_rounds(card, patient):
    run(ROUNDS, np.ones(128 * 127 // 2), "average")
    assert card.launches["update_unions"] == 6


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_distance_that_is_not_finite_is_named(device, patience, bad, dtype):
    square = distance.cdist(*[blobs(80, 2)] * 2)
    square[5, 77] = bad
    with pytest.raises(NonFiniteDistance) as caught:
        run(ROUNDS, square[np.triu_indices(80, 1)], "average", dtype=dtype)
    assert caught.value.rows == (5, 77)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_overflow_in_an_update(device, patience, dtype):
    with pytest.raises(NonFiniteDistance):
        run(ROUNDS, 1e200 * distance.pdist(blobs(70, 2)), "ward", dtype=dtype)


# The narrow matrix


@pytest.mark.parametrize("method", ["average", "ward"])
def test_float32_halves_the_matrix(card, patience, method):
    X, weights = blobs(150, 3), 1 + np.arange(150) % 3
    check(ROUNDS, X, method, weights=weights, dtype="float32")
    narrow = card.peak_bytes
    assert narrow <= planned(ROUNDS, X, method, dtype="float32")[1].device_bytes
    run(ROUNDS, X, method)
    assert card.peak_bytes - narrow == 4 * (150 * 149 // 2)


@pytest.mark.parametrize(("engine", "method"), [("prim", "single"), ("generic heap", "centroid")])
def test_float32_in_the_other_loops(device, engine, method):
    for X in (blobs(90, 3), datasets.grid(90, 3)):
        check(engine, X, method, dtype="float32")


@pytest.mark.parametrize(("decades", "rtol"), [(19, 2.0**-24), (307, 2.0**-20)])
def test_float32_keeps_the_range_of_float64(device, patient, decades, rtol):
    """On such an ultrametric, the heights are the entries as they were stored."""
    sizes = np.geomspace(10.0**-decades, 10.0**decades, 20)
    heights = np.concatenate([-sizes[::-1], [0], sizes])
    y = heights[np.triu_indices(len(heights) + 1, 1)[1] - 1]
    Z = run(ROUNDS, y, "complete", dtype="float32")
    np.testing.assert_allclose(Z[:, 2], heights, rtol=rtol)
    assert not np.array_equal(Z[:, 2], heights)
    if decades == 19:
        np.testing.assert_array_equal(Z[:, 2], heights.astype(np.float32))


def test_float32_from_every_source(device, patient, monkeypatch):
    monkeypatch.setattr(ingest, "BLOCK_CELLS", 200)
    monkeypatch.setattr(distances, "BAND_CELLS", 200)
    X = blobs(40, 4)
    check(ROUNDS, X, "average", "cosine", dtype="float32", w=np.arange(1.0, 5))  # from SciPy
    check(ROUNDS, X, "average", "mahalanobis", dtype="float32")
    Z = run(ROUNDS, distance.cdist(X, X), "average", "precomputed", dtype="float32")
    assert_correct_tree(Z, X, "average", rtol=FLOAT32_RTOL)


# Engines on means


@pytest.mark.parametrize(
    ("method", "metric"),
    [*MEANS_CASES, ("average", "cosine"), ("average", "correlation"), ("single", "seuclidean")],
)
def test_means_give_scipys_tree_without_ties(device, patience, method, metric):
    X = blobs(150, 11)
    assert_scipys_tree(run(ON_MEANS[method], X, method, metric), X, method, metric)


@every_means_case
@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_extreme_scales(device, patient, scale, method, metric):
    check(ON_MEANS[method], blobs(60, 3) * scale, method, metric)


@every_means_case
def test_overflow_is_named(device, method, metric):
    with pytest.raises(NonFiniteDistance):
        run(ON_MEANS[method], np.array([[1e200, 1], [2e200, 1], [4e200, 1]]), method, metric)


@every_means_case
def test_float64_steps_in_where_float32_is_blind(card, patient, method, metric):
    X = blobs(150, 3)
    X[::2] += 1e6
    check(ON_MEANS[method], X, method, metric)
    assert card.launches["meet_exact"]


@pytest.fixture
def pairs_met(monkeypatch):
    counts, meet = Counter(), tiles.Tiles.meet

    def counted(self, precision, queries, live, labels):
        counts[precision.name] += queries.size * live.size
        return meet(self, precision, queries, live, labels)

    monkeypatch.setattr(tiles.Tiles, "meet", counted)
    return counts


@pytest.mark.parametrize(("method", "metric"), [*MEANS_CASES[::2], ("average", "cosine")])
def test_searches_meet_under_two_n_squared_pairs(device, patient, pairs_met, method, metric):
    n = 1000
    X = np.random.default_rng(0).normal(size=(n, 16))
    assert_scipys_tree(run(ON_MEANS[method], X, method, metric), X, method, metric)
    assert 0.99 * n * n < pairs_met["rough"] < 2 * n * n
    assert pairs_met["exact"] < 0.01 * n * n


@pytest.mark.parametrize("method", ["ward", "single"])
def test_plan_bounds_the_hosts_memory(card, patient, method):
    job, plan = planned(ON_MEANS[method], blobs(400, 60).astype(np.float32), method)
    cuda.linkage(job, plan, id)  # compiling takes memory too
    tracemalloc.start()
    try:
        cuda.linkage(job, plan, id)
        assert tracemalloc.get_traced_memory()[1] < plan.host_bytes
    finally:
        tracemalloc.stop()


# Single linkage with a function of two rows


@numba.njit
def similarity(u, v):
    return -(u[0] * v[0] + u[1] * v[1])


@pytest.mark.parametrize(
    ("metric", "params", "on_device"),
    [
        ("mahalanobis", {}, True),
        ("minkowski", {"p": 3}, True),
        ("jensenshannon", {}, True),
        (LOPSIDED_JITTED, {"tilt": 0.7}, True),
        (similarity, {}, True),
        (allocating, {}, False),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_linkage_vector_takes_any_function(card, monkeypatch, metric, params, on_device):
    require(has_numba_cuda(), "numba-cuda")
    monkeypatch.setattr(distances, "BAND_CELLS", 90 * 25)
    X = np.abs(blobs(90, 5))
    X[0] *= 3  # the row that sits out the first round
    Z = gh.linkage_vector(X, "single", metric, metric_params=params, backend="cuda")
    expected = hierarchy.linkage(distance.pdist(X, metric, **params), "single")
    np.testing.assert_allclose(Z, expected, rtol=1e-10)
    assert bool(card.launches["list_rows"]) == on_device
    assert (
        card.peak_bytes <= planned(ROWS, X, "single", metric, metric_params=params)[1].device_bytes
    )


def test_functions_with_ties_and_faults(device):
    require(has_numba_cuda(), "numba-cuda")
    check(ROWS, datasets.grid(150, 2), "single", "minkowski", p=3)
    with pytest.raises(ValueError, match="twins"):
        gh.linkage_vector(blobs(9, 2)[[0, 1, 2, 1]], "single", refusing, backend="cuda")


# Plans


@pytest.mark.parametrize(
    ("shape", "method", "metric", "engine"),
    [
        ((50_000, 32), "complete", "euclidean", ROUNDS),
        ((50_000, 32), "average", "jaccard", ROUNDS),
        ((100_000, 384), "average", "cosine", "rounds on means"),
        ((1_000_000, 32), "ward", "euclidean", "rounds on means"),
        ((1_000_000, 32), "single", "euclidean", "boruvka on means"),
        ((300_000, 8), "single", "mahalanobis", ROWS),
    ],
)
def test_large_jobs_get_these_engines(shape, method, metric, engine):
    with emulated_card(memory=80 << 30):
        plan = gh.plan(shape, method, metric, match_scipy=False, backend="cuda")
    assert plan.algorithm == engine
    assert plan.linear_memory == (engine != ROUNDS) == (plan.device_bytes < 1.5e9)


@pytest.mark.parametrize("method", ["single", "complete", "ward", "centroid"])
def test_the_relaxed_call_is_never_planned_to_be_slower(card, method):
    for n in (10, 300, 10_000):
        default, relaxed = (
            gh.plan((n, 20), method, match_scipy=flag, backend="cuda") for flag in (True, False)
        )
        # The two calls count start-up differently, so the default engine is priced as relaxed.
        _, same_engine = planned(default.algorithm, np.ones((n, 20)), method)
        assert relaxed.seconds <= same_engine.seconds
        assert default.algorithm not in (ROUNDS, *ON_MEANS.values())


def test_auto_keeps_a_warm_gpu_for_the_relaxed_call():
    with emulated_card(memory=80 << 30):
        gh.linkage(np.eye(3, 2), backend="cuda")
        default = gh.plan((15_000, 32), "complete")
        assert default.backend == "cuda"
        assert gh.plan((15_000, 32), "complete", match_scipy=False) == default


def test_a_small_card_leads_to_float32_or_to_the_cpu():
    refusal = pytest.raises(gh.InsufficientMemoryError, match=r"fits with.*float32")
    with emulated_card(memory=80 << 30), gh.config_context(memory_limit=5 << 30), refusal:
        gh.plan((50_000, 32), "complete", match_scipy=False, backend="cuda")
    with emulated_card(memory=100 << 20):
        plan = gh.plan((300_000, 64), "ward", match_scipy=False)
    assert plan.backend == "cpu"
    assert "rounds on means on cuda would be faster" in plan.reason
