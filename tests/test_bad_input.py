"""Given odd input, every public call names the cause or returns a right result."""

import inspect
import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from tests.datasets import ANY_METRIC_METHODS, METHODS, METRICS, blobs
from tests.odd_inputs import ODD_VALUES, REFUSED, attempt, leaf_sets, odd_array, odd_tree
from tests.replay import assert_correct_tree

LAYOUTS = ["observations", "condensed", "square"]
X = blobs(8, 3)
Z = hierarchy.linkage(X, "average")


@pytest.fixture(autouse=True)
def on_the_cpu():
    with gh.config_context(backend="cpu"):
        yield


def seeds(count):
    for seed in range(count):
        print("seed", seed)  # a failure's report ends with its seed
        yield np.random.default_rng(seed)


def peer(function, *arguments, **options):
    """SciPy's result, or None if it has none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*arguments, **options)
        except ValueError:
            return None


def floats(y):
    return peer(np.array, y, float, order="C")


def is_tree(Z, n=None):
    return leaf_sets(Z) is not None and np.isfinite(Z).all() and len(Z) + 1 == (n or len(Z) + 1)


def is_partition(labels, n):
    return labels.shape == (n,) and set(labels.tolist()) == set(range(labels.max() + 1))


def is_cut(labels, Z):
    """Whether each cluster is a whole subtree."""
    clusters = [set(np.flatnonzero(labels == k).tolist()) for k in np.unique(labels)]
    sets = leaf_sets(Z)
    return is_partition(labels, len(Z) + 1) and all(cluster in sets for cluster in clusters)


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


# Odd arrays.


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


ESTIMATORS = {
    "AgglomerativeClustering": lambda method: {"linkage": method},
    "FeatureAgglomeration": lambda method: {"linkage": method},
    "DivisiveClustering": lambda method: {},
    "CoarseAgglomerative": lambda method: {"linkage": method, "n_representatives": 8},
}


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


# Corrupt trees.


def axes():
    return Figure().add_subplot()


def drawn(ax):
    return bool(ax.collections or ax.images or ax.child_axes)


#: For each call, whether its result suits the tree.
ON_TREES = {
    "cut": (lambda Z, X: gh.cut(Z, 2), lambda r, Z: is_cut(r, Z) and r.max() == 1),
    "cut at a height": (lambda Z, X: gh.cut(Z, height=1.0), is_cut),
    "cut_tree": (
        lambda Z, X: gh.hierarchy.cut_tree(Z),
        lambda r, Z: all(is_cut(c, Z) for c in r.T),
    ),
    "cophenet": (lambda Z, X: gh.hierarchy.cophenet(Z), lambda r, Z: set(r) == set(Z[:, 2])),
    "order_leaves": (gh.order_leaves, lambda r, Z: leaf_sets(r) == leaf_sets(Z)),
    "optimal_leaf_ordering": (
        gh.hierarchy.optimal_leaf_ordering,
        lambda r, Z: leaf_sets(r) == leaf_sets(Z),
    ),
    "outliers": (lambda Z, X: gh.outliers(Z), lambda r, Z: set(r.scores) <= set(Z[:, 2])),
    "suggest_k": (gh.suggest_k, lambda r, Z: 2 <= r.k <= len(Z) and str(r)),
    "to_newick": (
        lambda Z, X: gh.to_newick(Z),
        lambda r, Z: r.count("(") == len(Z) and "n" not in r,
    ),
    "plot.dendrogram": (lambda Z, X: gh.plot.dendrogram(Z, 2, ax=axes()), lambda r, Z: drawn(r)),
}


@pytest.mark.parametrize("name", ON_TREES)
def test_a_corrupt_tree_is_refused_and_an_odd_one_is_served(name):
    (function, suits), served = ON_TREES[name], 0
    for rng in seeds(60 if name.startswith("plot") else 400):
        rows, tree = odd_tree(rng)
        found = attempt(function, tree, rows)
        if found is not REFUSED:
            assert leaf_sets(tree)
            assert suits(found, floats(tree))
            served += 1
    assert served > 15


def test_dendrogram_of_a_corrupt_tree():
    for rng in seeds(400):
        _, tree = odd_tree(rng)
        found = attempt(gh.hierarchy.dendrogram, tree, no_plot=True)
        assert (found is REFUSED) == (leaf_sets(tree, counted=False) is None)
        assert found is REFUSED or sorted(found["leaves"]) == list(range(len(tree) + 1))


def test_heatmap_of_odd_rows():
    for rng in seeds(40):
        y = odd_array(rng, n=5)
        found = attempt(gh.plot.heatmap, y, ax=axes())
        assert found is REFUSED or sorted(found.row_order) == list(range(len(y)))


# Odd options.


def within(function, **settings):
    """`linkage` under settings that `set_config` or `config_context` made."""
    before = gh.get_config()
    try:
        with function(**settings) or gh.config_context():
            return gh.linkage(blobs(200, 3), "average", optimal_ordering=True, match_scipy=False)
    finally:
        gh.set_config(**before | {"backend": None})


def labelled(found):
    return len(found) == 8 and found.min(initial=0) >= -1 and found.max(initial=0) < 8


#: By public name: good arguments, and a check of the result. Every parameter is then made odd.
CALLS = {
    "linkage": ({"y": X, "method": "average"}, is_tree),
    "linkage_vector": ({"X": X, "method": "ward"}, is_tree),
    "linkage_many": ({"inputs": [X, X]}, lambda r: all(map(is_tree, r))),
    "pdist": ({"X": X}, lambda r: (r >= 0).all()),
    "plan": ({"X_or_shape": (8, 3)}, lambda r: r.host_bytes > 0),
    "divisive": ({"X": X}, is_tree),
    "cut": ({"Z": Z, "n_clusters": 2}, labelled),
    "cut ": ({"Z": Z, "height": 2.0}, labelled),
    "order_leaves": ({"Z": Z, "y": X}, is_tree),
    "outliers": ({"Z": Z}, lambda r: len(r.scores) == 8 and str(r)),
    "suggest_k": ({"Z": Z, "X": X}, lambda r: 2 <= r.k < 8 and str(r)),
    "to_newick": ({"Z": Z}, lambda r: r.endswith(");")),
    "hierarchy.cophenet": ({"Z": Z}, lambda r: len(r) == 28),
    "hierarchy.cut_tree": ({"Z": Z}, labelled),
    "hierarchy.dendrogram": (
        {"Z": Z, "truncate_mode": "lastp", "no_plot": True},
        lambda r: r["ivl"],
    ),
    "hierarchy.fclusterdata": ({"X": X, "t": 1.0}, lambda r: is_partition(r - 1, len(r))),
    "hierarchy.optimal_leaf_ordering": ({"Z": Z, "y": X}, is_tree),
    "plot.choose_k": ({}, drawn),
    "plot.colors": ({}, lambda r: r.shape[-1] == 4),
    "plot.dendrogram": ({"Z": Z}, drawn),
    "plot.heatmap": ({"X": X}, lambda r: drawn(r.ax)),
}


def odd_options(function, skipped=(), values=ODD_VALUES):
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in skipped and parameter.kind is not parameter.VAR_KEYWORD:
            for value in values:
                print(name, repr(value)[:50])
                yield {name: value}


@pytest.mark.parametrize("name", CALLS)
def test_odd_options(name):
    function, (good, suits) = gh, CALLS[name]
    for part in name.strip().split("."):
        function = getattr(function, part)
    draws = suits is drawn or name == "plot.heatmap"  # which is slow
    # The last three go straight to SciPy's fcluster.
    for odd in odd_options(function, ["ax", "t", "depth", "R"], ODD_VALUES[:: 4 if draws else 1]):
        found = attempt(function, **good | odd | ({"ax": axes()} if draws else {}))
        assert found is REFUSED or suits(found)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_odd_options_of_estimators(name):
    estimator, rows = getattr(gh, name), X.T if name == "FeatureAgglomeration" else X
    for odd in odd_options(estimator, skipped=["memory"]):
        model = attempt(estimator(**odd).fit, rows)
        assert model is REFUSED or is_partition(model.labels_, 8)
    model = estimator().fit(rows)
    for odd in odd_options(model.cut):
        found = attempt(model.cut, **odd)
        assert found is REFUSED or is_partition(found, 8)
    for odd in odd_options(model.fit, skipped=["y"]):
        found = attempt(model.fit, **{"X": rows} | odd)
        assert found is REFUSED or is_tree(found.linkage_matrix_)


@pytest.mark.parametrize("function", [gh.set_config, gh.config_context])
def test_odd_settings(function):
    for odd in odd_options(function):
        found = attempt(within, function, **odd)
        assert found is REFUSED or is_tree(found)


@pytest.mark.parametrize(
    ("metric", "key"),
    [("minkowski", "p"), ("cityblock", "w"), ("seuclidean", "V"), ("mahalanobis", "VI")],
)
def test_odd_metric_params(metric, key):
    arrays = [np.full(shape, v) for shape in (3, (3, 3)) for v in (0, -1, 1e-320, 1e308, np.nan)]
    for value in [*ODD_VALUES, *arrays]:
        print(repr(value)[:50])
        found = attempt(gh.linkage, X, "average", metric, metric_params={key: value})
        if found is not REFUSED and value is not None:
            expected = peer(distance.pdist, X, metric, **{key: floats(value)[()]})
            assert np.array_equal(found, hierarchy.linkage(expected, "average"))


def test_every_public_function_is_tried():
    public = {name: getattr(gh, name) for name in dir(gh) if not name.startswith("_")}
    for module in ("hierarchy", "plot"):
        public |= {f"{module}.{k}": getattr(public[module], k) for k in public[module].__all__}
    ours = {k for k, f in public.items() if inspect.isfunction(f) and "gpu_hclust" in f.__module__}
    apart = {"set_config", "config_context", *(f"hierarchy.{k}" for k in ["linkage", *METHODS])}
    assert ours - set(CALLS) - apart == {"accelerate", "available_backends", "get_config"}


# Single cases.


def test_an_integer_beyond_float64():
    with pytest.raises(ValueError, match="too large"):
        gh.linkage([[1], [10**400]])


def test_many_takes_a_tuple_of_distances_under_a_memory_limit():
    with gh.config_context(memory_limit=1e9):
        assert np.array_equal(gh.linkage_many([(1, 2, 3)])[0], hierarchy.linkage([1, 2, 3]))


def test_many_names_missing_weights():
    with pytest.raises(ValueError, match="each key"):
        gh.linkage_many({"a": X, "b": X}, sample_weight={"a": None})


def test_a_failed_fit_keeps_the_last_one():
    model = gh.AgglomerativeClustering(linkage="average").fit(X)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="overflow"):
        model.fit(1e200 * X[::-1])
    assert np.array_equal(model.predict(X), expected)


def test_overflow_is_noticed_where_scikit_learn_would_build_the_tree():
    with pytest.raises(ValueError, match="overflow"):
        gh.AgglomerativeClustering(linkage="single", backend="scipy").fit(1e200 * X)


def test_cosine_predictions_ignore_the_scale():
    model = gh.AgglomerativeClustering(3, linkage="average", metric="cosine").fit(X)
    assert np.array_equal(model.predict(1e200 * X), model.predict(X))
