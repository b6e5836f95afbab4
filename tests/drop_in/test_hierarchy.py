import inspect
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.cluster import hierarchy as scipys
from scipy.spatial.distance import pdist

import gpu_hclust as gh
from gpu_hclust import hierarchy
from gpu_hclust.trees import cophenetic
from tests.datasets import METHODS, blobs, grid
from tests.trees.samples import ladder, trees

SORTS = st.sampled_from([False, True, "ascending", "descending"])
DENDROGRAM_OPTIONS = st.fixed_dictionaries(
    {"p": st.integers(0, 12), "truncate_mode": st.sampled_from([None, "lastp", "level", "mtica"])},
    optional={
        "color_threshold": st.sampled_from(["default", 0, -np.inf, 1.0, 2.5, np.inf]),
        "count_sort": SORTS,
        "distance_sort": SORTS,
        "show_leaf_counts": st.booleans(),
        "leaf_label_func": st.just(hex),
        "link_color_func": st.just(lambda node: f"C{node}"),
        "above_threshold_color": st.just("k"),
    },
)


@pytest.fixture(autouse=True)
def _our_kernels():
    with gh.config_context(backend="cpu"):
        yield


@pytest.mark.parametrize("name", scipys.__all__)
def test_every_name_has_scipys_signature(name):
    ours, theirs = getattr(hierarchy, name), getattr(scipys, name)
    assert name in hierarchy.__all__
    if ours is not theirs:
        found, expected = (
            [
                (p.name, p.default)
                for p in inspect.signature(f).parameters.values()
                if p.kind != p.KEYWORD_ONLY
            ]
            for f in (ours, theirs)
        )
        assert found == expected


@pytest.mark.parametrize("method", METHODS)
def test_shortcuts(method):
    X = grid(50)
    assert np.array_equal(getattr(hierarchy, method)(X), getattr(scipys, method)(X))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((50, 3), {"t": 1.0, "depth": 3}),
        ((50, 3), {"t": 4, "criterion": "maxclust", "method": "ward", "metric": "cityblock"}),
        ((9, 9), {"t": 3.0, "criterion": "distance", "method": "average"}),
    ],
)
def test_fclusterdata(shape, options):
    X = blobs(*shape)
    assert np.array_equal(hierarchy.fclusterdata(X, **options), scipys.fclusterdata(X, **options))


@given(trees(["single", "complete", "average", "weighted"], most=80))
def test_cut_tree_equals_scipys_ties_included(Z):
    for options in ({}, {"n_clusters": 3}, {"n_clusters": [200, 2.5, 0]}, {"height": Z[:, 2]}):
        found, expected = hierarchy.cut_tree(Z, **options), scipys.cut_tree(Z, **options)
        # SciPy fills in an uncut column only when it comes first.
        uncut = (found.max(axis=0) == len(Z)) & (np.arange(found.shape[1]) > 0)
        assert np.array_equal(found[:, ~uncut], expected[:, ~uncut])
        assert found.dtype == expected.dtype


def test_cut_tree_where_scipy_is_wrong():
    Z = scipys.centroid(np.random.default_rng(0).normal(size=(100, 20)))
    assert (hierarchy.cut_tree(Z, range(1, 9)).max(axis=0) + 1).tolist() == list(range(1, 9))
    assert hierarchy.cut_tree(ladder(5), [4, 5]).T.tolist() == [[0, 0, 1, 2, 3], [0, 1, 2, 3, 4]]


def test_each_function_keeps_its_rule_at_the_threshold():
    X = [[0], [1], [3]]
    Z = hierarchy.single(X)
    model = gh.AgglomerativeClustering(None, distance_threshold=1, linkage="single").fit(X)
    assert hierarchy.fcluster(Z, 1, "distance").max() == gh.cut(Z, height=1).max() + 1 == 2
    assert hierarchy.cut_tree(Z, height=1).max() + 1 == model.n_clusters_ == 3


@given(trees(), st.sampled_from([0, 1000]))
def test_cophenet(Z, small):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cophenetic, "_SMALL", small)
        patch.setattr(cophenetic, "_PAIRS_PER_STEP", 1e-9)
        patch.setattr(cophenetic, "_ONE_PART", 10)
        patch.setattr(cophenetic, "_LEAVES_PER_PART", 7)
        assert np.array_equal(hierarchy.cophenet(Z), scipys.cophenet(Z))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int32])
def test_cophenetic_correlation_to_the_last_bit(dtype):
    Y = pdist(blobs(1303, 4)).astype(dtype)
    Z = hierarchy.average(Y)
    for found, expected in zip(hierarchy.cophenet(Z, Y), scipys.cophenet(Z, Y), strict=True):
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("function", [hierarchy.cophenet, hierarchy.cut_tree])
def test_what_cannot_fit_is_refused(function):
    with (
        pytest.raises(gh.InsufficientMemoryError, match=r"2,000 rows.*memory_limit"),
        gh.config_context(memory_limit=1e6),
    ):
        function(ladder(2000))


def test_arguments_that_do_not_fit_together():
    with pytest.raises(ValueError, match="wrong count"):
        hierarchy.cophenet([[0, 1, 1, 3], [2, 3, 2, 2]])
    with pytest.raises(ValueError, match="3 condensed distances"):
        hierarchy.cophenet(ladder(3), np.ones(6))
    with pytest.raises(ValueError, match="3 leaves, but y describes 4 rows"):
        hierarchy.optimal_leaf_ordering(ladder(3), np.ones(6))


@settings(max_examples=150)
@given(trees(), DENDROGRAM_OPTIONS, st.booleans())
def test_dendrogram_equals_scipys(Z, options, edited):
    if edited:  # a common recipe makes up the counts
        Z[:, 3], options["labels"] = np.arange(2, len(Z) + 2), np.arange(len(Z) + 1) * 3
    found = hierarchy.dendrogram(Z, no_plot=True, **options)
    assert list(found.items()) == list(scipys.dendrogram(Z, no_plot=True, **options).items())


def test_dendrogram_draws_scipys_picture_in_the_set_palette():
    Z, pictures = scipys.ward(blobs(60, 2)), []
    hierarchy.set_link_color_palette(["r", "g"])
    try:
        for module in (hierarchy, scipys):
            ax = Figure(figsize=(3, 2)).subplots()
            module.dendrogram(Z, 9, "lastp", show_contracted=True, orientation="left", ax=ax)
            ax.figure.savefig(picture := io.BytesIO(), format="raw")
            pictures.append(picture.getvalue())
    finally:
        hierarchy.set_link_color_palette(None)
    assert pictures[0] == pictures[1]


def test_dendrogram_where_scipy_raises():
    Z = hierarchy.ward(np.zeros((1200, 2)))
    assert hierarchy.dendrogram(Z, no_plot=True)["leaves"] == scipys.leaves_list(Z).tolist()
    ax = Figure().subplots()
    found = hierarchy.dendrogram(ladder(3), labels=pd.Series(list("abc")), get_leaves=False, ax=ax)
    assert (found["ivl"], found["leaves"]) == (list("cba"), None)
