import pickle
import sys
import threading

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn import cluster

import gpu_hclust as gh
from gpu_hclust.backends import cpu
from tests.datasets import blobs, grid


@pytest.fixture
def calls(monkeypatch):
    """What our CPU backend was asked for, with that backend set."""
    seen = []
    for name in ("linkage", "pdist"):

        def spy(*args, name=name, function=getattr(cpu, name)):  # noqa: B008
            seen.append(name)
            return function(*args)

        monkeypatch.setattr(cpu, name, spy)
    # Under a memory limit even tiny inputs go through the backend's own functions.
    with gh.config_context(backend="cpu", memory_limit=2**40):
        yield seen


def everything_patched():
    modules = (hierarchy, distance, cluster, cluster._agglomerative)
    return [dict(vars(module)) for module in modules], list(sys.meta_path)


def test_scipys_calls_come_here(calls):
    X = grid(700, 9)
    expected = hierarchy.ward(distance.pdist(X))
    with gh.accelerate():
        assert np.array_equal(hierarchy.ward(distance.pdist(X)), expected)
    assert calls == ["pdist", "linkage"]


@pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])
def test_sklearns_calls_come_here(linkage, calls):
    X, model = grid(90), cluster.AgglomerativeClustering(7, linkage=linkage, compute_distances=True)
    expected = (
        pickle.dumps(model.fit(X).labels_),
        model.children_.tolist(),
        model.distances_.tolist(),
    )
    with gh.accelerate():
        model.fit(X)
    assert (
        pickle.dumps(model.labels_),
        model.children_.tolist(),
        model.distances_.tolist(),
    ) == expected
    assert calls == ["linkage"]
    assert b"gpu_hclust" not in pickle.dumps(model)


def test_the_scipy_backend_still_reaches_scipy(calls):
    X, single = blobs(700, 9), cluster.AgglomerativeClustering(4, linkage="single")
    Z, labels = hierarchy.linkage(X[:50], optimal_ordering=True), single.fit_predict(X)
    y = distance.pdist(X, "canberra")
    with gh.accelerate(), gh.config_context(backend="scipy"):
        assert np.array_equal(hierarchy.linkage(X[:50], optimal_ordering=True), Z)
        assert np.array_equal(distance.pdist(X, "canberra"), y)
        assert np.array_equal(single.fit_predict(X), labels)
    assert not calls


def test_unusual_calls_of_pdist_stay_scipys(calls):
    X, out = blobs(700, 9), np.empty(700 * 699 // 2)
    with gh.accelerate():
        assert distance.pdist(X, out=out) is out
        assert distance.pdist(X.astype(np.longdouble)).dtype == np.longdouble
        assert distance.pdist([["a"], ["b"]], lambda u, v: 7.0).tolist() == [7.0]
        with pytest.raises(ValueError, match=r"Unknown Distance Metric: nope$"):
            distance.pdist(X, "nope")
    assert not calls


def test_everything_is_restored_after_an_exception(calls):
    before = everything_patched()
    with pytest.raises(ZeroDivisionError), gh.accelerate():  # noqa: PT012
        kept = hierarchy.linkage
        assert pickle.loads(pickle.dumps(kept)) is kept is not before[0][0]["linkage"]
        raise ZeroDivisionError
    assert everything_patched() == before
    kept(grid(9))
    assert not calls


def test_overlapping_blocks_end_with_the_last(calls):
    before, entered, leave = everything_patched(), threading.Event(), threading.Event()

    @gh.accelerate()
    def hold():
        entered.set()
        leave.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    entered.wait()
    with gh.accelerate():
        leave.set()
        thread.join()
        hierarchy.single(grid(9))
    assert calls == ["linkage"]
    assert everything_patched() == before


def test_seaborns_clustermap(calls, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastcluster", None)  # seaborn would prefer it to SciPy
    monkeypatch.setenv("MPLBACKEND", "agg")
    import seaborn
    from matplotlib import pyplot

    def orders(X):
        plot = seaborn.clustermap(X, xticklabels=False, yticklabels=False, figsize=(3, 3))
        pyplot.close(plot.figure)
        return plot.dendrogram_row.reordered_ind, plot.dendrogram_col.reordered_ind

    expected = orders(grid(80, 6))
    with gh.accelerate():
        assert orders(grid(80, 6)) == expected
        assert calls == ["linkage"] * 2
        assert sorted(orders(np.ones((1200, 3)))[0]) == list(range(1200))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard", "seuclidean"])
def test_tiny_distances_are_scipys(metric):
    X = np.array([[0, 0], [1, np.nan], [3, 2], [1, 5]])
    with gh.config_context(backend="cpu"), gh.accelerate():
        found = distance.pdist(X, metric)
        assert distance.pdist(X.astype(np.longdouble)).dtype == np.longdouble
        with pytest.raises(ValueError, match="number of observations"):
            distance.pdist(np.eye(2, 3), "mahalanobis")
    assert np.array_equal(found, distance.pdist(X, metric), equal_nan=True)
