import pickle
import platform
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster
from sklearn.base import clone
from sklearn.metrics import pairwise
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gpu_hclust as gh
from gpu_hclust import _distance
from tests.datasets import METHODS, SAMPLES, blobs, grid
from tests.trees.samples import renumbered

LINKAGES = ["ward", "complete", "average", "single"]
# Those that scikit-learn lists but cannot run with single linkage are left out.
SHARED_METRICS = sorted(
    set(pairwise._VALID_METRICS)
    - {"haversine", "mahalanobis", "nan_euclidean", "seuclidean", "wminkowski"}
)
UPDATES = {
    "single": lambda a, b, h, p, q: np.minimum(a, b),
    "complete": lambda a, b, h, p, q: np.maximum(a, b),
    "average": lambda a, b, h, p, q: (p * a + q * b) / (p + q),
    "weighted": lambda a, b, h, p, q: (a + b) / 2,
    "ward": lambda a, b, h, p, q: np.sqrt(((p + 1) * a**2 + (q + 1) * b**2 - h**2) / (p + q + 1)),
    "centroid": lambda a, b, h, p, q: np.sqrt(
        (p * a**2 + q * b**2 - p * q * h**2 / (p + q)) / (p + q)
    ),
    "median": lambda a, b, h, p, q: np.sqrt((a**2 + b**2) / 2 - h**2 / 4),
}


def assert_same_fit(X, backend="cpu", **options):
    ours = gh.AgglomerativeClustering(backend=backend, **options).fit(X)
    theirs = cluster.AgglomerativeClustering(**options).fit(X)
    fitted = [name for name in vars(theirs) if name.endswith("_")]
    for name in fitted:
        assert np.array_equal(getattr(ours, name), getattr(theirs, name)), name
    assert hasattr(ours, "distances_") == hasattr(theirs, "distances_")
    return ours


@pytest.mark.parametrize("name", ["AgglomerativeClustering", "FeatureAgglomeration"])
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(name):
    results = check_estimator(getattr(gh, name)(backend="cpu"))
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("linkage", LINKAGES)
def test_every_backend_gives_sklearns_attributes_and_scipys_tree(linkage, backend):
    X = SAMPLES["iris"](150)[::3]
    if linkage == "single" and platform.machine() != "x86_64":
        X = (10 * X).round()  # whole numbers, since the two libraries round apart on aarch64
    model = assert_same_fit(X, backend, n_clusters=9, linkage=linkage, compute_distances=True)
    assert np.array_equal(model.linkage_matrix_, hierarchy.linkage(X, linkage))


@given(st.sampled_from(list(SAMPLES)), st.sampled_from(LINKAGES), st.integers(1, 30), st.booleans())
def test_labels_are_numbered_like_sklearns(sample, linkage, k, by_height):
    X = SAMPLES[sample](120)
    level = {"n_clusters": k}
    if by_height:  # exactly at a merge, which scikit-learn leaves undone
        level = {"n_clusters": None, "distance_threshold": hierarchy.linkage(X, linkage)[-k, 2]}
    assert_same_fit(X, linkage=linkage, **level)


@pytest.mark.parametrize(
    ("linkage", "metric"),
    [("single", metric) for metric in [*SHARED_METRICS, "haversine"]]
    + [("average", m) for m in ("cosine", "seuclidean", "l1", pairwise.manhattan_distances)],
)
def test_each_metric_that_sklearn_can_run(linkage, metric):
    X = grid(60, 2 if metric == "haversine" else 9) - 1.0
    X[:, 0] = np.arange(60) % 7 + 4
    options = {"n_clusters": 7, "linkage": linkage, "metric": metric}
    expected = cluster.AgglomerativeClustering(**options).fit(X)
    found = gh.AgglomerativeClustering(backend="cpu", **options).fit(X)
    assert np.array_equal(found.children_, expected.children_)


def test_only_the_upper_triangle_of_a_precomputed_matrix_counts():
    D = np.random.default_rng(0).random((30, 30), np.float32)
    assert_same_fit(D, n_clusters=4, metric="precomputed", linkage="single")


@pytest.mark.parametrize("linkage", LINKAGES)
def test_connectivity_is_honoured(linkage):
    X = np.random.default_rng(0).random((80, 2))
    options = {"n_clusters": 6, "linkage": linkage, "connectivity": kneighbors_graph(X, 5)}
    model = assert_same_fit(X, **options)
    assert renumbered(model.cut(6)) == renumbered(model.labels_)
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)


def test_a_partial_tree_predicts_but_cannot_be_cut():
    X = np.random.default_rng(0).random((80, 2))
    model = assert_same_fit(X, connectivity=kneighbors_graph(X, 5), compute_full_tree=False)
    assert set(model.predict(X)) == {0, 1}
    with pytest.raises(ValueError, match="compute_full_tree=True"):
        model.cut(3)


@pytest.mark.parametrize(("linkage", "weights"), [("median", None), ("ward", np.arange(1, 10))])
def test_connectivity_is_never_ignored(linkage, weights):
    model = gh.AgglomerativeClustering(linkage=linkage, connectivity=np.ones((9, 9)))
    with pytest.raises(ValueError, match="connectivity works only"):
        model.fit(blobs(9, 2), sample_weight=weights)


def test_a_threshold_respects_inversions():
    X = np.random.default_rng(0).normal(size=(100, 20))
    Z = hierarchy.linkage(X, "centroid")
    model = gh.AgglomerativeClustering(linkage="centroid", backend="cpu").fit(X)
    for height in np.linspace(Z[:, 2].min() + 0.01, Z[:, 2].max() + 0.01, 9):
        expected = hierarchy.fcluster(Z, height, "distance")
        assert renumbered(model.cut(distance_threshold=height)) == renumbered(expected)


@pytest.mark.parametrize(
    "level", [{"n_clusters": 7}, {"n_clusters": None, "distance_threshold": 9}]
)
def test_a_new_cut_equals_a_new_fit(level):
    X, new = blobs(90, 3), blobs(20, 3, seed=1)
    model, refit = (gh.AgglomerativeClustering(**options).fit(X) for options in ({}, level))
    assert np.array_equal(model.cut(**level), refit.labels_)
    assert model.n_clusters_ == 2
    model.recut(**level)
    assert (model.get_params(), model.n_clusters_) == (refit.get_params(), refit.n_clusters_)
    assert np.array_equal(model.predict(new), refit.predict(new))


@pytest.mark.parametrize("level", [{}, {"n_clusters": 0}, {"n_clusters": 10}, {"n_clusters": 1.5}])
def test_a_bad_cut_changes_nothing(level):
    model = gh.AgglomerativeClustering().fit(blobs(9, 2))
    with pytest.raises(ValueError, match="clusters"):
        model.recut(**level)
    assert model.n_clusters == model.n_clusters_ == 2


@pytest.mark.parametrize("linkage", METHODS)
def test_predict_extends_the_lance_williams_update(linkage):
    X, new, k = blobs(40, 3), 4 * np.random.default_rng(1).normal(size=(60, 3)), 5
    model = gh.AgglomerativeClustering(k, linkage=linkage, backend="cpu").fit(X)
    # Replay the merges on each new row's distances, as if it had been a bystander in the fit.
    clusters = {i: (cdist(new, X)[:, i], 1, model.labels_[i]) for i in range(len(X))}
    for node, (a, b, height, size) in enumerate(model.linkage_matrix_[: len(X) - k], len(X)):
        (da, na, label), (db, nb, _) = clusters.pop(a), clusters.pop(b)
        clusters[node] = (UPDATES[linkage](da, db, height, na, nb), size, label)
    distances, _, labels = zip(*clusters.values(), strict=True)
    assert np.array_equal(model.predict(new), np.array(labels)[np.argmin(distances, axis=0)])


@pytest.mark.parametrize("metric", ["precomputed", pairwise.manhattan_distances, "manhattan"])
def test_predict_with_other_kinds_of_metric(metric):
    X, new, weights = blobs(40, 3), blobs(30, 3, seed=1), np.arange(40) % 3
    model = gh.AgglomerativeClustering(4, linkage="average", metric="cityblock", backend="cpu")
    expected = model.fit(X, sample_weight=weights).predict(new)
    if metric == "precomputed":
        X, new = squareform(pdist(X, "cityblock")), cdist(new, X, "cityblock")
    model.set_params(metric=metric).fit(X, sample_weight=weights)
    assert np.array_equal(model.predict(new), expected)


def test_predict_by_angle():
    X, new = blobs(40, 9), blobs(30, 9, seed=1)
    model = gh.AgglomerativeClustering(6, linkage="single", metric="cosine").fit(X)
    assert np.array_equal(model.predict(new), model.labels_[cdist(new, X, "cosine").argmin(axis=1)])


def test_predict_takes_variances_from_the_fitted_rows_and_names_a_row_without_distances():
    X, new = blobs(40, 3), blobs(30, 3, seed=1) * [1, 50, 1]
    model = gh.AgglomerativeClustering(4, linkage="complete", metric="seuclidean").fit(X)
    assert model.predict(new).tolist() == [model.predict([row])[0] for row in new]
    with pytest.raises(ValueError, match="Row 1 has no finite distance"):
        model.set_params(metric="cosine").fit(X).predict([[1, 2, 3], [0, 0, 0]])


@pytest.mark.parametrize("linkage", METHODS)
def test_weights_are_copies_and_zero_leaves_a_row_out(linkage):
    X, weights = blobs(60, 3), np.random.default_rng(0).integers(4, size=60)
    model = gh.AgglomerativeClustering(6, linkage=linkage, backend="cpu")
    repeated = clone(model).fit(X.repeat(weights, axis=0))
    labels = model.fit_predict(X, sample_weight=weights)
    assert renumbered(labels.repeat(weights)) == renumbered(repeated.labels_)
    assert np.array_equal(labels[weights == 0], model.predict(X[weights == 0]))
    assert np.array_equal(model.leaf_rows_, np.flatnonzero(weights))


def test_pipelines_frames_pickles_and_caches(tmp_path):
    X = pd.DataFrame(blobs(50, 3), columns=list("abc"))
    model = gh.AgglomerativeClustering(3, memory=str(tmp_path), match_scipy=False, backend="cpu")
    pipeline = make_pipeline(StandardScaler(), model).set_output(transform="pandas").fit(X)
    assert model.feature_names_in_.tolist() == list("abc")
    assert list(tmp_path.rglob("output.pkl"))
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))
    with pytest.raises(ValueError, match="Column 'city'"):
        model.fit(X.assign(city="Oslo"))


def test_later_changes_to_the_input_do_not_reach_predict():
    X, new = blobs(50, 3), blobs(20, 3)
    model = gh.AgglomerativeClustering(4).fit(X)
    before = model.predict(new)
    X[:] = 0
    assert np.array_equal(model.predict(new), before)


def test_single_linkage_rounds_as_sklearn_does_where_scipy_fuses(backend, monkeypatch):
    monkeypatch.setattr(_distance, "matching_variant", lambda _, f, __: replace(f, fused=True))
    X = np.random.default_rng(0).normal(size=(150, 3)).round(1)
    assert_same_fit(X, backend, n_clusters=9, linkage="single", compute_distances=True)
