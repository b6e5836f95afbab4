import tracemalloc

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

import gpu_hclust as gh
from gpu_hclust.estimators import streaming
from tests import datasets

either_summary = pytest.mark.parametrize("summary", ["kmeans", "sample"])


def coarse(k=3, size=40, **options):
    return gh.CoarseAgglomerative(k, n_representatives=size, random_state=0, **options)


@either_summary
def test_scikit_learns_checks(summary):
    results = check_estimator(coarse(2, 12, summary=summary), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@either_summary
def test_clear_clusters_are_found(summary):
    X, truth = make_blobs([3000, 1000, 400], 4, cluster_std=0.5, random_state=0)
    model = coarse(summary=summary).fit(X + 1e9)
    assert adjusted_rand_score(model.labels_, truth) == 1
    np.testing.assert_array_equal(model.predict(X + 1e9), model.labels_)
    np.testing.assert_array_equal(model.counts_, np.bincount(model.leaves_))


@pytest.mark.parametrize("method", ["ward", "average"])
def test_weights_make_the_tree_that_of_all_the_copies(method):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(25, 3)), rng.integers(1, 30, 25), axis=0)
    model, Z = coarse(6, len(X), linkage=method).fit(X), gh.linkage(X, method)
    np.testing.assert_allclose(model.linkage_matrix_[:, 2], Z[-24:, 2])
    assert adjusted_rand_score(model.labels_, gh.cut(Z, 6)) == 1


@pytest.mark.parametrize(
    ("metric", "params"),
    [("euclidean", {}), ("jaccard", {}), ("minkowski", {"p": 3}), ("cosine", {"w": [1, 2, 3]})],
)
def test_every_row_goes_to_its_nearest_representative(metric, params, monkeypatch):
    monkeypatch.setattr(streaming, "_CELLS_PER_BLOCK", 700)
    X = datasets.bits(700, 30) if metric == "jaccard" else datasets.blobs(700, 3)
    model = coarse(3, 70, summary="sample", linkage="average", metric=metric, metric_params=params)
    model.fit(X)
    expected = cdist(X, model.representatives_, metric, **params).argmin(axis=1)
    np.testing.assert_array_equal(model.leaves_, expected)


def test_cosine_ignores_the_rows_lengths():
    X, truth = make_blobs(2000, 6, cluster_std=0.3, random_state=1)
    X *= 10 ** np.random.default_rng(0).uniform(-3, 3, (2000, 1))
    assert (
        adjusted_rand_score(coarse(linkage="average", metric="cosine").fit_predict(X), truth) == 1
    )


def test_another_level_needs_no_refit():
    X = datasets.blobs(900, 2)
    model, expected = coarse().fit(X), coarse(7).fit_predict(X)
    np.testing.assert_array_equal(model.cut(7), expected)
    np.testing.assert_array_equal(model.recut(7).predict(X), expected)


def test_a_failed_refit_leaves_the_last_fit():
    X = datasets.blobs(300, 2)
    model = coarse().fit(X)
    with pytest.raises(ValueError, match="too few distinct rows"):
        model.fit(np.ones((300, 5)))
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_a_memory_map_is_never_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "_CELLS_PER_BLOCK", 1 << 16)
    np.save(tmp_path / "X.npy", datasets.blobs(100_000, 64).astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    coarse().fit(X[:100])
    tracemalloc.start()
    labels = coarse().fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(labels) == len(X)
    assert peak < X.nbytes / 4


def test_a_dask_cluster_gives_the_local_result():
    X = datasets.blobs(5000, 4)
    expected = coarse().fit(X)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        chunked = da.from_array(X, chunks=(700, 3))
        model = coarse().fit(chunked[chunked[:, 0] < np.inf])  # of unknown chunk sizes
        assert isinstance(model.labels_, da.Array)
        assert sum(map(len, client.has_what().values())) >= 8
        np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)
        np.testing.assert_array_equal(model.predict(chunked).compute(), expected.labels_)
        np.testing.assert_array_equal(model.cut(9).compute(), expected.cut(9))


@pytest.mark.parametrize("wrap", [np.asarray, lambda X: da.from_array(X, chunks=(100, 2))])
def test_a_bad_row_is_named(wrap):
    X = datasets.blobs(500, 2)
    X[321] = 0
    with pytest.raises(ValueError, match="Row 321 has no finite distance"):
        coarse(linkage="single", metric="cosine").fit(wrap(X))
    X[321] = np.nan
    for summary in ("kmeans", "sample"):
        with pytest.raises(ValueError, match="Row 321 of X holds NaN"):
            coarse(summary=summary).fit(wrap(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 50}, "exceeds the 40 representatives"),
        ({"k": 5}, "too few distinct rows, 4"),
        ({"metric": "cosine"}, "Euclidean"),
        ({"metric": "jaccard", "linkage": "average"}, "summary='sample'"),
        ({"metric": "precomputed"}, "needs observations"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        coarse(**options).fit(datasets.grid(200, 2, 2))
