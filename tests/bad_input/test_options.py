"""Given an odd option, every public call names the cause or returns a right result."""

import inspect

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpu_hclust as gh
from tests.bad_input.checks import (
    ESTIMATORS,
    X,
    Z,
    axes,
    drawn,
    floats,
    is_partition,
    is_tree,
    peer,
)
from tests.datasets import METHODS, blobs
from tests.odd_inputs import ODD_VALUES, REFUSED, attempt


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
