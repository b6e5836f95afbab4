import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import gpu_hclust as gh
from gpu_hclust.kernels.cpu.tiered import Payoff
from gpu_hclust.trees import ordering
from tests.datasets import blobs, grid
from tests.trees.samples import ladder, trees


def length(order, D):
    return D[order[:-1], order[1:]].sum()


def every_order(Z):
    orders = [[[leaf]] for leaf in range(len(Z) + 1)]
    for a, b in Z[:, :2].astype(int):
        orders.append([x for p in orders[a] for q in orders[b] for x in (p + q, q + p)])
    return orders[-1]


def least_length(Z, D):
    """The recurrence on whole matrices, with infinity where two leaves cannot be the ends."""
    paths = [(np.array([leaf]), np.zeros((1, 1))) for leaf in range(len(D))]
    for a, b in Z[:, :2].astype(int):
        (p, P), (q, Q) = paths[a], paths[b]
        C = ((P[:, :, None] + D[np.ix_(p, q)]).min(axis=1)[:, :, None] + Q).min(axis=1)
        paths.append((np.r_[p, q], np.block([[P + np.inf, C], [C.T, Q + np.inf]])))
    return paths[-1][1].min()


@given(trees(most=10), st.integers(0, 1000))
def test_no_order_is_better(Z, seed):
    n = len(Z) + 1
    y = np.random.default_rng(seed).integers(-3, 20, n * (n - 1) // 2)
    D, found = squareform(y), gh.order_leaves(Z, y)
    assert np.array_equal(np.sort(found[:, :2]), Z[:, :2])
    assert np.array_equal(found[:, 2:], Z[:, 2:])
    assert length(hierarchy.leaves_list(found), D) == min(length(o, D) for o in every_order(Z))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("method", ["ward", "single", "centroid"])
def test_tiles_and_threads_find_the_optimum(method, compiled, monkeypatch):
    monkeypatch.setattr(Payoff, "reached", lambda *_: compiled)
    for name, value in {
        "_TILE_ROWS": 22,
        "_TILE_COLUMNS": 37,
        "_CELLS_PER_BLOCK": 900,
        "_TERMS_PER_RUN": 20_000,
    }.items():
        monkeypatch.setattr(ordering, name, value)
    X = blobs(230, 3) + grid(230)
    Z, D = hierarchy.linkage(X, method), squareform(pdist(X))
    with gh.config_context(threads=3):
        order = hierarchy.leaves_list(gh.order_leaves(Z, X, backend="cpu"))
    assert length(order, D) == pytest.approx(least_length(Z, D), rel=1e-13)


def test_every_form_of_distances():
    X = blobs(40, 3)
    Z, y = hierarchy.ward(X), pdist(X, "minkowski", p=1)
    expected = gh.order_leaves(Z, y)
    assert np.array_equal(gh.order_leaves(Z, squareform(y), "precomputed"), expected)
    assert np.array_equal(gh.order_leaves(Z, X, "minkowski", metric_params={"p": 1}), expected)


def test_linkage_gives_scipys_order_or_else_the_best():
    X = blobs(60, 5)
    D = squareform(pdist(X))
    same = gh.linkage(X, "average", optimal_ordering=True, backend="cpu")
    best = gh.linkage(X, "average", optimal_ordering=True, backend="cpu", match_scipy=False)
    assert np.array_equal(same, hierarchy.linkage(X, "average", optimal_ordering=True))
    lengths = [length(hierarchy.leaves_list(Z), D) for Z in (same, best)]
    assert lengths[0] > lengths[1] == pytest.approx(least_length(same, D))


def test_any_depth():
    X = np.arange(1500.0)[:, None]
    order = hierarchy.leaves_list(gh.order_leaves(ladder(1500), X))
    assert (np.abs(np.diff(order)) == 1).all()


def test_progress_can_stop_it(monkeypatch):
    monkeypatch.setattr(ordering, "_TERMS_PER_RUN", 100)

    def stop(done):
        if 0 < done < 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gh.order_leaves(ladder(50), blobs(50, 2), progress=stop)


def test_bad_input():
    with pytest.raises(ValueError, match="3 leaves, but y describes 4 rows"):
        gh.order_leaves(ladder(3), np.ones(6))
    with pytest.raises(ValueError, match="between rows 1 and 3 is nan"):
        gh.order_leaves(ladder(4), [1, 1, 1, 1, np.nan, 1])
    with (
        pytest.raises(gh.InsufficientMemoryError, match="Ordering 3,000 leaves"),
        gh.config_context(memory_limit=1e8),
    ):
        gh.order_leaves(ladder(3000), np.ones((3000, 1)))
