import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import gpu_hclust as gh
from gpu_hclust.trees import ordering
from tests.datasets import blobs, grid
from tests.trees.samples import ladder

DISTANCES = {
    "blobs": lambda rng, n: pdist(blobs(n, 3, seed=rng.integers(99))),
    "ties": lambda rng, n: pdist(grid(n, 2, seed=rng.integers(99)) / 10),
    # These make SciPy's bound hide the best crossing, and the order of its sort matter.
    "last bits": lambda rng, n: 3 * rng.random() + 1e-7 * rng.integers(4, size=n * (n - 1) // 2),
    "subnormal": lambda rng, n: 1e-44 * pdist(rng.random((n, 2))),
}


@pytest.fixture
def ours(monkeypatch):
    """Our kernel runs at any size. The list gets each of its results, or None."""
    results = []
    monkeypatch.setattr(ordering._scipy_payoff, "reached", lambda _: True)
    monkeypatch.setattr(
        "gpu_hclust._linkage.scipys_order",
        lambda *arguments: results.append(ordering.scipys_order(*arguments)) or results[-1],
    )
    with gh.config_context(backend="cpu"):
        yield results


@pytest.mark.parametrize("name", DISTANCES)
def test_the_order_is_scipys(name, ours, monkeypatch):
    monkeypatch.setattr(ordering, "_TERMS_PER_RUN", 10_000)
    monkeypatch.setattr(ordering, "_ROWS_PER_PART", 7)
    for seed in range(120):
        rng = np.random.default_rng(seed)
        y = DISTANCES[name](rng, 2 + seed // 2)
        Z = hierarchy.linkage(y, ["single", "complete", "average", "ward"][seed % 4])
        flipped = rng.random(len(Z)) < 0.3
        Z[flipped, :2] = Z[flipped, 1::-1]
        found = gh.hierarchy.optimal_leaf_ordering(Z, y)
        assert found is ours[-1]
        assert np.array_equal(found, hierarchy.optimal_leaf_ordering(Z, y)), seed


@pytest.mark.parametrize("change", [lambda y: y - 1, lambda y: y * 1e8])
def test_scipy_keeps_what_its_float32_table_cannot_hold(change, ours):
    y = pdist(blobs(40, 3))
    Z, y = hierarchy.ward(y), change(y - y.min())
    found = gh.hierarchy.optimal_leaf_ordering(Z, y)
    assert ours == [None]
    assert np.array_equal(found, hierarchy.optimal_leaf_ordering(Z, y))


def test_scipy_words_its_own_errors(ours):
    with pytest.raises(ValueError, match="negative distances"):
        gh.hierarchy.optimal_leaf_ordering(ladder(4) * [1, 1, -1, 1], np.ones(6))
    with pytest.raises(ValueError, match="finite"):
        gh.hierarchy.optimal_leaf_ordering(ladder(4), [1, 1, 1, 1, np.nan, 1])


def test_the_scipy_backend_runs_scipy(ours):
    X = blobs(40, 3)
    Z = gh.linkage(X, "ward", optimal_ordering=True, backend="scipy")
    assert not ours
    assert np.array_equal(gh.linkage(X, "ward", optimal_ordering=True), Z)
    assert ours[0] is not None
