"""Given an odd array, every public call names the cause or returns a right result."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from tests.bad_input.checks import ESTIMATORS, Z, axes, floats, is_partition, is_tree, peer, seeds
from tests.datasets import ANY_METRIC_METHODS, METHODS, METRICS
from tests.odd_inputs import REFUSED, attempt, leaf_sets, odd_array
from tests.replay import assert_correct_tree

LAYOUTS = ["observations", "condensed", "square"]


def is_moderate(y):
    """Whether squares of the values and of their gaps stay in range."""
    sizes = np.abs(floats(y))
    return bool(((sizes == 0) | ((sizes > 1e-100) & (sizes < 1e100))).all())


def odd_job(rng, layout):
    y, method = odd_array(rng, layout), str(rng.choice(METHODS))
    free = layout == "observations" and method in ANY_METRIC_METHODS
    metric = str(rng.choice(METRICS)) if free else "euclidean"
    return y, method, "precomputed" if layout == "square" else metric


def scipys_tree(y, method, metric):
    y = floats(y)
    if metric == "precomputed" and y.ndim == 2:
        y = y[np.triu_indices(len(y), 1)]
    found = peer(hierarchy.linkage, y, method, metric)
    return found if found is not None and is_tree(found) else None


@pytest.mark.parametrize("layout", LAYOUTS)
def test_linkage_is_scipys_or_refuses(layout):
    compared = 0
    for rng in seeds(700):
        y, method, metric = odd_job(rng, layout)
        found = attempt(gh.linkage, y, method, metric)
        if found is REFUSED:
            plain = y.ndim == 2 and y.size and y.dtype.kind in "biuf" and is_moderate(y)
            assert not plain or y.shape[0] < 2 or metric != "euclidean"
        elif (expected := scipys_tree(y, method, metric)) is not None:
            assert np.array_equal(found, expected)
            compared += 1
        else:  # SciPy takes the root of a negative number
            assert is_tree(found)
            assert metric == "jensenshannon" or floats(y).min() < 0
    assert 350 < compared < 650


@pytest.mark.parametrize("function", ["linkage", "linkage_vector"])
def test_fast_linkage_is_correct_or_refuses(function):
    checked = 0
    for rng in seeds(400):
        y, method, metric = odd_job(rng, "observations")
        metric = metric if metric in ("cosine", "sqeuclidean", "jaccard") else "euclidean"
        weights = rng.choice([1e-50, 1, 3, 1e50], y.shape[:1]) if rng.random() < 0.2 else None
        options = {"match_scipy": False} if function == "linkage" else {}
        found = attempt(getattr(gh, function), y, method, metric, sample_weight=weights, **options)
        assert found is REFUSED or is_tree(found)
        if found is not REFUSED and weights is None and is_moderate(y):
            assert_correct_tree(
                found, floats(y), method, metric, atol=1e-7 * found[:, 2].max() + 1e-14
            )
            checked += 1
    assert checked > 80


def test_pdist_is_scipys_or_refuses():
    compared = 0
    for rng in seeds(700):
        y, metric = odd_array(rng), str(rng.choice(METRICS))
        found = attempt(gh.pdist, y, metric)
        if found is not REFUSED and len(y) > 1:
            expected = peer(distance.pdist, floats(y), metric)
            if metric == "jensenshannon":  # SciPy's sum can round below zero
                expected[np.isnan(expected) & (found == 0)] = 0
            assert np.array_equal(found, expected, equal_nan=True)
            compared += 1
    assert compared > 500


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard"])
def test_sparse_rows_fare_as_dense_ones_do(metric):
    for rng in seeds(150):
        y = odd_array(rng)
        if y.ndim != 2 or y.dtype.str[1:] not in ("b1", "i1", "u8", "f4", "f8"):
            continue
        y = np.where(rng.random(y.shape) < 0.7, y, y.dtype.type(0))
        rows = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array][rng.integers(3)](y)
        for function, arguments in ((gh.linkage, ("average", metric)), (gh.pdist, (metric,))):
            found, dense = attempt(function, rows, *arguments), attempt(function, y, *arguments)
            if found is REFUSED or dense is REFUSED:
                assert found is dense or not np.isfinite(y).all()
            else:
                assert np.array_equal(found, dense, equal_nan=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_other_builders(layout):
    for rng in seeds(200):
        y, method, metric = odd_job(rng, layout)
        tree = attempt(gh.linkage, y, method, metric)
        many = attempt(gh.linkage_many, [y], method, metric)
        assert many is REFUSED if tree is REFUSED else np.array_equal(many[0], tree)
        assert tree is REFUSED or attempt(gh.plan, y, method, metric).host_bytes > 0
        if metric in ("euclidean", "precomputed", "cosine"):
            split = attempt(gh.divisive, y, str(rng.choice(["diana", "farthest"])), metric)
            assert split is REFUSED or is_tree(split)
        if layout != "square":
            short = attempt(getattr(gh.hierarchy, method), y)
            assert short is REFUSED or np.array_equal(short, attempt(gh.linkage, y, method))
            labels = attempt(gh.hierarchy.fclusterdata, y, 1.0, metric=metric, method=method)
            assert labels is REFUSED or is_partition(labels - 1, len(y))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_odd_rows_beside_a_good_tree(layout):
    for rng in seeds(200):
        y, metric = odd_array(rng, layout, 8), "precomputed" if layout == "square" else "euclidean"
        for function in (gh.order_leaves, gh.hierarchy.optimal_leaf_ordering):
            found = attempt(function, Z, y, metric)
            assert found is REFUSED or leaf_sets(found) == leaf_sets(Z)
        found = attempt(gh.suggest_k, Z, y, metric=metric)
        assert found is REFUSED or (2 <= found.k < 8 and np.isfinite(floats(y)).all())
        if (found := attempt(gh.hierarchy.cophenet, Z, y)) is not REFUSED:
            assert np.array_equal(found[1], hierarchy.cophenet(Z))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_on_odd_rows(name):
    fitted = 0
    for rng in seeds(150):
        y, model = odd_array(rng), getattr(gh, name)(**ESTIMATORS[name](str(rng.choice(METHODS))))
        if attempt(model.fit, y.T if name == "FeatureAgglomeration" else y) is REFUSED:
            continue
        fitted += 1
        assert is_tree(model.linkage_matrix_)
        assert is_partition(model.labels_, len(y))
        if hasattr(model, "predict"):
            new = odd_array(rng, n=3)
            labels = attempt(model.predict, np.resize(new, (3, y.shape[1])))
            assert labels is REFUSED or set(labels) <= set(model.labels_)
    assert fitted > 50


def test_heatmap_of_odd_rows():
    for rng in seeds(40):
        y = odd_array(rng, n=5)
        found = attempt(gh.plot.heatmap, y, ax=axes())
        assert found is REFUSED or sorted(found.row_order) == list(range(len(y)))
