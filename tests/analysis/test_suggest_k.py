import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

import gpu_hclust as gh
from gpu_hclust.backends import cuda
from gpu_hclust.backends.cpu import passes
from tests import datasets
from tests.emulator import emulated_device, to_device


def assert_silhouettes(result, Z, distances):
    D = squareform(distances)
    expected = [silhouette_score(D, gh.cut(Z, k), metric="precomputed") for k in result.ks]
    np.testing.assert_allclose(result.silhouette, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("sample", ["iris", "blobs", "duplicates", "all equal"])
def test_silhouettes_are_scikit_learns(backend, rows, sample):
    X = datasets.SAMPLES[sample](min(rows, 1100))
    Z = hierarchy.linkage(X, "average")
    assert_silhouettes(gh.suggest_k(Z, X, [2, 3, 7, 20], backend=backend), Z, pdist(X))


def test_the_device_sums_over_many_bands_and_pieces(monkeypatch):
    monkeypatch.setattr(cuda.distances, "BAND_CELLS", 1000)
    monkeypatch.setattr(cuda.passes, "_PIECE", 40)
    X = datasets.blobs(130, 3)
    Z = hierarchy.linkage(X, "ward")
    with emulated_device(seed=1):
        assert_silhouettes(gh.suggest_k(Z, to_device(X), [2, 3], backend="cuda"), Z, pdist(X))


def chessboard(u, v):
    return np.abs(u - v).max()


@pytest.mark.parametrize("metric", ["cosine", "jaccard", "mahalanobis", "minkowski", chessboard])
def test_silhouettes_under_the_trees_metric(backend, metric):
    X = datasets.bits(70, 70) if metric == "jaccard" else datasets.blobs(70, 4)
    params = {"p": 3} if metric == "minkowski" else {}
    distances = pdist(X, metric, **params)
    Z = hierarchy.linkage(distances, "complete")
    result = gh.suggest_k(Z, X, [2, 9], metric, metric_params=params, backend=backend)
    assert_silhouettes(result, Z, distances)


def test_sparse_rows(backend):
    X = datasets.bits(140, 50) * datasets.blobs(140, 50)
    Z = hierarchy.linkage(X, "average", "cosine")
    if backend == "scipy":
        with pytest.raises(ValueError, match="backend='cpu'"):
            gh.suggest_k(Z, csr_array(X), metric="cosine", backend=backend)
        return
    result = gh.suggest_k(Z, csr_array(X), [2, 6], "cosine", backend=backend)
    assert_silhouettes(result, Z, pdist(X, "cosine"))


@pytest.mark.parametrize("dtype", [np.float64, np.float16])
def test_given_distances(backend, dtype):
    distances = pdist(datasets.blobs(150, 3)).astype(dtype)
    Z = hierarchy.linkage(distances, "average")
    for y in (distances, squareform(distances)):
        result = gh.suggest_k(Z, y, [2, 8], "precomputed", backend=backend)
        assert_silhouettes(result, Z, distances.astype(float))
        assert result.wcss is None


@given(st.integers(3, 14), st.sampled_from(datasets.METHODS), st.integers(0, 99))
def test_every_column_at_every_k_of_small_tied_trees(n, method, seed):
    X = datasets.grid(n, 2, 4, seed)
    Z = hierarchy.linkage(X, method)
    result = gh.suggest_k(Z, X, backend="cpu")
    assert result.ks.tolist() == list(range(2, n))
    assert_silhouettes(result, Z, pdist(X))
    for row, k in enumerate(result.ks):
        labels = gh.cut(Z, k)
        squares = sum(X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in range(k))
        assert result.wcss[row] == pytest.approx(squares, abs=1e-9)
        assert result.smallest[row] == np.bincount(labels).min()
        if result.gap[row] > 1e-9:
            for shift in (-0.49, 0.49):
                height = result.height[row] + shift * result.gap[row]
                np.testing.assert_array_equal(gh.cut(Z, height=height), labels)


@pytest.mark.parametrize("k", [2, 5, 11])
def test_clear_clusters_are_found_by_every_criterion(k):
    X, _ = make_blobs(400, 6, centers=k, cluster_std=0.5, random_state=k)
    Z = hierarchy.linkage(X, "ward")
    assert gh.suggest_k(Z, X).picks == {"gap": k, "silhouette": k, "elbow": k}
    assert gh.suggest_k(Z, X).k == gh.suggest_k(Z).k == k


def test_the_silhouette_decides_when_the_others_differ():
    X = datasets.SAMPLES["iris"](150)
    result = gh.suggest_k(hierarchy.linkage(X, "complete"), X)
    assert result.picks["gap"] != result.picks["elbow"]
    assert result.k == result.ks[result.silhouette.argmax()]
    assert "silhouette" in result.reason


def test_a_sample_gives_the_silhouettes_of_its_rows():
    X, rows = datasets.blobs(300, 2), np.random.default_rng(0).choice(300, 60, replace=False)
    X[np.setdiff1d(range(300), rows)[0]] = 99
    Z = hierarchy.linkage(X, "single")
    result = gh.suggest_k(Z, X, sample_size=60)
    assert np.isnan(result.silhouette[0])  # the sample misses the far row
    for k, score in zip(result.ks[1:], result.silhouette[1:], strict=True):
        assert score == pytest.approx(silhouette_score(X[rows], gh.cut(Z, k)[rows]), abs=1e-7)


def test_no_matrix_is_held_and_threads_change_no_bit():
    X = datasets.blobs(4000, 2)
    Z = gh.linkage(X, backend="cpu")
    with gh.config_context(backend="cpu", threads=1):
        expected = gh.suggest_k(Z, X).silhouette
    shares = []
    tracemalloc.start()
    with gh.config_context(backend="cpu", threads=3):
        result = gh.suggest_k(Z, X, progress=shares.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(result.silhouette, expected)
    assert peak < 5e6
    assert len(set(shares)) > 10
    with gh.config_context(memory_limit=1e7), pytest.raises(MemoryError, match="largest k"):
        gh.suggest_k(Z, X, [3000], backend="cpu")


def test_it_prints_as_text_and_as_html():
    X = [[0], [1], [2], [20], [21], [22], [500]]
    result = gh.suggest_k(hierarchy.linkage(X), X, ks=[2])
    assert "one row" in repr(result)
    assert result._repr_html_().count("<tr>") == 2
    assert result.to_dict()["k"].tolist() == [2]


def test_a_distance_without_a_value_is_named(backend):
    X = datasets.bits(40, 9)
    Z = hierarchy.linkage(X, metric="dice")
    X[[4, 31]] = False
    with pytest.raises(ValueError, match="between rows 4 and 31 is nan"):
        gh.suggest_k(Z, X, metric="dice", backend=backend)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": np.ones((4, 2))}, "tree of 5 rows, but X has 4"),
        ({"ks": [1, 2]}, "from 2 up"),
        ({"ks": []}, "from 2 up"),
        ({"ks": 3}, "from 2 up"),
        ({"ks": [2.5]}, "from 2 up"),
        ({"ks": [5]}, "no cut to score"),
        ({"X": np.ones((5, 2)), "sample_size": 1}, "sample_size must be"),
        ({"X": np.ones(10), "sample_size": 3}, "no effect"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gh.suggest_k(hierarchy.linkage(datasets.blobs(5, 2)), **options)


def test_a_dear_metric_changes_the_slices_but_not_the_sums(monkeypatch):
    X, reports = np.random.default_rng(0).normal(size=(700, 3)), [[], []]
    suggest = partial(gh.suggest_k, hierarchy.ward(X), X, backend="cpu")
    expected = suggest(progress=reports[0].append).silhouette
    monkeypatch.setattr(passes, "SLICE_SECONDS", 0)
    assert np.array_equal(suggest(progress=reports[1].append).silhouette, expected)
    assert len(reports[1]) > len(reports[0]) + 50
